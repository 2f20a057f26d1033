#include "empbayes/npmle.hpp"

#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

#include "empbayes/limits.hpp"
#include "likelihood/row_rule.hpp"
#include "npmle/solver.hpp"

namespace empbayes {
namespace {

using solver::Values;

[[noreturn]] void refuse(const char* argument, const char* rule, double value,
                         std::ptrdiff_t row = -1) {
  std::ostringstream message;
  message << argument << " must be " << rule << "; ";
  if (row >= 0) {
    message << "row " << row << " is " << value;
  } else {
    message << "got " << value;
  }
  throw std::invalid_argument(message.str());
}

void check_length(const char* argument, Values values, Values z) {
  if (values.size() == z.size()) return;
  throw std::invalid_argument(std::string(argument) + " has " + std::to_string(values.size()) +
                              " rows, but z has " + std::to_string(z.size()));
}

void check(Values z, Values nu, const NpmleOptions& options) {
  check_length("nu", nu, z);
  if (!options.weights.empty()) check_length("weights", options.weights, z);
  if (!(options.tol >= 0.0)) refuse("tol", "positive", options.tol);
  if (!(options.smoothing >= 0.0 && options.smoothing <= kLargestValue)) {
    refuse("smoothing", "between 0 and 1e60", options.smoothing);
  }
  if (options.max_passes < 1) refuse("max_passes", "at least 1", options.max_passes);
  if (options.grid.size() > kMostGridNodes) {
    refuse("the size of grid", "at most 100000", static_cast<double>(options.grid.size()));
  }
  for (const double& node : options.grid) {
    if (!(std::abs(node) <= kLargestValue)) {
      refuse("grid", "finite and within 1e60", node, &node - options.grid.data());
    }
  }
}

// The usable rows; they are copied into `storage` only if some are not.
solver::Observations usable_rows(Values z, Values nu, Values weights, solver::Points& storage) {
  const RowRule rule{.rows = {z, nu}, .weights = weights};
  if (!z.empty() && rule.all_usable()) return {z, nu, weights};
  rule.require_good("z", "nu");
  for (std::size_t i = 0; i < z.size(); ++i) {
    if (rule.use(i) != Use::kUsable) continue;
    storage.z.push_back(z[i]);
    storage.nu.push_back(nu[i]);
    if (!weights.empty()) storage.weight.push_back(weights[i]);
  }
  if (storage.z.empty()) {
    throw std::invalid_argument(
        "no usable row: one needs a finite z, a positive finite nu and weight");
  }
  return storage.rows();
}

// Weights for every node of the caller's grid. Of equal nodes, the first takes the weight.
std::vector<double> weights_on(Values grid, const std::vector<double>& distinct,
                               const solver::Atoms& atoms) {
  std::vector<double> unclaimed(distinct.size());
  for (std::size_t j = 0; j < atoms.size(); ++j) {
    unclaimed[static_cast<std::size_t>(atoms.position[j])] = atoms.weight[j];
  }
  std::vector<double> weights;
  weights.reserve(grid.size());
  for (const double node : grid) {
    const auto index = std::lower_bound(distinct.begin(), distinct.end(), node) - distinct.begin();
    weights.push_back(std::exchange(unclaimed[index], 0.0));
  }
  return weights;
}

}  // namespace

NpmleFit npmle(Values z, Values nu, const NpmleOptions& options) {
  check(z, nu, options);
  solver::Points storage;
  const solver::Observations rows = usable_rows(z, nu, options.weights, storage);
  std::vector<double> nodes(options.grid.begin(), options.grid.end());
  std::sort(nodes.begin(), nodes.end());
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());

  const solver::Problem problem{{nodes, {}}, options.smoothing, options.tol, options.max_passes};
  const solver::Solution solution = solver::solve(problem, rows, options.threads);

  Prior prior{solution.atoms.weight, solution.atoms.position, {}};
  if (!nodes.empty()) {
    prior.weights = weights_on(options.grid, nodes, solution.atoms);
    prior.locations.assign(options.grid.begin(), options.grid.end());
  }
  prior.scales.assign(prior.weights.size(), options.smoothing);
  return {std::move(prior),   solution.log_likelihood, solution.gap,
          solution.converged, solution.passes,         rows.size()};
}

}  // namespace empbayes
