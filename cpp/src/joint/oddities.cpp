#include "joint/oddities.hpp"

#include <algorithm>
#include <cmath>

namespace empbayes::joint {
namespace {

constexpr double kLeastReach = 3, kGap = 1.5;
constexpr std::size_t kRowsPerStray = 50;
constexpr std::size_t kRowsSorted = 256, kFewestRises = 7;
constexpr double kChance = 9;  // the square of a z-score

}  // namespace

double ordinary_reach(Vector distances) {
  const std::size_t most = 1 + distances.size() / kRowsPerStray;
  distances.insert(distances.end(), 2, 0.0);
  std::partial_sort(distances.begin(), distances.begin() + most + 1, distances.end(),
                    std::greater<>());
  double reach = std::max(distances[most], kLeastReach);
  for (std::size_t k = most; k > 0 && distances[k - 1] <= kGap * reach; --k) {
    reach = std::max(reach, distances[k - 1]);
  }
  return reach;
}

bool se_rises_with_estimate(const Sample& sample, std::size_t j) {
  const JointRows& rows = sample.rows;
  const std::size_t size = sample.weights.size();
  std::vector<std::pair<double, double>> cells;
  for (std::size_t row = 0; row < size; row += 1 + size / kRowsSorted) {
    if (!is_usable(rows, row, j)) continue;
    cells.emplace_back(std::abs(rows.estimate[row * rows.columns + j]), se_at(rows, row, j));
  }
  std::ranges::sort(cells);
  std::size_t rises = 0;
  for (std::size_t k = 1; k < cells.size(); ++k) {
    if (cells[k].second < cells[k - 1].second) return false;
    rises += cells[k].second > cells[k - 1].second;
  }
  return rises >= kFewestRises;
}

double selection(const Sample& sample, std::size_t j) {
  const JointRows& rows = sample.rows;
  const std::size_t d = rows.columns;
  std::vector<Spread> with(d), without(d);
  const auto add = [&](std::size_t row, std::vector<Spread>& to) {
    for (std::size_t l = 0; l < d; ++l) {
      if (is_usable(rows, row, l)) to[l].merge({sample.weights[row], rows.estimate[row * d + l]});
    }
  };
  bool lacking = false;
  for (std::size_t row = 0; row < sample.weights.size(); ++row) {
    if (is_usable(rows, row, j)) continue;
    lacking = true;
    add(row, without);
  }
  for (std::size_t row = 0; lacking && row < sample.weights.size(); ++row) {
    if (is_usable(rows, row, j)) add(row, with);
  }
  double greatest = 0;
  for (std::size_t l = 0; l < d; ++l) {
    Spread all = with[l];
    all.merge(without[l]);
    if (with[l].count == 0 || without[l].count == 0 || !(all.squares > 0)) continue;
    const double gap = with[l].mean - without[l].mean;
    greatest = std::max(greatest, gap * gap * all.count / all.squares - kChance / with[l].count -
                                      kChance / without[l].count);
  }
  return greatest;
}

}  // namespace empbayes::joint
