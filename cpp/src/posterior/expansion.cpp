#include "posterior/expansion.hpp"

#include <algorithm>
#include <cmath>

namespace empbayes::posterior {
namespace {

constexpr std::size_t kWorthSearching = 24;  // fewer terms are summed sooner than searched

// In sd. A spike 1e40 times narrower than a slab sinks below it before this.
constexpr double kLeastReach = 15.0;

// `lanes` is a power of 2.
std::size_t whole_vectors(std::size_t count, std::size_t lanes) {
  return (count + lanes - 1) & ~(lanes - 1);
}

}  // namespace

void merge_equal_atoms(std::vector<Atom>& atoms) {
  if (atoms.size() < 2) return;
  const auto before = [](const Atom& a, const Atom& b) { return a.location < b.location; };
  if (!std::is_sorted(atoms.begin(), atoms.end(), before)) {
    std::stable_sort(atoms.begin(), atoms.end(), before);
  }
  std::size_t last = 0;
  for (std::size_t k = 1; k < atoms.size(); ++k) {
    if (atoms[k].location == atoms[last].location) {
      atoms[last].mass += atoms[k].mass;
    } else {
      atoms[++last] = atoms[k];
    }
  }
  atoms.resize(last + 1);
}

double Expansion::mass_at(double theta) const {
  const auto found = std::find_if(atoms.begin(), atoms.end(),
                                  [&](const Atom& atom) { return atom.location == theta; });
  return found == atoms.end() ? 0.0 : found->mass;
}

double Expansion::to_frame(double theta) const {
  constexpr double kFar = 1e200;
  return std::clamp(std::isinf(theta) ? theta : (theta - origin) / unit, -kFar, kFar);
}

Term Expansion::matching_normal() const {
  double first = 0.0, second = 0.0;
  for (const Term& term : terms) first += term.weight * term.mean;
  const double scale = 1.0 / mass;
  const double mean = first * scale;
  for (const Term& term : terms) {
    second += term.weight * ((term.mean - mean) * (term.mean - mean) + term.sd * term.sd);
  }
  return {mass, mean, std::sqrt(second * scale)};
}

void Expansion::pack(std::size_t first_sorted, double depth) {
  const std::size_t lanes = kernels::posterior_terms().lanes;
  if (terms.size() - first_sorted < kWorthSearching) first_sorted = terms.size();
  sorted_count_ = terms.size() - first_sorted;
  const std::size_t common = whole_vectors(first_sorted, lanes);
  const std::size_t size = common + (sorted_count_ > 0 ? sorted_count_ + lanes : 0);
  if (packed_.size() < 5 * size) packed_.resize(5 * size);

  double* weight = packed_.data();
  double* mean = weight + size;
  double* sharpness = mean + size;
  const auto put = [&](std::size_t to, const Term& term) {
    weight[to] = term.weight;
    mean[to] = term.mean;
    sharpness[to] = 1.0 / term.sd;
  };
  const double reach = std::sqrt(2.0 * depth);
  constexpr Term kPadding{0.0, 0.0, 1.0};
  for (std::size_t k = 0; k < common; ++k) put(k, k < first_sorted ? terms[k] : kPadding);
  view_ = {weight, mean, sharpness, common, std::max(reach, kLeastReach)};
  if (sorted_count_ == 0) return;

  double* before = sharpness + size;
  double* from = before + size;
  double sum = 0.0;
  for (std::size_t k = common; k < size; ++k) {
    put(k, k - common < sorted_count_ ? terms[first_sorted + k - common] : kPadding);
    before[k] = sum;
    sum += weight[k];
  }
  sum = 0.0;
  for (std::size_t k = size; k-- > common;) from[k] = sum += weight[k];
  window_reach_ = reach * terms.back().sd;
  mass_before_ = before;
  mass_from_ = from;
}

void Expansion::narrow(Probe& probe, double x) const {
  const double* begin = view_.mean + view_.common;
  const double* first = std::lower_bound(begin, begin + sorted_count_, x - window_reach_);
  const double* last = std::upper_bound(first, begin + sorted_count_, x + window_reach_);
  const std::size_t start = first - view_.mean;
  const std::size_t end = start + whole_vectors(last - first, kernels::posterior_terms().lanes);
  probe.window = {start, end};
  probe.beyond = probe.side > 0.0 ? mass_before_[start] : mass_from_[end];
}

Sample Expansion::sample(double x, double side) const {
  Probe probe;
  Sample at;
  aim(probe, at, x, side);
  kernels::posterior_terms().shape_and_tail(&probe, 1);
  return at;
}

}  // namespace empbayes::posterior
