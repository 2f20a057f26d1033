#include "empbayes/fit.hpp"

#include <algorithm>
#include <utility>

#include "fit/describe.hpp"
#include "fit/dialogue.hpp"
#include "format/format.hpp"
#include "support/require.hpp"

namespace empbayes {
namespace {

std::optional<std::vector<Label>> as_labels(const std::vector<std::string>& texts) {
  if (texts.empty()) return std::nullopt;
  return std::vector<Label>(texts.begin(), texts.end());
}

}  // namespace

Description fitting::describe(const Rows& rows, const FitOptions& options) {
  Description description;
  description.method = "close";
  for (const FitCovariate& covariate : options.covariates) {
    description.covariates.push_back({covariate.name, as_labels(covariate.labels)});
  }
  const std::size_t unnamed =
      options.covariates.empty() ? rows.covariates.size() / rows.se.size() : 0;
  for (std::size_t j = 0; j < unnamed; ++j)
    description.covariates.push_back({std::string("x").append(std::to_string(j)), {}});
  description.groups = as_labels(options.group_labels);
  if (!description.groups && !rows.group.empty()) {
    const std::int64_t last = std::max(std::ranges::max(rows.group), 0);
    require(std::cmp_less(last, kMostPriors),
            "group codes must be under a million; got " + std::to_string(last));
    description.groups.emplace();
    for (std::int64_t code = 0; code <= last; ++code) description.groups->emplace_back(code);
  }
  return description;
}

fitting::Settings fitting::settings_for(const Description& description) {
  Settings settings;
  std::vector<std::string>& names = settings.slope_names;
  for (const Covariate& covariate : description.covariates) {
    settings.levels.push_back(covariate.levels ? covariate.levels->size() : 0);
    if (!covariate.levels) {
      names.push_back(covariate.name);
      continue;
    }
    for (const Label& level : *covariate.levels) {
      names.push_back(covariate.name + '[' + label_text(level) + ']');
    }
  }
  return settings;
}

Model fit(const Rows& given, const FitOptions& options) {
  const CompletedRows whole(options.likelihood, given, true);
  const Rows& rows = whole.rows;
  const std::size_t size = rows.estimate.size();
  require_size("se", rows.se.size(), size);
  require(size > 0, "no usable row: estimate and se are empty");
  if (!rows.df.empty()) require_size("df", rows.df.size(), size);
  require(rows.counts.empty() || options.se_from_estimate != true,
          "se_from_estimate does not apply to counts");
  require(options.threads >= 0,
          "threads must not be negative; got " + std::to_string(options.threads));
  Definition definition{fitting::describe(rows, options), {}};
  definition.count_labels();
  const std::vector<std::size_t> levels = definition.parameters.levels;
  const RowRule rule{rows, options.weights, levels, definition.parameters.group_labels};
  require_size("covariates", rows.covariates.size(), size * levels.size());
  require_size("group", rows.group.size(), rule.group_labels > 0 ? size : 0);
  if (!options.weights.empty()) require_size("weights", options.weights.size(), size);
  rule.require_good();

  fitting::Settings settings = fitting::settings_for(definition.description);
  settings.likelihood = options.likelihood;
  settings.se_from_estimate = options.se_from_estimate;
  settings.has_df = !rows.df.empty();
  settings.reported = options.reported;
  settings.empirical_null = options.empirical_null;
  fitting::Outcome outcome = fitting::fit_in_memory(rule, settings, options.threads);
  definition.parameters = std::move(outcome.parameters);
  definition.description.fit = std::move(outcome.record);
  definition.count_labels();
  validate(definition.description, definition.parameters);
  return Model(std::move(definition));
}

}  // namespace empbayes
