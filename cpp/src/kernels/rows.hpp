// The elementwise steps that take a row to its moments.
#pragma once

#include <cstddef>

#include "kernels/isa.hpp"

namespace empbayes::kernels {

struct RowKernels {
  // Whether every estimate and se lies within the limits, and so none is NaN.
  bool (*all_ordinary)(const double* estimate, const double* se, std::size_t size);
  // The same of values that are limited as estimates are.
  bool (*all_bounded)(const double* values, std::size_t size);
  // log se, with se held within the limits.
  void (*log_se)(const double* se, std::size_t size, double* out);
  // Replaces v by sqrt(max(link(v), floor)), at most kLargestValue. The link is exp or none.
  void (*scale)(double* v, const double* floor, bool exponential, std::size_t size);
};

EMPBAYES_DECLARE_KERNELS(RowKernels, row_kernels)

}  // namespace empbayes::kernels
