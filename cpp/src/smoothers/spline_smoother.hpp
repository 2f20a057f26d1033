// A penalised spline whose penalties are averaged over, weighted by their restricted likelihood.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "smoothers/spline_basis.hpp"

namespace empbayes::spline {

using AtNodes = std::array<double, kMostNodes>;

// A log-likelihood, quadratic in the change d of a curve at the nodes:
// score · d − d' (diag(precision) − lost) d / 2.
struct Evidence {
  AtNodes score{};
  AtNodes precision{};
  std::span<const double> lost;  // to covariates: nodes × nodes with rows that sum to 0, or empty
};

// The second derivative is white noise whose sd at u is proportional to exp(rate * u).
struct Tilt {
  double rate;
  double chance;
};

// The level has a flat prior. The slope and the second derivative are each either 0 or normal, with
// an sd that is log-uniform from `smallest` to `largest`.
struct Roughness {
  double smallest;
  double largest;
  double chance_of_slope;
  std::span<const Tilt> tilts;  // the chance that they leave is that of a straight line
};

struct Smoothed {
  Curve curve;                     // the posterior mean
  AtNodes variance{};              // and variance
  std::vector<double> covariance;  // nodes × nodes, level aside; only if something was lost
};

// The evidence must have some precision.
Smoothed smooth(const Curve& current, const Evidence& evidence, const Roughness& prior);

}  // namespace empbayes::spline
