#include "kernels/counts.hpp"

#include "kernels/simd/count_marginals.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {
namespace {

constexpr double kLeastVariance = 1e-14;
constexpr double kLeastLogDensity = -450.0;  // as for a normal at kFarthest

template <class Family, bool kDerivatives>
struct CountTerms : MixtureTerms {
  [[gnu::always_inline]] CountTerms(const CountPoints& points, const FitCandidate& candidate,
                                    const Components& parts, const Trends& trends, std::size_t at)
      : MixtureTerms(trends) {
    const Vec unit(points.unit), events = load(points.events + at),
                                 trials = load(points.trials + at);
    const Vec mean = fma(unit, linear[kMean], load(points.offset + at)), scale = unit * s;
    Vec sum(0.0);
    for (std::size_t k = 0; k < parts.count; ++k) {
      const Vec location = held(fma(scale, parts.location[k], mean), Family::kFarthestLocation);
      const Vec precision = Vec(1.0) / fma(scale * scale, parts.variance[k], Vec(kLeastVariance));
      const Vec concentration = precision + Vec(points.least_concentration);
      const Family component(events, trials, location, concentration);
      const Vec log_density = component.log_marginal() + load(points.log_factor + at);
      term[k] = parts.mass[k] * exp_clamped(held(log_density, -kLeastLogDensity));
      sum += term[k];
      if constexpr (kDerivatives) {
        by[k] = of_density(component.derivatives(), unit, precision / concentration);
      }
    }
    zero_term = zero_mass * load(points.null + at);
    finish(parts, sum, candidate.faint_weight, load(points.faint + at));
  }

  // The log concentration falls with the log sd at 2 `share`.
  [[gnu::always_inline]] static Derivatives of_density(const LogDerivatives& log, Vec unit,
                                                       Vec share) {
    const Vec slope = Vec(-2.0) * share, m = unit * log.m, l = slope * log.c;
    const Vec ll = slope * fma(slope, log.cc, Vec(2.0) * (share - Vec(1.0)) * log.c);
    return {m, l, fma(m, m, unit * unit * log.mm), fma(m, l, unit * slope * log.mc), fma(l, l, ll)};
  }

  [[gnu::always_inline]] Derivatives derivatives(const Components& /*parts*/, std::size_t k,
                                                 Vec share) const {
    return {share * by[k].m, share * by[k].l, share * by[k].mm, share * by[k].ml, share * by[k].ll};
  }

  Derivatives by[kMostComponents];
};

template <class Family>
void posterior(CountLanes& lanes, std::size_t rows) {
  for (std::size_t at = 0; at < rows; at += kLanes) {
    const Vec events = load(lanes.events + at), trials = load(lanes.trials + at), none(-1e300);
    const Vec null_weight = load(lanes.null_weight + at);
    const Vec log_null = xsimd::select(null_weight > Vec(0.0), load(lanes.log_marginal + at), none);
    Vec logs[kMostCountComponents], top = log_null;
    for (std::size_t k = 0; k < lanes.components; ++k) {
      const Vec variance = load(lanes.variance_b[k] + at) + Vec(kLeastVariance);
      const Family component(events, trials,
                             held(load(lanes.location_a[k] + at), Family::kFarthestLocation),
                             Vec(1.0) / variance + Vec(lanes.least_concentration));
      logs[k] =
          xsimd::select(load(lanes.weight[k] + at) > Vec(0.0), component.log_marginal(), none);
      top = xsimd::max(top, logs[k]);
      store(lanes.location_a[k] + at, component.posterior_a());
      store(lanes.variance_b[k] + at, component.posterior_b());
    }
    // A weight that underflows is exactly 0, and never subnormal.
    const auto relative = [top](Vec weight, Vec log) {
      return xsimd::select(log - top > Vec(-600.0), weight, Vec(0.0)) * exp_clamped(log - top);
    };
    const Vec null = relative(null_weight, log_null);
    Vec total = null;
    for (std::size_t k = 0; k < lanes.components; ++k) {
      logs[k] = relative(load(lanes.weight[k] + at), logs[k]);
      total += logs[k];
    }
    const Vec per_total = Vec(1.0) / total;
    for (std::size_t k = 0; k < lanes.components; ++k)
      store(lanes.weight[k] + at, logs[k] * per_total);
    store(lanes.null_weight + at, null * per_total);
    store(lanes.log_marginal + at, top + xsimd::log(total));
  }
}

template <class Family>
constexpr CountFamily kFamily{value<CountTerms<Family, false>>,
                              derivatives<CountTerms<Family, true>>, posterior<Family>};

}  // namespace

extern const CountKernels counts_table{kFamily<GammaPoisson>, kFamily<BetaBinomial>};

}  // namespace empbayes::kernels::EMPBAYES_ISA
