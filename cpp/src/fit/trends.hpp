// The prior on trends: each slope and each set of bends is absent, or normal on one of a few
// scales.
#pragma once

#include "fit/candidate.hpp"

namespace empbayes::fitting {

// Sets the normal priors that stand in for these, wide enough for any usual trend.
void open_trends(const Problem& problem, Candidate& candidate);

// Replaces the stand-ins in `laplace` by the true priors, one block of coefficients at a time, and
// sets new ones from the result. Returns the squared distance, in sd, that the mean has moved.
double average_trends(const Problem& problem, Candidate& candidate, Laplace& laplace);

}  // namespace empbayes::fitting
