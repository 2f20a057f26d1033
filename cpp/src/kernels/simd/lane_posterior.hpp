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
    Terms terms;
    list_terms(prior, row, terms);
    usable = terms.top > Vec(-1e4);  // further down, the differences of exponents lose digits
    const Vec total = weigh(terms);
    if (prior.has_null) share_with(LoneTerm::at_zero(row, 0.0, prior.log_null), terms.top, total);
    enter_frame(terms, total);
    usable = usable & (read(rows.se + first, rows.size - first) >= Vec(kSmallestSe));
  }

  struct Sides {
    Vec below, above;
  };

  // The terms' mass on each side of x. Each is summed directly, so a small one keeps its digits.
  Sides sides(Vec x) const {
    Vec u[kSmallFamily], bell[kSmallFamily];
    for (std::size_t k = 0; k < count; ++k) {
      u[k] = distance(k, x);
      bell[k] = exp_clamped(u[k] * u[k] * -0.5);
    }
    Sides sums{Vec(0.0), Vec(0.0)};
    for (std::size_t k = 0; k < count; ++k) {
      const Vec small = weight[k] * bell[k] * scaled_tail(xsimd::abs(u[k]));
      const Vec large = weight[k] - small;
      sums.below += select(u[k] < Vec(0.0), large, small);
      sums.above += select(u[k] < Vec(0.0), small, large);
    }
    return sums;
  }

  // From x up to term k's mean, in its sd. Beyond the reach a term's tail is under 1e-50.
  Vec distance(std::size_t k, Vec x) const {
    return xsimd::max(xsimd::min((mean[k] - x) * sharpness[k], Vec(kReach)), Vec(-kReach));
  }

  Vec from_frame(Vec x) const { return fma(unit, x, origin); }

  std::size_t count = 0;
  Vec weight[kSmallFamily], mean[kSmallFamily], sharpness[kSmallFamily];
  Vec mass = Vec(1.0), null_mass = Vec(0.0);  // of the terms, and at theta = 0
  Vec origin, unit;
  Vec third, fourth;  // their cumulants
  Vec narrowest;      // the least sd of the terms
  Mask usable;        // no term is a point mass, or too narrow for the frame's digits

 private:
  static constexpr double kReach = 15.0;

  // A term weighs exp(exponent) sqrt(precision), and its mean is `mean` from its family's centre.
  struct Terms {
    Vec exponent[kSmallFamily], precision[kSmallFamily];
    Vec centre[kSmallFamily], variance[kSmallFamily];
    Vec top = Vec(-1e308);  // the largest exponent
  };

  void list_terms(const Mixture& prior, const RowLanes& rows, Terms& terms) {
    std::size_t added = 0;
    Vec top = terms.top, heaviest(0.0);
    const auto add = [&](Vec exponent, Vec precision, Vec centre, Vec variance, Vec from_centre) {
      heaviest = select(exponent > top, centre, heaviest);
      top = xsimd::max(top, exponent);
      terms.exponent[added] = exponent;
      terms.precision[added] = precision;
      terms.centre[added] = centre;
      terms.variance[added] = variance;
      mean[added++] = from_centre;
    };
    for (std::size_t index = 0; index < prior.count; ++index) {
      const Family& family = prior.families[index];
      if (family.count == 1) {
        const LoneTerm term = LoneTerm::of(rows, family);
        add(term.exponent, term.precision, term.mean, term.variance, Vec(0.0));
        continue;
      }
      const Update update(rows, family);
      const FamilyFit fit(rows, family, update);
      const Vec anchor = fit.parabola.anchor, stretch = rows.s * update.to_prior;
      const Vec centre = update.mean(rows, rows.centre(anchor), rows.residual(anchor));
      for (std::size_t k = 0; k < family.count; ++k) {
        const Vec location(family.location[k]);
        add(fit.base + fit.parabola.at(location, Vec(family.log_weight[k])), update.precision,
            centre, update.variance, stretch * (location - anchor));
      }
    }
    count = added;
    terms.top = top;
    origin = heaviest;
  }

  // Leaves the means relative to `origin`, and the weights summing to the result.
  Vec weigh(const Terms& terms) {
    Vec total(0.0);
    for (std::size_t k = 0; k < count; ++k) {
      const Vec gap = terms.exponent[k] - terms.top;
      weight[k] =
          select(gap > Vec(-500.0), xsimd::sqrt(terms.precision[k]), Vec(0.0)) * exp_clamped(gap);
      total += weight[k];
      mean[k] += terms.centre[k] - origin;
    }
    return total;
  }

  void share_with(const LoneTerm& null, Vec top, Vec total) {
    const Vec lead = null.exponent - top + xsimd::log(xsimd::sqrt(null.precision) / total);
    const Vec odds =
        select(lead > Vec(-700.0), exp_clamped(xsimd::min(lead, Vec(100.0))), Vec(0.0));
    usable = usable & (lead < Vec(100.0));
    mass = Vec(1.0) / (odds + 1.0);
    null_mass = odds * mass;
  }

  void enter_frame(const Terms& terms, Vec total) {
    const Vec per_total = Vec(1.0) / total, scale = mass * per_total, lightest = total * 1e-44;
    Vec sd[kSmallFamily];
    Vec shift(0.0), variance(0.0), least(1e308), cubes(0.0), fourths(0.0);
    for (std::size_t k = 0; k < count; ++k) shift = fma(weight[k], mean[k], shift);
    shift *= per_total;
    for (std::size_t k = 0; k < count; ++k) {
      const Vec own = terms.variance[k], gap = mean[k] - shift;
      const Vec square = gap * gap, thrice = own * 3.0;
      weight[k] = select(weight[k] > lightest, weight[k], Vec(0.0)) * scale;
      sd[k] = xsimd::sqrt(own);
      variance = fma(weight[k], square + own, variance);
      cubes = fma(weight[k] * gap, square + thrice, cubes);
      fourths = fma(weight[k], fma(square, square + thrice + thrice, thrice * own), fourths);
      least = xsimd::min(least, sd[k]);
    }
    origin += shift;
    const Vec per_share = Vec(1.0) / mass;
    unit = xsimd::sqrt(variance * per_share);
    const Vec per_unit = Vec(1.0) / unit, per_variance = per_unit * per_unit;
    third = cubes * per_share * per_variance * per_unit;
    fourth = fourths * per_share * per_variance * per_variance - 3.0;
    for (std::size_t k = 0; k < count; ++k) {
      mean[k] = (mean[k] - shift) * per_unit;
      sharpness[k] = unit / sd[k];
    }
    narrowest = least * per_unit;
    usable = usable & (unit + xsimd::abs(shift) < least * 1e3);
  }
};

}  // namespace empbayes::kernels::EMPBAYES_ISA
