// A row as a regression sees it: a residual about its prior's location, and that residual's
// variance.
#pragma once

#include <algorithm>
#include <cmath>

#include "likelihood/counts.hpp"

namespace empbayes {

struct Working {
  double residual, variance;
  double noise;             // the part of the variance that is not theta's
  double squared_distance;  // in sd, on a scale on which one event among rare ones is near

  static Working of(double residual, double noise, double spread) {
    return {residual, spread + noise, noise, residual * residual / (spread + noise)};
  }
};

// A count against its expectation. For a share above a half, the count is of the failures.
struct Expected {
  Expected(Likelihood likelihood, double events, double trials, double at)
      : location(std::clamp(at, -90.0, 90.0)) {
    if (likelihood == Likelihood::kPoisson) {
      seen = events;
      expected = variance = trials * std::exp(location);
      return;
    }
    const double odds = std::exp(-std::abs(location));
    sign = location > 0 ? -1.0 : 1.0;
    seen = location > 0 ? trials - events : events;
    expected = trials * odds / (1 + odds);
    variance = expected / (1 + odds);
    unseen = trials - seen;
    unexpected = trials - expected;
  }

  double excess() const { return sign * (seen - expected); }

  // On the link's scale, with `added` added to every count and its expectation.
  double distance(double added) const {
    return sign *
           std::log((seen + added) / (expected + added) * (unexpected + added) / (unseen + added));
  }

  // Finite where a count is 0, and otherwise that of the plain estimate.
  double rough_distance() const { return distance(seen > 0 && unseen > 0 ? 0.0 : 0.5); }

  // A step of quasi-likelihood under a prior of this variance: residual / variance is the score.
  Working working(double spread) const {
    // Newton's step for a count far above its expectation would overshoot; this one reaches it.
    const double secant = seen > 1.001 * expected ? excess() / rough_distance() : 0.0;
    const double noise = 1 / std::max({variance, secant, 1e-100});
    return {excess() * noise, (1 + spread * variance) * noise, noise,
            std::pow(distance(1.0), 2) / (spread + 1 / (1 + variance))};
  }

  double location, sign = 1.0, seen, expected, variance, unseen = 1.0, unexpected = 1.0;
};

}  // namespace empbayes
