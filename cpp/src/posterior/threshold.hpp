// The search for the density threshold that leaves a given mass outside a level set.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

namespace empbayes::posterior {

// A level set at one log threshold.
struct Cut {
  double outside = 0.0;  // the mass that it leaves out
  double rate = 0.0;     // the derivative of that in the log threshold
  double bend = 0.0;     // the second derivative
  double length = 0.0;

  // Halley's step towards the target, on the log of the mass, which is nearly linear. It is not
  // finite where the set is empty.
  double step_to(double target) const {
    const double slope = rate / outside;
    const double newton = std::log(target / outside) / slope;
    return newton / std::clamp(1.0 + 0.5 * newton * (bend / rate - slope), 0.5, 2.0);
  }
};

// Solves cut(x).outside = target for the log threshold x, within a shrinking bracket. Where the
// mass jumps past the target it returns the side with the larger set. The last call of `cut` is at
// the value returned.
template <class CutAt>
double solve_threshold(const CutAt& cut, double target, double tolerance, double x) {
  constexpr int kMostSteps = 200;
  constexpr int kTrustedSteps = 12;  // after these, every other step bisects
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  struct End {
    double x, miss;
  };
  End low{-kInfinity, kInfinity}, high{kInfinity, kInfinity};
  double stride = 3.0;
  for (int step = 0; step < kMostSteps && high.x - low.x > 1e-13; ++step) {
    const Cut here = cut(x);
    const double surplus = here.outside - target;
    if (std::abs(surplus) <= tolerance) return x;
    End& end = surplus > 0.0 ? high : low;
    const bool gained = std::abs(surplus) < 0.9 * end.miss;
    end = End{x, std::abs(surplus)};
    const double width = high.x - low.x;
    const double move = here.step_to(target);
    const bool inwards = move * surplus < 0.0;
    if (std::isinf(width)) {
      const bool near = inwards && gained && std::abs(move) < stride;
      x += near ? move : -std::copysign(stride, surplus);
      if (!near) stride = std::min(2.0 * stride, 50.0);
    } else if (step >= kTrustedSteps && step % 2 == 1) {
      x = low.x + 0.5 * width;
    } else if (inwards && std::abs(move) < 0.5 * width) {
      x += move;
    } else {  // a piece is born in between, and steps from either side would leap across it
      x = low.x + width * std::clamp(low.miss / (low.miss + high.miss), 0.02, 0.98);
    }
  }
  if (std::isfinite(low.x)) x = low.x;
  cut(x);
  return x;
}

}  // namespace empbayes::posterior
