#include "fit/proposals.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "fit/search.hpp"
#include "fit/trends.hpp"

namespace empbayes::fitting {
namespace {

// Two parts with the mean and variance of the component that they replace, in its sd.
struct Split {
  double share, location, scale;  // of the first part; the second follows
};
constexpr Split kSplits[] = {
    {0.5, 0.85, 0.527},  // two modes
    {0.25, 0.9, 1.25},   // skewed
    {0.25, -0.9, 1.25},
    {0.2, 0.0, 1.8},  // heavy tails
};
constexpr double kUnexplained = 0.02;  // rows whose density is below this times the faint one

class Contest {
 public:
  Contest(const Problem& problem, const Candidate& parent) : problem_(problem), best_(parent) {}

  void consider(Candidate candidate) {
    const double value = log_likelihood(problem_, candidate) + log_prior(problem_, candidate);
    if (value > top_ || best_.components() < candidate.components()) {
      top_ = std::isnan(value) ? -HUGE_VAL : value;
      best_ = std::move(candidate);
    }
  }

  Candidate winner() { return std::move(best_); }

 private:
  const Problem& problem_;
  Candidate best_;
  double top_ = -HUGE_VAL;
};

Candidate split(Candidate candidate, std::size_t k, const Split& first) {
  const Component whole = candidate.component(k);
  const double rest = 1 - first.share, location = -first.share * first.location / rest;
  const double used = first.share * (first.location * first.location + first.scale * first.scale);
  const auto part = [&](double share, double at, double scale) {
    return Component{whole.location + at * std::exp(whole.log_scale),
                     whole.log_scale + std::log(scale), whole.log_mass + std::log(share)};
  };
  candidate.set(k, part(rest, location, std::sqrt((1 - used) / rest - location * location)));
  candidate.add(part(first.share, first.location, first.scale));
  return candidate;
}

// Rows, by their total weight and the geometric mean of their distances from the centre.
struct Strays {
  void add(double share, double distance) {
    weight += share;
    log_distance += share * std::log(distance);
  }
  double weight = 0.0, log_distance = 0.0;
};

void consider_strays(const Problem& problem, const Candidate& parent, Contest& contest) {
  Vector density(problem.size());
  log_likelihood(problem, parent, density.data());
  const Curve mean = trend_of(problem, parent, parent.theta, kMean);
  const Curve log_scale = trend_of(problem, parent, parent.theta, kLogScale);
  Strays sides[3];  // below, either and above
  for (std::size_t i = 0; i < problem.places.size(); ++i) {
    const double faint = kUnexplained * problem.faint[i];
    const double share = std::pow(faint / (faint + density[i]), 2);
    if (share < 1e-3) continue;
    const double scale = std::exp(std::clamp(log_scale.at(problem.places[i]), -50.0, 50.0));
    const double residual =
        (problem.y[i] - mean.at(problem.places[i])) / scale - problem.bulk.centre;
    for (const int side : {1, residual > 0 ? 2 : 0}) {
      sides[side].add(problem.weight[i] * share, std::abs(residual) + 1e-30);
    }
  }
  const double total = parent.slab_mass() + parent.zero_mass();
  for (int side = 0; side < 3; ++side) {
    if (sides[side].weight <= 0.0) continue;
    const double distance = std::exp(sides[side].log_distance / sides[side].weight);
    Candidate candidate = parent;
    candidate.add({problem.bulk.centre + 0.8 * (side - 1) * distance,
                   std::log(distance * (side == 1 ? 1.0 : 0.5)),
                   std::log(total * (sides[side].weight + 0.5) / (problem.rows + 1))});
    contest.consider(std::move(candidate));
  }
}

// The parent's trends in a candidate that has zeros too.
Candidate with_trends_of(const Problem& problem, const Candidate& parent, double kept) {
  Candidate candidate(problem, true);
  for (std::size_t k = 0; k < parent.components(); ++k) candidate.add(parent.component(k));
  open_trends(problem, candidate);
  for (const Predictor which : {kMean, kLogScale}) {
    for (std::size_t j = 0; j < parent.first[which + 1] - parent.first[which]; ++j) {
      const std::size_t from = parent.first[which] + j, to = candidate.first[which] + j;
      candidate.theta[to] = kept * parent.theta[from];
      candidate.trend_variance[to] = parent.trend_variance[from];
    }
  }
  return candidate;
}

double share_of_zeros(const Problem& problem) {
  double near = 0.0;
  for (std::size_t i = 0; i < problem.places.size(); ++i) {
    near += problem.weight[i] * (1 - away_from_zero(problem.null_z[i]));
  }
  return (near + 0.5) / (problem.rows + 1);
}

// A long step of logistic regression for each column alone.
void guess_zero_odds(const Problem& problem, double share, Candidate& candidate) {
  for (std::size_t j = 1; j < problem.columns[kZeroOdds].size(); ++j) {
    const Vector& column = problem.columns[kZeroOdds][j].values;
    double score = 0.0, information = 1.0;
    for (std::size_t i = 0; i < problem.places.size(); ++i) {
      score += problem.weight[i] * column[i] * (1 - away_from_zero(problem.null_z[i]) - share);
      information += problem.weight[i] * column[i] * column[i] * share * (1 - share);
    }
    candidate.theta[candidate.first[kZeroOdds] + j] = 1.5 * score / information;
  }
}

}  // namespace

Candidate with_another_component(const Problem& problem, const Candidate& parent) {
  Contest contest(problem, parent);
  for (std::size_t k = 0; k < parent.components(); ++k) {
    for (const Split& first : kSplits) contest.consider(split(parent, k, first));
  }
  consider_strays(problem, parent, contest);
  return contest.winner();
}

Candidate beside_zeros(const Problem& problem, const Candidate& pilot, bool keep_trends) {
  const double share = share_of_zeros(problem);
  Candidate candidate = with_trends_of(problem, pilot, keep_trends ? 1.0 : 0.0);
  const Curve mean = trend_of(problem, candidate, candidate.theta, kMean);
  const bool indexed = !keep_trends && problem.freedom.mean_index > 0.0;
  if (indexed) candidate.theta[candidate.first[kLogScale] - 1] = -1.0;
  std::vector<Observation> rows;
  for (std::size_t i = 0; i < problem.places.size(); ++i) {
    const double index = indexed ? problem.columns[kMean].back().values[i] : 0.0;
    rows.push_back({problem.weight[i] * (away_from_zero(problem.null_z[i]) + 1e-3),
                    problem.y[i] - mean.at(problem.places[i]) + index, problem.noise[i]});
  }
  const Bulk slab = bulk_of(std::move(rows));
  candidate.set(
      0, {slab.centre, std::log(slab.variance + 0.5 * slab.noise) / 2, std::log(2 * (1 - share))});
  candidate.theta[candidate.first[kZeroOdds]] = std::log(2 * share);
  Contest contest(problem, Candidate(problem, true));
  contest.consider(candidate);
  guess_zero_odds(problem, share, candidate);
  contest.consider(std::move(candidate));
  return contest.winner();
}

Candidate with_zeros(const Problem& problem, const Candidate& parent) {
  Candidate candidate = with_trends_of(problem, parent, 1.0);
  candidate.theta[candidate.first[kZeroOdds]] =
      std::log(parent.slab_mass() * share_of_zeros(problem) / 8);
  return candidate;
}

}  // namespace empbayes::fitting
