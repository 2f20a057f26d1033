// Counts gathered in cells. Small counts are kept apart exactly, and large ones by their residual.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "fit/cells.hpp"
#include "likelihood/counts.hpp"

namespace empbayes::fitting {

struct CountCell {
  // `rest` is the failures or the exposure. The residual and the null's are on the log or logit
  // scale, about the grid's mean and about the null.
  enum Sum : std::uint8_t {
    kWeight,
    kLogEvents,
    kLogRest,
    kX,
    kMeanIndex,
    kZeroIndex,
    kResidual,
    kSquaredResidual,
    kNull,
    kSquaredNull,
    kSums
  };

  std::uint64_t key;
  double sums[kSums];
  std::uint64_t column = 0;  // the part of the key that comes from x
};

// In order of key.
struct CountCells {
  std::vector<CountCell> cells;

  void merge(const CountCells& other);
  Points points(Likelihood likelihood, const Grid& grid) const;
  void fields(const auto& visit) { visit(cells); }
};

class CountCellCounter {
 public:
  // `by_x` if x does not follow from the trials.
  CountCellCounter(Likelihood likelihood, const Grid& grid, bool by_x)
      : likelihood_(likelihood), grid_(grid), by_x_(by_x) {}

  void add(std::span<const Point> rows);
  CountCells finish();

 private:
  double size_of(const Point& row, const CountCell& own) const;
  std::uint64_t key_of(const Point& row, const CountCell& own) const;

  Likelihood likelihood_;
  const Grid& grid_;
  bool by_x_;
  std::unordered_map<std::uint64_t, CountCell> cells_;
};

}  // namespace empbayes::fitting
