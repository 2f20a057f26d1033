// Estimates of the correlation of a row's errors, where the caller does not know it.
#pragma once

#include "joint/search.hpp"

namespace empbayes::joint {

// A start: for each pair of columns, that of the z-scores that are both within 2 of 0.
Vector correlation_near_zero(const Sample& sample);

// Raises the likelihood by turns in the correlation, which is the folds' prior's, and the mixture.
void refine_error_correlation(Folds& folds, Fitted fitted);

// A typical row's covariance of errors, in standard units, if they have this correlation.
Vector typical_noise(const GroupPrior& prior, Vector correlation);

// Whether the rows rule out correlations far from the prior's. They cannot if se is constant and
// the effects are normal, for then only the sum of the two covariances shows.
bool is_identified(Folds& folds, Fitted fitted);

}  // namespace empbayes::joint
