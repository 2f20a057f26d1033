// A gamma or a beta, as the law of u: the log of its variable, or the logit.
#pragma once

#include <cstdint>

namespace empbayes::counts {

enum class Side : std::uint8_t { kBelow, kAbove };

// Beyond it e^u is 0 or infinite, or nearly.
inline constexpr double kFarthest = 700.0;

double expit(double u);

class Component {
 public:
  Component() = default;
  // Gamma(shape a, rate b), or Beta(a, b).
  Component(bool beta, double a, double b);

  double mode() const { return mode_; }
  double information() const { return information_; }  // minus the log density's curvature there

  struct Local {
    double log_density, slope;  // and its derivative
  };
  Local at(double u) const;
  // To its own relative accuracy, however small.
  double tail(double u, Side side) const;

 private:
  Local below_peak(double distance) const;
  double saddlepoint_tail(double distance, Side side) const;

  bool beta_;
  double a_, b_, mode_, information_, log_peak_;
};

double log_gamma(double x);

}  // namespace empbayes::counts
