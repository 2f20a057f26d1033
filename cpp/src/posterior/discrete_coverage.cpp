#include "posterior/discrete_coverage.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/posterior_moments.hpp"
#include "posterior/normal.hpp"
#include "support/parallel.hpp"

namespace empbayes::posterior {
namespace {

constexpr std::size_t kMostAtoms = 512;
constexpr std::size_t kPoints = 97;
constexpr double kSpacing = 0.125;  // in se

double grid(std::size_t point) {
  return kSpacing * (static_cast<double>(point) - 0.5 * (kPoints - 1));
}

}  // namespace

DiscreteCoverage::DiscreteCoverage(const ArrangedPrior& prior, const Setting& setting) {
  check_interrupt();
  std::vector<Atom> atoms;
  for (const Term& term : marginal_terms(prior, setting)) atoms.push_back({term.mean, term.weight});
  merge_equal_atoms(atoms);
  std::vector<double> masses, estimates;
  masses.reserve(atoms.size());
  for (const Atom& atom : atoms) masses.push_back(atom.mass);

  for (const Pick& pick : representatives(masses, kMostAtoms)) {
    const Atom& atom = atoms[pick.index];
    weights_.push_back(atom.mass * pick.factor);
    const double log_peak = std::log(atom.mass / setting.se) - kernels::kLogRootTwoPi;
    for (std::size_t point = 0; point < kPoints; ++point) {
      estimates.push_back(atom.location + setting.se * grid(point));
      const double x = (estimates.back() - atom.location) / setting.se;
      logs_.push_back(log_peak - 0.5 * x * x);
    }
  }
  std::vector<double> log_marginal(estimates.size());
  kernels::posterior_moments().moments(prior.mixture(), SettingRows(setting, estimates).rows(),
                                       nullptr, nullptr, log_marginal.data());
  for (std::size_t k = 0; k < logs_.size(); ++k) logs_[k] -= log_marginal[k];
}

Cut DiscreteCoverage::cut(double log_threshold) const {
  const auto passes = [&](double log) { return log > log_threshold; };
  Cut cut;
  for (std::size_t atom = 0; atom < weights_.size(); ++atom) {
    const double* logs = logs_.data() + atom * kPoints;
    const std::size_t first = std::find_if(logs, logs + kPoints, passes) - logs;
    if (first == kPoints) {
      cut.outside += weights_[atom];
      continue;
    }
    std::size_t last = kPoints - 1;
    while (!passes(logs[last])) --last;
    // The tail beyond the crossing next to the point `inner`, on the given side.
    const auto add_tail = [&](std::size_t inner, int side, bool at_end) {
      const double per_log = at_end ? 0.0 : kSpacing / (logs[inner] - (logs + inner)[side]);
      const double x = side * grid(inner) + (logs[inner] - log_threshold) * per_log;
      cut.outside += weights_[atom] * normal::cdf(-x);
      cut.rate += weights_[atom] * normal::pdf(x) * per_log;
    };
    add_tail(first, -1, first == 0);
    add_tail(last, 1, last == kPoints - 1);
  }
  return cut;
}

}  // namespace empbayes::posterior
