// The standard normal law.
#pragma once

#include <cmath>
#include <limits>
#include <numbers>

#include "kernels/mixture.hpp"

namespace empbayes::posterior::normal {

inline double pdf(double x) { return std::exp(-0.5 * x * x) / kernels::kRootTwoPi; }
inline double cdf(double x) { return 0.5 * std::erfc(-x / std::numbers::sqrt2); }

// The quantile of 0 < p <= 1/2, to 4.5e-4 (Abramowitz and Stegun, 26.2.23).
inline double rough_quantile(double p) {
  const double t = std::sqrt(-2.0 * std::log(p));
  return (2.515517 + t * (0.802853 + t * 0.010328)) /
             (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308))) -
         t;
}

// The quantile of 0 < p <= 1/2, by Halley's method from the rough one.
inline double quantile(double p) {
  if (p == 0.5) return 0.0;
  double x = rough_quantile(p);
  for (int step = 0; step < 2 && p > std::numeric_limits<double>::min(); ++step) {
    const double newton = (cdf(x) - p) / pdf(x);
    x -= newton / (1.0 + 0.5 * x * newton);
  }
  return x;
}

}  // namespace empbayes::posterior::normal
