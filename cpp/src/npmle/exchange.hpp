#pragma once

#include "npmle/gradient.hpp"

namespace empbayes::solver {

// Solves the problem on the points: insert an atom at each peak of D, re-solve the weights, drop
// the atoms left with none, and repeat until D is within `tol` of its mean over the atoms.
//
// `exact`, if given, is the rows' own gradient at `atoms`. Its difference from the points' gradient
// is then added to the objective as a linear term, so that the result is nearly the rows' optimum.
void exchange(const Domain& domain, const Points& points, const GradientSums* exact, double tol,
              Atoms& atoms);

}  // namespace empbayes::solver
