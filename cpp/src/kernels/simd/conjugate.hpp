// The normal-normal update of one family of a prior, for one row in each lane.
#pragma once

#include "empbayes/limits.hpp"
#include "kernels/mixture.hpp"
#include "kernels/simd/vec.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {

using Mask = Vec::batch_bool_type;

// Not a ^ b, which older xsimd computes as a | b on AVX-512.
inline Mask differ(Mask a, Mask b) { return (a | b) & ~(a & b); }
using xsimd::fma;
using xsimd::select;

// Stands for an infinite se: beside it every prior variance rounds away, and its square is finite.
inline constexpr double kVagueSe = 1e100;

// One value per lane, where scalar code can reach it.
struct Lanes {
  explicit Lanes(Vec from) { store(value, from); }
  double operator[](std::size_t lane) const { return value[lane]; }
  double value[kLanes];
};

// As load, and quick for a lone row.
inline Vec read(const double* from, std::size_t count) {
  return count == 1 ? Vec(*from) : load(from, count);
}

struct RowLanes {
  Vec estimate, noise, m, s, extra, zero_odds;  // noise is se^2

  // The rows from `first` on, with an se of 0 or infinity made finite and positive.
  RowLanes(const PriorRows& rows, std::size_t first) {
    const std::size_t count = rows.size - first;
    const Vec se = read(rows.se + first, count);
    const Mask vague = se > Vec(kLargestValue);
    const Vec finite_se = select(vague, Vec(kVagueSe), xsimd::max(se, Vec(kSmallestSe)));
    m = read(rows.m + first, count);
    s = read(rows.s + first, count);
    extra = read(rows.extra + first, count);
    zero_odds = rows.zero_odds == nullptr ? Vec(0.0) : read(rows.zero_odds + first, count);
    estimate = select(vague, m, read(rows.estimate + first, count));
    noise = finite_se * finite_se;
  }

  // As the null mass and the family near it see these rows.
  RowLanes at_zero() const {
    RowLanes row = *this;
    row.m = row.extra = Vec(0.0);
    return row;
  }

  Vec centre(Vec location) const { return fma(s, location, m); }
  Vec residual(Vec location) const { return xsimd::fnma(s, location, estimate - m); }
};

// Given that theta is drawn from N(centre, spread), for any centre.
struct Update {
  Vec precision, root_precision;  // of the estimate: 1 / (spread + noise)
  Vec to_data, to_prior;          // the posterior mean's weights
  Vec variance;                   // of the posterior

  Update(const RowLanes& row, Vec spread)
      : precision(Vec(1.0) / (spread + row.noise)),
        root_precision(xsimd::sqrt(precision)),
        to_data(spread * precision),
        to_prior(row.noise * precision),
        variance(spread * to_prior) {}

  Update(const RowLanes& row, const Family& family)
      : Update(row, fma(row.s * row.s, Vec(family.variance), row.extra)) {}

  // Steps from the nearer of the two, so a point mass and a precise estimate keep every digit.
  Vec mean(const RowLanes& row, Vec centre, Vec residual) const {
    return select(to_data > to_prior, xsimd::fnma(residual, to_prior, row.estimate),
                  fma(residual, to_data, centre));
  }
};

// The posterior under a single component, which weighs exp(exponent) sqrt(precision).
struct LoneTerm {
  Vec exponent, precision, mean, variance;

  [[gnu::always_inline]] LoneTerm(const RowLanes& row, const Update& update, Vec centre,
                                  Vec residual, Vec log_weight)
      : exponent(fma(Vec(-0.5) * residual, update.precision * residual, log_weight)),
        precision(update.precision),
        mean(update.mean(row, centre, residual)),
        variance(update.variance) {}

  // The null mass, or the family near it.
  [[gnu::always_inline]] static LoneTerm at_zero(const RowLanes& row, double variance,
                                                 double log_weight) {
    return {row, Update(row, row.s * row.s * Vec(variance)), Vec(0.0), row.estimate,
            row.zero_odds + log_weight};
  }

  // A family of one.
  [[gnu::always_inline]] static LoneTerm of(const RowLanes& row, const Family& family) {
    if (family.near_null) return at_zero(row, family.variance, family.log_weight[0]);
    const Vec location(family.location[0]);
    return {row, Update(row, family), row.centre(location), row.residual(location),
            Vec(family.log_weight[0])};
  }
};

// The log-likelihood of a location a is base + d * (slope - curvature * d), with d = a - anchor.
// The anchor is the estimate held within the family's range, so a far estimate cancels nothing.
struct Parabola {
  Vec anchor, slope, curvature;

  Vec at(Vec location, Vec log_weight) const {
    const Vec d = location - anchor;
    return fma(d, xsimd::fnma(curvature, d, slope), log_weight);
  }
};

struct FamilyFit {
  Parabola parabola;
  Vec base;

  FamilyFit(const RowLanes& row, const Family& family, const Update& update) {
    Vec anchor(family.location[0]);
    if (family.count > 1) {
      const Vec z = (row.estimate - row.m) / select(row.s == Vec(0.0), Vec(1.0), row.s);
      anchor = xsimd::min(xsimd::max(z, anchor), Vec(family.location[family.count - 1]));
    }
    const Vec residual = row.residual(anchor);
    const Vec gain = row.s * update.precision;
    parabola = {anchor, gain * residual, Vec(0.5) * gain * row.s};
    base = Vec(-0.5) * residual * update.precision * residual;
    if (family.near_null) base += row.zero_odds;
  }
};

}  // namespace empbayes::kernels::EMPBAYES_ISA
