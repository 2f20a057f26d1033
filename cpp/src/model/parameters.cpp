#include "model/parameters.hpp"

#include <cmath>
#include <numeric>

#include "kernels/counts.hpp"
#include "support/require.hpp"

namespace empbayes {
namespace {

constexpr double kLargestLocation = 1e150;  // its square is finite

void validate(const Prior& prior) {
  require_size("a prior's locations", prior.locations.size(), prior.weights.size());
  require_size("a prior's scales", prior.scales.size(), prior.weights.size());
  require_within("a prior's weights", prior.weights, 0.0, kLargestDouble);
  require_within("a prior's locations", prior.locations, -kLargestLocation, kLargestLocation);
  require_within("a prior's scales", prior.scales, 0.0, kLargestLocation);
  require_within("a prior's null_mass", {&prior.null_mass, 1}, 0.0, 1.0);
  require_within("a prior's near_null_share", {&prior.near_null_share, 1}, 0.0, 1.0);
  require_within("a prior's near_null_scale", {&prior.near_null_scale, 1},
                 prior.near_null_share > 0 ? 1 / kLargestLocation : 0.0, kLargestLocation);
  require(prior.near_null_share == 0 || prior.null_mass < 1, "a prior near 0 needs other mass too");
  if (prior.weights.empty()) return require(prior.null_mass == 0, "a flat prior has no null_mass");
  const double total = std::accumulate(prior.weights.begin(), prior.weights.end(), 0.0);
  if (std::abs(total - 1) > 1e-6) {
    throw std::invalid_argument("a prior's weights must sum to 1; got " + number_text(total));
  }
}

void validate(const NoisePrior& noise) {
  require_within("the noise's df and variance", std::array{noise.df, noise.variance}, 0.0,
                 kLargestDouble);
  require_within("the noise's trend", {&noise.trend, 1}, -10.0, 10.0);
  require_within("the noise's centre and spread", std::array{noise.centre, noise.spread},
                 -kLargestDouble, kLargestDouble);
}

void validate_counts(const Parameters& all) {
  require_size("the pooled rates", all.pooled_rates.size(),
               has_two_arms(all.likelihood) ? all.groups() : 0);
  for (const PooledRates& pool : all.pooled_rates) {
    require_within("the pooled rates' mean", {&pool.mean, 1}, 0.0, 1.0);
    require_within("the pooled rates' trials", {&pool.trials, 1}, 1.0, kLargestLocation);
  }
  if (all.likelihood == Likelihood::kNormal) return;
  require(all.transform == &kIdentity && all.noise.empty() && all.se_links.empty() &&
              all.moments.bias.empty(),
          "a model of counts has no transform, noise, se links or bias");
  for (const Prior& prior : all.priors) {
    require(prior.weights.size() < kernels::kMostCountComponents,
            "a prior of counts must have at most 63 components");
    require(prior.null_mass < 1, "a prior of counts must have mass away from 0");
  }
}

void validate_bins(const Parameters& parameters) {
  const std::size_t groups = parameters.groups();
  require(!parameters.priors.empty() && parameters.priors.size() % groups == 0,
          "every group must have the same number of priors, at least one");
  const std::size_t inner = parameters.bins() - 1;
  require_size("the bins' breaks", parameters.bin_breaks.size(), groups * inner);
  require_within("the bins' breaks", parameters.bin_breaks, -HUGE_VAL, HUGE_VAL);
  for (std::size_t group = 0; group < groups; ++group) {
    const double* first = parameters.bin_breaks.data() + group * inner;
    require(std::is_sorted(first, first + inner), "the bins' breaks must not decrease");
  }
}

}  // namespace

Parameters known_prior(const Prior& prior) {
  Parameters parameters;
  parameters.moments.floor = {1.0};
  parameters.priors = {prior};
  return parameters;
}

void validate(const SeLink& link) {
  require_within("an se link's values",
                 std::array{link.low, link.high, link.lower_pole, link.upper_pole, link.centre,
                            link.lower_power, link.upper_power},
                 -kLargestLocation, kLargestLocation);
  require_within("an se link's variance", {&link.variance, 1}, 0.0, kLargestDouble);
  require(link.lower_pole < link.low && link.low <= link.centre && link.centre <= link.high &&
              link.high < link.upper_pole,
          "an se link's range must hold its centre, and lie between its poles");
}

void validate(const Parameters& parameters) {
  validate(parameters.moments);
  require(columns_needed(parameters.moments) <= parameters.levels.size(),
          "a term's input is not one of the covariates");
  require(parameters.groups() <= std::max<std::size_t>(parameters.group_labels, 1),
          "every fitted group must have a label");
  if (!parameters.noise.empty()) {
    require_size("the noise", parameters.noise.size(), parameters.groups());
  }
  for (const NoisePrior& noise : parameters.noise) validate(noise);
  if (!parameters.se_links.empty()) {
    require_size("the se links", parameters.se_links.size(), parameters.groups());
  }
  for (const SeLink& link : parameters.se_links) validate(link);
  if (!parameters.nulls.empty()) {
    require_size("the empirical nulls", parameters.nulls.size(), parameters.groups());
  }
  for (const EmpiricalNull& null : parameters.nulls) {
    require_within("an empirical null's shift", {&null.shift, 1}, -1e6, 1e6);
    require_within("an empirical null's scale", {&null.scale, 1}, 1e-6, 1e6);
  }
  for (const Prior& prior : parameters.priors) validate(prior);
  validate_bins(parameters);
  validate_counts(parameters);
}

}  // namespace empbayes
