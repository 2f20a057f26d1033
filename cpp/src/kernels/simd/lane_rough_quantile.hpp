// Guesses at two quantiles of each lane's posterior. In single precision both fit in one vector,
// and a few digits of the tail take short series.
#pragma once

#include "kernels/simd/lane_posterior.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {

// In the open lanes, the x with mass p of the terms below it, or above it where `side` is -1.
struct Goal {
  Vec side, p;
  Mask open;
};

struct Guesses {
  Vec x[2];
};

namespace rough {

using Floats = xsimd::batch<float>;

// Room for two Vecs' values, one after the other.
struct Halves {
  void set(Vec first, Vec second) {
    const Lanes low(first), high(second);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      value[lane] = static_cast<float>(low[lane]);
      value[kLanes + lane] = static_cast<float>(high[lane]);
    }
  }
  Floats get() const { return Floats::load_unaligned(value); }
  float value[2 * kLanes];
};

inline Floats pack(Vec first, Vec second) {
  Halves both;
  both.set(first, second);
  return both.get();
}

inline Guesses unpack(Floats both) {
  float narrow[2 * kLanes];
  double wide[2 * kLanes];
  both.store_unaligned(narrow);
  for (std::size_t lane = 0; lane < 2 * kLanes; ++lane) wide[lane] = narrow[lane];
  return {load(wide), load(wide + kLanes)};
}

inline Floats held(Floats value, float limit) {
  return xsimd::max(xsimd::min(value, Floats(limit)), Floats(-limit));
}

// exp(-square / 2) to 8e-5, for squares under 170; as exp_clamped, in base 2.
inline Floats bell(Floats square) {
  using Words = xsimd::batch<std::uint32_t>;
  const Floats rounder(0x1.8p23F), rate(-0.72134752F);
  const Floats shifted = fma(square, rate, rounder), r = fma(square, rate, rounder - shifted);
  const Floats series =
      fma(fma(fma(r, Floats(0.05517076F), Floats(0.24261168F)), r, Floats(0.69326115F)), r,
          Floats(0.99992805F));
  return __builtin_bit_cast(
      Floats, __builtin_bit_cast(Words, series) + (__builtin_bit_cast(Words, shifted) << 23));
}

// Phi(-x) * exp(x^2 / 2) to 2e-5, for 0 <= x <= 9.
inline Floats scaled_tail(Floats x) {
  const Floats above = fma(fma(x, Floats(0.0580209F), Floats(0.26728235F)), x, Floats(0.50000705F));
  const Floats below = fma(fma(x, Floats(0.14513011F), Floats(0.67705978F)), x, Floats(1.3329187F));
  return above / fma(below, x, Floats(1.0F));
}

// Cornish and Fisher's expansion about Polya's approximation to the normal quantile, with the
// cumulants held where it works.
inline Floats first_guess(Floats p, Floats third, Floats fourth) {
  const Floats size = xsimd::sqrt(xsimd::abs(xsimd::log(p * 4.0F * (1.0F - p))) * 1.65F);
  const Floats z = select(p < Floats(0.5F), -size, size);
  const Floats skew = held(third, 1.0F), excess = held(fourth, 1.5F);
  const Floats near = held(z, 3.0F), square = near * near;
  return z + skew * (square - 1.0F) * (1 / 6.0F) +
         near *
             (excess * (square - 3.0F) * (1 / 24.0F) - skew * skew * (square - 2.5F) * (1 / 18.0F));
}

// The terms, with weights that sum to 1, mirrored where `side` is -1.
class Terms {
 public:
  Terms(const LanePosterior& post, Floats side) : count_(post.count), side_(side) {
    const Vec per_mass = Vec(1.0) / post.mass;
    for (std::size_t k = 0; k < count_; ++k) {
      // The floor keeps products clear of subnormals.
      const Vec weight = xsimd::max(post.weight[k] * per_mass, Vec(1e-15));
      weight_[k].set(weight, weight);
      mean_[k].set(post.mean[k], post.mean[k]);
      sharpness_[k].set(post.sharpness[k], post.sharpness[k]);
    }
  }

  struct Sample {
    Floats tail, density, slope;
  };

  Sample at(Floats x) const {
    Floats tail(0.0F), density(0.0F), slope(0.0F);
    Floats u[kSmallFamily], height[kSmallFamily];
    for (std::size_t k = 0; k < count_; ++k) {
      u[k] = held(fma(mean_[k].get(), side_, -x) * sharpness_[k].get(), 8.5F);
      height[k] = bell(u[k] * u[k]);
    }
    for (std::size_t k = 0; k < count_; ++k) {
      const Floats weight = weight_[k].get(), sharpness = sharpness_[k].get();
      const Floats scaled = weight * height[k], small = scaled * scaled_tail(xsimd::abs(u[k]));
      const Floats once = scaled * sharpness;
      tail += select(u[k] < Floats(0.0F), weight - small, small);
      density += once;
      slope = fma(once, u[k] * sharpness, slope);
    }
    return {tail, density * static_cast<float>(kPeak), slope * static_cast<float>(kPeak)};
  }

 private:
  std::size_t count_;
  Floats side_;
  Halves weight_[kSmallFamily], mean_[kSmallFamily], sharpness_[kSmallFamily];
};

}  // namespace rough

// Bracketed Halley steps on the log of the tail. A lane stops by itself, so no other can move it.
inline Guesses rough_quantiles(const LanePosterior& post, const Goal& first, const Goal& second) {
  using namespace rough;
  constexpr int kMostSteps = 20;
  constexpr float kClose = 0.25F;  // a step under this many sd leaves an error near 1e-3 of one
  const auto share = [&](const Goal& goal) {
    return select(goal.open, goal.p / post.mass, Vec(0.0));
  };
  const Floats side = pack(first.side, second.side), p = pack(share(first), share(second));
  const Floats close = pack(post.narrowest, post.narrowest) * kClose, one(1.0F);
  Floats x = first_guess(p, side * pack(post.third, post.third), pack(post.fourth, post.fourth));
  const Terms terms(post, side);
  auto open = p > Floats(0.0F);
  Floats low = -xsimd::sqrt((one - p) / p), high = -one / low;  // Cantelli's inequality
  x = xsimd::max(xsimd::min(x, high), low);
  for (int step = 0; step < kMostSteps && xsimd::any(open); ++step) {
    const auto [tail, density, slope] = terms.at(x);
    high = select(tail > p, x, high);
    low = select(tail > p, low, x);
    // 2 (p - tail) / (p + tail) stands in for log(p / tail).
    const Floats newton = (tail + tail) / density * ((p - tail) / (p + tail));
    const Floats bend = slope / density - density / tail;
    const Floats move = newton / xsimd::max(fma(newton * 0.5F, bend, one), Floats(0.5F));
    const Floats next = x + move;
    const auto inside = (next >= low) & (next <= high);
    x = select(open, select(inside, next, (low + high) * 0.5F), x);
    open = open & ~(inside & (xsimd::abs(move) < close));
  }
  return unpack(x * side);
}

}  // namespace empbayes::kernels::EMPBAYES_ISA
