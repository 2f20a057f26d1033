// One group's joint prior, once each of its columns has been fitted alone.
#pragma once

#include "joint/sample.hpp"

namespace empbayes::joint {

// Fills in all but the columns. An empty correlation of errors is estimated, if the rows need one.
// Returns false, and leaves the prior unfinished, if they cannot tell it.
[[nodiscard]] bool fit_group(const Sample& sample, GroupPrior& prior, int threads);

}  // namespace empbayes::joint
