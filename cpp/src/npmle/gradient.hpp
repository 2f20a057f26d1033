// D at a mixture, as a sum over rows: on the whole line, or at each fixed candidate.
#pragma once

#include <vector>

#include "npmle/problem.hpp"
#include "npmle/scan_grid.hpp"
#include "npmle/scan_peaks.hpp"
#include "support/aligned.hpp"

namespace empbayes::solver {

// Where D is wanted, and what turns the rows' weights into shares.
struct Domain {
  Candidates candidates;
  ScanGrid grid;            // only on the whole line
  double per_weight = 1.0;  // 1 / (the rows' total weight + the pseudo-count)

  [[nodiscard]] double pseudo_share() const { return candidates.pseudo_count * per_weight; }
  void fields(auto&& visit) { visit(candidates, grid, per_weight); }
};

struct GradientSums {
  AlignedValues values;  // the scan's nodes, or D at each candidate
  double mass = 0.0;     // the sum of w / f
  double log_likelihood = 0.0;

  void merge(const GradientSums& other, double sign = 1.0);
  void fields(auto&& visit) { visit(values, mass, log_likelihood); }
};

// Each point's f and its shift (see kernels/solver.hpp), in the kernel's units.
struct Likelihoods {
  std::vector<double> f;
  std::vector<double> shift;
};

// The sums over the rows, the same for any number of threads.
GradientSums exact_gradient(const Domain& domain, const Atoms& atoms, const Observations& rows,
                            double smoothing, int threads);

// Adds the points' share to `sums`, but for the log-likelihood.
void add_gradient(const Domain& domain, const Atoms& atoms, const Points& points,
                  GradientSums& sums, Likelihoods& likelihoods);

// D, once all rows are in. It takes over the sums' values.
class Gradient {
 public:
  Gradient(const Domain& domain, const Atoms& atoms, GradientSums& sums);

  [[nodiscard]] double at(double position) const;
  // The local maxima above `threshold`, in order.
  [[nodiscard]] std::vector<Peak> peaks(double threshold) const;
  // An upper bound on log max D.
  [[nodiscard]] double gap() const;

 private:
  const Domain& domain_;
  const GradientSums& sums_;
};

}  // namespace empbayes::solver
