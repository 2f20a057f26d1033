// Effects that share a fitted variance: the levels of a category, or the standardised slopes.
#pragma once

#include <span>

#include "fit/cholesky.hpp"

namespace empbayes::fitting {

// An effect's posterior, in a pool.
struct Member {
  double mean = 0.0;
  double reliability = 0.0;  // 1 less its variance over its prior's
};

// Each effect is N(0, variance), unless it lies far out: it then has a variance of its own, and
// neither loses its value nor stops the others from being shrunk.
struct Pool {
  double variance = 0.0;
  double information = 0.0;  // how many exactly known effects the members are worth
  Vector excess;             // each member's further variance

  double of(std::size_t member) const { return variance + excess[member]; }

  // One step of Fisher scoring for restricted maximum likelihood, with a half-Cauchy prior on the
  // sd, whose squared scale is `usual`. The mode is that of log sd, so it is never 0. Returns
  // whether the step was too small to matter, and was then not taken. Without
  // `far_ones`, no effect gets a variance of its own.
  bool improve(std::span<const Member> members, double usual, bool far_ones);
  // The variance of a new effect about the others' mean, with the doubt in `variance`.
  double predictive() const;
};

}  // namespace empbayes::fitting
