// Each lane's density as a piecewise polynomial.
//
// Nodes half the narrowest sd apart carry the density and three derivatives. The Hermite
// interpolant of degree 7 is then within 2e-8 of a term's peak.
#pragma once

#include "kernels/simd/lane_posterior.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {

// The density from one node to the next: the sum of power[i] u^i, for 0 <= u <= 1.
struct Cell {
  Vec power[8];

  struct Local {
    Vec value, slope, half_bend;
  };

  Local at(Vec u) const {
    Local here{power[7], Vec(0.0), Vec(0.0)};
    for (int i = 6; i >= 0; --i) {
      here = {fma(here.value, u, power[i]), fma(here.slope, u, here.value),
              fma(here.half_bend, u, here.slope)};
    }
    return here;
  }

  Vec area_to(Vec u) const {
    Vec sum = power[7] * 0.125;
    for (int i = 6; i >= 0; --i) sum = fma(sum, u, power[i] * (1.0 / (i + 1)));
    return sum * u;
  }

  // Sets the last four powers from what the cubic leaves of the next cell's first four.
  void join(const Cell& next) {
    Vec* p = power;
    const Vec* q = next.power;
    const Vec r0 = q[0] - p[0] - p[1] - p[2] - p[3], r1 = q[1] - p[1] - p[2] * 2.0 - p[3] * 3.0;
    const Vec r2 = q[2] - p[2] - p[3] * 3.0, r3 = q[3] - p[3];
    p[4] = r0 * 35.0 - r1 * 15.0 + r2 * 5.0 - r3;
    p[5] = r1 * 39.0 - r0 * 84.0 - r2 * 14.0 + r3 * 3.0;
    p[6] = r0 * 70.0 - r1 * 34.0 + r2 * 13.0 - r3 * 3.0;
    p[7] = r1 * 10.0 - r0 * 20.0 - r2 * 4.0 + r3;
  }

  // Whether the cell avoids `height`, or turns at most once and is `split` there. The Bernstein
  // coefficients bound both its range and its number of turns.
  Mask is_plain(const Cell& next, Vec height, Mask split) const {
    const Vec *p = power, *q = next.power;
    constexpr double kA = 1.0 / 7, kB = 1.0 / 21, kC = 1.0 / 35;
    const Vec b[] = {p[0],
                     p[0] + p[1] * kA,
                     p[0] + p[1] * (2 * kA) + p[2] * kB,
                     p[0] + p[1] * (3 * kA) + p[2] * (3 * kB) + p[3] * kC,
                     q[0] - q[1] * (3 * kA) + q[2] * (3 * kB) - q[3] * kC,
                     q[0] - q[1] * (2 * kA) + q[2] * kB,
                     q[0] - q[1] * kA,
                     q[0]};
    Mask once(false), twice(false);
    for (int i = 1; i < 7; ++i) {
      const Mask turn = differ(b[i] > b[i - 1], b[i + 1] > b[i]);
      twice = twice | (once & turn);
      once = once | turn;
    }
    const Mask simple = split & ~twice;
    if (xsimd::all(simple)) return simple;
    Vec least = b[0], most = b[0];
    for (const Vec& each : b) {
      least = xsimd::min(least, each);
      most = xsimd::max(most, each);
    }
    return simple | (least > height * 1.0001) | (most < height * 0.9999);
  }
};

class LaneProfile {
 public:
  static constexpr std::size_t kMostCells = 96;
  // Below this density, in the frame, the interpolant has too few digits.
  static constexpr double kLowest = 3e-3;

  // The cells cover every point where the density is above `floor`.
  LaneProfile(const LanePosterior& post, Vec floor) {
    usable = post.usable & (floor >= Vec(kLowest));
    place_nodes(post, floor);
    if (count == 0) return;
    for (std::size_t first = 0; first <= count; first += kRun) sample(post, first);
    for (std::size_t n = 0; n < count; ++n) cell[n].join(cell[n + 1]);
  }

  Mask usable;
  Vec start, width;       // of the cells, in the frame
  std::size_t count = 0;  // of cells, in the lane that needs most
  Cell cell[kMostCells + 1];

 private:
  static constexpr std::size_t kRun = 24;  // nodes that share a term's two exps

  // Outside the nodes each of the k terms is below floor / 2k.
  void place_nodes(const LanePosterior& post, Vec floor) {
    Vec heaviest(0.0);
    for (std::size_t k = 0; k < post.count; ++k) heaviest = xsimd::max(heaviest, post.weight[k]);
    const Vec height = xsimd::log(Vec(2.0 * kPeak * post.count) / (floor * post.narrowest));
    Vec low(0.0), high(0.0);
    for (std::size_t k = 0; k < post.count; ++k) {
      const Vec rise = xsimd::max(xsimd::log(post.weight[k] / heaviest) + height, Vec(0.0));
      const Vec reach = xsimd::sqrt(rise + rise) / post.sharpness[k];
      low = select(rise > Vec(0.0), xsimd::min(low, post.mean[k] - reach), low);
      high = select(rise > Vec(0.0), xsimd::max(high, post.mean[k] + reach), high);
    }
    start = low;
    width = post.narrowest * 0.5;
    const Vec needed = (high - low) / width + 1.0;
    usable = usable & (needed <= Vec(1.0 * kMostCells));
    const Lanes sizes(select(usable, needed, Vec(0.0)));
    for (const double size : sizes.value) {
      if (size > 1.0 * count) count = static_cast<std::size_t>(size);
    }
  }

  // From node to node a normal density changes by a ratio, and that ratio by a constant one.
  void sample(const LanePosterior& post, std::size_t first) {
    const std::size_t end = first + kRun <= count ? first + kRun : count + 1;
    const Vec zeros[] = {Vec(0.0), Vec(0.0), Vec(0.0), Vec(0.0)};
    const Vec t = fma(Vec(1.0 * first), width, start);
    for (std::size_t k = 0; k < post.count; ++k) {
      const Vec x = (t - post.mean[k]) * post.sharpness[k];
      const Vec stride = width * post.sharpness[k], bend = stride * stride;
      const Mask near = xsimd::abs(x) < Vec(20.0);  // the run ends 8 sd short of any other term
      Vec log_slope = select(near, -x * stride, Vec(0.0));
      Vec density = select(near, post.weight[k] * post.sharpness[k] * kPeak, Vec(0.0)) *
                    exp_clamped(x * x * -0.5);
      Vec ratio = exp_clamped(fma(bend, Vec(-0.5), log_slope));
      const Vec decay = exp_clamped(-bend), twice_bend = bend + bend;
      for (std::size_t n = first; n < end; ++n) {
        Vec* to = cell[n].power;
        const Vec* sum = k == 0 ? zeros : to;
        const Vec slope = density * log_slope, hermite = xsimd::fms(log_slope, log_slope, bend);
        to[0] = sum[0] + density;
        to[1] = sum[1] + slope;
        to[2] = fma(density, hermite, sum[2]);
        to[3] = fma(slope, hermite - twice_bend, sum[3]);
        density *= ratio;
        ratio *= decay;
        log_slope -= bend;
      }
    }
    for (std::size_t n = first; n < end; ++n) {
      cell[n].power[2] *= Vec(0.5);
      cell[n].power[3] *= Vec(1.0 / 6);
    }
  }
};

}  // namespace empbayes::kernels::EMPBAYES_ISA
