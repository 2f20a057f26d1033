// One quantile of each lane's posterior, by bracketed Halley steps on the log of the tail.
#pragma once

#include "kernels/simd/lane_posterior.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {

// Polya's approximation to the normal quantile.
inline Vec rough_quantile(Vec p) {
  const Vec size = xsimd::sqrt(xsimd::abs(xsimd::log(p * 4.0 * (Vec(1.0) - p))) * 1.65);
  return select(p < Vec(0.5), -size, size);
}

// `tail` is as in QuantileQuery.
inline Vec lane_quantile(const LanePosterior& post, bool has_null, Vec tail) {
  constexpr int kMostSteps = 16;
  const Vec side = select(tail < Vec(0.0), Vec(-1.0), Vec(1.0));
  Vec p = xsimd::abs(tail), answer(__builtin_nan(""));
  Mask open = post.usable & (p > Vec(1e-12));
  if (has_null) {
    const Vec before = p - post.at(-post.origin / post.unit, side).tail;
    const Vec beyond = before - post.null_mass;
    open = open & (xsimd::min(xsimd::abs(before), xsimd::abs(beyond)) >
                   p * 1e-6);  // else rounding decides
    const Mask on_zero = open & (before > Vec(0.0)) & (beyond < Vec(0.0));
    answer = select(on_zero, Vec(0.0), answer);
    open = open & ~on_zero;
    p = select(beyond > Vec(0.0), p - post.null_mass, p);
  }
  const Vec share = p / post.mass, per_p = Vec(1.0) / p;
  Vec high = Vec(1.0) / xsimd::sqrt(xsimd::min(share, Vec(1.0) - share)), low = -high;  // Cantelli
  Vec x = side * rough_quantile(share);
  for (int step = 0; step < kMostSteps && xsimd::any(open); ++step) {
    const NormalSums at = post.at(x, side);
    const Vec ratio = at.tail * per_p, excess = ratio - 1.0;
    const Mask past = side * excess > Vec(0.0), near = xsimd::abs(excess) < Vec(0.02);
    high = select(past, x, high);
    low = select(past, low, x);
    const Vec per_density = Vec(1.0) / at.density;
    const Vec surplus = select(near, at.tail - p, at.tail * xsimd::log(ratio));
    const Vec newton = side * per_density * surplus * -kRootTwoPi;
    const Vec bend =
        at.slope * per_density - select(near, Vec(0.0), side * kPeak * at.density / at.tail);
    const Vec move = newton / xsimd::max(fma(newton * 0.5, bend, Vec(1.0)), Vec(0.5));
    const Vec square = move * move, size = xsimd::abs(move);
    // As in the general search: the error is about (move / sd)^3.
    const Mask settled = open & near & (size < post.narrowest) &
                         (square * square * size * at.roughness < at.density * 1e-19);
    x += move;
    answer = select(settled, post.from_frame(x), answer);
    open = open & ~settled;
    x = select((x > low) & (x < high), x, (low + high) * 0.5);
  }
  return answer;
}

}  // namespace empbayes::kernels::EMPBAYES_ISA
