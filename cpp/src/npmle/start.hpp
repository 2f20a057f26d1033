#pragma once

#include "npmle/problem.hpp"

namespace empbayes::solver {

// The fewest atoms that leave each point within about nu of one (or of its nearest candidate),
// each weighted by the points that it serves. Components with scales are all taken.
Atoms covering_atoms(const Points& points, const Candidates& candidates);

}  // namespace empbayes::solver
