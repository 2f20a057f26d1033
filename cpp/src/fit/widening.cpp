#include "fit/widening.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "fit/beliefs.hpp"

namespace empbayes::fitting {
namespace {

constexpr double kAlike =
    4.0;  // the most blur, over the noise, of a cell whose rows have one theta
constexpr double kGrainWidth = 3.0;  // a component's least variance, over the blur beyond that
constexpr std::size_t kComb = 4;     // components
constexpr double kCombWidth = 0.3, kWidestGap = 5.0;  // in their gaps; and in se
constexpr int kMostRungs = 8;
constexpr double kTelling = 9.0;       // a squared z-score
constexpr double kFirstReach = 8.0;    // a row's square over the last variance, where a rung starts
constexpr double kFaintWidth = 100.0;  // in sd of the estimates

// A point's estimate and its noise, on the scale of the components.
std::pair<double, double> as_component(const Problem& problem, const AveragePrior& prior,
                                       std::size_t i) {
  const double per_scale =
      std::exp(-std::clamp(prior.log_scale.at(problem.places[i]), -50.0, 50.0));
  return {(problem.y[i] - prior.mean.at(problem.places[i])) * per_scale,
          problem.noise[i] * per_scale * per_scale};
}

}  // namespace

double least_variance(const Problem& problem, const Candidate& candidate, std::size_t k) {
  if (candidate.components() < kComb) return 0.0;
  double gap = HUGE_VAL;
  for (std::size_t other = 0; other < candidate.components(); ++other) {
    const double distance = candidate.component(other).location - candidate.component(k).location;
    if (other != k) gap = std::min(gap, std::abs(distance));
  }
  const double unresolved = std::clamp(kWidestGap - gap / std::sqrt(problem.bulk.noise), 0.0, 1.0);
  return unresolved * std::pow(kCombWidth * gap, 2);
}

void widen_to_grain(const Problem& problem, AveragePrior& prior) {
  struct Grain {
    double weight, at, reach, variance;  // on the scale of the components
  };
  std::vector<Grain> grains;
  for (std::size_t i = 0; i < problem.places.size(); ++i) {
    if (problem.blur[i] == 0) continue;
    const auto [at, noise] = as_component(problem, prior, i);
    const double blur = problem.blur[i] / problem.noise[i];
    grains.push_back({problem.weight[i], at, noise * (1 + blur),
                      noise * std::max(blur - kAlike, 0.0) * kGrainWidth});
  }
  const double coarsest =
      grains.empty() ? 0.0 : std::ranges::max(grains, {}, &Grain::variance).variance;
  for (Normal& part : prior.shape) {
    if (part.variance >= coarsest) continue;
    double total = 1e-300, sum = 0.0;
    for (const Grain& grain : grains) {
      const double near =
          1 / (1 + std::pow(grain.at - part.mean, 2) / (grain.reach + part.variance) / 4);
      const double weight =
          grain.weight * std::pow(near, 4) / std::sqrt(grain.reach + part.variance);
      total += weight;
      sum += weight * grain.variance;
    }
    part.variance = std::max(part.variance, sum / total);
  }
}

void allow_for_doubt_in_scale(const Problem& problem, const Curve& squares, double variance,
                              AveragePrior& prior) {
  for (std::size_t node = 0; node < prior.axis.nodes(); ++node) {
    double& log_scale = prior.log_scale.values[node];
    const double doubt = squares.values[node] - log_scale * log_scale - kBeliefs.slight_scale_doubt;
    if (!(doubt > 0)) continue;
    const double step = std::sqrt(3 * doubt);
    const double log_se = problem.freedom.input_is_log_se && !problem.counts
                              ? prior.axis.at_node(node) - std::log(problem.unit)
                              : std::log(problem.bulk.noise) / 2;
    const double log_odds = std::clamp(2 * (log_scale - log_se) + std::log(variance), -60.0, 20.0);
    const auto signal = [&](double move) { return 1 / (1 + std::exp(-log_odds - 2 * move)); };
    const double share = (signal(-step) + 4 * signal(0) + signal(step)) / 6;
    log_scale += std::max(std::log(share / (1 - share)) - log_odds, 0.0) / 2;
  }
}

void hold_trends(const Curve& shortfall, double usual_log_scale, AveragePrior& prior) {
  for (std::size_t node = 0; node < prior.axis.nodes(); ++node) {
    const double doubt = std::min(kBeliefs.refuted_width * 2 * shortfall.values[node], 1.0);
    prior.log_scale.values[node] -=
        doubt * std::min(prior.log_scale.values[node] - usual_log_scale, 0.0);
    prior.zero_odds.values[node] -= doubt * std::max(prior.zero_odds.values[node], 0.0);
  }
}

void hold_scale_above_errors(double usual_log_scale, AveragePrior& prior) {
  for (std::size_t node = 0; node < prior.axis.nodes(); ++node) {
    const double hidden = prior.axis.at_node(node) + std::log(kBeliefs.error_in_noise) / 2;
    double& log_scale = prior.log_scale.values[node];
    log_scale = std::max(log_scale, std::min(usual_log_scale, hidden));
  }
}

void add_tail(const Problem& problem, double centre, AveragePrior& prior) {
  double variance = problem.bulk.noise, farthest = 0.0;
  for (const Normal& part : prior.shape)
    variance += part.weight * (std::pow(part.mean - centre, 2) + part.variance);
  for (std::size_t i = 0; i < problem.places.size(); ++i) {
    const auto [own, noise] = as_component(problem, prior, i);
    farthest = std::max(farthest, std::pow(own - centre, 2) - kTelling * noise);
  }
  for (int rung = 0; rung < kMostRungs; ++rung) {
    const double reached = rung == 0 && !problem.df.empty()
                               ? 1.0
                               : std::min(farthest / variance / kFirstReach - 1, 1.0);
    if (!(reached > 0)) return;
    const double weight = reached * kBeliefs.tail_rows / (problem.rows + 2);
    variance *= kBeliefs.tail_variance;
    for (Normal& part : prior.shape) part.weight *= 1 - weight;
    prior.shape.push_back({weight, centre, variance});
  }
}

void add_faint_component(const Problem& problem, double centre, double variance,
                         AveragePrior& prior) {
  double width = kFaintWidth * std::sqrt(variance + problem.bulk.noise);
  for (std::size_t i = 0; i < problem.places.size(); ++i) {
    width = std::max(width, std::abs(problem.y[i] - centre) - 10 * std::sqrt(problem.noise[i]));
  }
  const double weight = std::min(kFaintWeight / (1 - prior.zero_share), 1e-3);
  for (Normal& part : prior.shape) part.weight *= 1 - weight;
  prior.shape.push_back({weight, centre, width * width});
}

}  // namespace empbayes::fitting
