#include "kernels/rows.hpp"

#include "empbayes/limits.hpp"
#include "kernels/simd/vec.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {
namespace {

// A lone row is broadcast: loading it by way of memory would stall.
Vec load_rows(const double* from, std::size_t count) {
  return count == 1 ? Vec(*from) : load(from, count);
}

bool all_ordinary(const double* estimate, const double* se, std::size_t size) {
  const Vec largest(kLargestValue);
  for (std::size_t i = 0; i < size; i += kLanes) {
    const Vec y = load_rows(estimate + i, size - i);
    const Vec error = load_rows(se + i, size - i);
    if (!xsimd::all((xsimd::abs(y) <= largest) & (error >= Vec(kSmallestSe)) &
                    (error <= largest))) {
      return false;
    }
  }
  return true;
}

bool all_bounded(const double* values, std::size_t size) {
  Vec::batch_bool_type bounded(true);
  for (std::size_t i = 0; i < size; i += kLanes) {
    bounded = bounded & (xsimd::abs(load_rows(values + i, size - i)) <= Vec(kLargestValue));
  }
  return xsimd::all(bounded);
}

void log_se(const double* se, std::size_t size, double* out) {
  for (std::size_t i = 0; i < size; i += kLanes) {
    const Vec error = xsimd::max(load_rows(se + i, size - i), Vec(kSmallestSe));
    store(out + i, xsimd::log(xsimd::min(error, Vec(kLargestValue))), size - i);
  }
}

void scale(double* v, const double* floor, bool exponential, std::size_t size) {
  for (std::size_t i = 0; i < size; i += kLanes) {
    Vec variance = load_rows(v + i, size - i);
    if (exponential) variance = exp_clamped(xsimd::min(variance, Vec(700.0)));
    const Vec s = xsimd::sqrt(xsimd::max(variance, load_rows(floor + i, size - i)));
    store(v + i, xsimd::min(s, Vec(kLargestValue)), size - i);
  }
}

}  // namespace

extern const RowKernels row_kernels_table = {&all_ordinary, &all_bounded, &log_se, &scale};

}  // namespace empbayes::kernels::EMPBAYES_ISA
