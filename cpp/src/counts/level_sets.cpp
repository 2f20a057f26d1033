#include "counts/level_sets.hpp"

#include <algorithm>
#include <cmath>

#include "counts/boost_math.hpp"

namespace empbayes::counts {
namespace {

constexpr double kNegligibleMass = 1e-8;  // of a piece, or of the point mass
constexpr double kMassTolerance = 1e-10;
constexpr double kProbes[] = {-30, -12, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6, 12, 30};  // in sd
constexpr double kLowestHeight = -1e6;

// `change` has these values, of opposite signs, at the ends.
template <class Change>
double root_of(const Change& change, double low, double high, double at_low, double at_high) {
  boost::uintmax_t steps = 200;
  const auto close = [](double a, double b) { return b - a < 1e-14 * (1 + std::abs(a)); };
  if (close(low, high)) return low;
  const auto [left, right] =
      boost::math::tools::toms748_solve(change, low, high, at_low, at_high, close, steps);
  return (left + right) / 2;
}

}  // namespace

Component::Local LevelSets::at(double u) const {
  const Component::Local local = law_.at(u);
  return {std::max(local.log_density - law_.units().log_stretch(u), kLowestHeight),
          std::clamp(local.slope - (law_.units().share ? -std::tanh(u / 2) : 1.0), -1e100, 1e100)};
}

LevelSets::LevelSets(const RowLaw& law) : law_(law) {
  if (law.size() == 0) return;
  std::vector<double> probes{-kFarthest, kFarthest};
  for (std::size_t k = 0; k < law.size(); ++k) {
    const Component& part = law.component(k);
    const double sd = std::min(1 / std::sqrt(part.information()), 2.0);
    for (const double z : kProbes) probes.push_back(part.mode() + z * sd);
  }
  std::ranges::sort(probes);
  Component::Local before = at(probes[0]);
  nodes_.push_back({probes[0], before.log_density});
  for (std::size_t j = 1; j < probes.size(); ++j) {
    const Component::Local here = at(probes[j]);
    if ((before.slope > 0) != (here.slope > 0)) {
      const double turn = root_of([this](double u) { return at(u).slope; }, probes[j - 1],
                                  probes[j], before.slope, here.slope);
      nodes_.push_back({turn, at(turn).log_density});
    }
    nodes_.push_back({probes[j], here.log_density});
    before = here;
  }
}

double LevelSets::crossing(const Node& left, const Node& right, double height) const {
  return root_of([&](double u) { return at(u).log_density - height; }, left.u, right.u,
                 left.height - height, right.height - height);
}

std::vector<Interval> LevelSets::above(double height) const {
  std::vector<Interval> pieces;
  for (std::size_t j = 0; j < nodes_.size(); ++j) {
    const bool inside = nodes_[j].height > height, was = j > 0 && nodes_[j - 1].height > height;
    if (inside == was) continue;
    const double u = j == 0 ? -HUGE_VAL : crossing(nodes_[j - 1], nodes_[j], height);
    if (inside) pieces.push_back({u, HUGE_VAL});
    if (was) pieces.back().upper = u;
  }
  return pieces;
}

double LevelSets::mass_of(const std::vector<Interval>& pieces) const {
  double mass = 0.0;
  for (const auto& [lower, upper] : pieces) {
    mass += law_.tail_at(upper, Side::kBelow) - law_.tail_at(lower, Side::kBelow);
  }
  return mass;
}

std::vector<Interval> LevelSets::dense_part(double mass) const {
  const auto excess = [&](double height) {
    const double found = mass_of(above(height)) - mass;
    return std::abs(found) < kMassTolerance ? 0.0 : found;
  };
  // The search starts from the height at a mode in u, since a density may be unbounded at an end.
  double high = kLowestHeight;
  for (std::size_t k = 0; k < law_.size(); ++k) {
    high = std::max(high, at(law_.component(k).mode()).log_density);
  }
  double low = high - 3, at_high = excess(high), at_low = excess(low);
  for (int step = 4; at_high > 0 && step < 10000; step *= 2) {
    low = high, at_low = at_high;
    at_high = excess(high += step);
  }
  for (int step = 4; at_low < 0 && step < 10000; step *= 2) {
    high = low, at_high = at_low;
    at_low = excess(low -= step);
  }
  if (at_low < 0 || at_high > 0) return above(at_low < 0 ? low : high);
  const double height = root_of(excess, low, high, at_low, at_high);
  if (std::abs(excess(height)) < 1e-7) return above(height);
  // The density is flat at this height, so any part of the flat will do: the middle of the mass.
  const double spare = (1 - law_.null_weight() - mass) / 2;
  return {{law_.solve(spare, Side::kBelow), law_.solve(spare, Side::kAbove)}};
}

std::vector<Interval> LevelSets::with_mass(double level) const {
  std::vector<Interval> pieces;
  if (level > law_.null_weight() && !nodes_.empty()) {
    const std::vector<Interval> dense = dense_part(level - law_.null_weight());
    for (const Interval& piece : dense) {
      if (dense.size() > 1 && mass_of({piece}) < kNegligibleMass * level) continue;
      pieces.push_back({law_.units().result(piece.lower), law_.units().result(piece.upper)});
    }
  }
  const auto next =
      std::ranges::find_if(pieces, [](const Interval& each) { return each.upper >= 0; });
  const bool held = next != pieces.end() && next->lower <= 0;
  if (!held && (law_.null_weight() > kNegligibleMass || pieces.empty()))
    pieces.insert(next, {0.0, 0.0});
  return pieces;
}

double LevelSets::mass_to_reach(double t) const {
  if (t == 0 && law_.null_weight() > kNegligibleMass) return 0.0;
  const Units& units = law_.units();
  if (nodes_.empty() || t < units.result(-HUGE_VAL) || t > units.result(HUGE_VAL)) return 1.0;
  const double height = at(std::clamp(units.u_of(t), -kFarthest, kFarthest)).log_density;
  return std::min(law_.null_weight() + mass_of(above(height)), 1.0);
}

}  // namespace empbayes::counts
