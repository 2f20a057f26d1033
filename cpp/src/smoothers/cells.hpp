// A bounded summary of rows (x, y) that can be merged: the moments of y within narrow cells of x.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace empbayes::smoothers {

// All doubles, so that an array of cells is a matrix.
struct Cell {
  double index = 0;  // on its group's grid
  double rows = 0;
  double weight = 0;
  double x = 0;  // the weighted means
  double y = 0;
  double m2 = 0;  // weighted sums of powers of y less its mean
  double m3 = 0;
  double m4 = 0;

  void absorb(const Cell& other);
};

// Group g's occupied cells, in order of x, are [offsets[g], offsets[g + 1]).
struct CellsView {
  std::span<const std::int64_t> offsets;
  std::span<const Cell> cells;

  std::size_t groups() const { return offsets.size() - 1; }
  std::span<const Cell> group(std::size_t g) const {
    return cells.subspan(offsets[g], offsets[g + 1] - offsets[g]);
  }
};

struct Cells {
  std::vector<std::int64_t> offsets{0};
  std::vector<Cell> cells;
};

// Group g's range is cut into count[g] equal cells.
struct CellGrids {
  std::span<const double> lowest;
  std::span<const double> highest;
  std::span<const std::int64_t> count;
};

// Rows are sorted by group. Empty `weights` are all 1.
Cells summarise(std::span<const std::int64_t> offsets, std::span<const double> x,
                std::span<const double> y, std::span<const double> weights, const CellGrids& grids);

Cells merge(const CellsView& first, const CellsView& second);

}  // namespace empbayes::smoothers
