// Compression: rows with nearly the same (z, nu) fall in one cell, and two points replace it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "npmle/problem.hpp"

namespace empbayes::solver {

struct CellShape {
  int bands = 2;       // per doubling of nu
  double width = 1.0;  // in z, as a multiple of the band's least nu
  double smoothing = 0.0;

  // A shape for this many rows: the more there are, the more a pass over them is worth avoiding.
  static CellShape for_rows(double rows, double smoothing);
  // A finer one, for points that are used with no correction from the rows.
  static CellShape standing_in_for(double rows, double smoothing);
};

class Cells {
 public:
  Cells() = default;
  explicit Cells(const CellShape& shape) : shape_(shape) {}

  void add(const Observations& rows);
  void merge(const Cells& other);
  [[nodiscard]] const CellShape& shape() const { return shape_; }
  // Each point's nu includes the smoothing, and has the exponent of its rows' nu. Every row is
  // within `width` * nu of such a point.
  [[nodiscard]] Points points() const;

  void fields(auto&& visit) { visit(shape_, cells_, slots_); }

 private:
  // The likelihood is most sensitive where rows are few, so a cell this small keeps them as they
  // are.
  static constexpr std::size_t kExactRows = 4;

  struct Key {
    std::int64_t band;
    std::int64_t column;
    auto operator<=>(const Key&) const = default;
  };
  struct Row {
    double z, nu, weight;
  };
  // With u a row's place across the cell and p its weight times its relative precision.
  struct Cell {
    Key key;
    std::size_t count;
    double weight;
    double place;                  // the sum of weight times u
    std::array<double, 4> moment;  // sums of p u^k
    std::array<Row, kExactRows> first;
  };

  Cell& find(const Key& key);
  void grow();
  [[nodiscard]] double least_nu(std::int64_t band) const;
  [[nodiscard]] std::array<Row, 2> quadrature(const Cell& cell) const;

  CellShape shape_;
  std::vector<Cell> cells_;
  std::vector<std::uint32_t> slots_;  // open addressing: 1 + an index into cells_, or 0
};

// Cells of all the rows, the same for any number of threads.
Cells compress(const Observations& rows, const CellShape& shape, int threads);

}  // namespace empbayes::solver
