// A candidate's likelihood where the errors are t, or only the rows past a threshold are at hand.
//
// Past a threshold, a row's density is over its chance of being reported, and a component's mass is
// its share of the reported rows: a typical row's chance of being reported from it, times its mass
// in the population. So proposals, priors and averages see the rows at hand, as they always do.
#pragma once

#include "fit/average.hpp"

namespace empbayes::fitting {

inline bool has_plain_errors(const Problem& problem) {
  return problem.df.empty() && problem.zero.empty();
}

// As kernels::LikelihoodKernels.
struct ErrorKernel {
  static double value(const Problem& problem, kernels::FitCandidate candidate, double* density);
  static double derivatives(const Problem& problem, kernels::FitCandidate candidate,
                            double* gradient, double* hessian, double* room);
};

// Of effects about 0 that would give such z-scores past the threshold.
Bulk reported_bulk(const Points& points, const Bulk& found);

// Turns shares of the reported rows into those of the population. The prior is in standard units.
void restore_population(const Problem& problem, AveragePrior& prior);

}  // namespace empbayes::fitting
