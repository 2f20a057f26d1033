// Covariances with few parameters, near one that was fitted freely. All are (d, d).
#pragma once

#include "joint/definition.hpp"

namespace empbayes::joint {

Vector identity_matrix(std::size_t d);

// The first eigenvector times the root of its eigenvalue.
Vector longest_axis(const double* u, std::size_t d);

// a a', for the longest axis of the estimates under the heaviest normal.
Vector main_direction(const Mixture& mixture, Vector noise);

// One variance, and one covariance but for its signs, which are those of the longest axis.
Vector exchangeable(const Vector& u, std::size_t d);

// The `rank` longest axes, and the mean of the other eigenvalues in every direction.
Vector spiked(Vector u, std::size_t d, std::size_t rank);

}  // namespace empbayes::joint
