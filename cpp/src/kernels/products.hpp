// The weighted products of a block's columns with each other.
#pragma once

#include <cstddef>

#include "kernels/isa.hpp"

namespace empbayes::kernels {

inline constexpr std::size_t kProductRows = 8;  // a column's length is a multiple of this

struct ProductKernels {
  // upper[a * count + b] += sum over i of weight[i] columns[a][i] columns[b][i], for b >= a.
  // Columns start `stride` apart, and `room` has space for two.
  void (*add)(const double* columns, std::size_t count, std::size_t stride, std::size_t size,
              const double* weight, double* room, double* upper);
};

EMPBAYES_DECLARE_KERNELS(ProductKernels, product_kernels)

}  // namespace empbayes::kernels
