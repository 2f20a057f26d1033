// The posterior mean, sd and marginal likelihood, by log-sum-exp with one exp per component.
#include "kernels/posterior_moments.hpp"

#include "kernels/simd/conjugate.hpp"
#include "kernels/simd/student_nodes.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {
namespace {

constexpr double kDepth = 56.0;  // a million atoms this far down in log weight add under 1e-18
constexpr double kLowest = -1e308;
// Summing this many atoms in lanes of rows costs about as much as finding those near each row.
constexpr std::size_t kWholeFamily = 160;

// In every lane.
Vec largest_lane(Vec value) {
  Lanes lanes(value);
  for (std::size_t half = kLanes / 2; half > 0; half /= 2) {
    for (std::size_t i = 0; i < half; ++i) {
      lanes.value[i] = lanes[i] > lanes[i + half] ? lanes[i] : lanes[i + half];
    }
  }
  return Vec(lanes[0]);
}

// A share of the posterior, of weight factor * exp(log_weight).
struct Part {
  Vec log_weight, factor, mean, variance;
};

// Moments about the heaviest term, so the variance loses no more digits than there are terms.
struct CentredSums {
  Vec top = Vec(kLowest), centre = Vec(0.0);
  Vec total = Vec(0.0), first = Vec(0.0), second = Vec(0.0);

  void consider(Vec log_weight, Vec value) {
    centre = select(log_weight > top, value, centre);
    top = xsimd::max(top, log_weight);
  }

  // Where lanes are atoms, every lane takes the heaviest; of equals, the least.
  void consider_all_lanes() {
    const Vec heaviest = largest_lane(top);
    centre = -largest_lane(select(top == heaviest, -centre, Vec(kLowest)));
    top = heaviest;
  }

  void add(Vec weight, Vec value) {
    const Vec d = value - centre;
    const Vec moment = weight * d;
    total += weight;
    first += moment;
    second = fma(moment, d, second);
  }

