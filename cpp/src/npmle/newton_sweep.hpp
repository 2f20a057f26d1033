// Re-solving the weights of given atoms: one non-negative Newton step in each window of neighbours.
//
// The objective is sum_i w_i log f_i - sum_j p_j (plus any linear correction), whose gradient is
// D - 1 and whose maximum has weights that sum to 1.
#pragma once

#include <vector>

#include "npmle/kernel_matrix.hpp"

namespace empbayes::solver {

class NewtonSweep {
 public:
  NewtonSweep(const Domain& domain, const Points& points, Likelihoods& likelihoods)
      : domain_(domain),
        points_(points),
        likelihoods_(likelihoods),
        matrix_(domain, points, likelihoods) {}

  // `gradient` and the likelihoods are those of `atoms`, some of whose weights may be 0. The sweep
  // aims to bring D within `tol` of 1.
  void run(const Gradient& gradient, double tol, Atoms& atoms);

 private:
  void step(std::size_t first, std::size_t end, double tol, Atoms& atoms);

  const Domain& domain_;
  const Points& points_;
  Likelihoods& likelihoods_;
  KernelMatrix matrix_;
  std::vector<double> first_f_;      // f before the sweep
  std::vector<double> first_slope_;  // D - 1 at each atom then
};

}  // namespace empbayes::solver
