#include "npmle/start.hpp"

namespace empbayes::solver {
namespace {

struct Interval {
  double low, high, z, weight;
};

double distance_to_nearest(const std::vector<double>& grid, double z) {
  const auto above = std::lower_bound(grid.begin(), grid.end(), z);
  return std::min(above == grid.end() ? HUGE_VAL : *above - z,
                  above == grid.begin() ? HUGE_VAL : z - *(above - 1));
}

// Where each point's kernel is at least exp(-1/2) of its best, in order of the upper ends.
std::vector<Interval> good_intervals(const Points& points, const Candidates& candidates) {
  std::vector<Interval> intervals(points.size());
  for (std::size_t i = 0; i < points.size(); ++i) {
    const double z = points.z[i];
    double radius = points.nu[i];
    if (!candidates.whole_line()) {
      radius = std::hypot(radius, distance_to_nearest(candidates.location, z)) * (1 + 1e-14);
    }
    intervals[i] = {z - radius, z + radius, z, points.weight[i]};
  }
  std::sort(intervals.begin(), intervals.end(),
            [](const Interval& left, const Interval& right) { return left.high < right.high; });
  return intervals;
}

}  // namespace

Atoms covering_atoms(const Points& points, const Candidates& candidates) {
  Atoms atoms;
  const std::vector<double>& grid = candidates.location;
  if (!candidates.scale.empty()) {
    for (std::size_t j = 0; j < grid.size(); ++j) atoms.add(static_cast<double>(j), 1.0);
    atoms.normalise();
    return atoms;
  }
  const std::vector<Interval> intervals = good_intervals(points, candidates);
  for (std::size_t next = 0; next < intervals.size();) {
    // The greedy choice: as far right as the first interval not yet served allows.
    double high = intervals[next].high;
    double index = 0.0;
    if (!candidates.whole_line()) {
      const auto last = std::upper_bound(grid.begin() + 1, grid.end(), high) - 1;
      high = *last;
      index = static_cast<double>(last - grid.begin());
    }
    const double origin = intervals[next].z;
    double low = -HUGE_VAL;
    double weight = 0.0;
    double moment = 0.0;
    do {
      low = std::max(low, intervals[next].low);
      weight += intervals[next].weight;
      moment += intervals[next].weight * (intervals[next].z - origin);
      ++next;
    } while (next < intervals.size() && intervals[next].low <= high);
    const double position =
        candidates.whole_line() ? std::min(std::max(origin + moment / weight, low), high) : index;
    if (atoms.size() > 0 && position <= atoms.position.back()) {
      atoms.weight.back() += weight;
    } else {
      atoms.add(position, weight);
    }
  }
  atoms.normalise();
  return atoms;
}

}  // namespace empbayes::solver
