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
    const LanePosterior::Sides sides = post.sides(x);
    const Vec less = sides.below + select(point > zero, post.null_mass, zero);
    const Vec more = sides.above + select(point < zero, post.null_mass, zero);
    const Vec equal = select(point == zero, post.null_mass, zero);
    const Vec total = less + equal + more;  // so that a sure event has chance 1 exactly
    const Mask precise = post.usable & (xsimd::abs(x) < Vec(1e4)) &
                         (xsimd::min(sides.below, sides.above) > post.mass * 1e-25);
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
  if (count == 0 || !LanePosterior::holds(prior, rows)) return;
  for (std::size_t first = 0; first < rows.size; first += kLanes) {
    const LanePosterior post(prior, rows, first);
    if (!xsimd::any(post.usable)) continue;
    const std::size_t left = rows.size - first;
    LanePosterior::Sides at_zero{};
    if (prior.has_null) at_zero = post.sides(-post.origin / post.unit);
    const auto search = [&](const QuantileQuery& query) {
      return LaneQuantile(post, prior.has_null ? &at_zero : nullptr,
                          read(query.tail + first, left));
    };
    LaneQuantile searches[] = {search(queries[0]), search(queries[count - 1])};
    const Guesses guesses = rough_quantiles(post, searches[0].goal, searches[1].goal);
    for (std::size_t k = 0; k < count; ++k) {
      store(queries[k].answer + first, searches[k].finish(post, guesses.x[k]), left);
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
