#include "kernels/lockstep.hpp"

#include "kernels/simd/lane_level_set.hpp"
#include "kernels/simd/lane_quantile.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {
namespace {

void tails(const Mixture& prior, const PriorRows& rows, const double* t, double* below, double* at,
           double* above) {
  for (std::size_t row = 0; row < rows.size; ++row) below[row] = __builtin_nan("");
  if (!LanePosterior::holds(prior, rows)) return;
  for (std::size_t first = 0; first < rows.size; first += kLanes) {
    const LanePosterior post(prior, rows, first);
    if (!xsimd::any(post.usable)) continue;
    const std::size_t count = rows.size - first;
    const Vec point = read(t + first, count), x = (point - post.origin) / post.unit, zero(0.0);
    const Mask left = x < zero;
    const Vec tail = post.at(x, select(left, Vec(1.0), Vec(-1.0))).tail;
    const Vec rest = post.mass - tail;
    const Vec less = select(left, tail, rest) + select(point > zero, post.null_mass, zero);
    const Vec more = select(left, rest, tail) + select(point < zero, post.null_mass, zero);
    const Vec equal = select(point == zero, post.null_mass, zero);
    const Vec total = less + equal + more;  // so that a sure event has chance 1 exactly
    const Mask precise = post.usable & (xsimd::abs(x) < Vec(1e4)) & (tail > post.mass * 1e-25) &
                         (tail < post.mass * 0.9);
    store(below + first, select(precise, less / total, Vec(__builtin_nan(""))), count);
    store(at + first, equal / total, count);
    store(above + first, more / total, count);
  }
}

void quantiles(const Mixture& prior, const PriorRows& rows, const QuantileQuery* queries,
               std::size_t count) {
  for (std::size_t k = 0; k < count; ++k) {
    for (std::size_t row = 0; row < rows.size; ++row) queries[k].answer[row] = __builtin_nan("");
  }
  if (!LanePosterior::holds(prior, rows)) return;
  for (std::size_t first = 0; first < rows.size; first += kLanes) {
    const LanePosterior post(prior, rows, first);
    if (!xsimd::any(post.usable)) continue;
    for (std::size_t k = 0; k < count; ++k) {
      const Vec tail = read(queries[k].tail + first, rows.size - first);
      store(queries[k].answer + first, lane_quantile(post, prior.has_null, tail),
            rows.size - first);
    }
  }
}

// Calls find(posterior, first row). One normal has a closed form, and a null mass its own rules.
template <class Find>
void find_sets(const Mixture& prior, const PriorRows& rows, Ends* ends, const Find& find) {
  for (std::size_t row = 0; row < rows.size; ++row) ends[row].count = Ends::kSkipped;
  if (!LanePosterior::holds(prior, rows) || prior.has_null) return;
  if (prior.count == 1 && prior.families[0].count == 1) return;
  for (std::size_t first = 0; first < rows.size; first += kLanes) {
    find(LanePosterior(prior, rows, first), first);
  }
}

void sets_of_mass(const Mixture& prior, const PriorRows& rows, double mass, Ends* ends) {
  find_sets(prior, rows, ends, [&](const LanePosterior& post, std::size_t first) {
    LaneLevelSet set(post, Vec(LaneProfile::kLowest));
    set.cut_to_mass(mass);
    set.write(rows.size - first, ends + first);
  });
}

void sets_above(const Mixture& prior, const PriorRows& rows, const double* log_threshold,
                Ends* ends) {
  find_sets(prior, rows, ends, [&](const LanePosterior& post, std::size_t first) {
    const Vec log = read(log_threshold + first, rows.size - first);
    const Vec threshold = select(log < Vec(700.0), exp_clamped(log) * post.unit, Vec(0.0));
    LaneLevelSet set(post, threshold);
    set.cut_at(threshold);
    set.write(rows.size - first, ends + first);
  });
}

}  // namespace

extern const LockstepKernels lockstep_table{tails, quantiles, sets_of_mass, sets_above};

}  // namespace empbayes::kernels::EMPBAYES_ISA
