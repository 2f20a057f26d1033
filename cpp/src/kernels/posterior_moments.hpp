#pragma once

#include "kernels/isa.hpp"
#include "kernels/mixture.hpp"

namespace empbayes::kernels {

struct PosteriorMomentKernels {
  // A null output is skipped.
  void (*moments)(const Mixture& prior, const PriorRows& rows, double* mean, double* sd,
                  double* log_marginal);
};

EMPBAYES_DECLARE_KERNELS(PosteriorMomentKernels, posterior_moments)

}  // namespace empbayes::kernels
