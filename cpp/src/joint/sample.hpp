// What the joint stage needs of a group's rows, as summaries that batches add up to.
#pragma once

#include <cstdint>
#include <span>

#include "joint/definition.hpp"
#include "joint/rows.hpp"

namespace empbayes::joint {

double median(Vector values);

// Of one column's usable estimates.
struct Spread {
  double count = 0, mean = 0, squares = 0;  // about the mean

  void merge(const Spread& other);
};

// A priority sample (Duffield, Lund and Thorup). A row's priority is its importance over a uniform
// that is a hash of its values, so neither the order of the rows nor their batches matter.
struct Reservoir {
  Vector priority, importance;
  Vector values;  // per row: the estimates, then the se or the covariance, then the covariates

  static Reservoir of(const JointRows& rows, const Indexes& group, std::span<const Spread> spreads);
  void merge(const Reservoir& other, std::size_t d);
  void fields(const auto& visit) { visit(priority, importance, values); }
};

inline constexpr std::size_t kFolds = 3;

// The rows of a reservoir, each with the number of rows that it stands for.
class Sample {
 public:
  Sample(const Reservoir& reservoir, std::span<const Spread> spreads, bool own_covariances);
  Sample(const Sample&) = delete;

  JointRows rows;
  Vector weights;
  // Fold f has the rows from starts[f] to starts[f + 1] - 1. The rows are dealt out in the order of
  // their distance from the centre, so that the folds are alike, and the same in any units.
  std::size_t starts[kFolds + 1] = {};

 private:
  Vector estimate_, errors_, covariates_;
};

}  // namespace empbayes::joint
