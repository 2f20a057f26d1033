// Where a problem of counts differs from one of estimates: its kernel's columns and its beliefs.
#pragma once

#include "fit/beliefs.hpp"
#include "fit/cholesky.hpp"
#include "fit/curve.hpp"
#include "fit/points.hpp"
#include "kernels/counts.hpp"
#include "likelihood/counts.hpp"

namespace empbayes::fitting {

class Problem;
struct AveragePrior;
struct Fitted;

Beliefs beliefs_about(Likelihood likelihood);

// Logs and logits have a natural unit, so rare counts do not suggest effects as large as their
// noise.
Bulk with_bounded_noise(Likelihood likelihood, Bulk bulk);

class CountColumns {
 public:
  CountColumns() = default;
  // Of a problem whose units and weights are set.
  CountColumns(const Problem& problem, const Points& points);

  const kernels::CountFamily& family() const;
  kernels::CountPoints view(const Problem& problem) const;

 private:
  Likelihood likelihood_ = Likelihood::kNormal;
  Vector events_, trials_, offset_, log_factor_, null_, faint_;
};

// The variance that a component nears as its scale grows, in the problem's units.
double widest_variance(const Problem& problem);

// A large lift moves the pooled rate, so the log odds of a zero fall ever faster towards a rate of
// a half. This bend in them takes the place of those in the scale, which would mimic it.
Curve half_parabola_on(const Axis& axis);

// Rough estimates understate the spread of small counts, so the bulk takes the pilot's.
void take_bulk_from(const Fitted& pilot, Problem& problem);

// No data tell rates of 0 from those that give an event or two in all such rows, so part of the
// zeros become these. The prior is in the problem's units.
void add_tiny_rates(const Problem& problem, AveragePrior& prior);

// Rare counts cannot tell lifts of 0 from ordinary ones, so more of the zeros are only near 0.
void add_unseen_lifts(const Problem& problem, AveragePrior& prior);

// The rows at an unusual pooled rate mix those that a lift took there with ordinary ones. So a
// trend in the mean brings a spread of its own size, as far as the rows near it cannot rule that
// out.
void widen_with_trend(const Problem& problem, AveragePrior& prior);

// The rows that a vast lift made telling steer the fit, and one beta cannot hold the others too.
// So vast lifts bring a far component on each side of 0, which any telling row rejects for itself.
// So does a table with too few successes to rule them out.
void add_far_lifts(const Problem& problem, AveragePrior& prior);

// Where no trend is fitted in the pooled rate, the prior widens away from the usual `rate` by one
// that is unknown. The prior is in its final units.
void allow_for_unknown_trend(double rate, AveragePrior& prior);

}  // namespace empbayes::fitting
