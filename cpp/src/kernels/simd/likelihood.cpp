#include "kernels/likelihood.hpp"

#include "kernels/simd/candidate_sums.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {
namespace {

struct NormalTerms : MixtureTerms {
  [[gnu::always_inline]] NormalTerms(const FitPoints& points, const FitCandidate& candidate,
                                     const Components& parts, const Trends& trends, std::size_t at)
      : MixtureTerms(trends) {
    const Vec residual = load(points.y + at) - linear[kMean];
    const Vec noise = fma(Vec(candidate.kappa * candidate.kappa), load(points.noise + at),
                          load(points.blur + at));
    Vec sum(0.0);
    for (std::size_t k = 0; k < parts.count; ++k) {
      per_sd[k] = Vec(1.0) / xsimd::sqrt(fma(s * s, parts.variance[k], noise));
      t[k] = held(fnma(s, parts.location[k], residual) * per_sd[k], kFarthest);
      term[k] = parts.mass[k] * per_sd[k] * exp_clamped(Vec(-0.5) * t[k] * t[k]);
      sum += term[k];
    }
    if (candidate.has_zeros) {
      const Vec per_kappa(1.0 / candidate.kappa);
      const Vec z = held((load(points.null_z + at) - linear[kBias]) * per_kappa, kFarthest);
      zero_term = zero_mass * per_kappa * load(points.per_se + at) * exp_clamped(Vec(-0.5) * z * z);
      by_bias = z * per_kappa;
      by_bias_twice = fnma(per_kappa, per_kappa, by_bias * by_bias);
    }
    finish(parts, sum, candidate.faint_weight, load(points.faint + at));
  }

  // Hermite polynomials in t.
  [[gnu::always_inline]] Derivatives derivatives(const Components& parts, std::size_t k,
                                                 Vec share) const {
    const Vec h1 = share * t[k], h2 = fma(h1, t[k], -share);
    const Vec h3 = fnma(Vec(2.0), h1, h2 * t[k]), h4 = fnma(Vec(3.0), h2, h3 * t[k]);
    const Vec shift = s * per_sd[k], signal = shift * shift * parts.variance[k];
    const Vec by_l = h2 * signal;
    return {h1 * per_sd[k], by_l, h2 * per_sd[k] * per_sd[k], h3 * signal * per_sd[k],
            fma(h4 * signal, signal, by_l + by_l)};
  }

  Vec per_sd[kMostComponents], t[kMostComponents];
};

}  // namespace

extern const LikelihoodKernels likelihood_table{value<NormalTerms>, derivatives<NormalTerms>};

}  // namespace empbayes::kernels::EMPBAYES_ISA
