// f_i = sum_j p_j exp(-(z_i - a_j)^2 / (2 nu_i^2)) on the whole line, at a cost per row that does
// not grow with the number of atoms.
//
// A row sees only the atoms near it. Where thousands are near, as for a noisy row among very
// precise ones, its kernel is smooth across them, so it equals its interpolant at a few Chebyshev
// nodes, and signed weights at those nodes give the same sum. Each level does this for wider rows.
#pragma once

#include <vector>

#include "npmle/problem.hpp"

namespace empbayes::solver {

class Pyramid {
 public:
  explicit Pyramid(const Atoms& atoms);

  void mixture(const double* z, const double* nu, std::size_t rows, double* f) const;

 private:
  struct Level {
    double least_nu;
    Atoms atoms;
  };

  [[nodiscard]] const Atoms& atoms_for(double nu) const;

  const Atoms& atoms_;
  std::vector<Level> levels_;
};

}  // namespace empbayes::solver
