#include "fit/average.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "fit/beliefs.hpp"
#include "fit/errors.hpp"
#include "fit/widening.hpp"

namespace empbayes::fitting {
namespace {

// These are taken off, not cut off, so that the result is continuous in the data.
constexpr double kNegligibleWeight = 0.005;  // of a candidate, beside the best
constexpr double kNegligibleZeros = 0.025;   // of the share of rows that are 0
constexpr std::size_t kMostNormals = 22;

// Among many small groups of noise, some will look like effects. So a few rows' evidence against
// zeros counts for less, until it is strong.
double chance_of_zeros(double log_odds, double share, double rows) {
  const double reach = kBeliefs.discount_reach, few = rows / kBeliefs.discount_rows;
  const double against = std::max(kBeliefs.discount_from - log_odds, 0.0);
  log_odds += reach * std::tanh(against / reach) / (1 + few * few);
  const double negligible = std::min(kNegligibleZeros / share, 0.9);
  return std::max(1 / (1 + std::exp(-log_odds)) - negligible, 0.0) / (1 - negligible);
}

// No data tell a bias of zeros from an effect that they all share, so both keep some weight.
double most_chance_of_zeros(double bias) {
  const double large = std::abs(bias) / kBeliefs.slight_bias - 1;
  return 1 - kBeliefs.shared_effect_chance * std::clamp(2 * large, 0.0, 1.0);
}

Vector weights_of(const std::vector<Fitted>& candidates, double rows) {
  double top[2] = {-HUGE_VAL, -HUGE_VAL}, total[2] = {};  // without zeros, and with
  for (const Fitted& each : candidates) {
    double& own = top[each.candidate.has_zeros];
    own = std::max(own, each.laplace.log_evidence);
  }
  Vector weights;
  double share = 0.0, bias = 0.0;
  for (const Fitted& each : candidates) {
    const double own = top[each.candidate.has_zeros];
    const double relative =
        std::isinf(own) ? weights.empty() : std::exp(each.laplace.log_evidence - own);
    weights.push_back(std::max(relative - kNegligibleWeight, 0.0));
    total[each.candidate.has_zeros] += weights.back();
    if (weights.back() == 0) continue;
    const auto& first = each.candidate.first;
    share += weights.back() * each.candidate.zero_share();
    if (first[kPredictors] > first[kBias]) bias += weights.back() * each.laplace.mean[first[kBias]];
  }
  double zeros = 0.0;
  if (total[1] > 0) {
    zeros =
        chance_of_zeros(top[1] - top[0] + std::log(total[1] / total[0]), share / total[1], rows);
    zeros = std::min(zeros, most_chance_of_zeros(bias / total[1]));
  }
  for (std::size_t j = 0; j < weights.size(); ++j) {
    if (weights[j] > 0)
      weights[j] *= candidates[j].candidate.has_zeros ? zeros / total[1] : (1 - zeros) / total[0];
  }
  return weights;
}

// Sums over the candidates, in standard units. What describes the components counts by their share.
class Totals {
 public:
  explicit Totals(const Problem& problem) : problem_(problem) {}

  void add(const Fitted& fitted, double weight) {
    Candidate candidate = fitted.candidate;
    candidate.theta = fitted.laplace.mean;
    const double share = 1 - candidate.zero_share();
    if (candidate.has_zeros) add_zeros(candidate, weight, share);
    if (candidate.components() == 0) return;
    const double level = add_components(candidate, fitted.laplace, weight * share);
    add_trends(candidate, fitted.laplace, weight * share, level);
  }

  AveragePrior sums;
  Curve scale_squares;  // the second moment of log s
  double slab_share = 0.0, slab_mean = 0.0, slab_squares = 0.0;

 private:
  Curve trend(const Candidate& candidate, Predictor which) const {
    return trend_of(problem_, candidate, candidate.theta, which);
  }

  double index_of(const Candidate& candidate, Predictor which) const {
    const std::size_t count = candidate.first[which + 1] - candidate.first[which];
    const bool has_index = count > 0 && problem_.columns[which][count - 1].kind == Column::kIndex;
    return has_index ? candidate.theta[candidate.first[which + 1] - 1] : 0.0;
  }

  void add_zeros(const Candidate& candidate, double weight, double share) {
    sums.zero_share += weight * (1 - share);
    sums.bias.add(weight * (1 - share), trend(candidate, kBias));
    if (candidate.components() == 0) return;
    sums.zero_odds.add(weight, trend(candidate, kZeroOdds));
    sums.zero_odds.add(-weight, Curve::constant(candidate.theta[candidate.first[kZeroOdds]]));
    sums.zero_index += weight * index_of(candidate, kZeroOdds);
  }

