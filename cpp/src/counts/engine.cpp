#include "counts/engine.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <utility>

#include "counts/level_sets.hpp"
#include "counts/two_arms.hpp"

namespace empbayes {
namespace {

using counts::Mixture;
using counts::RowLaw;
using counts::Side;
using kernels::CountLanes;
using kernels::kWidestLanes;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kLargestExtra = 2.0;  // more would pile the prior up at 0
constexpr double kNegligible = 1e-11;  // a component's weight, over the mass that is asked about

void fill_missing(std::size_t size, std::initializer_list<double*> outputs) {
  for (double* output : outputs) {
    if (output != nullptr) std::fill_n(output, size, kNaN);
  }
}

CountRow counts_of(const Block& rows, std::size_t i) {
  CountRow row = rows.counts[i];
  if (std::isinf(rows.se[i])) row.events = row.trials = 0.0;
  return row;
}

double log_null(Likelihood likelihood, const CountRow& row) {
  if (!has_two_arms(likelihood)) return row.events > 0 ? -1e300 : 0.0;
  return row.events * row.offset - row.trials * std::log1p(std::exp(row.offset));
}

// The term that the kernel leaves out.
double log_arrangements(Likelihood likelihood, const CountRow& row) {
  using counts::log_gamma;
  if (row.trials == 0) return 0.0;
  const double orders = log_gamma(row.events + 1);
  if (likelihood == Likelihood::kPoisson) return row.events * std::log(row.trials) - orders;
  return log_gamma(row.trials + 1) - orders - log_gamma(row.trials - row.events + 1);
}

std::size_t components_of(const Prior& prior) {
  return std::max<std::size_t>(prior.weights.size(), 1) + (prior.near_null_share > 0 ? 1 : 0);
}

void load_lane(Likelihood likelihood, const Prior& prior, const Block& rows, std::size_t i,
               std::size_t lane, CountLanes& lanes) {
  const CountRow row = counts_of(rows, i);
  double null = prior.null_mass;
  if (rows.zero_odds != nullptr && null > 0)
    null /= null + (1 - null) * std::exp(-rows.zero_odds[i]);
  lanes.events[lane] = row.events;
  lanes.trials[lane] = row.trials;
  lanes.null_weight[lane] = null * (1 - prior.near_null_share);
  lanes.log_marginal[lane] = null > 0 ? log_null(likelihood, row) : 0.0;
  std::size_t k = 0;
  const auto add = [&](double weight, double location, double variance) {
    lanes.weight[k][lane] = weight;
    lanes.location_a[k][lane] = row.offset + location;
    lanes.variance_b[k++][lane] = variance;
  };
  const double m = rows.m[i], s = rows.s[i], extra = std::min(rows.extra[i], kLargestExtra);
  while (k < prior.weights.size()) {
    const double sd = s * prior.scales[k];
    add((1 - null) * prior.weights[k], m + s * prior.locations[k], sd * sd + extra);
  }
  if (prior.weights.empty() && likelihood == Likelihood::kPoisson)
    add(1.0, 90.0, 1 / (0.5 - lanes.least_concentration));
  if (k == 0)
    add(1.0, 0.0, has_two_arms(likelihood) ? 1e30 : 1 / (0.25 - lanes.least_concentration));
  if (prior.near_null_share > 0) {
    add(null * prior.near_null_share, 0.0, std::pow(s * prior.near_null_scale, 2));
  }
  while (k < lanes.components) add(0.0, 0.0, 1.0);
}

void read_lane(Likelihood likelihood, const CountRow& row, const CountLanes& lanes,
               std::size_t lane, Mixture& mixture) {
  mixture.beta = likelihood != Likelihood::kPoisson;
  mixture.units = {.share = likelihood == Likelihood::kBinomial};
  mixture.null_weight = lanes.null_weight[lane];
  mixture.size = 0;
  for (std::size_t k = 0; k < lanes.components; ++k) {
    mixture.parts[mixture.size] = {lanes.weight[k][lane], lanes.location_a[k][lane],
                                   lanes.variance_b[k][lane]};
    mixture.size += lanes.weight[k][lane] > 0 ? 1 : 0;
  }
  if (has_two_arms(likelihood)) counts::express_result(likelihood, row, mixture);
}

}  // namespace

CountEngine::CountEngine(std::vector<Prior> priors, Likelihood likelihood)
    : priors_(std::move(priors)), likelihood_(likelihood) {}

// Calls work(row, its posterior, the kernel's log marginal), unless it or its argument is missing.
template <class Work>
void CountEngine::for_each(const Block& rows, const double* argument, const Work& work) const {
  const kernels::CountKernels& families = kernels::counts();
  const auto& family = likelihood_ == Likelihood::kPoisson ? families.poisson : families.binomial;
  CountLanes lanes;
  Mixture mixture;
  lanes.least_concentration = least_concentration(likelihood_);
  for (std::size_t next = 0; next < rows.size;) {
    std::size_t taken[kWidestLanes], size = 0;
    lanes.components = 0;
    for (; next < rows.size && size < kWidestLanes; ++next) {
      if (std::isnan(rows.estimate[next]) || (argument != nullptr && std::isnan(argument[next])))
        continue;
      taken[size++] = next;
      lanes.components = std::max(lanes.components, components_of(priors_[rows.prior[next]]));
    }
    for (std::size_t lane = 0; size > 0 && lane < kWidestLanes; ++lane) {
      const std::size_t i = taken[lane < size ? lane : 0];
      load_lane(likelihood_, priors_[rows.prior[i]], rows, i, lane, lanes);
    }
    family.posterior(lanes, size);
    for (std::size_t lane = 0; lane < size; ++lane) {
      read_lane(likelihood_, rows.counts[taken[lane]], lanes, lane, mixture);
      work(taken[lane], mixture, lanes.log_marginal[lane]);
    }
  }
}

// Rounding must not carry a result past its bounds.
double CountEngine::held(double result) const {
  if (likelihood_ == Likelihood::kLifts) return std::max(result, -1.0);
  return likelihood_ == Likelihood::kDifferences ? std::clamp(result, -1.0, 1.0) : result;
}

void CountEngine::moments(const Block& rows, double* mean, double* sd, double* log_marginal) const {
  fill_missing(rows.size, {mean, sd, log_marginal});
  for_each(rows, nullptr, [&](std::size_t i, const Mixture& mixture, double log) {
    double centre = 0.0, spread = 0.0;
    mixture.moments(centre, spread);
    if (mean != nullptr) mean[i] = held(centre);
    if (sd != nullptr) sd[i] = spread;
    if (log_marginal != nullptr)
      log_marginal[i] = log + log_arrangements(likelihood_, counts_of(rows, i));
  });
}

void CountEngine::tails(const Block& rows, const double* t, double* below, double* at,
                        double* above) const {
  fill_missing(rows.size, {below, at, above});
  for_each(rows, t, [&](std::size_t i, const Mixture& mixture, double /*log*/) {
    const RowLaw law(mixture, 0.0);
    const double point = held(t[i]) == t[i] ? t[i] : t[i] * HUGE_VAL;
    at[i] = point == 0 ? mixture.null_weight : 0.0;
    below[i] = std::min(law.tail(point, Side::kBelow), 1.0);
    above[i] = below[i] + at[i] < 0.9 ? 1 - below[i] - at[i] : law.tail(point, Side::kAbove);
  });
}

void CountEngine::pdf(const Block& rows, const double* t, double* density) const {
  fill_missing(rows.size, {density});
  for_each(rows, t, [&](std::size_t i, const Mixture& mixture, double /*log*/) {
    density[i] = held(t[i]) == t[i] ? RowLaw(mixture, 0.0).pdf(t[i]) : 0.0;
  });
}

void CountEngine::quantile(const Block& rows, const double* q, double* t) const {
  fill_missing(rows.size, {t});
  for_each(rows, q, [&](std::size_t i, const Mixture& mixture, double /*log*/) {
    t[i] = held(RowLaw(mixture, kNegligible * std::min(q[i], 1 - q[i])).quantile(q[i]));
  });
}

void CountEngine::interval(const Block& rows, double level, double* lower, double* upper) const {
  fill_missing(rows.size, {lower, upper});
  for_each(rows, nullptr, [&](std::size_t i, const Mixture& mixture, double /*log*/) {
    const RowLaw law(mixture, kNegligible * (1 - level) / 2);
    if (lower != nullptr) lower[i] = held(law.quantile((1 - level) / 2));
    if (upper != nullptr) upper[i] = held(law.quantile((1 + level) / 2));
  });
}

void CountEngine::partial_means(const Block& rows, const double* t, double* shortfall,
                                double* excess) const {
  fill_missing(rows.size, {shortfall, excess});
  for_each(rows, t, [&](std::size_t i, const Mixture& mixture, double /*log*/) {
    const RowLaw law(mixture, 0.0);
    shortfall[i] = law.partial_mean(t[i], Side::kBelow);
    excess[i] = law.partial_mean(t[i], Side::kAbove);
  });
}

void CountEngine::sample(const Block& rows, std::size_t draws, const double* uniform,
                         const double* normal, double* theta) const {
  fill_missing(rows.size * draws, {theta});
  for_each(rows, nullptr, [&](std::size_t i, const Mixture& mixture, double /*log*/) {
    for (std::size_t j = i * draws; j < (i + 1) * draws; ++j)
      theta[j] = held(mixture.draw(uniform[j], normal[j]));
  });
}

Sets CountEngine::hpd(const Block& rows, double level) const {
  std::vector<std::vector<Interval>> found(rows.size, {{kNaN, kNaN}});
  for_each(rows, nullptr, [&](std::size_t i, const Mixture& mixture, double /*log*/) {
    const RowLaw law(mixture, 100 * kNegligible * (1 - level));
    found[i] = counts::LevelSets(law).with_mass(level);
  });
  Sets sets;
  for (const std::vector<Interval>& pieces : found) {
    for (const Interval& piece : pieces) {
      sets.lower.push_back(held(piece.lower));
      sets.upper.push_back(held(piece.upper));
    }
    sets.offsets.push_back(static_cast<std::int64_t>(sets.lower.size()));
  }
  return sets;
}

void CountEngine::hpd_level(const Block& rows, const double* t, double* level) const {
  fill_missing(rows.size, {level});
  for_each(rows, t, [&](std::size_t i, const Mixture& mixture, double /*log*/) {
    const RowLaw law(mixture, kNegligible);
    level[i] = counts::LevelSets(law).mass_to_reach(t[i]);
  });
}

void CountEngine::hpd_length(const Block& rows, double level, double* length) const {
  const Sets sets = hpd(rows, level);
  for (std::size_t i = 0; i < rows.size; ++i) {
    length[i] = 0.0;
    for (auto piece = sets.offsets[i]; piece < sets.offsets[i + 1]; ++piece) {
      length[i] += sets.upper[piece] - sets.lower[piece];
    }
  }
}

}  // namespace empbayes
