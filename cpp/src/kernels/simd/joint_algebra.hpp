// Dense symmetric matrices, one in each lane. A matrix is d rows of d vectors.
#pragma once

#include "kernels/simd/vec.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {

inline Vec dot(const Vec* a, const Vec* b, std::size_t from, std::size_t to) {
  Vec sum(0.0);
  for (std::size_t k = from; k < to; ++k) sum = xsimd::fma(a[k], b[k], sum);
  return sum;
}

// Calls emit(i, the product of a and the matrix's row i over columns `from` to `to`) for rows
// `first` to `end`. Four rows share each load of a. An upper triangle's zeros are mostly skipped.
template <bool kUpper = false, class Emit>
inline void row_products(const Vec* a, const Vec* matrix, std::size_t d, std::size_t first,
                         std::size_t end, std::size_t from, std::size_t to, const Emit& emit) {
  std::size_t i = first;
  for (; i + 4 <= end; i += 4) {
    const Vec* row = matrix + i * d;
    Vec s0(0.0), s1(0.0), s2(0.0), s3(0.0);
    for (std::size_t k = kUpper ? i : from; k < to; ++k) {
      s0 = xsimd::fma(a[k], row[k], s0);
      s1 = xsimd::fma(a[k], row[d + k], s1);
      s2 = xsimd::fma(a[k], row[2 * d + k], s2);
      s3 = xsimd::fma(a[k], row[3 * d + k], s3);
    }
    emit(i, s0);
    emit(i + 1, s1);
    emit(i + 2, s2);
    emit(i + 3, s3);
  }
  for (; i < end; ++i) emit(i, dot(a, matrix + i * d, kUpper ? i : from, to));
}

// Replaces the lower triangle of T by L, where T = L L', with 1 / L_jj on the diagonal. Row d holds
// a residual, which becomes L^-1 times it. Returns its normal log density, but for log 2 pi.
inline Vec factor(Vec* t, std::size_t d) {
  Vec product(1.0), log_root(0.0);
  for (std::size_t j = 0; j < d; ++j) {
    Vec* row = t + j * d;
    // Rounding can leave a pivot of nothing, or less.
    const Vec pivot = xsimd::max(row[j] - dot(row, row, 0, j), row[j] * Vec(1e-15));
    const Vec per_root = Vec(1.0) / xsimd::sqrt(pivot);
    row[j] = per_root;
    row_products(row, t, d, j + 1, d + 1, 0, j,
                 [=](std::size_t i, Vec sum) { t[i * d + j] = (t[i * d + j] - sum) * per_root; });
    product *= per_root;
    if (j % 12 == 11 || j + 1 == d) {  // each is within 1e-18 to 1e18
      log_root += xsimd::log(product);
      product = Vec(1.0);
    }
  }
  return log_root - Vec(0.5) * dot(t + d * d, t + d * d, 0, d);
}

// From the result of `factor`, the upper triangle (L^-1)', so that T^-1 has the products of its
// rows, and a = T^-1 times the residual. Whatever lies below the diagonal must be 0.
inline void invert(const Vec* root, std::size_t d, Vec* upper, Vec* a) {
  for (std::size_t i = 0; i < d; ++i) {
    const Vec per_root = root[i * d + i];
    row_products<true>(root + i * d, upper, d, 0, i, 0, i,
                       [=](std::size_t j, Vec sum) { upper[j * d + i] = -sum * per_root; });
    upper[i * d + i] = per_root;
  }
  row_products<true>(root + d * d, upper, d, 0, d, 0, d, [=](std::size_t j, Vec x) { a[j] = x; });
}

}  // namespace empbayes::kernels::EMPBAYES_ISA
