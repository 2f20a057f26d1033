// The candidates that the data leave standing, found by adding one component at a time.
#pragma once

#include <vector>

#include "fit/candidate.hpp"
#include "fit/shortfall.hpp"

namespace empbayes::fitting {

struct Fitted {
  Candidate candidate;
  Laplace laplace;
};

// One normal with trends, which ignores outliers. It sets the problem's bulk about its trend.
Fitted fit_pilot(Problem& problem);

struct Findings {
  std::vector<Fitted> candidates;  // the first is the one normal
  Vector density;  // of each point, under the best; empty where a threshold leaves out rows
  Shortfall shortfall;
};

Findings search(const Problem& problem, const Fitted& pilot);

// The sum of one predictor's curves, with these coefficients.
Curve trend_of(const Problem& problem, const Candidate& candidate, const Vector& theta,
               Predictor which);

}  // namespace empbayes::fitting
