// One group's joint prior, once each of its columns has been fitted alone.
#pragma once

#include "joint/sample.hpp"

namespace empbayes::joint {

// With fewer rows, each column stands alone. Widely spread se show their effect in fewer.
inline constexpr std::size_t kFewestRows = 12, kFewestSpreadRows = 6;

// Fills in all but the columns. An empty correlation of errors is estimated, if the rows need one.
// Returns false, and leaves the prior unfinished, if they cannot tell it.
// The sample and the columns are on the scales of `links`, if there are any.
[[nodiscard]] bool fit_group(const Sample& sample, std::span<const SeLink> links, GroupPrior& prior,
                             int threads);

}  // namespace empbayes::joint
