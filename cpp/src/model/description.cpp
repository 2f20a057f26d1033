#include "model/description.hpp"

#include <algorithm>
#include <utility>

#include "likelihood/beyond.hpp"
#include "support/require.hpp"

namespace empbayes {
namespace {

template <class T>
void require_distinct(std::vector<T> values, std::string_view message) {
  std::sort(values.begin(), values.end());
  require(std::adjacent_find(values.begin(), values.end()) == values.end(), message);
}

// To Python 1, 1.0 and true are one label.
std::pair<bool, std::string> identity_of(const Label& label) {
  if (const auto* flag = std::get_if<bool>(&label)) return {false, *flag ? "1" : "0"};
  return {std::holds_alternative<std::string>(label), label_text(label)};
}

void validate(const std::vector<Label>& labels) {
  require(!labels.empty(), "a list of labels must not be empty");
  std::vector<std::pair<bool, std::string>> identities(labels.size());
  std::transform(labels.begin(), labels.end(), identities.begin(), identity_of);
  require_distinct(std::move(identities), "labels must be distinct");
}

void validate(const FitRecord& fit, const std::vector<Covariate>& covariates,
              const Parameters& parameters) {
  require_size("the fit's rows", fit.rows.size(), parameters.groups());
  const std::size_t slopes = parameters.groups() * fit.slope_names.size();
  require_size("the slopes", fit.slopes.size(), slopes);
  require_size("the slopes' errors", fit.slope_errors.size(), slopes);
  const std::size_t certified = fit.gap.empty() ? 0 : parameters.priors.size();
  require_size("gap", fit.gap.size(), certified);
  require_size("log_likelihood", fit.log_likelihood.size(), certified);
  const std::size_t judged = fit.shortfall.empty() ? 0 : parameters.groups();
  require_size("shortfall", fit.shortfall.size(), judged);
  require_size("se_from_estimate", fit.se_from_estimate.size(), judged);
  if (!fit.slope_freedom.empty()) {
    require_size("slope_freedom", fit.slope_freedom.size(), parameters.groups());
  }
  if (!fit.level_sds.empty()) {
    const auto is_category = [](const Covariate& each) { return each.levels && !each.auxiliary; };
    const std::size_t categories = std::ranges::count_if(covariates, is_category);
    require_size("level_sds", fit.level_sds.size(), parameters.groups() * categories);
  }
  const std::size_t reported = fit.reported_z.empty() ? 0 : parameters.groups();
  require_size("reported_z", fit.reported_z.size(), reported);
  require_size("reported_sides", fit.reported_sides.size(), reported);
  for (std::size_t g = 0; g < reported; ++g) {
    validate(Beyond{fit.reported_z[g],
                    static_cast<int>(std::min<std::size_t>(fit.reported_sides[g], 3))});
  }
  require_size("converged", fit.converged.size(), certified);
}

}  // namespace

std::string label_text(const Label& label) {
  if (const auto* text = std::get_if<std::string>(&label)) return *text;
  if (const auto* flag = std::get_if<bool>(&label)) return *flag ? "true" : "false";
  if (const auto* number = std::get_if<double>(&label)) return number_text(*number);
  if (const auto* integer = std::get_if<std::int64_t>(&label)) return std::to_string(*integer);
  return std::to_string(std::get<std::uint64_t>(label));
}

void validate(const Description& description, const Parameters& parameters) {
  std::vector<std::string_view> names;
  for (const Covariate& covariate : description.covariates) {
    if (!covariate.auxiliary) names.push_back(covariate.name);
    if (covariate.levels) validate(*covariate.levels);
  }
  require_distinct(names, "covariates' names must be distinct");
  if (description.groups) validate(*description.groups);
  if (description.fit) validate(*description.fit, description.covariates, parameters);
}

}  // namespace empbayes
