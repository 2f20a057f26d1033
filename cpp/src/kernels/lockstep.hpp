// Tails, quantiles and level sets of well-scaled rows under a small prior, one row in each lane.
// These kernels skip any row that they cannot settle, and the general searches then take it.
#pragma once

#include "kernels/isa.hpp"
#include "kernels/mixture.hpp"

namespace empbayes::kernels {

// For each row, the point that has mass `tail` below it, or `-tail` above it; NaN if skipped.
struct QuantileQuery {
  const double* tail;
  double* answer;
};

// Each piece's lower end, then its upper end, in increasing order.
struct Ends {
  static constexpr int kMost = 16, kSkipped = -1;
  int count;
  double at[kMost];
};

struct LockstepKernels {
  // The masses below, at and above each row's t; `below` is NaN if skipped.
  void (*tails)(const Mixture& prior, const PriorRows& rows, const double* t, double* below,
                double* at, double* above);
  // Up to two queries.
  void (*quantiles)(const Mixture& prior, const PriorRows& rows, const QuantileQuery* queries,
                    std::size_t count);
  // The highest density sets of this mass.
  void (*sets_of_mass)(const Mixture& prior, const PriorRows& rows, double mass, Ends* ends);
  // Where each row's log density is above its threshold. A NaN skips the row.
  void (*sets_above)(const Mixture& prior, const PriorRows& rows, const double* log_threshold,
                     Ends* ends);
};

EMPBAYES_DECLARE_KERNELS(LockstepKernels, lockstep)

}  // namespace empbayes::kernels
