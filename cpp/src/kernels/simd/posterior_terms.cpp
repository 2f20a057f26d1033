#include "kernels/posterior_terms.hpp"

#include "kernels/simd/conjugate.hpp"
#include "kernels/simd/normal_sums.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {
namespace {

void update_family(const RowLanes& row, const Family& family, std::size_t rows, std::size_t stride,
                   FamilyUpdate* updates) {
  const Update update(row, family);
  const FamilyFit fit(row, family, update);
  const Vec location = fit.parabola.anchor;
  const Lanes base(fit.base + xsimd::log(update.root_precision) - kLogRootTwoPi);
  const Lanes anchor(location), slope(fit.parabola.slope), curvature(fit.parabola.curvature);
  const Lanes mean(update.mean(row, row.centre(location), row.residual(location)));
  const Lanes stretch(row.s * update.to_prior), sd(xsimd::sqrt(update.variance));
  for (std::size_t lane = 0; lane < rows && lane < kLanes; ++lane) {
    updates[lane * stride] = {base[lane], anchor[lane],  slope[lane], curvature[lane],
                              mean[lane], stretch[lane], sd[lane]};
  }
}

void update(const Mixture& prior, const PriorRows& rows, FamilyUpdate* updates) {
  const std::size_t stride = prior.count + (prior.has_null ? 1 : 0);
  for (std::size_t first = 0; first < rows.size; first += kLanes) {
    const RowLanes row(rows, first);
    RowLanes at_zero = row.at_zero();
    FamilyUpdate* to = updates + first * stride;
    for (std::size_t index = 0; index < prior.count; ++index) {
      const Family& family = prior.families[index];
      update_family(family.near_null ? at_zero : row, family, rows.size - first, stride,
                    to + index);
    }
    if (prior.has_null) {
      at_zero.s = Vec(0.0);
      const double zero = 0.0;
      update_family(at_zero, {0.0, &zero, &zero, 1, 0.0, true}, rows.size - first, stride,
                    to + prior.count);
    }
  }
}

double exponentiate(double* x, std::size_t count, double top, double depth) {
  Vec total(0.0);
  for (std::size_t k = 0; k < count; k += kLanes) {
    const Vec gap = load(x + k) - top;
    const Vec value = select(gap > Vec(-depth), exp_clamped(gap), Vec(0.0));
    store(x + k, value);
    total += value;
  }
  return sum_lanes(total);
}

template <bool kWithTail>
void evaluate(Probe* probes, std::size_t count) {
  for (Probe* probe = probes; probe < probes + count; ++probe) {
    const Terms& terms = *probe->terms;
    NormalSums sums{Vec(probe->sample->t), Vec(probe->side), Vec(terms.reach)};
    const Window window = probe->window;
    const std::size_t length = terms.common + window.end - window.first;
    for (std::size_t step = 0; step < length; step += kLanes) {
      const std::size_t k = step < terms.common ? step : step - terms.common + window.first;
      sums.add<kWithTail>(load(terms.weight + k), load(terms.mean + k), load(terms.sharpness + k));
    }
    Sample& sample = *probe->sample;
    sample.density = kPeak * sum_lanes(sums.density);
    sample.slope = kPeak * sum_lanes(sums.slope);
    sample.curvature = kPeak * sum_lanes(sums.curvature);
    sample.roughness = kPeak * sum_lanes(sums.roughness);
    sample.tail = kWithTail ? probe->beyond + sum_lanes(sums.tail) : 0.0;
  }
}

}  // namespace

extern const PosteriorTermKernels posterior_terms_table{kLanes, update, exponentiate,
                                                        evaluate<false>, evaluate<true>};

}  // namespace empbayes::kernels::EMPBAYES_ISA
