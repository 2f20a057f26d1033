// The one prior that stands for all the candidates, each by its evidence.
#pragma once

#include <vector>

#include "fit/compact.hpp"
#include "fit/search.hpp"

namespace empbayes::fitting {

// theta = 0, or nearly, with chance zero_share; else mean + exp(log_scale) tau + N(0, extra).
struct AveragePrior {
  Axis axis;
  Curve mean, log_scale, extra;
  Curve zero_odds;                            // added to the log odds of zero_share
  Curve bias;                                 // of the estimates, in se
  double mean_index = 0.0, zero_index = 0.0;  // the coefficients of the covariates' indexes
  double scale_index = 0.0;                   // that of the mean's index in log_scale
  std::vector<Normal> shape;                  // of tau
  double zero_share = 0.0;
  double near_share = 0.0, near_scale = 0.0;  // the part of the zeros that is N(0, (scale s)^2)
  double shortfall = 0.0;
  Axis noisy_axis;        // reaches the noisiest row
  Curve noisy_log_scale;  // on it, and added to log_scale
};

AveragePrior average(const Problem& problem, const Findings& findings, bool symmetric);

}  // namespace empbayes::fitting
