// Estimates that vary less than their se allow refute the model: se is overstated, or they are
// piled on a bound or a lattice.
#pragma once

#include "fit/candidate.hpp"

namespace empbayes::fitting {

// Each is the share of the noise's variance that is missing, times the chance that any is.
struct Shortfall {
  Curve local;           // near each node of the axis
  double overall = 0.0;  // its mean over the rows
  double excess = 0.0;   // the variance that the estimates have to spare instead, as it is found

  // For the share of rows that lie within their se of a link's bound, where noise is not normal.
  void allow_for_bound(double share);
};

// `usual` is the density of each point under the fit.
Shortfall shortfall_of(const Problem& problem, const Candidate& fitted, const Vector& usual);

// A covariate that shares the estimate's noise carries it into m, and no data tell how much: what
// is missing from the residuals is only the least that it can be. `explained` is the variance of
// the covariates' part of m, over that of the noise.
double shortfall_with_covariates(double shortfall, double explained);

// From the number of rows that have the very least estimate, or the very greatest.
double shortfall_of_pile(double piled, double rows);

}  // namespace empbayes::fitting
