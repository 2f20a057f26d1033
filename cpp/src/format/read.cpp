#include "format/format.hpp"
#include "format/json_field.hpp"
#include "support/require.hpp"

namespace empbayes {
namespace {

void check_version(const JsonField& file) {
  require(file.has("format") && file["format"].text() == "empbayes-model",
          "it is not a model file: it lacks \"format\": \"empbayes-model\"");
  const std::size_t version = file["version"].count();
  if (version >= 1 && version <= kFormatVersion) return;
  throw std::invalid_argument("its format is version " + std::to_string(version) +
                              ", and this library reads versions 1 to " +
                              std::to_string(kFormatVersion) +
                              (version > kFormatVersion ? ": it needs a newer empbayes" : ""));
}

// Whether the field holds `yes` rather than `no`.
bool read_choice(const JsonField& field, const std::string& no, const std::string& yes) {
  const std::string text = field.text();
  if (text != no && text != yes) field.refuse("be \"" + no + "\" or \"" + yes + '"');
  return text == yes;
}

std::optional<std::vector<Label>> read_labels(const JsonField& field) {
  if (field.is_null()) return std::nullopt;
  return field.list<Label>(&JsonField::label);
}

Covariate read_covariate(const JsonField& field) {
  field.require_keys({"name", "levels", "auxiliary"});
  return {field["name"].text(), read_labels(field["levels"]), field["auxiliary"].flag()};
}

int read_input(const JsonField& field) {
  if (field.is_text()) return read_choice(field, "log_se", "index") ? kIndex : kLogSe;
  if (field.count() > std::numeric_limits<int>::max()) field.refuse("be a covariate's position");
  return static_cast<int>(field.count());
}

Term read_term(const JsonField& field) {
  field.require_keys({"input", "pieces", "order", "extrapolate", "breaks", "coefficients"});
  return {read_input(field["input"]),  field["pieces"].count(),   field["order"].count(),
          field["extrapolate"].flag(), field["breaks"].numbers(), field["coefficients"].numbers()};
}

// Version 1 lacks the optional keys, and an absent one is empty.
template <class T, class Read>
std::vector<T> optional_list(const JsonField& field, std::string_view key, Read read) {
  return field.has(key) ? field[key].list<T>(read) : std::vector<T>{};
}

Moments read_moments(const JsonField& field) {
  field.require_keys({"index", "mean", "variance", "extra", "floor", "link", "lower", "upper"},
                     {"zero_odds", "bias", "error"});
  return {field["mean"].list<Term>(read_term),
          field["variance"].list<Term>(read_term),
          field["extra"].list<Term>(read_term),
          field["floor"].numbers(),
          read_choice(field["link"], "identity", "exp"),
          field["lower"].number(),
          field["upper"].number(),
          field["index"].list<Term>(read_term),
          optional_list<Term>(field, "zero_odds", read_term),
          optional_list<Term>(field, "bias", read_term),
          optional_list<Term>(field, "error", read_term)};
}

std::vector<double> read_column(const JsonField& field, std::size_t size) {
  std::vector<double> values = field.numbers();
  if (values.size() != size) {
    field.refuse("have " + std::to_string(size) + " values; got " + std::to_string(values.size()));
  }
  return values;
}

std::vector<Prior> read_priors(const JsonField& field) {
  field.require_keys({"sizes", "weights", "locations", "scales", "null_mass"},
                     {"near_null_share", "near_null_scale"});
  const auto sizes = field["sizes"].list<std::size_t>(&JsonField::count);
  if (sizes.size() > kMostPriors) field["sizes"].refuse("have at most a million values");
  const std::vector<double> weights = field["weights"].numbers();
  const std::vector<double> locations = read_column(field["locations"], weights.size());
  const std::vector<double> scales = read_column(field["scales"], weights.size());
  const std::vector<double> null_mass = read_column(field["null_mass"], sizes.size());
  std::vector<Prior> priors;
  std::size_t first = 0;
  for (const std::size_t size : sizes) {
    if (size > weights.size() - first) break;
    const auto part = [&](const std::vector<double>& all) {
      return std::vector<double>(all.data() + first, all.data() + first + size);
    };
    priors.push_back({part(weights), part(locations), part(scales), null_mass[priors.size()]});
    first += size;
  }
  if (priors.size() != sizes.size() || first != weights.size()) {
    field["sizes"].refuse("add up to the number of weights, " + std::to_string(weights.size()));
  }
  if (field.has("near_null_share") || field.has("near_null_scale")) {
    const auto shares = read_column(field["near_null_share"], priors.size());
    const auto near_scales = read_column(field["near_null_scale"], priors.size());
    for (std::size_t k = 0; k < priors.size(); ++k) {
      priors[k].near_null_share = shares[k];
      priors[k].near_null_scale = near_scales[k];
    }
  }
  return priors;
}

std::vector<NoisePrior> read_noise(const JsonField& field, std::size_t groups) {
  if (field.is_null()) return {};
  field.require_keys({"df", "variance", "trend", "centre", "spread"});
  const auto df = read_column(field["df"], groups);
  const auto variance = read_column(field["variance"], groups);
  const auto trend = read_column(field["trend"], groups);
  const auto centre = read_column(field["centre"], groups);
  const auto spread = read_column(field["spread"], groups);
  std::vector<NoisePrior> noise(groups);
  for (std::size_t g = 0; g < groups; ++g) {
    noise[g] = {df[g], variance[g], trend[g], centre[g], spread[g]};
  }
  return noise;
}

std::vector<EmpiricalNull> read_nulls(const JsonField& file, std::size_t groups) {
  if (!file.has("empirical_null") || file["empirical_null"].is_null()) return {};
  const JsonField field = file["empirical_null"];
  field.require_keys({"shift", "scale"});
  const auto shift = read_column(field["shift"], groups);
  const auto scale = read_column(field["scale"], groups);
  std::vector<EmpiricalNull> nulls(groups);
  for (std::size_t g = 0; g < groups; ++g) nulls[g] = {shift[g], scale[g]};
  return nulls;
}

std::vector<SeLink> read_links(const JsonField& file, std::size_t groups) {
  if (!file.has("se_links") || file["se_links"].is_null()) return {};
  const JsonField field = file["se_links"];
  field.require_keys({"low", "high", "lower_pole", "upper_pole", "lower_power", "upper_power",
                      "centre", "variance"});
  std::vector<SeLink> links(groups);
  for (const auto& [name, member] : kSeLinkFields) {
    const std::vector<double> values = read_column(field[name], groups);
    for (std::size_t g = 0; g < groups; ++g) links[g].*member = values[g];
  }
  return links;
}

std::vector<PooledRates> read_pooled_rates(const JsonField& file, std::size_t groups) {
  if (!file.has("pooled_rates") || file["pooled_rates"].is_null()) return {};
  const JsonField field = file["pooled_rates"];
  field.require_keys({"mean", "trials"});
  const auto mean = read_column(field["mean"], groups),
             trials = read_column(field["trials"], groups);
  std::vector<PooledRates> pools(groups);
  for (std::size_t g = 0; g < groups; ++g) pools[g] = {mean[g], trials[g]};
  return pools;
}

std::optional<FitRecord> read_fit(const JsonField& field) {
  if (field.is_null()) return std::nullopt;
  field.require_keys({"total", "missing", "exact", "uninformative", "rows", "slope_names", "slopes",
                      "slope_errors", "log_likelihood", "gap", "converged", "notes"},
                     {"se_from_estimate", "shortfall", "slope_freedom", "level_sds", "reported_z",
                      "reported_sides"});
  return FitRecord{field["total"].count(),
                   field["missing"].count(),
                   field["exact"].count(),
                   field["uninformative"].count(),
                   field["rows"].list<std::size_t>(&JsonField::count),
                   field["slope_names"].list<std::string>(&JsonField::text),
                   field["slopes"].numbers(),
                   field["slope_errors"].numbers(),
                   field["log_likelihood"].numbers(),
                   field["gap"].numbers(),
                   field["converged"].list<bool>(&JsonField::flag),
                   field["notes"].list<std::string>(&JsonField::text),
                   optional_list<double>(field, "se_from_estimate", &JsonField::number),
                   optional_list<double>(field, "shortfall", &JsonField::number),
                   optional_list<double>(field, "slope_freedom", &JsonField::number),
                   optional_list<double>(field, "level_sds", &JsonField::number),
                   optional_list<double>(field, "reported_z", &JsonField::number),
                   optional_list<std::size_t>(field, "reported_sides", &JsonField::count)};
}

Description read_description(const JsonField& file) {
  return {file["method"].text(), file["covariates"].list<Covariate>(read_covariate),
          file["by"].is_null() ? std::nullopt : std::optional(file["by"].text()),
          read_labels(file["groups"]), read_fit(file["fit"])};
}

Parameters read_parameters(const JsonField& file) {
  Parameters parameters;
  parameters.transform = &transform_named(file["transform"].text());
  parameters.moments = read_moments(file["moments"]);
  parameters.noise = read_noise(file["noise"], parameters.groups());
  parameters.se_links = read_links(file, parameters.groups());
  if (file.has("likelihood")) parameters.likelihood = likelihood_named(file["likelihood"].text());
  parameters.pooled_rates = read_pooled_rates(file, parameters.groups());
  parameters.nulls = read_nulls(file, parameters.groups());
  parameters.version_1_df =
      file["version"].count() == 1 || (file.has("version_1_df") && file["version_1_df"].flag());
  parameters.priors = read_priors(file["priors"]);
  parameters.bin_breaks = file["bin_breaks"].numbers();
  return parameters;
}

}  // namespace

Definition parse_model(std::string_view text) {
  require(text.size() <= kLargestFile, "it is larger than 512 MiB");
  const JsonField file = JsonField::parse(text);
  check_version(file);
  file.require_keys({"format", "version", "method", "transform", "covariates", "by", "groups",
                     "noise", "moments", "priors", "bin_breaks", "fit"},
                    {"likelihood", "pooled_rates", "se_links", "empirical_null", "version_1_df"});
  Definition model{read_description(file), read_parameters(file)};
  model.count_labels();
  validate(model.parameters);
  validate(model.description, model.parameters);
  return model;
}

}  // namespace empbayes
