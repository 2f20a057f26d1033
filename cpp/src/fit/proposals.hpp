// Where the climb to a new candidate starts.
#pragma once

#include "fit/candidate.hpp"

namespace empbayes::fitting {

// The most promising way to split a component, or to add one for rows that none explains.
Candidate with_another_component(const Problem& problem, const Candidate& parent);

// Zeros, and one normal on the rows that are not near 0. The pilot's trends may be that normal's
// own, or come from a changing share of zeros.
Candidate beside_zeros(const Problem& problem, const Candidate& pilot, bool keep_trends);

// The same components and trends, with zeros in place of part of their mass.
Candidate with_zeros(const Problem& problem, const Candidate& parent);

}  // namespace empbayes::fitting
