// One quantile of each lane's posterior: the root of the tail's Taylor series about a close guess.
#pragma once

#include "kernels/simd/lane_rough_quantile.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {

// The terms' mass on one side of x, and the Taylor series of the mass that lies from x to x + h.
struct TailSeries {
  [[gnu::always_inline]] TailSeries(const LanePosterior& post, Vec x, Vec side) {
    // Short loops, so that the terms' steps overlap.
    Vec u[kSmallFamily], root[kSmallFamily];
    for (std::size_t k = 0; k < post.count; ++k) u[k] = post.distance(k, x);
    for (std::size_t k = 0; k < post.count; ++k) root[k] = exp_clamped(u[k] * u[k] * -0.25);
    Vec mills[kSmallFamily];
    for (std::size_t k = 0; k < post.count; ++k) mills[k] = scaled_tail(xsimd::abs(u[k]));
    for (std::size_t k = 0; k < post.count; ++k) {
      const Vec sharpness = post.sharpness[k], precision = sharpness * sharpness;
      const Vec envelope = post.weight[k] * root[k];
      const Vec bell = envelope * root[k];
      const Vec once = bell * sharpness, thrice = once * precision, pull = u[k] * sharpness;
      // Hermite's polynomials.
      first += once;
      second = fma(once, pull, second);
      third = fma(thrice, fma(u[k], u[k], Vec(-1.0)), third);
      fourth = fma(thrice * pull, fma(u[k], u[k], Vec(-3.0)), fourth);
      roughness = fma(envelope * sharpness, precision * precision, roughness);
      const Vec small = bell * mills[k];
      tail += select(u[k] * side < Vec(0.0), post.weight[k] - small, small);
    }
    first *= Vec(kPeak);
    second *= Vec(kPeak / 2);
    third *= Vec(kPeak / 6);
    fourth *= Vec(kPeak / 24);
  }

  // Newton's step from h towards the place where the series is `wanted`.
  Vec step(Vec h, Vec wanted) const {
    const Vec value = fma(fma(fma(fma(fourth, h, third), h, second), h, first), h, -wanted);
    return -value / fma(fma(fma(fourth * 4.0, h, third * 3.0), h, second + second), h, first);
  }

  // Within one sd of u, |phi's fourth derivative| / 5! is under 0.1 exp(-u^2 / 4).
  Vec remainder(Vec h) const { return roughness * 0.1 * xsimd::abs(h) * (h * h) * (h * h); }

  Vec tail = Vec(0.0), roughness = Vec(0.0);
  // The coefficients of h to h^4.
  Vec first = Vec(0.0), second = Vec(0.0), third = Vec(0.0), fourth = Vec(0.0);
};

class LaneQuantile {
 public:
  // `tail` is as in QuantileQuery. `at_zero` holds the sides of the null mass, if there is one.
  LaneQuantile(const LanePosterior& post, const LanePosterior::Sides* at_zero, Vec tail)
      : goal{select(tail < Vec(0.0), Vec(-1.0), Vec(1.0)), xsimd::abs(tail),
             post.usable & (xsimd::abs(tail) > Vec(1e-12))} {
    if (at_zero == nullptr) return;
    auto& [side, p, open] = goal;
    const Vec before = p - select(tail < Vec(0.0), at_zero->above, at_zero->below);
    const Vec beyond = before - post.null_mass;
    // Any closer to the null mass's edge, rounding would decide.
    open = open & (xsimd::min(xsimd::abs(before), xsimd::abs(beyond)) > p * 1e-6);
    const Mask on_zero = open & (before > Vec(0.0)) & (beyond < Vec(0.0));
    answer_ = select(on_zero, Vec(0.0), answer_);
    open = open & ~on_zero;
    p = select(beyond > Vec(0.0), p - post.null_mass, p);
  }

  // The quantile near x, or NaN.
  Vec finish(const LanePosterior& post, Vec x) const {
    constexpr int kMostSteps = 3;
    auto [side, p, open] = goal;
    Vec answer = answer_;
    for (int step = 0; step < kMostSteps && xsimd::any(open); ++step) {
      const TailSeries at(post, x, side);
      const Vec wanted = side * (p - at.tail);
      Vec h = wanted * at.first / fma(wanted, at.second, at.first * at.first);
      const Vec last = at.step(h, wanted);
      h += last;
      x += h;
      // Newton's error is the last step's square times half the bend, which these sizes bound.
      const Vec bend = xsimd::abs(at.second) + at.first / post.narrowest;
      const Vec error = fma(last * last, bend, at.remainder(h));
      const Mask settled =
          open & (xsimd::abs(h) < post.narrowest) & (error < xsimd::min(p, at.first) * 1e-12);
      answer = select(settled, post.from_frame(x), answer);
      open = open & ~settled;
    }
    return answer;
  }

  Goal goal;

 private:
  Vec answer_ = Vec(__builtin_nan(""));
};

}  // namespace empbayes::kernels::EMPBAYES_ISA
