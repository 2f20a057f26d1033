#include "fit/count_problem.hpp"

#include <algorithm>
#include <cmath>

#include "fit/average.hpp"

namespace empbayes::fitting {
namespace {

// The variance that is expected of log rates, and of log lifts, until the rows show it.
constexpr double kUnseenInRates = 0.3, kUnseenInLifts = 0.11;
// That of rates falls towards this, with a share of the noise over the root of the rows.
constexpr double kLeastUnseenInRates = 0.02, kUnseenShare = 0.25;

constexpr double kParabolaSize = 0.7;  // beside other bends
constexpr double kMixedSpread = 0.5;   // the variance that comes with a trend, over its square
constexpr double kLocalWidth = 0.5;    // in sd of x
constexpr double kUnknownSlope = 0.2;  // for each logit of the rate, over the size of the lifts

// Of the log odds ratios: the mean square from which they are vast, and the most excess that
// counts.
constexpr double kVastLifts = 2.0, kMostExcess = 9.0;
constexpr double kFarShare = 0.15, kFarReach = 1.2;  // on each side; in roots of the excess

// Lifts that few successes cannot rule out: their share of all tests on each side, and how far
// their log odds ratios lie past the others' root mean square.
constexpr double kUnrefutedShare = 0.07, kUnrefutedReach = 1.4, kEnoughSuccesses = 100.0;

constexpr double kFewZeros = 0.045;
constexpr double kSmallShape = 0.1;
constexpr double kTinyShare = 0.1;    // of the zeros
constexpr double kTinyEvents = 10.0;  // that all the zeros would have at such rates

double times_log(double count, double value) { return count > 0 ? count * std::log(value) : 0.0; }

// A few zeros change rare counts so little that no table rules them out. The other rates make up
// for them in the mean.
void keep_unrefuted_zeros(const Problem& problem, AveragePrior& prior) {
  double information = 0.0;  // on their share
  for (std::size_t i = 0; i < problem.places.size(); ++i) {
    const double expected = 1 / (problem.noise[i] * problem.unit * problem.unit);
    information += problem.weight[i] * expected * expected / 2;
  }
  const double least =
      kFewZeros * std::exp(-information * kFewZeros * kFewZeros / 2) - kFewZeros / 10;
  if (prior.zero_share >= least || !problem.freedom.zeros) return;
  const double shift = std::log((1 - prior.zero_share) / (1 - least)) / problem.unit;
  for (Normal& part : prior.shape) part.mean += shift;
  prior.zero_share = least;
}

// From 1 to 0: whether the table has too few successes to show how lifts vary. One at even odds
// gives the information 1 / 4.
double lack_of_successes(const Problem& problem) {
  double successes = 0.0;
  for (std::size_t i = 0; i < problem.size(); ++i)
    successes += 4 * problem.weight[i] / (problem.noise[i] * problem.unit * problem.unit);
  return std::max(1 - std::pow(successes / kEnoughSuccesses, 2), 0.0);
}

}  // namespace

Beliefs beliefs_about(Likelihood likelihood) {
  Beliefs beliefs;
  if (likelihood == Likelihood::kNormal) return beliefs;
  beliefs.bias_sd = beliefs.coincidences = 0.0;
  beliefs.compact_loss = 0.1;      // a component costs more to score
  if (has_two_arms(likelihood)) {  // a lift moves the pooled rate, so that predicts the zeros
    beliefs.zero_slope_chance = 0.7;
    beliefs.zero_slope = 1.5;
    beliefs.slab_noise = 1.0;
    beliefs.largest_scale_trend = 1.0;  // controls without a success would let it run off
    return beliefs;
  }
  // Rates of exactly 0 are unusual, and then mostly a minority.
  beliefs.zeros_chance = 0.5;
  beliefs.all_zero_chance = 0.0;
  beliefs.zero_count = 1.0;
  beliefs.slab_count = 3.0;
  beliefs.slab_noise = 0.0;
  return beliefs;
}

Bulk with_bounded_noise(Likelihood likelihood, Bulk bulk) {
  if (likelihood == Likelihood::kNormal) return bulk;
  const double hidden = kLeastUnseenInRates + kUnseenShare * bulk.noise / std::sqrt(bulk.rows);
  const double unseen =
      has_two_arms(likelihood) ? kUnseenInLifts : std::min(hidden, kUnseenInRates);
  bulk.noise =
      std::min(bulk.noise, unseen * std::max(std::sqrt(bulk.rows) / kBeliefs.unseen_variance, 1.0));
  return bulk;
}

CountColumns::CountColumns(const Problem& problem, const Points& points)
    : likelihood_(problem.freedom.likelihood) {
  for (Vector* values : {&events_, &trials_, &offset_, &log_factor_, &null_})
    values->assign(problem.size(), 0.0);
  faint_.assign(problem.size(), 1.0);
  const bool poisson = likelihood_ == Likelihood::kPoisson;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const auto [k, n, offset, null_offset] = points[i].count;
    events_[i] = k;
    trials_[i] = n;
    offset_[i] = problem.origin + offset;
    const double peak = times_log(k, k / n) + (poisson ? -k : times_log(n - k, (n - k) / n));
    const double sd = std::sqrt(1 / (k + 0.5) + (poisson ? 0.0 : 1 / (n - k + 0.5))) / problem.unit;
    log_factor_[i] = -peak - std::log(sd);
    const double log_null = has_two_arms(likelihood_)
                                ? k * null_offset - n * std::log1p(std::exp(null_offset))
                                : (k > 0 ? -HUGE_VAL : 0.0);
    null_[i] = std::exp(std::max(log_null + log_factor_[i], -450.0));
    // Where events are rare, so are they among the outliers: one event is no sign of being one.
    const bool any = k > 0 && (poisson || k < n);
    const double expected = std::exp(-2 * points[i].log_se);
    faint_[i] = 0.25 / (std::hypot(1.0, sd) + std::abs(problem.y[i])) *
                (any || n == 1 ? std::min(3 * expected, 1.0) : 1.0);
  }
}

