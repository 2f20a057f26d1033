// Precise rows decide the prior, and say nothing of rows far noisier than they are. Those often
// have effects to match: they are in other units, or their se grows with the effect. So from some
// se upwards theta may be m + se N(a, c^2), and s is raised by the chance of that.
#pragma once

#include "fit/average.hpp"

namespace empbayes::fitting {

// The prior is in the estimates' units, and its curves are in log se.
void allow_for_noisy_rows(const Points& points, const Problem& problem, const Findings& findings,
                          AveragePrior& prior);

}  // namespace empbayes::fitting
