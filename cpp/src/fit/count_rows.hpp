// What the default's fit reads from counts besides their likelihood: totals, and rough
// estimates on the log or logit scale, which only steer the search.
#pragma once

#include "fit/cells.hpp"
#include "likelihood/working.hpp"

namespace empbayes::fitting {

// Weighted sums over the rows, with two arms pooled.
struct CountTotals {
  double events = 0.0, trials = 0.0, squared_trials = 0.0, events_by_rate = 0.0;
  double rates = 0.0, squared_rates = 0.0;  // the latter without bias
  double per_squared_trials = 0.0;

  void add(Likelihood likelihood, const double* counts, double weight);
  void merge(const CountTotals& other);
  // The log or logit of the overall rate; no lift for two arms.
  double level(Likelihood likelihood) const;
  // By the method of moments, with the spread raised by its error. It is the greater of those by
  // trials and by rows, since small tests may differ more than large ones.
  PooledRates pooled_rates(double rows) const;
  // A lift moves its pooled rate. So where tests share a base rate, the lifts' trends in that rate
  // are steep, and false for any test of another base rate. Trends are safe if the large tests'
  // rates vary widely, and nearly as much as the small ones' do.
  bool rates_vary_alike(double rows) const;
};

// The z-score against the null. One arm's null is a rate of 0, which any event refutes.
double null_z_of(Likelihood likelihood, const Point::Count& count);

// Two arms without a success, or without a failure, say nothing of their odds ratio, and a trend
// must not be carried on to their rates. They are dropped, unless hardly any others are left.
void drop_silent(Points& points);

// Sets each point's y, log_se and null_z about the grid's mean, once that is moved to their bulk.
void add_rough_estimates(Likelihood likelihood, const Grid& grid, Points& points);

}  // namespace empbayes::fitting