const kernels::CountFamily& CountColumns::family() const {
  return likelihood_ == Likelihood::kPoisson ? kernels::counts().poisson
                                             : kernels::counts().binomial;
}

kernels::CountPoints CountColumns::view(const Problem& problem) const {
  return {problem.size(),        events_.data(),
          trials_.data(),        offset_.data(),
          log_factor_.data(),    null_.data(),
          problem.weight.data(), faint_.data(),
          problem.unit,          least_concentration(likelihood_)};
}

double widest_variance(const Problem& problem) {
  return 1 / (least_concentration(problem.freedom.likelihood) * problem.unit * problem.unit);
}

Curve half_parabola_on(const Axis& axis) {
  const double towards_half = axis.mean > std::log(0.5) ? -1.0 : 1.0;
  Curve curve;
  for (std::size_t node = 0; node < axis.nodes(); ++node) {
    const double along = towards_half * (axis.at_node(node) - axis.mean) / axis.sd;
    curve.values[node] = kParabolaSize * (std::pow(std::max(along, 0.0), 2) - 0.5);
  }
  return curve;
}

void take_bulk_from(const Fitted& pilot, Problem& problem) {
  const Component part = pilot.candidate.component(0);
  Bulk& bulk = problem.bulk;
  bulk.centre = part.location;
  bulk.noise = std::min(bulk.noise, problem.marginal.noise);
  // Less what the pilot's own prior put there.
  const double unseen = bulk.generous_variance() - bulk.variance;
  const double least = 1 / widest_variance(problem);
  bulk.variance = std::max(1 / (std::exp(-2 * part.log_scale) + least) - unseen, 0.0);
  problem.marginal.variance = std::max(problem.marginal.variance, bulk.variance);
}

void add_tiny_rates(const Problem& problem, AveragePrior& prior) {
  keep_unrefuted_zeros(problem, prior);
  // A gamma or beta of a very small shape has most of its mass next to 0 as well.
  double like_zero = 0.0;
  for (const Normal& part : prior.shape) {
    const double shape = 1 / (part.variance * problem.unit * problem.unit);
    like_zero += part.weight * std::max(1 - shape / kSmallShape, 0.0);
  }
  const double share = std::lerp(prior.zero_share, 1.0, like_zero);
  if (share <= 0) return;
  double events = 0.0;  // at the usual rate
  for (std::size_t i = 0; i < problem.places.size(); ++i) {
    events += share * problem.weight[i] / (problem.noise[i] * problem.unit * problem.unit);
  }
  prior.zero_share *= 1 - kTinyShare;
  const double weight = kTinyShare * share / (1 - prior.zero_share), per_unit = 1 / problem.unit;
  for (Normal& part : prior.shape) part.weight *= 1 - weight;
  prior.shape.push_back(
      {weight, -std::log1p(events / kTinyEvents) * per_unit, per_unit * per_unit});
}

