#include "smoothers/cells.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "support/parallel.hpp"

namespace empbayes::smoothers {
namespace {

// Adds a cell to a group's sorted cells, which start at `first`.
void append(std::vector<Cell>& cells, std::size_t first, const Cell& cell) {
  if (cells.size() > first && cells.back().index == cell.index) {
    cells.back().absorb(cell);
  } else {
    cells.push_back(cell);
  }
}

}  // namespace

// Pébay (2008): central moments of a union, with no cancellation when y is far from 0.
void Cell::absorb(const Cell& other) {
  if (rows == 0) {
    *this = other;
    return;
  }
  const double total = weight + other.weight;
  const double b = other.weight / total;
  const double a = 1 - b;
  const double d = other.y - y;
  const double between = weight * b * d * d;
  m4 += other.m4 + d * (d * (between * (1 - 3 * a * b) + 6 * (a * a * other.m2 + b * b * m2)) +
                        4 * (a * other.m3 - b * m3));
  m3 += other.m3 + d * (between * (a - b) + 3 * (a * other.m2 - b * m2));
  m2 += other.m2 + between;
  x += b * (other.x - x);
  y += b * d;
  rows += other.rows;
  weight = total;
}

Cells summarise(std::span<const std::int64_t> offsets, std::span<const double> x,
                std::span<const double> y, std::span<const double> weights,
                const CellGrids& grids) {
  Cells result;
  std::vector<Cell> dense;
  std::vector<std::pair<std::int64_t, std::int64_t>> order;
  for (std::size_t g = 0; g + 1 < offsets.size(); ++g) {
    check_interrupt();
    const double lowest = grids.lowest[g];
    const double range = grids.highest[g] - lowest;
    const auto count = static_cast<double>(grids.count[g]);
    const auto index = [&](std::int64_t i) {
      const double position = (x[i] - lowest) / range * count;
      return static_cast<std::int64_t>(position > 0 ? std::min(position, count - 1) : 0);
    };
    const auto row = [&](std::int64_t cell, std::int64_t i) {
      return Cell{static_cast<double>(cell), 1, weights.empty() ? 1 : weights[i], x[i], y[i]};
    };

    if (grids.count[g] <= 8 * (offsets[g + 1] - offsets[g])) {
      dense.assign(grids.count[g], Cell{});
      for (auto i = offsets[g]; i < offsets[g + 1]; ++i) {
        const auto cell = index(i);
        dense[cell].absorb(row(cell, i));
      }
      std::copy_if(dense.begin(), dense.end(), std::back_inserter(result.cells),
                   [](const Cell& cell) { return cell.rows > 0; });
    } else {
      order.clear();
      for (auto i = offsets[g]; i < offsets[g + 1]; ++i) order.emplace_back(index(i), i);
      std::sort(order.begin(), order.end());
      for (const auto& [cell, i] : order) append(result.cells, result.offsets.back(), row(cell, i));
    }
    result.offsets.push_back(std::ssize(result.cells));
  }
  return result;
}

Cells merge(const CellsView& first, const CellsView& second) {
  Cells result;
  std::vector<Cell> both;
  for (std::size_t g = 0; g < first.groups(); ++g) {
    const auto left = first.group(g);
    const auto right = second.group(g);
    both.clear();
    std::merge(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(both),
               [](const Cell& a, const Cell& b) { return a.index < b.index; });
    for (const Cell& cell : both) append(result.cells, result.offsets.back(), cell);
    result.offsets.push_back(std::ssize(result.cells));
  }
  return result;
}

}  // namespace empbayes::smoothers
