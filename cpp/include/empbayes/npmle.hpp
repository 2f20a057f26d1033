// The nonparametric maximum-likelihood estimate of G in z_i = tau_i + nu_i * N(0, 1), tau_i ~ G.
#pragma once

#include <cstddef>
#include <span>

#include "empbayes/prior.hpp"

namespace empbayes {

inline constexpr std::size_t kMostGridNodes = 100000;

struct NpmleOptions {
  // Of the rows' log-likelihoods; only their ratios matter. Empty for equal weights.
  std::span<const double> weights{};
  // Where G may put mass. Empty for anywhere on the line.
  std::span<const double> grid{};
  // G is a mixture of normals with this sd, not of point masses.
  double smoothing = 0.0;
  // Stop once gap <= tol. 0 means 1e-6, or (2 / n) log(n / 6.81) if that is positive and smaller.
  double tol = 0.0;
  // The most passes that check the gap on all the rows.
  int max_passes = 40;
  // 0 for every core. The result does not depend on it.
  int threads = 0;
};

struct NpmleFit {
  // With a grid, one component for each of its nodes, in its order.
  Prior prior;
  // The mean over rows.
  double log_likelihood;
  // No G (on the grid, if one was given) has a mean log-likelihood more than this much higher.
  double gap;
  // False if the passes ran out, or tol is below what rounding allows (about 1e-11).
  bool converged;
  int passes;
  // How many rows were used.
  std::size_t rows;
};

// Rows with a NaN, an nu of 0 or infinity, or weight 0 are left out. Throws std::invalid_argument
// for a negative nu or weight, an infinite z, unequal lengths, or no usable row.
NpmleFit npmle(std::span<const double> z, std::span<const double> nu,
               const NpmleOptions& options = {});

}  // namespace empbayes
