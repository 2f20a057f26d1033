#include "kernels/products.hpp"

#include "kernels/simd/vec.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {
namespace {

// Two columns by four at a time, so that the sums stay in registers.
constexpr std::size_t kDown = 2, kAcross = 4;

void add(const double* columns, std::size_t count, std::size_t stride, std::size_t size,
         const double* weight, double* room, double* upper) {
  const auto column = [&](std::size_t j) { return columns + (j < count ? j : 0) * stride; };
  for (std::size_t a = 0; a < count; a += kDown) {
    for (std::size_t j = 0; j < kDown; ++j) {
      for (std::size_t i = 0; i < size; i += kLanes) {
        store(room + j * stride + i, load(weight + i) * load(column(a + j) + i));
      }
    }
    for (std::size_t b = a; b < count; b += kAcross) {
      const double* across[kAcross] = {column(b), column(b + 1), column(b + 2), column(b + 3)};
      Vec sums[kDown * kAcross];
      for (Vec& sum : sums) sum = Vec(0.0);
      for (std::size_t i = 0; i < size; i += kLanes) {
        for (std::size_t n = 0; n < kDown * kAcross; ++n) {
          sums[n] = xsimd::fma(load(room + n / kAcross * stride + i), load(across[n % kAcross] + i),
                               sums[n]);
        }
      }
      for (std::size_t n = 0; n < kDown * kAcross; ++n) {
        const std::size_t row = a + n / kAcross, place = b + n % kAcross;
        if (row <= place && place < count) upper[row * count + place] += sum_lanes(sums[n]);
      }
    }
  }
}

}  // namespace

extern const ProductKernels product_kernels_table = {&add};

}  // namespace empbayes::kernels::EMPBAYES_ISA
