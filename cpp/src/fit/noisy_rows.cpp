#include "fit/noisy_rows.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "fit/beliefs.hpp"

namespace empbayes::fitting {
namespace {

constexpr std::size_t kStarts = kMostPieces;             // one in the middle of each piece
constexpr double kSizes[] = {0.35, 0.7, 1.4, 2.8, 5.6};  // the root mean square of theta over se
constexpr double kRare = 1e-4;

// Over the rows from some start upwards, with z = (estimate - the prior's mean) / se.
struct Tally {
  double rows = 0.0, sum = 0.0, squares = 0.0;
  double log_density = 0.0;  // of z, under the best candidate

  void add(const Tally& other) {
    rows += other.rows;
    sum += other.sum;
    squares += other.squares;
    log_density += other.log_density;
  }
};
using Tallies = std::array<Tally, kStarts>;

struct Account {
  std::size_t start;
  double weight;
  double signal;  // its share of the variance of z
};

// A t error on one degree of freedom or fewer has no size to match.
bool has_own_se(const Point& point) { return point.per_df < 1; }

// Its column's. A point's own x follows its residual, so a cut by it would pick out the tails.
double shared_x(const Point& point) { return point.x + point.moved_x; }

// From the typical se of the rows that decide the prior, up to the largest.
Axis noisy_axis_of(const Points& points, const Problem& problem) {
  const double typical = std::log(problem.unit) + std::log(problem.marginal.noise) / 2;
  Axis axis{.low = typical, .high = typical, .pieces = kStarts};
  for (const Point& point : points) {
    if (has_own_se(point)) axis.high = std::max(axis.high, shared_x(point));
  }
  return axis;
}

Tallies tally(const Points& points, const Problem& problem, const Vector& density,
              const AveragePrior& prior, const Axis& axis) {
  Tallies tallies;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const double along = (shared_x(points[i]) - axis.low) / (axis.high - axis.low) * kStarts - 0.5;
    if (along < 0 || !has_own_se(points[i])) continue;
    const double sd = std::sqrt(problem.noise[i] + problem.blur[i]), rows = points[i].weight;
    const double mean = (1 - prior.zero_share) * prior.mean.at(problem.places[i]);
    const double z = (problem.y[i] - (mean - problem.origin) / problem.unit) / sd;
    tallies[std::min(static_cast<std::size_t>(along), kStarts - 1)].add(
        {rows, rows * z, rows * z * z, rows * std::log(density[i] * sd + 1e-300)});
  }
  for (std::size_t start = kStarts - 1; start > 0; --start) tallies[start - 1].add(tallies[start]);
  return tallies;
}

// The most pieces in a row that are empty.
std::size_t widest_gap(const Tallies& tallies) {
  std::size_t widest = 0;
  for (std::size_t start = 1, run = 0; start < kStarts; ++start) {
    run = tallies[start].rows == tallies[start - 1].rows ? run + 1 : 0;
    widest = std::max(widest, run);
  }
  return widest;
}

// Of a start in each piece. It is rare near the typical se, and the fewer rows lie beyond it. Rows
// past a wide gap in se are more often useless than large, so they need strong evidence.
double hazard_at(std::size_t start, const Tallies& tallies, const Axis& axis, double rows) {
  const double step = (axis.high - axis.low) / kStarts;
  const double apart = std::exp(-std::pow(widest_gap(tallies) * step / kBeliefs.matching_gap, 4));
  const double noisier = std::clamp((start + 0.5) * step / kBeliefs.matching_from - 1, kRare, 1.0);
  return kBeliefs.matching_rate * step * std::max(apart * noisier, kRare) *
         std::pow(tallies[start].rows / rows, 1.5);
}

// Their weights sum to the chance that any of them holds.
std::vector<Account> accounts_of(const Tallies& tallies, const Axis& axis, double rows) {
  std::vector<Account> accounts;
  double none = 0.0, top = -HUGE_VAL;  // the log weights of no start so far, and of the best
  for (std::size_t start = 0; start < kStarts; ++start) {
    const Tally& own = tallies[start];
    const double hazard = hazard_at(start, tallies, axis, rows);
    const double chance = none + std::log(-std::expm1(-hazard) / std::size(kSizes));
    none -= hazard;
    for (const double size : kSizes) {
      // Half of the size is c^2, and half the variance of a, which is integrated out.
      const double half = size * size / 2, each = 1 + half;
      const double doubt = half * each / (each + own.rows * half), a = doubt * own.sum / each;
      const double twice =
          (a * own.sum - own.squares) / each - own.rows * std::log(each) + std::log(doubt / half);
      accounts.push_back(
          {start, chance + twice / 2 - own.log_density, 1 - 1 / (each + doubt + a * a)});
      top = std::max({top, none, accounts.back().weight});
    }
  }
  double total = std::exp(none - top);
  for (Account& account : accounts) total += account.weight = std::exp(account.weight - top);
  for (Account& account : accounts) account.weight /= total;
  return accounts;
}

// What log s gains at x, for the share of signal to be its mean over the accounts begun by then.
double raise_at(double x, std::span<const Account> begun, const AveragePrior& prior) {
  const double shape =
      1 - prior.zero_share * (1 - prior.near_share * std::pow(prior.near_scale, 2));
  const double log_odds =
      std::clamp(2 * (prior.log_scale.at(prior.axis.place(x)) - x) + std::log(shape), -200.0, 20.0);
  const double signal = 1 / (1 + std::exp(-log_odds));
  double chance = 0.0, gain = 0.0;
  for (const Account& account : begun) {
    chance += account.weight;
    gain += account.weight * std::max(account.signal - signal, 0.0);
  }
  const double slight = kBeliefs.slight_matching;
  if (!(chance > slight && gain > 0)) return 0.0;
  const double share = std::min(signal + gain * (1 - slight / chance) / (1 - slight), 1 - 1e-9);
  return std::max(std::log(share / (1 - share)) - log_odds, 0.0) / 2;
}

}  // namespace

void allow_for_noisy_rows(const Points& points, const Problem& problem, const Findings& findings,
                          AveragePrior& prior) {
  const Axis axis = prior.noisy_axis = noisy_axis_of(points, problem);
  if (!(axis.high > axis.low)) return;
  double rows = 0.0;
  for (const Point& point : points) rows += point.weight;
  const std::vector<Account> accounts =
      accounts_of(tally(points, problem, findings.density, prior, axis), axis, rows);
  auto& raised = prior.noisy_log_scale.values;
  for (std::size_t piece = 0; piece < kStarts; ++piece) {
    const auto begun = std::span(accounts).first((piece + 1) * std::size(kSizes));
    raised[2 * piece + 2] = raise_at(axis.at_node(2 * piece + 2), begun, prior);
    raised[2 * piece + 1] = (raised[2 * piece] + raised[2 * piece + 2]) / 2;
  }
}

}  // namespace empbayes::fitting
