// One quantile of each lane's posterior: the root of the tail's Taylor series about a good guess.
// Where the guess is too far off, bracketed Halley steps on the log of the tail improve it.
#pragma once

#include "kernels/simd/lane_posterior.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {

// Polya's approximation to the normal quantile.
inline Vec rough_quantile(Vec p) {
  const Vec size = xsimd::sqrt(xsimd::abs(xsimd::log(p * 4.0 * (Vec(1.0) - p))) * 1.65);
  return select(p < Vec(0.5), -size, size);
}

// Cornish and Fisher's expansion about the normal quantile z, with cumulants held where it works.
inline Vec first_guess(const LanePosterior& post, Vec z) {
  const auto held = [](Vec value, double limit) {
    return select(xsimd::abs(value) < Vec(limit), value,
                  select(value < Vec(0.0), Vec(-limit), Vec(limit)));
  };
  const Vec skew = held(post.third, 1.0), excess = held(post.fourth, 1.5);
  const Vec near = held(z, 3.0), square = near * near;
  return z + skew * (square - 1.0) * (1 / 6.0) +
         near * (excess * (square - 3.0) * (1 / 24.0) - skew * skew * (square - 2.5) * (1 / 18.0));
}

// The terms' mass on one side of x, and the Taylor series of the mass that lies from x to x + h.
struct TailSeries {
  static constexpr std::size_t kOrder = 10;

  [[gnu::always_inline]] TailSeries(const LanePosterior& post, Vec x, Vec side) {
    const Vec reach(15.0);
    for (Vec& each : power) each = Vec(0.0);
    // Short loops, so that the terms' steps overlap.
    Vec u[kSmallFamily], root[kSmallFamily], bell[kSmallFamily];
    for (std::size_t k = 0; k < post.count; ++k) {
      u[k] = xsimd::max(xsimd::min((post.mean[k] - x) * post.sharpness[k], reach), -reach);
    }
    for (std::size_t k = 0; k < post.count; ++k) root[k] = exp_clamped(u[k] * u[k] * -0.25);
    for (std::size_t k = 0; k < post.count; ++k) {
      const Vec sharpness = post.sharpness[k], precision = sharpness * sharpness;
      const Vec fourth = precision * precision;
      const Vec envelope = select(xsimd::abs(u[k]) < reach, post.weight[k], Vec(0.0)) * root[k];
      bell[k] = envelope * root[k];
      roughness = fma(envelope * sharpness * precision, fourth * fourth, roughness);
    }
    for (std::size_t k = 0; k < post.count; ++k) {
      const Vec small = bell[k] * scaled_tail(xsimd::abs(u[k]));
      tail += select(u[k] * side < Vec(0.0), post.weight[k] - small, small);
    }
    for (std::size_t k = 0; k < post.count; ++k) {
      const Vec sharpness = post.sharpness[k], precision = sharpness * sharpness;
      // Hermite's recurrence.
      const Vec pull = u[k] * sharpness;
      Vec before = bell[k] * sharpness, last = pull * before, spring = -precision;
      power[0] += before;
      power[1] += last;
      for (std::size_t n = 2; n < kOrder; ++n) {
        const Vec next = fma(pull, last, before * spring);
        spring -= precision;
        power[n] += next;
        before = last;
        last = next;
      }
    }
    double factor = kPeak;
    for (std::size_t n = 0; n < kOrder; ++n) power[n] *= Vec(factor /= n + 1.0);
  }

  // Newton's step from h towards the place where the series is `wanted`.
  Vec step(Vec h, Vec wanted) const {
    Vec value = power[kOrder - 1], slope(0.0);
    for (std::size_t n = kOrder; n-- > 0;) {
      slope = fma(slope, h, value);
      value = fma(value, h, n > 0 ? power[n - 1] : -wanted);
    }
    return -value / slope;
  }

  // Within one sd of u, |phi's tenth derivative| / 11! is under 4e-4 exp(-u^2 / 4).
  Vec remainder(Vec h) const {
    const Vec square = h * h, fourth = square * square;
    return roughness * 4e-4 * xsimd::abs(h) * square * (fourth * fourth);
  }

  Vec tail = Vec(0.0), roughness = Vec(0.0);
  Vec power[kOrder];  // the coefficients of h, h^2, ...
};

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
  Vec x = first_guess(post, side * rough_quantile(share));
  for (int step = 0; step < kMostSteps && xsimd::any(open); ++step) {
    x = select((x > low) & (x < high), x, (low + high) * 0.5);
    const TailSeries at(post, x, side);
    const Vec wanted = side * (p - at.tail), per_density = Vec(1.0) / at.power[0];
    const Vec half_bend = at.power[1] * per_density, straight = wanted * per_density;
    Vec h = straight / fma(straight, half_bend, Vec(1.0));
    h += at.step(h, wanted);
    const Vec last = at.step(h, wanted);
    h += last;
    // Newton's error is the last step's square times half the bend, which these sizes bound.
    const Vec bend = xsimd::abs(at.power[1]) + at.power[0] / post.narrowest;
    const Vec error = fma(last * last, bend, at.remainder(h));
    const Mask within = xsimd::abs(h) < post.narrowest;
    const Mask settled = open & within & (error < xsimd::min(p, at.power[0]) * 1e-12);
    answer = select(settled, post.from_frame(x + h), answer);
    open = open & ~settled;
    if (!xsimd::any(open)) break;

    const Mask past = wanted < Vec(0.0);
    high = select(past, x, high);
    low = select(past, low, x);
    const Vec newton = -side * per_density * at.tail * xsimd::log(at.tail * per_p);
    const Vec log_bend = half_bend - side * 0.5 * at.power[0] / at.tail;
    const Vec halley = newton / xsimd::max(fma(newton, log_bend, Vec(1.0)), Vec(0.5));
    x += select(within & (error < xsimd::abs(wanted) * 0.01), h, halley);
  }
  return answer;
}

}  // namespace empbayes::kernels::EMPBAYES_ISA
