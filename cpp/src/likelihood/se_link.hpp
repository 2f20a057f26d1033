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

  struct Errors {
    double at_centre;  // e^r, which does not move with the estimate: what the moments depend on
    double effective;  // the se on the way from the estimate to where theta probably is
  };

  bool active() const { return lower_power != 0 || upper_power != 0; }
  double h(double y) const;
  // The estimate's se over that midway between it and 0.
  double ratio_to_zero(double estimate) const;
  Errors apply(double estimate, double se) const;
};

}  // namespace empbayes
