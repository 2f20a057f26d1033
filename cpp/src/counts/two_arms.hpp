// From the posterior of two arms' odds ratio to that of their lift or their difference.
#pragma once

#include "counts/row_law.hpp"
#include "likelihood/counts.hpp"

namespace empbayes::counts {

// The mixture comes as the kernel leaves it. The odds ratio and the pooled rate fix both rates, and
// their errors are uncorrelated. Each beta is replaced by one with the result's mean and variance.
void express_result(Likelihood likelihood, const CountRow& row, Mixture& mixture);

}  // namespace empbayes::counts
