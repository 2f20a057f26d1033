// What the default's fit reads from counts besides their likelihood: totals, and rough
// estimates on the log or logit scale, which only steer the search.
#pragma once

#include "fit/cells.hpp"
#include "likelihood/working.hpp"

namespace empbayes::fitting {

// Weighted sums over the rows, with two arms pooled.
struct CountTotals {
  double events = 0.0, trials = 0.0, squared_trials = 0.0, events_by_rate = 0.0;

  void add(Likelihood likelihood, const double* counts, double weight);
  void merge(const CountTotals& other);
  // The log or logit of the overall rate; no lift for two arms.
  double level(Likelihood likelihood) const;
  // By the method of moments, and never worth more than a few events.
  PooledRates pooled_rates(double rows) const;
};

// The z-score against the null. One arm's null is a rate of 0, which any event refutes.
double null_z_of(Likelihood likelihood, const Point::Count& count);

// Sets each point's y, log_se and null_z about the grid's mean, once that is moved to their bulk.
void add_rough_estimates(Likelihood likelihood, const Grid& grid, Points& points);

}  // namespace empbayes::fitting