  Part part() const {
    const Vec scale = Vec(1.0) / total;
    const Vec shift = first * scale;
    return {top, total, centre + shift,
            xsimd::max(xsimd::fnma(shift, shift, second * scale), Vec(0.0))};
  }
};

// The posterior of the location within a small family: each lane is a row.
CentredSums sum_by_rows(const Family& family, const Parabola& parabola) {
  CentredSums sums;
  Vec log_weight[kWholeFamily];
  for (std::size_t k = 0; k < family.count; ++k) {
    const Vec location(family.location[k]);
    log_weight[k] = parabola.at(location, Vec(family.log_weight[k]));
    sums.consider(log_weight[k], location);
  }
  Vec weight[kWholeFamily];  // a loop of their own lets more exps overlap
  for (std::size_t k = 0; k < family.count; ++k) weight[k] = exp_clamped(log_weight[k] - sums.top);
  for (std::size_t k = 0; k < family.count; ++k) sums.add(weight[k], Vec(family.location[k]));
  return sums;
}

// The same bits for a lone row, sooner: its exps fill the lanes, and only the sums go one by one.
CentredSums sum_lone_row(const Family& family, const Parabola& parabola) {
  CentredSums sums;
  double terms[kWholeFamily];
  for (std::size_t k = 0; k < family.count; k += kLanes) {
    const Vec log_weight = parabola.at(load(family.location + k), load(family.log_weight + k));
    store(terms + k, log_weight);
    sums.consider(log_weight, load(family.location + k));
  }
  sums.consider_all_lanes();
  for (std::size_t k = 0; k < family.count; k += kLanes) {
    store(terms + k, exp_clamped(load(terms + k) - sums.top));
  }
  for (std::size_t k = 0; k < family.count; ++k) sums.add(Vec(terms[k]), Vec(family.location[k]));
  return sums;
}

// The same for one row of a large family: each lane is an atom.
CentredSums sum_by_atoms(const Family& family, double anchor, double slope, double curvature) {
  const Window near = window(family, anchor, slope, curvature, kDepth);
  const Parabola parabola{Vec(anchor), Vec(slope), Vec(curvature)};
  const auto log_weight = [&](std::size_t k) {
    return parabola.at(load(family.location + k), load(family.log_weight + k));
  };
  CentredSums sums;
  for (std::size_t k = near.first; k < near.end; k += kLanes) {
    sums.consider(log_weight(k), load(family.location + k));
  }
  sums.consider_all_lanes();
  for (std::size_t k = near.first; k < near.end; k += kLanes) {
    sums.add(exp_clamped(log_weight(k) - sums.top), load(family.location + k));
  }
  return {sums.top, sums.centre, Vec(sum_lanes(sums.total)), Vec(sum_lanes(sums.first)),
          Vec(sum_lanes(sums.second))};
}

CentredSums sum_family(const Family& family, const Parabola& parabola, std::size_t rows) {
  if (family.count <= kWholeFamily) {
    return rows == 1 ? sum_lone_row(family, parabola) : sum_by_rows(family, parabola);
  }
  const Lanes anchor(parabola.anchor), slope(parabola.slope), curvature(parabola.curvature);
  CentredSums all = sum_by_atoms(family, anchor[0], slope[0], curvature[0]);
  for (std::size_t lane = 1; lane < rows && lane < kLanes; ++lane) {
    const CentredSums one = sum_by_atoms(family, anchor[lane], slope[lane], curvature[lane]);
    const Mask here = lane_index() == Vec(static_cast<double>(lane));
    all = {select(here, one.top, all.top), select(here, one.centre, all.centre),
           select(here, one.total, all.total), select(here, one.first, all.first),
           select(here, one.second, all.second)};
  }
  return all;
}

[[gnu::always_inline]] inline Part single_part(const LoneTerm& term) {
  return {term.exponent, xsimd::sqrt(term.precision), term.mean, term.variance};
}

Part several_part(const RowLanes& row, const Family& family, std::size_t rows) {
  const Update update(row, family);
  const FamilyFit fit(row, family, update);
  const Part location = sum_family(family, fit.parabola, rows).part();
  const Vec stretch = row.s * update.to_prior;
  return {fit.base + location.log_weight, location.factor * update.root_precision,
          update.mean(row, row.centre(location.mean), row.residual(location.mean)),
          fma(stretch * stretch, location.variance, update.variance)};
}

[[gnu::always_inline]] inline Part family_part(const RowLanes& row, const Family& family,
                                               std::size_t rows) {
  if (family.count > 1) return several_part(row, family, rows);
  return single_part(LoneTerm::of(row, family));
}

Part pool(const Part* parts, std::size_t count) {
  if (count == 1) return parts[0];
  CentredSums sums;
  for (std::size_t k = 0; k < count; ++k) sums.consider(parts[k].log_weight, parts[k].mean);
  for (std::size_t k = 0; k < count; ++k) {
    const Vec gap = parts[k].log_weight - sums.top;
    const Vec weight = select(gap > Vec(-700.0), parts[k].factor * exp_clamped(gap), Vec(0.0));
    sums.add(weight, parts[k].mean);
    sums.second = fma(weight, parts[k].variance, sums.second);
  }
  return sums.part();
}

Part whole_posterior(const Mixture& prior, const RowLanes& row, std::size_t rows) {
  if (!prior.has_null && prior.count == 1) return family_part(row, prior.families[0], rows);
  constexpr std::size_t kPoolSize = 32;
  Part parts[kPoolSize];
  std::size_t count = 0;
  if (prior.has_null) parts[count++] = single_part(LoneTerm::at_zero(row, 0.0, prior.log_null));
  for (std::size_t index = 0; index < prior.count; ++index) {
    if (count == kPoolSize) {
      parts[0] = pool(parts, count);
      count = 1;
    }
    parts[count++] = family_part(row, prior.families[index], rows);
  }
  return pool(parts, count);
}

// Pools the posteriors under each standard error that the row may have.
Part student_posterior(const Mixture& prior, RowLanes row, Vec df, std::size_t rows) {
  const StudentNodes nodes(row, df);
  const Vec noise = row.noise;
  Part parts[kMostNodes];
  for (std::size_t j = 0; j < nodes.count; ++j) {
    row.noise = noise * nodes.factor[j];
    parts[j] = whole_posterior(prior, row, rows);
    parts[j].factor *= nodes.weight[j];
    parts[j].log_weight = select(nodes.weight[j] > Vec(0.0), parts[j].log_weight, Vec(kLowest));
  }
  return pool(parts, nodes.count);
}

void moments(const Mixture& prior, const PriorRows& rows, double* mean, double* sd,
             double* log_marginal) {
  for (std::size_t first = 0; first < rows.size; first += kLanes) {
    const std::size_t count = rows.size - first;
    const RowLanes row(rows, first);
    const Part post = rows.df == nullptr
                          ? whole_posterior(prior, row, count)
                          : student_posterior(prior, row, read(rows.df + first, count), count);
    const Vec estimate = read(rows.estimate + first, count);
    const Vec se = read(rows.se + first, count);
    const Mask missing = xsimd::isnan(estimate);
    const Mask exact = se < Vec(kSmallestSe);
    const auto write = [&](double* to, Vec value) {
      value = select(missing, estimate, value);
      if (count == 1) {
        to[first] = Lanes(value)[0];
      } else {
        store(to + first, value, count);
      }
    };
    if (mean != nullptr) write(mean, select(exact, estimate, post.mean));
    if (sd != nullptr) write(sd, select(exact, Vec(0.0), xsimd::sqrt(post.variance)));
    if (log_marginal != nullptr) {
      const Mask vague = se > Vec(kLargestValue);
      const Vec odds = exp_clamped(row.zero_odds);
      const Vec total = fma(Vec(prior.zero_share), odds - Vec(1.0), Vec(1.0));
      const Vec log_factor = xsimd::log(select(vague, Vec(1.0) / se, post.factor / total));
      write(log_marginal, select(vague, Vec(0.0), post.log_weight) + log_factor - kLogRootTwoPi);
    }
  }
}

}  // namespace

extern const PosteriorMomentKernels posterior_moments_table{moments};

}  // namespace empbayes::kernels::EMPBAYES_ISA
