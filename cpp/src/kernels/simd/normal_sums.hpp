// A mixture of normals at one point: its density, derivatives and tail.
#pragma once

#include "kernels/simd/conjugate.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {

inline constexpr double kPeak = 1.0 / kRootTwoPi;

// Phi(-x) * exp(x^2 / 2) for 0 <= x <= 38: a least-squares rational fit, good to 4e-15.
inline Vec scaled_tail(Vec x) {
  static constexpr double kAbove[] = {
      7.957482691228633e-06, 0.0001827897376718272, 0.0020465995829798663,
      0.014345750978916615,  0.06832457253168278,   0.22591361191527481,
      0.5080025775705436,    0.7175449188329756,    0.5};
  static constexpr double kBelow[] = {
      1.994645110779734e-05, 0.00045818592492589873, 0.00515001081949013,
      0.03641765157117662,   0.17635445719118836,    0.6013249848197584,
      1.4345697447934869,    2.2976609523389713,     2.23297439846908};
  Vec above(kAbove[0]), below(kBelow[0]);
  for (std::size_t k = 1; k < 9; ++k) {
    above = fma(above, x, Vec(kAbove[k]));
    below = fma(below, x, Vec(kBelow[k]));
  }
  return above / fma(below, x, Vec(1.0));
}

// The fields of Sample, lane by lane. All but the tail lack the factor kPeak.
struct NormalSums {
  Vec t, side, reach;  // as in Probe and Terms
  Vec density = Vec(0.0), slope = Vec(0.0), curvature = Vec(0.0), roughness = Vec(0.0),
      tail = Vec(0.0);

  template <bool kWithTail>
  [[gnu::always_inline]] void add(Vec weight, Vec mean, Vec sharpness) {
    const Vec x = xsimd::max(xsimd::min((t - mean) * sharpness, reach), -reach);
    const Vec distance = xsimd::abs(x), square = x * x;
    const Vec bell = select(distance < reach, weight, Vec(0.0)) * exp_clamped(square * -0.5);
    const Vec once = bell * sharpness, twice = once * sharpness, thrice = twice * sharpness;
    density += once;
    slope = xsimd::fnma(twice, x, slope);
    curvature = fma(thrice, square - 1.0, curvature);
    // (10 + x^6 / 4) phi(x) bounds phi's fifth derivative from x outwards, and within 1 of 0.
    const Vec envelope = fma(square * 0.25, square * square, Vec(10.0));
    roughness = fma(thrice, envelope * sharpness * (sharpness * sharpness), roughness);
    if constexpr (kWithTail) {
      const Vec small = bell * scaled_tail(distance);
      tail += select(x * side > Vec(0.0), weight - small, small);
    }
  }
};

}  // namespace empbayes::kernels::EMPBAYES_ISA
