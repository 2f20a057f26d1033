#pragma once

#include "npmle/gradient.hpp"

namespace empbayes::solver {

// Solves for the weights of the given atoms by Koenker and Mizera's interior-point method, until D
// at each of them is at most 1 + tol. The weights must be positive, and stay so.
void interior_point(const Domain& domain, const Points& points, double tol, Atoms& atoms);

}  // namespace empbayes::solver
