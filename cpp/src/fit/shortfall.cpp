#include "fit/shortfall.hpp"

#include <algorithm>
#include <cmath>

#include "fit/beliefs.hpp"
#include "fit/search.hpp"

namespace empbayes::fitting {
namespace {

constexpr double kStep = 0.01;  // in the noise's variance, for the derivative
constexpr double kChanceTies = 2, kFewRows = 20;
constexpr double kWorst = 8.0;  // a row's score is held within this, so outliers do not count

// The score test of less noise. A row whose variance has the share b of noise scores b (1 - t^2)
// / 2.
struct ScoreTest {
  void add(double weight, double rows, double score, double noise_share) {
    sum += weight * rows * score;
    information += weight * rows * noise_share * noise_share / 2;
    variance += weight * weight * rows * noise_share * noise_share / 2;
  }

  double shortfall() const {
    if (!(sum > 0 && variance > 0)) return 0.0;
    const double chance = 1 / (1 + std::exp((kBeliefs.refuting_score - sum * sum / variance) / 2));
    return std::max(chance - 0.05, 0.0) / 0.95 * std::min(sum / information, 1.0);
  }

  double sum = 0.0, information = 0.0, variance = 0.0;
};

}  // namespace

void Shortfall::allow_for_bound(double share) {
  const double least = std::min(kBeliefs.bound_weight * share, 1.0);
  overall = std::max(overall, least);
  for (double& value : local.values) value = std::max(value, least);
}

Shortfall shortfall_of(const Problem& problem, const Candidate& fitted, const Vector& usual) {
  Candidate quieter = fitted;
  quieter.kappa = std::sqrt(1 - kStep);
  Vector other(problem.size());
  log_likelihood(problem, quieter, other.data());

  double narrowest = fitted.has_zeros ? 0.0 : HUGE_VAL;
  for (std::size_t k = 0; k < fitted.components(); ++k) {
    narrowest = std::min(narrowest, std::exp(2 * fitted.component(k).log_scale));
  }
  const Curve log_scale = trend_of(problem, fitted, fitted.theta, kLogScale);
  std::vector<ScoreTest> local(problem.axis.pieces);
  Vector rows(problem.axis.pieces);
  ScoreTest all;
  for (std::size_t i = 0; i < problem.places.size(); ++i) {
    const double score = std::max((other[i] / usual[i] - 1) / kStep, -kWorst);
    const double signal =
        narrowest * std::exp(std::min(2 * log_scale.at(problem.places[i]), 300.0));
    const double share = problem.noise[i] / (problem.noise[i] + problem.blur[i] + signal);
    const std::size_t piece = problem.places[i].node / 2;
    rows[piece] += problem.weight[i];
    all.add(1.0, problem.weight[i], score, share);
    for (std::size_t other = 0; other < local.size(); ++other) {
      const bool own = other == piece || problem.freedom.input_is_misfit;
      if (own || other + 1 == piece || other == piece + 1) {
        local[other].add(own ? 1.0 : 0.5, problem.weight[i], score, share);
      }
    }
  }
  Shortfall found;
  if (all.sum < 0) found.excess = -all.sum / all.information;
  for (std::size_t piece = 0; piece < local.size(); ++piece) {
    const double own = local[piece].shortfall();
    double* nodes = found.local.values.data() + 2 * piece;
    nodes[0] = piece == 0 ? own : (nodes[0] + own) / 2;
    nodes[1] = nodes[2] = own;
    found.overall += own * rows[piece] / problem.rows;
  }
  return found;
}

double shortfall_with_covariates(double shortfall, double explained) {
  const double shared = (std::min(shortfall, explained) - kBeliefs.faint_sharing) /
                        (kBeliefs.plain_sharing - kBeliefs.faint_sharing);
  return std::max(shortfall, kBeliefs.shared_shortfall * std::min(shared, 1.0));
}

double shortfall_of_pile(double piled, double rows) {
  return std::clamp(kBeliefs.pile_weight * (piled - kChanceTies) / (rows + kFewRows), 0.0, 1.0);
}

}  // namespace empbayes::fitting
