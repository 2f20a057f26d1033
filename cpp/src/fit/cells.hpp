// Rows gathered in cells, each of which stands in for its rows as one or two points.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "fit/curve.hpp"
#include "fit/point_block.hpp"

namespace empbayes::fitting {

// A rough fit, which says where cells must be narrow. They are under one se wide near its mean and
// near 0, and widen in proportion to their distance.
struct Grid {
  bool exact = false;  // every row is its own cell
  bool rough = true;   // it follows no fit yet
  bool zeros = true;   // z-scores matter
  bool plain = false;  // a row's z-score is its y over its se
  bool t_errors = false;
  double edge = 0.0;   // the |z| at which the rows start, if there is a threshold
  bool mixed = false;  // rows of any mean index share a cell, so its z varies apart from its y
  Axis axis;
  Curve mean;
  Curve variance;  // of theta
  double x_origin = 0.0, x_width = 1.0;
  double log_se_origin = 0.0, log_se_width = 0.0;  // 0 where x is log se
  double mean_index_width = 0.0;                   // 0 without covariates

  bool indexed() const { return mixed || mean_index_width > 0; }
};

struct Cell {
  std::uint64_t key;
  double rows;
  std::uint64_t column;  // the part of the key that comes from x
  // Weighted sums. e is the residual over its sd, and it and z are taken from the first row's.
  double weight, e, ee, eee, z, zz, ez, x, ex, log_se, mean_index, zero_index, per_df, edge;
  // Only for an indexed grid. u is y over se, which is z if the index is 0.
  double e_index, null_factor, uu, gap_squares;  // the last of z - u
  double first_e, first_z;

  void merge(const Cell& other);
};

// In order of key, unless the grid is exact.
struct Cells {
  std::vector<Cell> cells;
  Points rows;  // where it is

  void merge(const Cells& other);
  Points points(const Grid& grid) const;
  void fields(const auto& visit) { visit(cells, rows); }
};

class CellCounter {
 public:
  explicit CellCounter(const Grid& grid);
  void add(const PointBlock& rows);
  Cells finish();

 private:
  std::uint32_t& slot_of(std::uint64_t key);
  Cell& open(std::uint64_t key);

  const Grid& grid_;
  Cells cells_;
  std::vector<std::uint64_t> keys_;   // the cells', close together
  std::vector<std::uint32_t> slots_;  // one more than a cell's position, or 0
};

}  // namespace empbayes::fitting
