// The regressions on the covariates: of the estimates, their distance from 0, and their spread.
#pragma once

#include <array>
#include <vector>

#include "fit/design.hpp"

namespace empbayes::fitting {

// The posterior of a slope, or of a level about the mean of all that there could be.
struct Coefficient {
  double mean, sd;
};

struct Category {
  std::vector<Coefficient> levels;             // by code; NaN for a level without rows
  double sd = 0.0;                             // of the levels
  double new_value = 0.0, new_variance = 0.0;  // in the index, of a level without rows
};

class Slopes {
 public:
  // One step of reweighted least squares. It moves the design's centre to the weighted mean, and
  // returns what the trend should gain in each control, whose prior has this variance.
  std::array<double, kControls> update(Design& design, const Products& products,
                                       double control_variance, bool with_zeros, bool last_step);

  Effects mean;   // of the estimates
  Effects zero;   // of an index that rises with the distance from zero; only once settled
  Effects scale;  // of the levels on log s^2, where they clearly differ in it; likewise
  double mean_index_sd = 0.0, zero_index_sd = 1.0;
  double mean_reliability = 0.0, zero_reliability = 0.0;  // the indexes' shares that are not noise
  double freedom = 0.0;                                   // the trace of the hat matrix of `mean`
  bool settled = false;
  // Once settled:
  std::vector<Coefficient> numbers;  // the plain ones; NaN for one that was dropped
  std::vector<Category> categories;

 private:
  Vector pool_variances_;  // where the next step starts
  double step_ = 0.0;      // the squared length of the last, in se
};

}  // namespace empbayes::fitting
