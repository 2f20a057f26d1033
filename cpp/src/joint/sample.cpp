#include "joint/sample.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace empbayes::joint {
namespace {

constexpr std::size_t kMostRows = 32'768, kMostCells = std::size_t{1} << 20U;
constexpr double kOrdinarySquare = 4, kMostImportance = 50;

// One more than the sample's size: the last priority is the threshold.
std::size_t capacity(std::size_t d) { return std::min(kMostRows, kMostCells / d) + 1; }

// By SplitMix64's mixing function.
double uniform_from(const JointRows& rows, std::size_t row) {
  std::uint64_t x = 0;
  for (std::size_t j = 0; j < rows.columns; ++j) {
    if (!is_usable(rows, row, j)) continue;
    for (const double value : {rows.estimate[row * rows.columns + j], se_at(rows, row, j)}) {
      x += std::bit_cast<std::uint64_t>(value) + 0x9e3779b97f4a7c15U;
      x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
      x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
      x ^= x >> 31U;
    }
  }
  return (static_cast<double>(x >> 11U) + 1) * 0x1p-53;
}

struct Distance {
  double largest = -1, total = 0;  // of the squared scores; the largest is negative if none is
};

Distance distance_of(const JointRows& rows, std::size_t row, std::span<const Spread> spreads) {
  Distance distance;
  for (std::size_t j = 0; j < rows.columns; ++j) {
    if (!is_usable(rows, row, j)) continue;
    const double gap = rows.estimate[row * rows.columns + j] - spreads[j].mean;
    const double se = se_at(rows, row, j);
    const double square = gap * gap / std::max(spreads[j].squares / spreads[j].count, se * se);
    distance = {std::max(distance.largest, square), distance.total + square};
  }
  return distance;
}

// The positions of the largest, in decreasing order.
Indexes largest(const Vector& keys, std::size_t most) {
  Indexes order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  const auto before = [&](std::size_t a, std::size_t b) {
    return keys[a] != keys[b] ? keys[a] > keys[b] : a < b;
  };
  if (most < order.size()) {
    std::nth_element(order.begin(), order.begin() + most, order.end(), before);
    order.resize(most);
  }
  std::sort(order.begin(), order.end(), before);
  return order;
}

void append(Vector& to, std::span<const double> matrix, std::size_t rows, std::size_t row) {
  const std::size_t width = matrix.size() / rows;
  to.insert(to.end(), matrix.begin() + row * width, matrix.begin() + (row + 1) * width);
}

}  // namespace

double median(Vector values) {
  std::nth_element(values.begin(), values.begin() + values.size() / 2, values.end());
  return values[values.size() / 2];
}

void Spread::merge(const Spread& other) {
  if (other.count == 0) return;
  const double gap = other.mean - mean, share = other.count / (count + other.count);
  *this = {count + other.count, mean + share * gap,
           squares + other.squares + count * share * gap * gap};
}

Reservoir Reservoir::of(const JointRows& rows, const Indexes& group,
                        std::span<const Spread> spreads) {
  Vector priorities, importances;
  for (const std::size_t row : group) {
    const double square = distance_of(rows, row, spreads).largest;
    importances.push_back(std::clamp(square / kOrdinarySquare, 1.0, kMostImportance));
    priorities.push_back(square < 0 ? 0.0 : importances.back() / uniform_from(rows, row));
  }
  Reservoir kept;
  for (const std::size_t k : largest(priorities, capacity(rows.columns))) {
    if (priorities[k] == 0) break;
    kept.priority.push_back(priorities[k]);
    kept.importance.push_back(importances[k]);
    for (const auto matrix : {rows.estimate, rows.se, rows.error_cov, rows.covariates}) {
      append(kept.values, matrix, row_count(rows), group[k]);
    }
  }
  return kept;
}

void Reservoir::merge(const Reservoir& other, std::size_t d) {
  Reservoir both = std::move(*this);
  both.priority.insert(both.priority.end(), other.priority.begin(), other.priority.end());
  both.importance.insert(both.importance.end(), other.importance.begin(), other.importance.end());
  both.values.insert(both.values.end(), other.values.begin(), other.values.end());
  *this = {};
  for (const std::size_t k : largest(both.priority, capacity(d))) {
    priority.push_back(both.priority[k]);
    importance.push_back(both.importance[k]);
    append(values, both.values, both.priority.size(), k);
  }
}

Sample::Sample(const Reservoir& reservoir, std::span<const Spread> spreads, bool own_covariances) {
  const std::size_t d = spreads.size(), held = reservoir.priority.size();
  const std::size_t size = std::min(held, capacity(d) - 1), width = reservoir.values.size() / held;
  const std::size_t errors = own_covariances ? d * d : d;
  const double threshold = held > size ? reservoir.priority.back() : 0.0;
  const auto view = [&](std::span<const double> estimate, std::span<const double> error) {
    JointRows some{.columns = d, .estimate = estimate};
    (own_covariances ? some.error_cov : some.se) = error;
    return some;
  };
  Vector distances(size);
  for (std::size_t k = 0; k < size; ++k) {
    const double* row = &reservoir.values[k * width];
    distances[k] = distance_of(view({row, d}, {row + d, errors}), 0, spreads).total;
  }
  const Indexes order = largest(distances, size);
  for (std::size_t fold = 0; fold < kFolds; ++fold) {
    for (std::size_t k = fold; k < size; k += kFolds) {
      const double* row = &reservoir.values[order[k] * width];
      estimate_.insert(estimate_.end(), row, row + d);
      errors_.insert(errors_.end(), row + d, row + d + errors);
      covariates_.insert(covariates_.end(), row + d + errors, row + width);
      weights.push_back(std::max(1.0, threshold / reservoir.importance[order[k]]));
    }
    starts[fold + 1] = weights.size();
  }
  rows = view(estimate_, errors_);
  rows.covariates = covariates_;
}

}  // namespace empbayes::joint
