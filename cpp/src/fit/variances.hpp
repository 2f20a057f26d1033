// Smyth's (2004) prior for the true variances, by regressing log se^2 on log(1 + df). The variance
// that sampling leaves unexplained is trigamma(prior df / 2).
#pragma once

#include <cmath>
#include <span>

#include "likelihood/noise.hpp"

namespace empbayes::fitting {

// Weighted sums of x = log(1 + df), of y = log se^2 less its bias, and of y's sampling variance.
struct VarianceSums {
  double rows = 0, weight = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0, sampling = 0;

  void merge(const VarianceSums& other);
};

// Two passes: the first finds rough values, by which the second weights its rows.
class VarianceFit {
 public:
  void add(std::span<const double> se, std::span<const double> df, VarianceSums& to) const;
  // Each row has been summed `copies` times.
  void absorb(VarianceSums sums, double copies);
  bool done() const { return passes_ == 2; }
  const NoisePrior& prior() const { return prior_; }

 private:
  int passes_ = 0;
  double level_ = -HUGE_VAL, excess_ = 1.0;  // y's mean, and the variance of the true log variances
  NoisePrior prior_;
};

}  // namespace empbayes::fitting
