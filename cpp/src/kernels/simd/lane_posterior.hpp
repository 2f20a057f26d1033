// The posteriors of several rows, one in each lane, term by term.
#pragma once

#include "kernels/simd/normal_sums.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {

// The normal terms are in a frame, x = (theta - origin) / unit, where they have mean 0 and sd 1.
class LanePosterior {
 public:
  static bool holds(const Mixture& prior, const PriorRows& rows) {
    std::size_t terms = 0;
    for (std::size_t index = 0; index < prior.count; ++index) terms += prior.families[index].count;
    return rows.df == nullptr && terms > 0 && terms <= kSmallFamily;
  }

  // Of the rows from `first` on.
  LanePosterior(const Mixture& prior, const PriorRows& rows, std::size_t first) {
    const RowLanes row(rows, first);
    weigh(prior, row);
    enter_frame();
    usable = usable & (read(rows.se + first, rows.size - first) >= Vec(kSmallestSe));
  }

  [[gnu::always_inline]] NormalSums at(Vec x, Vec side) const {
    NormalSums sums{x, side, Vec(15.0)};
    for (std::size_t k = 0; k < count; ++k) sums.add<true>(weight[k], mean[k], sharpness[k]);
    return sums;
  }

  Vec from_frame(Vec x) const { return fma(unit, x, origin); }

  std::size_t count = 0;
  Vec log_weight[kSmallFamily];  // at least the log of `weight`
  Vec weight[kSmallFamily], mean[kSmallFamily], sharpness[kSmallFamily];
  Vec mass, null_mass;  // of the terms, and at theta = 0
  Vec origin, unit;
  Vec third, fourth;  // their cumulants
  Vec narrowest;      // the least sd of the terms
  Mask usable;        // no term is a point mass, or too narrow for the frame's digits

 private:
  // Leaves the means relative to `origin`, and the sharpness in the caller's units.
  void weigh(const Mixture& prior, const RowLanes& rows) {
    Vec top(-1e308), null_log_weight(-1e308);
    Vec family_mean[kSmallFamily];
    origin = Vec(0.0);
    for (std::size_t index = 0; index < prior.count; ++index) {
      const Family& family = prior.families[index];
      const RowLanes row = family.near_null ? rows.at_zero() : rows;
      const Update update(row, family);
      const FamilyFit fit(row, family, update);
      const Vec anchor = fit.parabola.anchor, stretch = row.s * update.to_prior;
      const Vec base = fma(Vec(0.5), xsimd::log(update.precision), fit.base);
      const Vec centre = update.mean(row, row.centre(anchor), row.residual(anchor));
      const Vec per_sd = Vec(1.0) / xsimd::sqrt(update.variance);
      for (std::size_t k = 0; k < family.count; ++k, ++count) {
        const Vec location(family.location[k]);
        log_weight[count] = base + fit.parabola.at(location, Vec(family.log_weight[k]));
        origin = select(log_weight[count] > top, centre, origin);
        top = xsimd::max(top, log_weight[count]);
        family_mean[count] = centre;
        mean[count] = stretch * (location - anchor);
        sharpness[count] = per_sd;
      }
    }
    if (prior.has_null) {
      const Vec log_density = rows.estimate * rows.estimate / rows.noise + xsimd::log(rows.noise);
      null_log_weight = fma(Vec(-0.5), log_density, rows.zero_odds + prior.log_null);
    }
    usable = top > Vec(-1e4);  // further down, the differences of log weights lose digits
    mass = Vec(0.0);
    for (std::size_t k = 0; k < count; ++k) {
      log_weight[k] -= top;
      weight[k] = select(log_weight[k] > Vec(-100.0), exp_clamped(log_weight[k]), Vec(0.0));
      mass += weight[k];
      mean[k] += family_mean[k] - origin;
    }
    const Vec lead = null_log_weight - top;
    usable = usable & (lead < Vec(100.0));
    null_mass = select(lead > Vec(-700.0), exp_clamped(xsimd::min(lead, Vec(100.0))), Vec(0.0));
  }

  void enter_frame() {
    const Vec per_mass = Vec(1.0) / mass, scale = Vec(1.0) / (mass + null_mass);
    Vec shift(0.0), variance(0.0), sharpest(0.0);
    third = fourth = Vec(0.0);
    for (std::size_t k = 0; k < count; ++k) shift = fma(weight[k], mean[k], shift);
    shift *= per_mass;
    for (std::size_t k = 0; k < count; ++k) {
      mean[k] -= shift;
      const Vec own = Vec(1.0) / (sharpness[k] * sharpness[k]);
      const Vec square = mean[k] * mean[k], thrice = own * 3.0;
      variance = fma(weight[k], fma(mean[k], mean[k], own), variance);
      third = fma(weight[k] * mean[k], square + thrice, third);
      fourth = fma(weight[k], fma(square, square + thrice + thrice, thrice * own), fourth);
      sharpest = xsimd::max(sharpest, sharpness[k]);
    }
    origin += shift;
    unit = xsimd::sqrt(variance * per_mass);
    const Vec per_unit = Vec(1.0) / unit, per_variance = per_unit * per_unit;
    third *= per_mass * per_variance * per_unit;
    fourth = fourth * per_mass * per_variance * per_variance - 3.0;
    for (std::size_t k = 0; k < count; ++k) {
      weight[k] *= scale;
      mean[k] *= per_unit;
      sharpness[k] *= unit;
    }
    mass *= scale;
    null_mass *= scale;
    narrowest = per_unit / sharpest;
    usable = usable & ((unit + xsimd::abs(shift)) * sharpest < Vec(1e3));
  }
};

}  // namespace empbayes::kernels::EMPBAYES_ISA