void add_unseen_lifts(const Problem& problem, AveragePrior& prior) {
  double information = 0.0;  // on a variance of 0, times 2
  for (std::size_t i = 0; i < problem.places.size(); ++i) {
    information += prior.zero_share * problem.weight[i] / (problem.noise[i] * problem.noise[i]);
  }
  const double unseen = kBeliefs.unseen_variance / std::sqrt(information);
  const double usual = kUnseenInLifts / (problem.unit * problem.unit);
  prior.near_share =
      std::max(prior.near_share, unseen * unseen / (unseen * unseen + 4 * usual * usual));
  prior.near_scale =
      std::sqrt(std::max(prior.near_scale * prior.near_scale, std::min(unseen, usual)));
}

void widen_with_trend(const Problem& problem, AveragePrior& prior) {
  const Axis& axis = problem.axis;
  if (axis.sd == 0 || !problem.freedom.input_is_log_se) return;
  Curve information;  // on the variance near each node, times 2
  for (std::size_t i = 0; i < problem.places.size(); ++i) {
    const double own = problem.weight[i] / std::pow(problem.noise[i] + problem.bulk.variance, 2);
    const auto& [first, shares] = problem.places[i];
    for (std::size_t j = 0; j < 3; ++j) information.values[first + j] += own * shares[j];
  }
  for (std::size_t node = 0; node < axis.nodes(); ++node) {
    double local = 0.0;
    for (std::size_t other = 0; other < axis.nodes(); ++other) {
      const double gap = (axis.at_node(other) - axis.at_node(node)) / (kLocalWidth * axis.sd);
      local += information.values[other] * std::exp(-gap * gap / 2);
    }
    const double mixed = kMixedSpread * std::pow(prior.mean.values[node], 2);
    const double shown = mixed * std::sqrt(std::max(local, 0.0)) / kBeliefs.unseen_variance;
    prior.extra.values[node] += mixed / std::hypot(1.0, shown);
  }
}

void add_far_lifts(const Problem& problem, AveragePrior& prior) {
  double null = -problem.origin / problem.unit, square = 0.0;  // about the null
  for (std::size_t i = 0; i < problem.places.size(); ++i) {
    const double share = problem.weight[i] / problem.rows;
    null -= share * prior.mean.at(problem.places[i]);
    square += share * prior.extra.at(problem.places[i]);
  }
  for (const Normal& part : prior.shape)
    square += part.weight * (part.variance + std::pow(part.mean - null, 2));
  const double per_unit = 1 / problem.unit;
  const double excess = std::min(square * problem.unit * problem.unit - kVastLifts, kMostExcess);
  const auto add_pair = [&](double weight, double reach) {
    for (Normal& part : prior.shape) part.weight *= 1 - 2 * weight;
    for (const double side : {-reach, reach})
      prior.shape.push_back({weight, null + side * per_unit, per_unit * per_unit});
  };
  if (excess > 0) add_pair(kFarShare * excess / (excess + 1), kFarReach * std::sqrt(excess));
  const double lack = lack_of_successes(problem), share = lack * kUnrefutedShare;
  if (!(lack > 0)) return;
  prior.zero_share *= 1 - 2 * share;
  add_pair(share / (1 - prior.zero_share), kUnrefutedReach + std::sqrt(square) * problem.unit);
  // Nor can they show which tests are zeros, and those would lose the far components.
  prior.zero_index *= 1 - lack;
  for (double& log_odds : prior.zero_odds.values) log_odds *= 1 - lack;
}

void allow_for_unknown_trend(double rate, AveragePrior& prior) {
  const double usual = std::log(0.25 * (1 - rate) / rate) / 2;  // as x, which is half a logit
  for (std::size_t node = 0; node < prior.axis.nodes(); ++node) {
    const double size = std::hypot(prior.mean.values[node], std::exp(prior.log_scale.values[node]));
    const double logits = 2 * (prior.axis.at_node(node) - usual);
    prior.extra.values[node] += std::pow(kUnknownSlope * size * logits, 2);
  }
}

}  // namespace empbayes::fitting
