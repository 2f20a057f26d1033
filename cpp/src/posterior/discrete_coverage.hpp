// What a threshold on posterior probability covers under a purely discrete prior, on average over
// the estimates of one setting.
#pragma once

#include <vector>

#include "posterior/marginal.hpp"
#include "posterior/threshold.hpp"

namespace empbayes::posterior {

// An atom's log posterior probability is concave in the estimate, so chords through its values on a
// grid lie below it, and the mass that they leave out is never too small.
class DiscreteCoverage {
 public:
  DiscreteCoverage(const ArrangedPrior& prior, const Setting& setting);
  Cut cut(double log_threshold) const;

 private:
  std::vector<double> weights_;  // per atom
  std::vector<double> logs_;     // per atom and grid point
};

}  // namespace empbayes::posterior
