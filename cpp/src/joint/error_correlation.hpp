// Estimates of the correlation of a row's errors, where the caller does not know it.
#pragma once

#include "joint/folds.hpp"

namespace empbayes::joint {

// A start: for each pair of columns, that of the z-scores that are both within 2 of 0.
Vector correlation_near_zero(const Sample& sample);

// Raises the likelihood by turns in the correlation, which is the folds' prior's, and the mixture.
void refine_error_correlation(Folds& folds, Mixture mixture, const Penalty& penalty);

}  // namespace empbayes::joint
