// Multivariate normal mixtures under each row's own noise, with one row in each lane.
//
//   z = tau + N(0, V),    tau ~ N(mean_k, U_k + diag extra) with chance weight_k.
//
// All pointers but those into a mixture or a shared correlation are to aligned vectors of `lanes`.
#pragma once

#include <cstddef>

#include "kernels/isa.hpp"

namespace empbayes::kernels {

// The sparse block: theta is 0, or one entry of it, any alike, is drawn from one of these slabs.
inline constexpr std::size_t kSlabs = 4, kSparseParts = 1 + kSlabs;

// A tile has d vectors of each of these fields, then the rows' weights, their log densities under
// the sparse parts and, unless it is shared, the lower triangle of the errors' correlation.
struct JointField {
  enum : unsigned char {
    kZ,
    kFromZero,  // z less its value where theta is 0
    kNoiseSd,   // 0 in a missing cell, whose error is correlated with none
    kNoise,     // the diagonal of V; vast in a missing cell
    kExtra,
    kPerVariance,  // from a slab's variance to these units
    kCount
  };
};

struct JointTiles {
  std::size_t d, count, stride;  // the stride is in vectors
  double* values;
  const double* correlation;  // (d, d), or null
};

struct JointMixture {
  std::size_t size;
  const double* log_weights;  // of the normals, then of any sparse parts
  const double* means;
  const double* covariances;
  const double* slabs;  // variances (kSlabs, d); null without the sparse block
};

// One tile's posterior.
struct JointLaw {
  double* weight;           // the normals; with the sparse block, then 0 and (kSlabs, d)
  double* mean;             // (size, d); with the sparse block, then (kSlabs, d), measured from 0
  double* variance;         // likewise
  double* log_conditional;  // (d): the log density of z_j given the row's other cells
  double* error_mean;       // (d): of z_j's error, given the other cells
  double* error_variance;
  double* covariance;  // (size, d, d), or null
};

struct JointKernels {
  std::size_t lanes;
  // The vectors of scratch that the others need.
  std::size_t (*scratch_size)(std::size_t d, std::size_t components);
  // Fills in the tiles' log densities under the sparse parts.
  void (*sparse_densities)(const JointTiles& tiles, const double* slabs, double* scratch);
  // The weighted log-likelihood, but for a constant. With T = U + extra + V, a = T^-1 (z - mean)
  // and responsibilities r, `sums` (plain doubles, or null) gets for each normal the sums of r, r a
  // and the lower triangle of r (a a' - T^-1), and then the sum of r for each sparse part.
  double (*expect)(const JointTiles& tiles, const JointMixture& mixture, double* scratch,
                   double* sums);
  void (*posterior)(const JointTiles& tiles, std::size_t tile, const JointMixture& mixture,
                    double* scratch, const JointLaw& law);
};

EMPBAYES_DECLARE_KERNELS(JointKernels, joint_kernels)

}  // namespace empbayes::kernels
