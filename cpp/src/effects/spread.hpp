// The mean and variance of the effects, from unbiased estimates with known noise.
//
// Rows are gathered in bins of log se. The bins' means, and then their excess variances, are
// smoothed by a line with bends that may be absent, so that noisy rows borrow from precise ones as
// far as the data allow. Nothing is assumed of the effects' shape but a fourth moment.
#pragma once

#include <cstdint>

#include "effects/trend.hpp"

namespace empbayes::effects {

inline constexpr std::size_t kMostBins = 61;
// Where each use starts among the rows of `normals`.
inline constexpr std::size_t kOfMean = 0, kOfVariance = kColumns, kOfT = 2 * kColumns,
                             kOfShares = kOfT + 1, kNormalsUsed = kOfShares + kMostBins;

struct SpreadRows {
  std::span<const double> estimate, se;
  std::span<const double> log_se;   // without any part that was computed from the estimate
  std::span<const double> weights;  // empty, or they sum to the equal rows that they are worth
  bool skewed = false;              // means of skewed values, whose se rises with their noise
};

struct Spread {
  double mean = 0, variance = 0;
  Vector mean_draws, variance_draws;  // their quantiles are the ends of intervals
  double mean_error = 0;  // the variance of the mean of a typical row, over their number
  // By bin: the degrees of freedom, and the estimates' variance over their noise.
  Vector free, ratios;
  Vector gaps;  // by row: a guess at how far its effect lies above their median
};

// It needs two rows. `normals` is (kNormalsUsed or more, draws), and `codes` gets each row's bin.
Spread spread_of(const SpreadRows& rows, const double* normals, std::size_t draws,
                 std::span<std::uint8_t> codes);

}  // namespace empbayes::effects
