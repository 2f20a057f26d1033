// A standard error that was computed from its own estimate: log se = h(estimate) + r.
#pragma once

namespace empbayes {

// h(y) = lower_power log((y - lower_pole) / (centre - lower_pole)) + the like for the upper pole,
// with y held from `low` to `high`. So h(centre) = 0. The default, with no powers, changes nothing.
struct SeLink {
  double low = 0, high = 0;
  double lower_pole = -1, upper_pole = 1;  // outside low to high
  double lower_power = 0, upper_power = 0;
  double centre = 0;
  double variance = 0;  // of the bulk of the effects

  bool active() const { return lower_power != 0 || upper_power != 0; }
  double h(double y) const;
  double slope(double y) const;  // of h
  // e^r, which does not move with the estimate: what the moments depend on.
  double at_centre(double estimate, double se) const;

  // The normal that stands for the row's likelihood, near where theta probably is.
  struct Normal {
    double estimate;
    double factor;         // its sd over e^r
    double stretch = 0.0;  // what a variance on the stabilised scale gains there, as a share
  };
  Normal normal(double estimate, double at_centre) const;
};

}  // namespace empbayes
