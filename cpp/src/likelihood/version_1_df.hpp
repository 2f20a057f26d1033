// How a model from a version 1 file scores rows with df: by a normal error matched to the t.
// Nothing else uses this.
#pragma once

#include "likelihood/noise.hpp"

namespace empbayes::version_1 {

// The se that the moments see, which does not depend on the estimate: the sd of the normal with the
// same central 95% interval as the moderated t.
double moderated_se(const NoisePrior& prior, double se, double df);

// The se that the posterior sees: moderated_se, raised where the estimate lies so far from the bulk
// that the t's tail explains it, until the normal gives that error the same tail probability.
double effective_se(const NoisePrior& prior, double estimate, double se, double df);

}  // namespace empbayes::version_1
