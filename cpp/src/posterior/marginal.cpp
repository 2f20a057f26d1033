#include "posterior/marginal.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace empbayes::posterior {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kWidestStretch = 2.5;  // in sd
constexpr std::size_t kMostStretches = 2048;
constexpr double kBinWidth = 0.75;  // in sd

struct Support {
  double low, high, sd, weight;
};

struct Cover {
  std::vector<Stretch> stretches;
  std::vector<double> weights;

  void divide(double low, double high, const std::vector<Support>& candidates) {
    std::vector<Support> reaching;
    double sd = kInfinity, weight = 0.0, from = high, to = low;
    for (const Support& term : candidates) {
      if (term.high <= low || term.low >= high) continue;
      reaching.push_back(term);
      sd = std::min(sd, term.sd);
      weight += term.weight * std::min(1.0, (high - low) / (term.high - term.low));
      from = std::min(from, term.low);
      to = std::max(to, term.high);
    }
    if (reaching.empty()) return;
    low = std::max(low, from);
    high = std::min(high, to);
    const double ratio = (high - low) / (kWidestStretch * sd);
    if (ratio <= 1.0 + 1e-9 || high - low <= 1e-13 * std::abs(high)) {
      stretches.push_back({low, high, 1.0});
      weights.push_back(weight);
      return;
    }
    const int parts = ratio <= 5.0 ? static_cast<int>(std::ceil(ratio)) : 2;
    const auto edge = [&](int part) {
      return part == parts ? high : low + (high - low) * part / parts;
    };
    for (int part = 0; part < parts; ++part) divide(edge(part), edge(part + 1), reaching);
  }
};

// The two atoms with the mass and first three moments of the family's atoms `first` to `end` - 1.
void add_gauss_pair(const kernels::Family& family, std::size_t first, std::size_t end, Prior& to) {
  const double origin = family.location[first];
  double sums[4] = {};
  for (std::size_t k = first; k < end; ++k) {
    double term = std::exp(family.log_weight[k]);
    for (double& sum : sums) {
      sum += term;
      term *= family.location[k] - origin;
    }
  }
  const double mean = sums[1] / sums[0];
  const double variance = sums[2] / sums[0] - mean * mean;
  if (!(variance > 1e-9 * mean * mean)) {
    to.weights.push_back(sums[0]);
    to.locations.push_back(origin + mean);
    return;
  }
  const double half_skew =
      0.5 * (sums[3] / sums[0] - mean * (3 * variance + mean * mean)) / variance;
  const double root = std::sqrt(half_skew * half_skew + variance);
  for (const double side : {-1.0, 1.0}) {
    to.weights.push_back(sums[0] * 0.5 * (1.0 - side * half_skew / root));
    to.locations.push_back(origin + mean + half_skew + side * root);
  }
}

}  // namespace

SettingRows::SettingRows(const Setting& setting, std::span<const double> estimates)
    : columns_(estimates.begin(), estimates.end()) {
  const std::size_t size = estimates.size();
  for (const double value : {setting.se, setting.m, setting.s, setting.extra}) {
    columns_.insert(columns_.end(), size, value);
  }
  const double* data = columns_.data();
  rows_ = {size, data, data + size, data + 2 * size, data + 3 * size, data + 4 * size};
}

std::vector<Term> marginal_terms(const ArrangedPrior& prior, const Setting& setting) {
  std::vector<Term> terms;
  for (const kernels::Family& family : prior.families()) {
    const double m = family.near_null ? 0.0 : setting.m;
    const double extra = family.near_null ? 0.0 : setting.extra;
    const double sd =
        std::sqrt(setting.s * setting.s * family.variance + extra + setting.se * setting.se);
    for (std::size_t k = 0; k < family.count; ++k) {
      terms.push_back({std::exp(family.log_weight[k]), m + setting.s * family.location[k], sd});
    }
  }
  if (prior.null_mass() > 0.0) terms.push_back({prior.null_mass(), 0.0, setting.se});
  return terms;
}

std::vector<Pick> representatives(const std::vector<double>& weights, std::size_t most) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  const double step = weights.size() <= most ? 0.0 : total / static_cast<double>(most);
  std::vector<Pick> picks;
  double owed = 0.5 * step;
  for (std::size_t index = 0; index < weights.size(); ++index) {
    if (weights[index] >= step) {
      picks.push_back({index, 1.0});
      continue;
    }
    owed += weights[index];
    if (owed >= step) {
      picks.push_back({index, step / weights[index]});
      owed -= step;
    }
  }
  return picks;
}

std::vector<Stretch> cover(const std::vector<Term>& terms, double lost) {
  std::vector<Support> supports;
  double low = kInfinity, high = -kInfinity;
  for (const Term& term : terms) {
    const double excess = term.weight * static_cast<double>(terms.size()) / lost;
    if (excess <= 1.0) continue;
    const double reach =
        std::max(term.sd * std::sqrt(2.0 * std::log(excess)), 1e-14 * std::abs(term.mean));
    supports.push_back({term.mean - reach, term.mean + reach, term.sd, term.weight});
    low = std::min(low, term.mean - reach);
    high = std::max(high, term.mean + reach);
  }
  Cover all;
  all.divide(low, high, supports);
  std::vector<Stretch> kept;
  for (const Pick& pick : representatives(all.weights, kMostStretches)) {
    kept.push_back({all.stretches[pick.index].low, all.stretches[pick.index].high, pick.factor});
  }
  return kept;
}

Prior coarsen(const ArrangedPrior& prior, const Setting& setting) {
  Prior coarse;
  coarse.null_mass = prior.zero_share();
  for (const kernels::Family& family : prior.families()) {
    if (family.near_null) {
      coarse.near_null_share = 1.0 - prior.null_mass() / prior.zero_share();
      coarse.near_null_scale = std::sqrt(family.variance);
      continue;
    }
    const double width =
        kBinWidth * std::sqrt(family.variance + setting.extra / (setting.s * setting.s));
    for (std::size_t first = 0, end = 0; first < family.count; first = end) {
      while (end < family.count && family.location[end] - family.location[first] <= width) ++end;
      add_gauss_pair(family, first, end, coarse);
    }
    coarse.scales.resize(coarse.weights.size(), std::sqrt(family.variance));
  }
  for (double& weight : coarse.weights) weight /= 1.0 - coarse.null_mass;
  return coarse;
}

}  // namespace empbayes::posterior
