#include "npmle/pyramid.hpp"

#include <array>
#include <numbers>

#include "kernels/solver.hpp"

namespace empbayes::solver {
namespace {

// Atoms further than this many nu add under 3e-18 to f. Leaving them out only raises the gap.
constexpr double kReach = 9.0;
// Interpolation at this many nodes, over at most 2 nu, is good to 1e-14 of the weight there.
constexpr std::size_t kNodes = 20;
constexpr std::size_t kWorthLevels = 512;  // atoms

// The atoms from `low` to `high`, and one more on each side so that f is never 0.
std::pair<std::size_t, std::size_t> atoms_near(const Atoms& atoms, double low, double high) {
  const auto begin = atoms.position.begin();
  const auto first = std::lower_bound(begin, atoms.position.end(), low);
  const auto last = std::upper_bound(first, atoms.position.end(), high);
  const std::size_t from = first == begin ? 0 : first - begin - 1;
  return {from, std::min<std::size_t>(last - begin + 1, atoms.size()) - from};
}

// Appends nodes that stand in for atoms [first, end), by the barycentric formula.
void add_nodes(const Atoms& atoms, std::size_t first, std::size_t end, Atoms& out) {
  static const auto unit_nodes = [] {
    std::array<double, kNodes> nodes{};
    for (std::size_t k = 0; k < kNodes; ++k) {
      nodes[k] = 0.5 - 0.5 * std::cos(std::numbers::pi * static_cast<double>(k) / (kNodes - 1));
    }
    return nodes;
  }();
  const double low = atoms.position[first];
  std::array<double, kNodes> node{};
  std::array<double, kNodes> weight{};
  for (std::size_t k = 0; k < kNodes; ++k) {
    node[k] = low + unit_nodes[k] * (atoms.position[end - 1] - low);
  }
  for (std::size_t j = first; j < end; ++j) {
    std::array<double, kNodes> term{};
    double total = 0.0;
    for (std::size_t k = 0; k < kNodes; ++k) {
      const double factor = (k % 2 == 0 ? 1.0 : -1.0) * (k == 0 || k == kNodes - 1 ? 0.5 : 1.0);
      term[k] = factor / (atoms.position[j] - node[k] + 1e-290);  // an atom may be on a node
      total += term[k];
    }
    for (std::size_t k = 0; k < kNodes; ++k) weight[k] += atoms.weight[j] * (term[k] / total);
  }
  for (std::size_t k = 0; k < kNodes; ++k) out.add(node[k], weight[k]);
}

Atoms coarsen(const Atoms& atoms, double least_nu) {
  Atoms coarse;
  for (std::size_t first = 0, end = 0; first < atoms.size(); first = end) {
    const double start = atoms.position[first];
    while (end < atoms.size() && atoms.position[end] - start <= 2.0 * least_nu) ++end;
    // Over a span of few doubles, rounding would move the nodes too far.
    if (end - first > 2 * kNodes && atoms.position[end - 1] - start > 1e-7 * std::abs(start)) {
      add_nodes(atoms, first, end, coarse);
    } else {
      for (std::size_t j = first; j < end; ++j) coarse.add(atoms.position[j], atoms.weight[j]);
    }
  }
  return coarse;
}

}  // namespace

Pyramid::Pyramid(const Atoms& atoms) : atoms_(atoms) {
  if (atoms.size() < kWorthLevels) return;
  const std::vector<double>& at = atoms.position;
  double nu = HUGE_VAL;
  for (std::size_t j = 2 * kNodes; j < at.size(); ++j)
    nu = std::min(nu, at[j] - at[j - 2 * kNodes]);
  while (nu < at.back() - at.front()) {
    const Atoms& finer = atoms_for(nu);
    Atoms coarse = coarsen(finer, nu);
    if (coarse.size() < finer.size()) levels_.push_back({nu, std::move(coarse)});
    nu *= 2.0;
  }
}

const Atoms& Pyramid::atoms_for(double nu) const {
  const auto above = std::partition_point(levels_.begin(), levels_.end(),
                                          [&](const Level& level) { return level.least_nu <= nu; });
  return above == levels_.begin() ? atoms_ : (above - 1)->atoms;
}

void Pyramid::mixture(const double* z, const double* nu, std::size_t rows, double* f) const {
  constexpr std::size_t kTogether = 16;  // rows that share one range of atoms
  constexpr std::size_t kFewAtoms = 8;
  constexpr std::size_t kManyAtoms = 128;
  const auto& kernels = kernels::solver_kernels();
  const double* location = atoms_.position.data();
  const double* p = atoms_.weight.data();
  if (atoms_.size() <= kFewAtoms)
    return kernels.mixture(z, nu, rows, location, p, atoms_.size(), f);
  for (std::size_t begin = 0; begin < rows; begin += kTogether) {
    const std::size_t end = std::min(begin + kTogether, rows);
    double low = HUGE_VAL;
    double high = -HUGE_VAL;
    for (std::size_t i = begin; i < end; ++i) {
      low = std::min(low, z[i] - kReach * nu[i]);
      high = std::max(high, z[i] + kReach * nu[i]);
    }
    if (const auto [first, count] = atoms_near(atoms_, low, high); count <= kManyAtoms) {
      kernels.mixture(z + begin, nu + begin, end - begin, location + first, p + first, count,
                      f + begin);
      continue;
    }
    for (std::size_t i = begin; i < end; ++i) {
      const Atoms& atoms = atoms_for(nu[i]);
      const auto [first, count] = atoms_near(atoms, z[i] - kReach * nu[i], z[i] + kReach * nu[i]);
      const double sum =
          kernels.mixture_at(z[i], nu[i], &atoms.position[first], &atoms.weight[first], count);
      f[i] = std::max(sum, 1e-280);
    }
  }
}

}  // namespace empbayes::solver
