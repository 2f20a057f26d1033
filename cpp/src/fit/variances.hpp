// Smyth's (2004) prior for the true variances, by regressing log se^2 on log(1 + df). The variance
// that sampling leaves unexplained is trigamma(prior df / 2).
//
// A threshold c on t lets through rows whose se is small by chance. Whatever the effects, their
// se^2 is short by the share c f(c) / df, where f is the density of the reported |t|. That is the
// share for rows with no effect, times the density of the p-values at the cut over that of even
// ones.
#pragma once

#include <cmath>
#include <span>

#include "fit/cut.hpp"
#include "likelihood/noise.hpp"

namespace empbayes::fitting {

// Weighted sums of x = log(1 + df), of y = log se^2 less its bias, and of u, the estimate.
struct Comoments {
  double weight = 0, x = 0, y = 0, u = 0, xx = 0, xy = 0, yy = 0, uu = 0, xu = 0, yu = 0;

  void merge(const Comoments& other);
  Comoments centred() const;  // the means and covariances
};

struct VarianceSums {
  double rows = 0, sampling = 0;  // the second is the weighted sum of y's sampling variance
  double df = 0, squares = 0;     // of all the values, if each row is a mean of df + 1
  double barely = 0;       // rows whose p-value is over half of the greatest that is reported
  Comoments all, central;  // the latter without the rows whose estimates lie far out

  void merge(const VarianceSums& other);
};

// The grounds for a link that its likelihood cannot show, as where theta predicts se as well.
struct Suspicion {
  double chance = 0.0;
  double share = 0.0;     // of the slope of log se on the estimate
  double leniency = 0.0;  // from 0 to 1: how little the likelihood must show for all of it
};

// Two passes: the first finds rough values, by which the second weights its rows.
class VarianceFit {
 public:
  void add(std::span<const double> estimate, std::span<const double> se, std::span<const double> df,
           const Cut& cut, VarianceSums& to) const;
  void absorb(const VarianceSums& sums);
  // In place of `absorb`. A sample of few values that matter shows little of its own variance.
  void pool(const VarianceSums& sums);
  bool done() const { return passes_ == 2; }
  // Skewed values give a sample's sd the noise of its mean, among samples of one size too.
  const Suspicion& suspicion() const { return suspicion_; }
  const NoisePrior& prior() const { return prior_; }

 private:
  int passes_ = 0;
  double level_ = -HUGE_VAL, excess_ = 1.0;  // y's mean, and the variance of the true log variances
  double centre_ = 0.0, sd_ = HUGE_VAL;      // of u
  double evenness_ = 0.0;                    // that ratio of densities, from 0 to 1
  Suspicion suspicion_;
  NoisePrior prior_;
};

}  // namespace empbayes::fitting
