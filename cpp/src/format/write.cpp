#include <cmath>
#include <functional>
#include <utility>

#include "format/format.hpp"
#include "format/json_field.hpp"
#include "model/mixtures.hpp"
#include "support/require.hpp"

namespace empbayes {
namespace {

// Each function here returns JSON text.
using Text = std::string;

Text flag(bool value) { return value ? "true" : "false"; }
Text count(std::size_t value) { return std::to_string(value); }

// With a point or an exponent, so that it reads back as the same double and never as an integer.
Text number(double value) {
  if (std::isnan(value)) return "\"nan\"";
  if (std::isinf(value)) return value > 0 ? "\"inf\"" : "\"-inf\"";
  const Text text = number_text(value);
  return text.find_first_of(".e") == Text::npos ? text + ".0" : text;
}

template <class Values, class Write>
Text list(const Values& values, Write write) {
  Text text = "[";
  for (const auto& value : values) {
    if (text.size() > 1) text += ',';
    text += write(value);
  }
  return text += ']';
}

Text numbers(const std::vector<double>& values) { return list(values, number); }

Text object(std::initializer_list<std::pair<std::string_view, Text>> fields,
            std::string_view before_each = "") {
  Text text = "{";
  for (const auto& [key, value] : fields) {
    if (text.size() > 1) text += ',';
    text.append(before_each).append("\"").append(key).append("\":").append(value);
  }
  return text += '}';
}

Text label(const Label& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return json_string(*text);
  const auto* real = std::get_if<double>(&value);
  return real == nullptr ? label_text(value) : number(*real);
}

Text labels(const std::optional<std::vector<Label>>& values) {
  return values ? list(*values, label) : "null";
}

Text covariate(const Covariate& value) {
  return object({{"name", json_string(value.name)},
                 {"levels", labels(value.levels)},
                 {"auxiliary", flag(value.auxiliary)}});
}

Text term(const Term& value) {
  const char* computed = value.input == kLogSe ? "log_se" : "index";
  return object({{"input", value.input < 0 ? json_string(computed) : count(value.input)},
                 {"pieces", count(value.pieces)},
                 {"order", count(value.order)},
                 {"extrapolate", flag(value.extrapolate)},
                 {"breaks", numbers(value.breaks)},
                 {"coefficients", numbers(value.coefficients)}});
}

Text moments(const Moments& value) {
  return object({{"index", list(value.index, term)},
                 {"mean", list(value.mean, term)},
                 {"variance", list(value.variance, term)},
                 {"extra", list(value.extra, term)},
                 {"zero_odds", list(value.zero_odds, term)},
                 {"bias", list(value.bias, term)},
                 {"error", list(value.error, term)},
                 {"floor", numbers(value.floor)},
                 {"link", json_string(value.log_variance ? "exp" : "identity")},
                 {"lower", number(value.lower)},
                 {"upper", number(value.upper)}},
                "\n    ");
}

Text priors(const std::vector<Prior>& values) {
  const Mixtures all = flatten(values);
  return object(
      {{"sizes", list(values, [](const Prior& p) { return count(p.weights.size()); })},
       {"weights", numbers(all.weights)},
       {"locations", numbers(all.locations)},
       {"scales", numbers(all.scales)},
       {"null_mass", numbers(all.null_mass)},
       {"near_null_share", list(values, [](const Prior& p) { return number(p.near_null_share); })},
       {"near_null_scale", list(values, [](const Prior& p) { return number(p.near_null_scale); })}},
      "\n    ");
}

Text noise(const std::vector<NoisePrior>& values) {
  if (values.empty()) return "null";
  const auto column = [&](double NoisePrior::* field) {
    return list(values, [field](const NoisePrior& prior) { return number(prior.*field); });
  };
  return object({{"df", column(&NoisePrior::df)},
                 {"variance", column(&NoisePrior::variance)},
                 {"trend", column(&NoisePrior::trend)},
                 {"centre", column(&NoisePrior::centre)},
                 {"spread", column(&NoisePrior::spread)}});
}

Text nulls(const std::vector<EmpiricalNull>& values) {
  if (values.empty()) return "null";
  return object({{"shift", list(values, [](const EmpiricalNull& n) { return number(n.shift); })},
                 {"scale", list(values, [](const EmpiricalNull& n) { return number(n.scale); })}});
}

Text links(const std::vector<SeLink>& values) {
  if (values.empty()) return "null";
  Text text;
  for (const auto& field : kSeLinkFields) {
    text.append(text.empty() ? "{" : ",").append(json_string(field.first)).append(":");
    text += list(values, [&](const SeLink& link) { return number(link.*field.second); });
  }
  return text + '}';
}

Text pooled_rates(const std::vector<PooledRates>& values) {
  if (values.empty()) return "null";
  return object({{"mean", list(values, [](const PooledRates& p) { return number(p.mean); })},
                 {"trials", list(values, [](const PooledRates& p) { return number(p.trials); })}});
}

Text fit(const FitRecord& value) {
  return object({{"total", count(value.total)},
                 {"missing", count(value.missing)},
                 {"exact", count(value.exact)},
                 {"uninformative", count(value.uninformative)},
                 {"rows", list(value.rows, count)},
                 {"slope_names", list(value.slope_names, json_string)},
                 {"slopes", numbers(value.slopes)},
                 {"slope_errors", numbers(value.slope_errors)},
                 {"log_likelihood", numbers(value.log_likelihood)},
                 {"gap", numbers(value.gap)},
                 {"converged", list(value.converged, flag)},
                 {"se_from_estimate", numbers(value.se_from_estimate)},
                 {"shortfall", numbers(value.shortfall)},
                 {"slope_freedom", numbers(value.slope_freedom)},
                 {"level_sds", numbers(value.level_sds)},
                 {"reported_z", numbers(value.reported_z)},
                 {"reported_sides", list(value.reported_sides, count)},
                 {"notes", list(value.notes, json_string)}},
                "\n    ");
}

}  // namespace

std::string format_model(const Description& description, const Parameters& parameters) {
  validate(description, parameters);
  Text text = object({{"format", json_string("empbayes-model")},
                      {"version", count(kFormatVersion)},
                      {"method", json_string(description.method)},
                      {"likelihood", json_string(name_of(parameters.likelihood))},
                      {"transform", json_string(parameters.transform->name)},
                      {"covariates", list(description.covariates, covariate)},
                      {"by", description.by ? json_string(*description.by) : "null"},
                      {"groups", labels(description.groups)},
                      {"noise", noise(parameters.noise)},
                      {"se_links", links(parameters.se_links)},
                      {"pooled_rates", pooled_rates(parameters.pooled_rates)},
                      {"empirical_null", nulls(parameters.nulls)},
                      {"version_1_df", flag(parameters.version_1_df)},
                      {"moments", moments(parameters.moments)},
                      {"priors", priors(parameters.priors)},
                      {"bin_breaks", numbers(parameters.bin_breaks)},
                      {"fit", description.fit ? fit(*description.fit) : "null"}},
                     "\n  ");
  text += '\n';
  // Never write what could not be read back.
  require(text.size() <= kLargestFile && parameters.priors.size() <= kMostPriors,
          "the model is too large for a file, which holds 512 MiB and a million priors");
  JsonField::require_within_limits(text);
  return text;
}

}  // namespace empbayes
