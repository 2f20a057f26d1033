// The law of a weighted sum of a row's cells.
#include <algorithm>
#include <cmath>

#include "joint/law.hpp"

namespace empbayes::joint {
namespace {

constexpr double kLeastReplaced = 1e-12;
constexpr double kLeastUnmerged = 0.05;  // the weight of a case whose shape matters to a contrast

double square(double x) { return x * x; }

}  // namespace

std::array<Law::Part, 2> Law::others(std::size_t i, std::size_t k, std::size_t lead,
                                     std::span<const double> weights, double replaced) const {
  Part kept{1 - replaced};
  double shift = 0, growth = 0, pull = 0;  // what replacement adds to its three moments
  Vector stretches(k < normals_ ? d_ : 0);
  for (std::size_t j = 0; j < d_; ++j) {
    if (weights[j] == 0 || j == lead) continue;
    const Normal part = component(i, k, j);
    const Alone& own = alone(i, j);
    const double w = weights[j], gap = own.mean - part.mean;
    kept.mean += w * part.mean;
    kept.variance += w * w * part.variance;
    shift += w * own.chance * gap;
    growth += w * w * own.chance * (own.variance - part.variance + (1 - own.chance) * gap * gap);
    if (k >= normals_) continue;
    stretches[j] = stretch(i, k, j);
    const double with_lead = w * component_covariance(i, k, j, lead);
    kept.with_lead += with_lead;
    pull += with_lead * stretches[j];
    for (std::size_t l = 0; l < j; ++l) {
      if (weights[l] == 0 || l == lead) continue;
      const double product = 2 * w * weights[l] * component_covariance(i, k, j, l);
      kept.variance += product;
      growth += product * (stretches[j] + stretches[l] + stretches[j] * stretches[l]);
    }
  }
  if (replaced < kLeastReplaced) return {kept, Part{}};
  return {kept, Part{replaced, kept.mean + shift / replaced,
                     kept.variance + (growth + shift * shift) / replaced - square(shift / replaced),
                     kept.with_lead + pull / replaced}};
}

std::vector<Normal> Law::contrast(std::size_t i, std::span<const double> weights) const {
  std::vector<std::size_t> used;
  for (std::size_t j = 0; j < d_; ++j) {
    if (weights[j] != 0) used.push_back(j);
  }
  if (used.empty()) return {{1.0, 0.0, 0.0}};
  const std::size_t lead = std::ranges::max(used, {}, [&](std::size_t j) {
    return square(weights[j]) * alone(i, j).chance * alone(i, j).variance;
  });
  const double w = weights[lead];
  std::vector<Normal> terms;
  if (used.size() == 1) {
    terms = marginal(i, lead);
    for (Normal& term : terms) term = {term.weight, w * term.mean, w * w * term.variance};
    return terms;
  }
  double log_kept = 0;
  for (const std::size_t j : used) log_kept += j == lead ? 0.0 : std::log1p(-alone(i, j).chance);
  const Alone& own = alone(i, lead);
  const double own_sd = own.chance > 0 ? mean_sd_alone(i, lead) : 0.0;
  for (std::size_t k = 0; k < components_; ++k) {
    const Normal cell = component(i, k, lead);
    const double sd = std::sqrt(cell.variance);
    for (const Part& rest : others(i, k, lead, weights, -std::expm1(log_kept))) {
      const double share = cell.weight * rest.weight, slope = sd > 0 ? rest.with_lead / sd : 0.0;
      if (share == 0) continue;
      const auto add = [&](double chance, double mean, double variance, double mean_sd) {
        terms.push_back({share * chance, rest.mean + w * mean,
                         std::max(rest.variance + w * (w * variance + 2 * slope * mean_sd), 0.0)});
      };
      add(1 - own.chance, cell.mean, cell.variance, sd);
      if (share * own.chance >= kLeastUnmerged) {
        for (const Normal& term : terms_alone(i, lead))
          add(own.chance * term.weight, term.mean, term.variance, std::sqrt(term.variance));
      } else if (own.chance > 0) {
        add(own.chance, own.mean, own.variance, own_sd);
      }
    }
  }
  return terms;
}

}  // namespace empbayes::joint
