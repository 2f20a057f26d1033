// Student's t as a mixture of normals: error = scale * N(0, e^-u), where u has a density in
// proportion to exp(df (u - e^u) / 2). The trapezoid rule in u gives the t's density to about 1e-4.
#pragma once

#include <cstddef>

#include "kernels/isa.hpp"
#include "kernels/likelihood.hpp"
#include "kernels/mixture.hpp"

namespace empbayes::kernels {

inline constexpr std::size_t kMostNodes = 48;
inline constexpr double kNormalDf = 1e6;  // from here on a t is taken for a normal

// The standard errors that one row may have, in increasing order, and their chances.
struct ErrorNodes {
  std::size_t count;
  double se[kMostNodes], weight[kMostNodes];
};

// What the default's points have besides FitPoints. With df, their noise is the t's variance.
struct ErrorPoints : FitPoints {
  const double* df;    // at most kNormalDf; null for normal errors
  const double* zero;  // the y at which theta is 0
  const double* edge;  // a row is reported if it lies so many sd of its noise from there,
  bool below, above;   // on one of these sides
};

// As LikelihoodKernels.
struct ErrorLikelihood {
  double (*value)(const ErrorPoints& points, const FitCandidate& candidate, double* density);
  double (*derivatives)(const ErrorPoints& points, const FitCandidate& candidate, double* gradient,
                        double* hessian, double* room);
};

struct StudentKernels {
  // Of a row that has a df.
  void (*nodes)(const PriorRows& rows, std::size_t row, ErrorNodes& nodes);
  ErrorLikelihood density;
  ErrorLikelihood chance;  // of being reported, in place of the density
};
EMPBAYES_DECLARE_KERNELS(StudentKernels, student)

}  // namespace empbayes::kernels
