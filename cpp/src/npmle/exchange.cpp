#include "npmle/exchange.hpp"

#include <utility>

#include "npmle/newton_sweep.hpp"

namespace empbayes::solver {
namespace {

constexpr int kMostSteps = 60;

// The atoms, and the peaks at weight 0. Two atoms with a single peak midway between them are
// standing in for one at their centroid, so that is offered too.
Atoms with_newcomers(const Atoms& atoms, const std::vector<Peak>& peaks, bool whole_line) {
  Atoms all;
  auto peak = peaks.begin();
  std::vector<double> between;
  for (std::size_t j = 0; j <= atoms.size(); ++j) {
    const double right = j < atoms.size() ? atoms.position[j] : HUGE_VAL;
    between.clear();
    for (; peak != peaks.end() && peak->position <= right; ++peak)
      between.push_back(peak->position);
    if (between.size() == 1 && j > 0 && j < atoms.size()) {
      const double left = atoms.position[j - 1];
      const double span = right - left;
      if (std::abs(between[0] - left - 0.5 * span) < 0.25 * span) {
        const double centroid =
            left + span * atoms.weight[j] / (atoms.weight[j - 1] + atoms.weight[j]);
        between.push_back(whole_line ? centroid : std::round(centroid));
        if (between[1] < between[0]) std::swap(between[0], between[1]);
      }
    }
    for (const double position : between) {
      if (position < right && (all.size() == 0 || position > all.position.back())) {
        all.add(position, 0.0);
      }
    }
    if (j < atoms.size()) all.add(right, atoms.weight[j]);
  }
  return all;
}

void drop_weightless(Atoms& atoms) {
  std::size_t kept = 0;
  for (std::size_t j = 0; j < atoms.size(); ++j) {
    if (atoms.weight[j] <= 0.0) continue;
    atoms.position[kept] = atoms.position[j];
    atoms.weight[kept++] = atoms.weight[j];
  }
  atoms.position.resize(kept);
  atoms.weight.resize(kept);
}

// At the optimum D dips between atoms. Neighbours with no dip are one atom, split by the search.
bool merge_twins(const Gradient& gradient, Atoms& atoms) {
  bool merged = false;
  double left = atoms.size() > 0 ? atoms.position[0] : 0.0;
  for (std::size_t j = 1; j < atoms.size(); ++j) {
    const double right = atoms.position[j];
    if (2.0 * gradient.at(0.5 * (left + right)) >= gradient.at(left) + gradient.at(right)) {
      const double moved = std::exchange(atoms.weight[j - 1], 0.0);
      atoms.weight[j] += moved;
      atoms.position[j] -= (right - atoms.position[j - 1]) * moved / atoms.weight[j];
      merged = true;
    }
    left = right;
  }
  drop_weightless(atoms);
  return merged;
}

double mean_over_atoms(const Gradient& gradient, const Atoms& atoms) {
  double sum = 0.0;
  for (std::size_t j = 0; j < atoms.size(); ++j) {
    sum += atoms.weight[j] * gradient.at(atoms.position[j]);
  }
  return sum / atoms.total();
}

}  // namespace

void exchange(const Domain& domain, const Points& points, const GradientSums* exact, double tol,
              Atoms& atoms) {
  Likelihoods likelihoods;
  NewtonSweep sweep(domain, points, likelihoods);
  GradientSums correction;
  GradientSums sums;
  const bool whole_line = domain.candidates.whole_line();
  bool may_merge = whole_line && exact != nullptr;  // once, since scoring costs by the atom
  bool just_merged = false;
  for (int step = 0; step < kMostSteps; ++step) {
    sums = correction;
    add_gradient(domain, atoms, points, sums, likelihoods);
    if (step == 0 && exact != nullptr) {
      correction = *exact;
      correction.merge(sums, -1.0);
      sums = *exact;
    }
    const Gradient gradient(domain, atoms, sums);
    const double mean = mean_over_atoms(gradient, atoms);
    const std::vector<Peak> peaks = gradient.peaks(std::min(mean, 1.0) + tol / 4);
    double highest = mean;
    for (const Peak& peak : peaks) highest = std::max(highest, peak.value);
    if (step > 0 && highest - mean <= tol) {
      if (!std::exchange(may_merge, false) || !merge_twins(gradient, atoms)) break;
      just_merged = true;
      continue;
    }

    // After a merge, new weights alone may be enough.
    if (!std::exchange(just_merged, false)) atoms = with_newcomers(atoms, peaks, whole_line);
    sweep.run(gradient, tol, atoms);
    drop_weightless(atoms);
  }
  atoms.normalise();
}

}  // namespace empbayes::solver
