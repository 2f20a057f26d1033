#pragma once

#include <vector>

namespace empbayes {

// G, the law of tau in theta = m + s * tau: a Gaussian mixture whose weights sum to 1. A scale of 0
// is a point mass. No components at all is the flat prior, which does not shrink.
struct Prior {
  std::vector<double> weights;
  std::vector<double> locations;
  std::vector<double> scales;
  // The chance that theta is exactly 0, whatever m and s are. The mixture shares the rest.
  double null_mass = 0.0;
  // This share of null_mass is not exactly 0 but N(0, (s * near_null_scale)^2).
  double near_null_share = 0.0;
  double near_null_scale = 0.0;
};

}  // namespace empbayes
