#include "joint/search.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "joint/error_correlation.hpp"
#include "joint/structure.hpp"

namespace empbayes::joint {
namespace {

constexpr Effort kNone{0, 0.0}, kBrief{1, 0.0}, kShort{2, 0.5}, kLong{5, 0.5}, kFinal{10, 0.1};
// In rows for each column.
constexpr double kHeaviestPenalty = 64, kPenalties[] = {8, 2, 0.5}, kLightestPenalty = 0.25;
// Of the mean of one normal among several, and of one that is to stay at 0.
constexpr double kPartPrecision = 1, kFixedPrecision = 1e4;
constexpr double kRungs[] = {0.125, 0.625, 3.125, 16};  // times the variance of one normal
constexpr double kPowerStep = 0.5, kLargestPower = 2;
constexpr std::size_t kMostNormals = 32, kRowsPerNormal = 20;
// In log-likelihood: what a larger mixture must gain, and what a column's own m and s gain only
// because they were fitted to the held-out rows too.
constexpr double kLeastGain = 1, kOptimism = 1;
constexpr double kSpreadOptimism = 6;  // a trend over widely spread se bends to its end rows
constexpr double kHopeless = 25;       // a lag, for each column, that no simpler form makes up
constexpr double kCellGain = 0.004;  // after a split that gains less for each cell, another is idle

using Simplify = std::function<Vector(const Vector&, std::size_t d)>;

Candidate refit(const Folds& folds, Candidate candidate, Effort effort) {
  for (std::size_t f = 0; f < kFolds; ++f) {
    Mixture& mixture = candidate.mixtures[f];
    mixture = improve(folds.all_but(f), std::move(mixture), candidate.penalties[f], effort);
    candidate.scores[f] = log_likelihood(folds.only(f), mixture);
  }
  return candidate;
}

Candidate with_penalty(Candidate candidate, double rows) {
  for (Penalty& penalty : candidate.penalties) penalty.rows = rows;
  return candidate;
}

// Each covariance's target becomes a simple form of itself.
Candidate with_targets(Candidate candidate, const Simplify& simplify) {
  for (std::size_t f = 0; f < kFolds; ++f) {
    const Mixture& mixture = candidate.mixtures[f];
    for (std::size_t k = 0; k < mixture.size(); ++k) {
      const double* u = mixture.covariance(k);
      candidate.penalties[f].targets[k] = simplify({u, u + mixture.d * mixture.d}, mixture.d);
    }
  }
  return candidate;
}

// And so does the covariance.
Candidate simplified(Candidate candidate, const Simplify& simplify, double rows_per_column) {
  candidate = with_targets(std::move(candidate), simplify);
  for (std::size_t f = 0; f < kFolds; ++f) {
    Mixture& mixture = candidate.mixtures[f];
    candidate.penalties[f].rows = rows_per_column * mixture.d;
    for (std::size_t k = 0; k < mixture.size(); ++k) {
      std::ranges::copy(candidate.penalties[f].targets[k], mixture.covariance(k));
    }
  }
  return candidate;
}

// Where noise dominates, even a light pull towards the identity shortens the long axes a lot.
Vector long_axes(const Vector& u, std::size_t d) { return spiked(u, d, 1 + d / 8); }

// Moves `best` to the best of the present trend and these, each fitted from `start`.
void choose_trend(Folds& folds, const Candidate start, Candidate& best,  // NOLINT(performance-*)
                  std::initializer_list<double> trends) {
  const double optimism = kOptimism * folds.sample.rows.columns;
  double best_trend = folds.prior.trend;
  for (const double trend : trends) {
    folds.prior.trend = trend;
    folds.standardise(!start.mixtures[0].slabs.empty());
    Candidate next = refit(folds, start, kBrief);
    if (!(next.score() - optimism * trend > best.score() - optimism * best_trend)) continue;
    best = std::move(next);
    best_trend = trend;
  }
  folds.prior.trend = best_trend;
  folds.standardise(true);
}

// A column alone says little of how s grows with se, so one power for all may do better.
void choose_power(Folds& folds, Candidate& best) {
  const auto under = [&](double power) {
    folds.prior.power = power;
    folds.standardise(!best.mixtures[0].slabs.empty());
    return refit(folds, best, kBrief);
  };
  double power = kPowerStep;
  Candidate pooled = under(power);
  for (const double step : {kPowerStep, -kPowerStep}) {
    while (std::abs(power + step) <= kLargestPower) {
      Candidate next = under(power + step);
      if (!(next.score() > pooled.score())) break;
      pooled = std::move(next);
      power += step;
    }
    if (power != kPowerStep) break;
  }
  const bool wins = pooled.score() > best.score() - kOptimism * folds.sample.rows.columns;
  if (wins) best = std::move(pooled);
  folds.prior.power = wins ? std::optional(power) : std::nullopt;
  folds.standardise(true);
}

// One normal with the lightest penalty, which starts from this covariance.
Candidate fresh_normal(const Folds& folds, const Vector& covariance) {
  const std::size_t d = folds.sample.rows.columns;
  Candidate start;
  start.mixtures.fill({d, {1.0}, Vector(d), covariance});
  start.penalties.fill({kLightestPenalty * d, {identity_matrix(d)}});
  return with_targets(refit(folds, start, kShort), long_axes);
}

// The same, under the best trend. An se that is a function of its estimate says nothing more.
Candidate free_normal(Folds& folds) {
  folds.prior.trend = folds.se_follow_estimates ? 0.0 : 0.5;
  folds.prior.power.reset();
  folds.prior.proportional = false;
  folds.standardise(folds.se_follow_estimates);
  const Candidate start = fresh_normal(folds, identity_matrix(folds.sample.rows.columns));
  Candidate best = refit(folds, start, kBrief);
  if (!folds.se_follow_estimates) choose_trend(folds, start, best, {0.0, 1.0});
  return refit(folds, with_targets(best, long_axes), kBrief);
}

// The simple covariance that predicts best.
Candidate choose_target(const Folds& folds, const Candidate& free) {
  Candidate best = refit(folds, simplified(free, exchangeable, kHeaviestPenalty), kNone);
  int failures = 0;
  for (std::size_t rank = 1; rank < free.mixtures[0].d && failures < 2; rank += 1 + rank / 4) {
    const auto of_rank = [rank](const Vector& u, std::size_t d) { return spiked(u, d, rank); };
    Candidate next = refit(folds, simplified(free, of_rank, kHeaviestPenalty), kNone);
    failures = next.score() > best.score() ? 0 : failures + 1;
    if (failures == 0) best = std::move(next);
  }
  return best;
}

// Lightens the penalty while that gains.
Candidate choose_penalty(const Folds& folds, const Candidate& free) {
  const std::size_t d = folds.sample.rows.columns;
  Candidate best = choose_target(folds, free);
  for (const double penalty : kPenalties) {
    Candidate next = refit(folds, with_penalty(best, penalty * d), kShort);
    if (!(next.score() > best.score())) break;
    best = std::move(next);
  }
  return free.score() > best.score() ? free : best;
}

// Half the rows start in the block, so each normal doubles its variance.
Candidate with_sparse_block(Candidate candidate, const Vector& slabs) {
  for (Mixture& mixture : candidate.mixtures) {
    mixture.slabs = slabs;
    for (double& weight : mixture.weights) weight /= 2;
    mixture.weights.push_back(0.3);
    mixture.weights.resize(mixture.size() + kernels::kSparseParts, 0.2 / kernels::kSlabs);
    for (double& value : mixture.covariances) value *= 2;
  }
  return candidate;
}

// Heavy tails for few parameters: the one normal's shape at several scales.
Candidate laddered(Candidate candidate, double mean_precision) {
  const std::size_t rungs = std::size(kRungs);
  for (std::size_t f = 0; f < kFolds; ++f) {
    Mixture& mixture = candidate.mixtures[f];
    const std::size_t d = mixture.d;
    const Vector shape = mixture.covariances;
    mixture = {d, Vector(rungs, 1.0 / rungs), Vector(rungs * d)};
    for (const double rung : kRungs) {
      for (const double u : shape) mixture.covariances.push_back(rung * u);
    }
    candidate.penalties[f] = {kPenalties[0] * d, std::vector(rungs, shape), mean_precision};
  }
  return candidate;
}

// Under heavy tails or widely spread se, a few rows set each column's m and s, and pass for trends
// in them. So the units are chosen anew, among them the proportional prior, which takes neither
// from the columns. If they change, this gives a free normal in the new ones.
std::optional<Candidate> choose_units(Folds& folds, const Candidate& free, const Candidate& one,
                                      Candidate ladder) {
  GroupPrior& prior = folds.prior;
  const std::size_t d = folds.sample.rows.columns;
  const double old_trend = prior.trend;
  if (prior.trend > 0 && ladder.score() > one.score()) choose_trend(folds, ladder, ladder, {0.0});
  auto units = std::tie(prior.trend, prior.power, prior.proportional);
  std::tuple<double, std::optional<double>, bool> best_units = units;
  const double per_trend = folds.se_are_spread() ? kSpreadOptimism : 1.0;
  const auto optimism = [&] {
    return kOptimism * d * (prior.proportional ? prior.trend : 1 + per_trend * prior.trend);
  };
  double best = std::max(ladder.score(), one.score()) - optimism();
  std::optional<Candidate> restart;
  const auto wins = [&](double score) {
    if (!(score - optimism() > best)) return false;
    best = score - optimism();
    best_units = units;
    return true;
  };
  prior.proportional = true;
  prior.trend = 0;
  const Candidate start =
      laddered(simplified(one, exchangeable, kLightestPenalty), kFixedPrecision);
  double last = -HUGE_VAL;
  for (const double power : {0.0, 1.0, 2.0}) {
    prior.power = power;
    folds.standardise(false);
    const double score = refit(folds, start, kBrief).score();
    if (!(score > last)) break;
    wins(last = score);
  }
  prior.power = kLargestPower;
  if (folds.se_are_spread() && !folds.se_follow_estimates) {
    const double to_beat = best;
    for (const double trend : {1.0, 0.0}) {  // one normal for theta / se, from the origin or from 0
      prior.trend = trend;
      folds.standardise(false);
      Candidate next =
          refit(folds, fresh_normal(folds, typical_noise(prior, identity_matrix(d))), kShort);
      if (next.score() < to_beat - kHopeless * d) break;
      const Candidate simple = refit(folds, simplified(next, exchangeable, kPenalties[0]), kBrief);
      if (wins(std::max(next.score(), simple.score()))) restart = std::move(next);
    }
  }
  units = best_units;
  folds.standardise(true);
  if (!restart && !prior.proportional && prior.trend == old_trend) return std::nullopt;
  return refit(folds, with_targets(refit(folds, restart.value_or(free), kShort), long_axes),
               kBrief);
}

// Each normal and its target become two.
Candidate doubled(Candidate candidate) {
  for (std::size_t f = 0; f < kFolds; ++f) {
    candidate.mixtures[f] = split(candidate.mixtures[f]);
    Penalty penalty{candidate.mixtures[f].d + 2.0, {}, kPartPrecision};
    for (const Vector& target : candidate.penalties[f].targets) {
      penalty.targets.insert(penalty.targets.end(), 2, target);
    }
    candidate.penalties[f] = std::move(penalty);
  }
  return candidate;
}

// The better of a mixture whose covariances are nearly free, and one whose are nearly exchangeable.
Candidate fit_level(const Folds& folds, Candidate level) {
  level = refit(folds, std::move(level), kLong);
  if (level.mixtures[0].d == 2) return level;
  Candidate simple = refit(folds, simplified(level, exchangeable, kPenalties[0]), kShort);
  return simple.score() > level.score() ? simple : level;
}

}  // namespace

double Candidate::score() const { return std::accumulate(scores.begin(), scores.end(), 0.0); }

Candidate search(Folds& folds) {
  const std::size_t d = folds.sample.rows.columns, rows = folds.sample.weights.size();
  const GroupPrior& prior = folds.prior;
  const Candidate free = free_normal(folds);
  Candidate best = choose_penalty(folds, free);
  Candidate ladder = refit(folds, laddered(best, kPartPrecision), kBrief);
  const bool heavy_tails = ladder.score() > best.score();
  if (heavy_tails || folds.se_are_spread()) {
    if (const std::optional<Candidate> anew = choose_units(folds, free, best, ladder)) {
      best = choose_penalty(folds, *anew);
      ladder = laddered(best, prior.proportional ? kFixedPrecision : kPartPrecision);
    }
  }
  if (heavy_tails) ladder = refit(folds, std::move(ladder), kShort);
  Candidate level = with_targets(best, [](const Vector& u, std::size_t) { return u; });
  Candidate sparse =
      refit(folds, with_sparse_block(with_penalty(level, d + 2.0), folds.slabs), kLong);
  if (sparse.score() > best.score() + 2 * kLeastGain) {
    best = level = std::move(sparse);
    if (heavy_tails) {
      Candidate both = refit(folds, with_sparse_block(ladder, folds.slabs), kShort);
      if (both.score() > ladder.score() + 2 * kLeastGain) ladder = std::move(both);
    }
  }
  if (heavy_tails && ladder.score() > best.score()) best = std::move(ladder);
  int failures = 0;
  for (std::size_t size = 2; size <= std::min(kMostNormals, rows / kRowsPerNormal); size *= 2) {
    level = fit_level(folds, doubled(std::move(level)));
    const double gain = level.score() - best.score();
    if (gain > kLeastGain) best = level;
    if (gain > kLeastGain + kCellGain * rows * d) {
      failures = 0;
    } else if (++failures == 2 || size >= (d > 3 ? 4 : 8)) {
      break;
    }
  }
  if (prior.proportional) return best;
  if (prior.trend > 0 && best.mixtures[0].size() > 1) choose_trend(folds, best, best, {0.0});
  if (prior.trend == 1) choose_power(folds, best);
  return best;
}

// The folds' components need not match, so only a lone normal pools their targets.
Fitted fit_to_all(const Folds& folds, const Candidate& candidate) {
  const Training all = folds.all_but(kFolds);
  std::array<double, kFolds> fits{};
  for (std::size_t f = 0; f < kFolds; ++f) fits[f] = log_likelihood(all, candidate.mixtures[f]);
  const std::size_t start = std::ranges::max_element(fits) - fits.begin();
  Penalty penalty = candidate.penalties[start];
  for (std::size_t f = 0; f < kFolds && penalty.targets.size() == 1; ++f) {
    const Vector& other = candidate.penalties[f].targets[0];
    for (std::size_t c = 0; c < other.size() && f != start; ++c) penalty.targets[0][c] += other[c];
  }
  return {improve(all, candidate.mixtures[start], penalty, kFinal), penalty};
}

}  // namespace empbayes::joint
