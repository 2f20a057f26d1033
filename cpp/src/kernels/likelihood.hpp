// The log-likelihood of one candidate prior of the default, with its first two derivatives.
//
//   density = (e^Z N(null_z; B, kappa^2) / se + sum_k e^w_k N(y; M + e^L a_k, V_k)) / total + faint
//   V_k     = kappa^2 noise + blur + e^(2 L + 2 l_k)
//   total   = e^Z + sum_k e^w_k
//
// M, L, Z and B are linear in columns of the points.
#pragma once

#include <cstddef>

#include "kernels/isa.hpp"

namespace empbayes::kernels {

enum Predictor : unsigned char { kMean, kLogScale, kZeroOdds, kBias, kPredictors };

inline constexpr std::size_t kMostComponents = 16;
inline constexpr std::size_t kMostColumns = 44;  // of all four predictors
inline constexpr std::size_t kWidestLanes = 8;
inline constexpr std::size_t kBatch = 8;  // vectors of points whose derivatives are summed together

// How many values the derivatives in this many parameters need to work in.
constexpr std::size_t room_for(std::size_t parameters) {
  return kWidestLanes * (parameters + 1) * (parameters + kBatch * (kPredictors + 2));
}

// Every array is padded to whole vectors with points of weight 0.
struct FitPoints {
  std::size_t size;
  const double* y;
  const double* noise;
  const double* blur;
  const double* null_z;
  const double* per_se;
  const double* weight;
  const double* faint;  // a heavy-tailed density, which has no parameter
};

struct FitCandidate {
  const double* const* columns;        // those of M, then of L, Z and B
  std::size_t first[kPredictors + 1];  // where each predictor's start
  std::size_t components;
  bool has_zeros;
  double kappa;
  double faint_weight;
  const double* theta;  // a coefficient for each column, then (a, l, w) for each component
};

struct LikelihoodKernels {
  // Densities leave out the factor 1 / sqrt(2 pi). `density` may be null.
  double (*value)(const FitPoints& points, const FitCandidate& candidate, double* density);
  // With p parameters, `hessian` is p by p and `room` holds room_for(p) values.
  double (*derivatives)(const FitPoints& points, const FitCandidate& candidate, double* gradient,
                        double* hessian, double* room);
};
EMPBAYES_DECLARE_KERNELS(LikelihoodKernels, likelihood)

}  // namespace empbayes::kernels