  // Each becomes two, for the doubt in its scale, and widens by the doubt in its location. The
  // doubt that they share is returned.
  double add_components(const Candidate& candidate, const Laplace& laplace, double weight) {
    Candidate widened = candidate;
    const double precision = laplace.level_precision;
    for (std::size_t k = 0; k < candidate.components(); ++k) {
      const Component part = candidate.component(k);
      const double* own = laplace.precision.data() + candidate.place_of(k);
      const double mass = weight * std::exp(part.log_mass) / candidate.slab_mass();
      const double doubt = std::max(1 / own[0] - 1 / precision, 0.0);
      const double step = std::min(1 / std::sqrt(own[1]), 1.0);
      const double least = least_variance(problem_, candidate, k);
      for (const double side : {-1.0, 1.0}) {
        const double variance = std::max(std::exp(2 * (part.log_scale + side * step)), least);
        sums.shape.push_back({mass / 2, part.location, variance + doubt});
      }
      widened.set(
          k, {part.location, part.log_scale + std::log(std::cosh(2 * step)) / 2, part.log_mass});
    }
    const Bulk slab = widened.slab(problem_);
    slab_share += weight;
    slab_mean += weight * slab.centre;
    slab_squares += weight * (slab.variance + slab.centre * slab.centre);
    return 1 / precision;
  }

  // Until the end, `extra` holds the second moment of the mean.
  void add_trends(const Candidate& candidate, const Laplace& laplace, double weight, double level) {
    const Curve mean = trend(candidate, kMean), log_scale = trend(candidate, kLogScale);
    sums.mean.add(weight, mean);
    sums.log_scale.add(weight, log_scale);
    sums.scale_index += weight * index_of(candidate, kLogScale);
    // A threshold inflates the regression's slopes, and the index takes that back.
    if (candidate.has_zeros || !problem_.zero.empty())
      sums.mean_index += weight * index_of(candidate, kMean);
    for (std::size_t node = 0; node < problem_.axis.nodes(); ++node) {
      const double variance = std::exp(2 * std::min(log_scale.values[node], 100.0));
      const double doubt =
          kBeliefs.mean_doubt * variance_of(kMean, candidate, node, laplace) + variance * level;
      scale_squares.values[node] += weight * (variance_of(kLogScale, candidate, node, laplace) +
                                              std::pow(log_scale.values[node], 2));
      sums.extra.values[node] += weight * (doubt + mean.values[node] * mean.values[node]);
    }
  }

  double variance_of(Predictor which, const Candidate& candidate, std::size_t node,
                     const Laplace& laplace) const {
    const std::vector<Column>& columns = problem_.columns[which];
    const std::size_t first = candidate.first[which];
    double variance = 0.0;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      for (std::size_t j = 0; j < columns.size(); ++j) {
        variance += columns[i].curve.values[node] * laplace.covariance[first + i][first + j] *
                    columns[j].curve.values[node];
      }
    }
    return variance;
  }

  const Problem& problem_;
};

// No data tell zeros from effects that are merely small, so more mass is put around them. Its share
// stays over twice the 5% that an interval may leave out, however many rows there are.
void add_near_zeros(const Problem& problem, double excess, double refuted_variance,
                    AveragePrior& prior) {
  const double rows = problem.bulk.rows, few = kBeliefs.near_zero_rows;
  double unseen =
      problem.bulk.noise * (kBeliefs.near_zero_variance / std::sqrt(prior.zero_share * rows + few) +
                            kBeliefs.near_zero_excess * excess / (1 + kBeliefs.excess_rows / rows));
  const double added = kBeliefs.near_zero_odds + kBeliefs.few_rows_odds / std::sqrt(rows + few);
  const double shown = 1 - kBeliefs.inexact_rows / std::sqrt(rows + kBeliefs.inexact_offset);
  double exact = std::min(prior.zero_share / (1 + added * prior.zero_share), shown);
  prior.zero_share = with_odds_times(prior.zero_share, 1 + added);
  // Past a threshold every row lies far from 0, so only a narrow normal with much of the mass
  // leaves the other sign in its interval.
  if (!problem.zero.empty()) {
    const double kept = std::min(exact, kBeliefs.reported_exact_share);
    if (kept < exact) unseen *= (prior.zero_share - exact) / (prior.zero_share - kept);
    unseen = std::min(unseen, kBeliefs.reported_near_variance * problem.bulk.noise);
    exact = kept;
  }
  prior.near_share = 1 - exact * (1 - prior.shortfall * prior.shortfall) / prior.zero_share;
  prior.near_scale = std::sqrt(std::max(unseen, refuted_variance));
  prior.zero_share =
      with_odds_times(prior.zero_share, 1 + kBeliefs.near_zero_signs * prior.near_share);
}

// From standard units to the estimates', with tau of mean 0 and variance 1 but for outliers.
void restore_units(const Problem& problem, double centre, double variance, AveragePrior& prior) {
  const double sd = std::sqrt(variance), unit = problem.unit;
  for (Normal& part : prior.shape) {
    part = {part.weight, (part.mean - centre) / sd, part.variance / variance};
  }
  prior.near_scale /= sd;
  // A row's m leans on its own estimate, so its error is that of a fit without it.
  const double left_out =
      1 + problem.bulk.fitted / std::max(problem.bulk.rows - problem.bulk.fitted, 1.0);
  for (std::size_t node = 0; node < prior.axis.nodes(); ++node) {
    double &mean = prior.mean.values[node], &log_scale = prior.log_scale.values[node];
    log_scale = std::clamp(log_scale, -100.0, 100.0);
    prior.extra.values[node] =
        left_out * unit * unit * std::max(prior.extra.values[node] - mean * mean, 0.0);
    mean = problem.origin + unit * (mean + std::exp(log_scale) * centre);
    log_scale += std::log(unit * sd);
  }
  // A parabola whose middle is this high stays above 0 between its ends.
  for (std::size_t node = 1; node < prior.axis.nodes(); node += 2) {
    double* extra = prior.extra.values.data() + node;
    extra[0] = std::max(extra[0], (extra[-1] + extra[1]) / 4);
  }
}

}  // namespace

