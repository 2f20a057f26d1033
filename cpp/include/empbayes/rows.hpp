// What goes into and comes out of scoring a batch.
#pragma once

#include <cstdint>
#include <span>

namespace empbayes {

inline constexpr std::int32_t kMissingGroup = -1;
inline constexpr std::int32_t kUnseenGroup = -2;
// In place of a category's code: a level that the fit never saw, which gets the prior of the
// levels. Only the default method has one; for other models it makes a bad row.
inline constexpr double kNewLevel = -3;

// How a row arises from its effect, and what its counts are.
enum class Likelihood : std::uint8_t {
  kNormal,       // none: it has an estimate and an se
  kBinomial,     // successes, trials
  kPoisson,      // events, exposure
  kLifts,        // successes and trials of arm a, then of arm b; results are p_a / p_b - 1
  kDifferences,  // the same; results are p_a - p_b
};

// A view of the caller's columns. NaN, or kMissingGroup, marks a missing value.
struct Rows {
  std::span<const double> estimate{};
  std::span<const double> se{};
  // Row by row, each in the order of Model::covariate_names(). A category is its code.
  std::span<const double> covariates{};
  std::span<const std::int32_t> group{};  // codes; empty for a model without groups
  std::span<const double> df{};           // empty where the standard errors are known
  // Row by row, in place of estimate, se and df, where the likelihood is not kNormal.
  std::span<const double> counts{};
};

// Every output of a row that is not kOk is NaN.
enum class Status : std::uint8_t {
  kOk,
  kMissing,
  kBadEstimate,   // infinite, or beyond kLargestValue; or impossible counts
  kBadSe,         // negative
  kBadCovariate,  // infinite, beyond kLargestValue, or not a code of its category
  kBadGroup,      // not a code of the model's
  kBadDf,         // not positive, in a row that has an estimate and an se
};

// Each is empty, and then not computed, or has one place per row.
struct Outputs {
  std::span<double> mean{};
  std::span<double> sd{};
  std::span<double> log_marginal{};  // the log density of the estimate
  std::span<double> lower{};         // of the equal-tailed interval
  std::span<double> upper{};
  std::span<double> prob_positive{};
  std::span<double> lfsr{};
  std::span<Status> status{};
};

struct ScoreOptions {
  int threads = 0;      // 0: every core. The results do not depend on it.
  double level = 0.95;  // of Outputs::lower and Outputs::upper
};

namespace detail {

// A beta law of the rate in two arms together.
struct PooledRates {
  double mean = 0.5;
  double trials = 1.0;  // what it is worth
};

// Counts as the library scores them: see likelihood/counts.hpp.
struct CountRow {
  double events, trials;
  double offset = 0.0;      // added to the log odds
  double allocation = 0.5;  // of two arms: a's share of the trials
  PooledRates pooled{};
  PooledRates blind{};  // from the totals alone, lest a trend in it read which arm won
};

}  // namespace detail

}  // namespace empbayes
