#include "kernels/student.hpp"

#include "kernels/simd/candidate_sums.hpp"
#include "kernels/simd/normal_sums.hpp"
#include "kernels/simd/student_nodes.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {
namespace {

void nodes(const PriorRows& rows, std::size_t row, ErrorNodes& to) {
  const PriorRows one{
      1, rows.estimate + row, rows.se + row, rows.m + row, rows.s + row, rows.extra + row};
  const StudentNodes found(RowLanes(one, 0), Vec(rows.df[row]));
  to.count = found.count;
  for (std::size_t j = 0; j < found.count; ++j) {
    const Vec se = Vec(rows.se[row]) * xsimd::sqrt(found.factor[j]);
    to.se[j] = Lanes(xsimd::min(xsimd::max(se, Vec(kSmallestSe)), Vec(kLargestValue)))[0];
    to.weight[j] = Lanes(found.weight[j])[0];
  }
}

// A normal's density or tail, and its first four derivatives in the mean, per sd.
struct Hermite {
  Vec h0, h1, h2, h3, h4;

  static Hermite density(Vec t, Vec factor) {
    const Vec h0 = factor * exp_clamped(Vec(-0.5) * t * t), h1 = h0 * t, h2 = fma(h1, t, -h0);
    const Vec h3 = fnma(Vec(2.0), h1, h2 * t);
    return {h0, h1, h2, h3, fnma(Vec(3.0), h2, h3 * t)};
  }

  // Adds the mass above t, or with side -1 that below it.
  void add_tail(Vec t, double side, Vec factor) {
    const Hermite edge = density(t, factor);
    const Vec small = edge.h0 * scaled_tail(xsimd::abs(t)), sign(side * kPeak);
    h0 += select(t * side > Vec(0.0), small, factor - small);
    h1 = fma(sign, edge.h0, h1);
    h2 = fma(sign, edge.h1, h2);
    h3 = fma(sign, edge.h2, h3);
    h4 = fma(sign, edge.h3, h4);
  }
};

// Each term is a sum over the standard errors that the point may have.
template <bool kChance, bool kWithDerivatives>
struct ErrorTerms : MixtureTerms {
  [[gnu::always_inline]] ErrorTerms(const ErrorPoints& points, const FitCandidate& candidate,
                                    const Components& parts, const Trends& trends, std::size_t at)
      : MixtureTerms(trends), below(points.below), above(points.above) {
    const Vec df = points.df == nullptr ? Vec(kNormalDf) : load(points.df + at);
    const Vec narrowing =  // the t's squared scale over its variance, as in noise.hpp
        points.df == nullptr ? Vec(1.0) : xsimd::max(Vec(1.0) - Vec(2.0) / df, Vec(1 / 3.0));
    const Vec y = load(points.y + at), z = load(points.null_z + at);
    const Vec noise = load(points.noise + at), kappa2(candidate.kappa * candidate.kappa);
    const StudentNodes nodes = points.df == nullptr
                                   ? StudentNodes()
                                   : StudentNodes(df, xsimd::max(y * y / noise, z * z) / narrowing);
    const Vec residual = (kChance ? load(points.zero + at) : y) - linear[kMean];
    const Vec edge = kChance ? load(points.edge + at) : Vec(0.0);
    const Vec reach = edge * xsimd::sqrt(noise), blur = load(points.blur + at);
    Vec sum(0.0);
    for (std::size_t k = 0; k < parts.count; ++k) {
      const Vec spread = s * s * parts.variance[k];
      const Sums own = sum_over(nodes, fnma(s, parts.location[k], residual), reach,
                                kappa2 * noise * narrowing, spread + blur, spread);
      sum += term[k] = parts.mass[k] * own.value;
      by[k] = own.by;
    }
    if (candidate.has_zeros) {  // in units of se
      const Sums own = sum_over(nodes, (kChance ? Vec(0.0) : z) - linear[kBias], edge,
                                kappa2 * narrowing, Vec(0.0), Vec(0.0));
      zero_term = zero_mass * own.value * (kChance ? Vec(1.0) : load(points.per_se + at));
      by_bias = own.by.m / own.value;
      by_bias_twice = own.by.mm / own.value;
    }
    finish(parts, sum, candidate.faint_weight, kChance ? Vec(1.0) : load(points.faint + at));
    to_share = per_total / density;
  }

  [[gnu::always_inline]] Derivatives derivatives(const Components& parts, std::size_t k,
                                                 Vec /*share*/) const {
    const Vec factor = parts.mass[k] * to_share;
    return {factor * by[k].m, factor * by[k].l, factor * by[k].mm, factor * by[k].ml,
            factor * by[k].ll};
  }

 private:
  struct Sums {
    Vec value;
    Derivatives by;
  };

  // Of one normal, whose variance is `fixed` plus a node's factor times `noise`. `spread` is the
  // part that its log sd moves, and `reach` is the distance from 0 to the threshold.
  [[gnu::always_inline]] Sums sum_over(const StudentNodes& nodes, Vec residual, Vec reach,
                                       Vec noise, Vec fixed, Vec spread) const {
    const Vec none(0.0);
    Vec value(1e-290), m = none, mm = none, mmm = none, mmmm = none;
    for (std::size_t j = 0; j < nodes.count; ++j) {
      const Vec precision = Vec(1.0) / fma(nodes.factor[j], noise, fixed);
      const Vec per_sd = xsimd::sqrt(precision);
      Hermite h{none, none, none, none, none};
      if constexpr (kChance) {
        const auto add = [&](double side) {
          const Vec t = held(fma(Vec(side), reach, residual) * per_sd, kFarthest);
          h.add_tail(t, side, nodes.weight[j]);
        };
        if (above) add(1.0);
        if (below) add(-1.0);
      } else {
        h = Hermite::density(held(residual * per_sd, kFarthest), nodes.weight[j] * per_sd);
      }
      value += h.h0;
      if constexpr (kWithDerivatives) {
        const Vec signal = spread * precision;
        m = fma(h.h1, per_sd, m);
        mm = fma(h.h2, precision, mm);
        mmm = fma(h.h3 * signal, per_sd, mmm);
        mmmm = fma(h.h4 * signal, signal, mmmm);
      }
    }
    const Vec l = spread * mm;
    return {value, {m, l, mm, mmm, mmmm + l + l}};
  }

  bool below, above;
  Derivatives by[kMostComponents];
  Vec to_share;
};

template <bool kChance>
constexpr ErrorLikelihood kLikelihood{value<ErrorTerms<kChance, false>, ErrorPoints>,
                                      derivatives<ErrorTerms<kChance, true>, ErrorPoints>};

}  // namespace

extern const StudentKernels student_table{nodes, kLikelihood<false>, kLikelihood<true>};

}  // namespace empbayes::kernels::EMPBAYES_ISA