AveragePrior average(const Problem& problem, const Findings& findings, bool symmetric) {
  const std::vector<Fitted>& candidates = findings.candidates;
  Vector weights = weights_of(candidates, problem.rows);
  Totals totals(problem);
  // A trace of the plain normal leaves a shape where only zeros have any weight.
  weights[0] += 1e-6;
  for (std::size_t j = 0; j < candidates.size(); ++j) {
    if (weights[j] > 0) totals.add(candidates[j], weights[j] / (1 + 1e-6));
  }
  AveragePrior prior = std::move(totals.sums);
  prior.axis = problem.axis;
  prior.shortfall = findings.shortfall.overall;
  for (Curve* curve : {&prior.mean, &prior.log_scale, &prior.extra, &totals.scale_squares}) {
    for (double& value : curve->values) value /= totals.slab_share;
  }
  prior.mean_index /= totals.slab_share;
  prior.scale_index /= totals.slab_share;
  const double mean = totals.slab_mean / totals.slab_share;
  // A scale that follows the covariates cannot be folded into the mean's curve.
  const double centre = symmetric                ? -problem.origin / problem.unit
                        : prior.scale_index == 0 ? mean
                                                 : 0.0;
  // Estimates that vary less than their se allow say little of the prior's spread, not that it is
  // 0.
  const double refuted = std::pow(kBeliefs.refuted_width * prior.shortfall, 2) * problem.bulk.noise;
  const double variance = std::max(totals.slab_squares / totals.slab_share - mean * mean,
                                   1e-12 * problem.bulk.generous_variance());
  for (Normal& part : prior.shape) {
    part.weight /= totals.slab_share;
    part.variance = std::max(part.variance, refuted);
  }
  widen_to_grain(problem, prior);
  compact(prior.shape, 0.1 * problem.bulk.noise,
          problem.beliefs.compact_loss / problem.rows / totals.slab_share, kMostNormals);
  // A mean cannot be told from a slight bias, which matters where theta varies even less.
  const double bias = std::pow(problem.beliefs.bias_sd, 2) * problem.bulk.noise;
  prior.extra.add(symmetric ? 0.0 : std::max(bias - variance, 0.0), Curve::constant(1.0));
  if (problem.counts && !has_two_arms(problem.freedom.likelihood)) {
    add_tiny_rates(problem, prior);
  } else if (prior.zero_share > 0) {
    add_near_zeros(problem, findings.shortfall.excess, refuted, prior);
    if (problem.counts) add_unseen_lifts(problem, prior);
  }
  allow_for_doubt_in_scale(problem, totals.scale_squares, variance, prior);
  restore_population(problem, prior);
  if (has_two_arms(problem.freedom.likelihood)) {
    widen_with_trend(problem, prior);
    add_far_lifts(problem, prior);
  }
  if (!problem.counts) add_tail(problem, centre, prior);
  add_faint_component(problem, centre, variance, prior);
  restore_units(problem, centre, std::max(variance, refuted), prior);
  const double usual_log_scale = std::log(problem.unit * std::sqrt(std::max(variance, refuted)));
  hold_trends(findings.shortfall.local, usual_log_scale, prior);
  if (problem.freedom.input_is_log_se && !problem.counts)
    hold_scale_above_errors(usual_log_scale, prior);
  return prior;
}

}  // namespace empbayes::fitting
