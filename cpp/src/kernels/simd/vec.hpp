// The vector type and arithmetic that all kernels share. Sources in this folder are compiled once
// per instruction set, so they use xsimd and raw pointers only: a standard-library template
// instantiated here could be linked into code that runs on an older CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <xsimd/xsimd.hpp>

namespace empbayes::kernels::EMPBAYES_ISA {

using Vec = xsimd::batch<double>;
using Bits = xsimd::batch<std::uint64_t>;
inline constexpr std::size_t kLanes = Vec::size;

inline Vec load(const double* from) { return Vec::load_unaligned(from); }
inline void store(double* to, Vec value) { value.store_unaligned(to); }

// The first `count` lanes; the others repeat the first, so they stay harmless.
inline Vec load(const double* from, std::size_t count) {
  if (count >= kLanes) return load(from);
  double lanes[kLanes];
  for (std::size_t lane = 0; lane < kLanes; ++lane) lanes[lane] = from[lane < count ? lane : 0];
  return load(lanes);
}

inline void store(double* to, Vec value, std::size_t count) {
  if (count >= kLanes) return store(to, value);
  double lanes[kLanes];
  store(lanes, value);
  for (std::size_t lane = 0; lane < count; ++lane) to[lane] = lanes[lane];
}

// xsimd's own reduction changes its name between versions.
inline double sum_lanes(Vec value) {
  double lanes[kLanes];
  store(lanes, value);
  double sum = 0.0;
  for (const double lane : lanes) sum += lane;
  return sum;
}

// 0, 1, 2, ...
inline Vec lane_index() {
  static constexpr double kIndex[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return load(kIndex);
}

// exp(max(x, -700)) for x < 709, to 2e-15. The clamp avoids subnormals, which are many times
// slower. With x = k log 2 + r, a Chebyshev fit of exp(r) is scaled by adding k to its exponent.
inline Vec exp_clamped(Vec x) {
  using xsimd::fma;
  const Vec rounder(0x1.8p52);  // adding it leaves round(x) in the low bits
  x = xsimd::max(x, Vec(-700.0));
  const Vec shifted = fma(x, Vec(0x1.71547652b82fep0), rounder);
  const Vec k = shifted - rounder;
  const Vec r = fma(k, Vec(-0x1.a39ef35793c76p-33), fma(k, Vec(-0x1.62e42feep-1), x));
  const Vec r2 = r * r;
  Vec even = fma(r2, Vec(2.761380686153829e-07), Vec(2.4801536388690766e-05));
  Vec odd = fma(r2, Vec(2.762511557828763e-06), Vec(0.00019841208732536384));
  even = fma(even, r2, Vec(0.0013888888905881542));
  odd = fma(odd, r2, Vec(0.008333333353729397));
  even = fma(even, r2, Vec(0.04166666666665136));
  odd = fma(odd, r2, Vec(0.1666666666664829));
  even = fma(even, r2, Vec(0.5));
  const Vec series = fma(fma(odd, r, even), r2, r + Vec(1.0));
  const Bits scaled = __builtin_bit_cast(Bits, series) + (__builtin_bit_cast(Bits, shifted) << 52);
  return __builtin_bit_cast(Vec, scaled);
}

}  // namespace empbayes::kernels::EMPBAYES_ISA
