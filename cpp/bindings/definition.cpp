#include "definition.hpp"

#include "support/require.hpp"

namespace empbayes::bindings {
namespace {

using namespace py::literals;

template <class T>
T get(const py::handle& owner, const char* name) {
  return owner.attr(name).cast<T>();
}

template <class T = double>
std::vector<T> values_of(const py::handle& owner, const char* name) {
  const auto array = get<Array<T>>(owner, name);
  return std::vector<T>(array.data(), array.data() + array.size());
}

std::size_t length_or_zero(const py::handle& values) {
  return values.is_none() ? 0 : py::len(values);
}

std::string text_from(const py::handle& text) { return std::string(py::str(text)); }

std::vector<std::string> texts_from(const py::handle& texts) {
  std::vector<std::string> converted;
  for (const py::handle text : texts) converted.push_back(text_from(text));
  return converted;
}

Label label_from(const py::handle& label) {
  if (py::isinstance<py::str>(label)) return text_from(label);
  try {
    if (py::isinstance<py::bool_>(label)) return label.cast<bool>();
    if (py::isinstance<py::float_>(label)) return label.cast<double>();
    if (label < py::int_(0)) return label.cast<std::int64_t>();
    return label.cast<std::uint64_t>();
  } catch (const py::cast_error&) {
    throw std::invalid_argument("an integer label must fit in 64 bits to be saved; got " +
                                text_from(label) + ": make the labels text");
  }
}

std::optional<std::vector<Label>> labels_from(const py::handle& labels) {
  if (labels.is_none()) return std::nullopt;
  std::vector<Label> converted;
  for (const py::handle label : labels) converted.push_back(label_from(label));
  return converted;
}

std::vector<Term> terms_from(const py::handle& terms) {
  std::vector<Term> converted;
  for (const py::handle term : terms) {
    const auto coefficients = get<Doubles>(term, "coefficients");
    converted.push_back({get<int>(term, "input"), static_cast<std::size_t>(coefficients.shape(1)),
                         static_cast<std::size_t>(coefficients.shape(2)),
                         get<bool>(term, "extrapolate"), values_of(term, "breaks"),
                         to_vector(coefficients)});
  }
  return converted;
}

std::vector<Prior> priors_from(const py::handle& mixtures) {
  const auto offsets = values_of<std::size_t>(mixtures, "offsets");
  const auto null_mass = values_of(mixtures, "null_mass");
  require_size("offsets", offsets.size(), null_mass.size() + 1);
  require(std::is_sorted(offsets.begin(), offsets.end()), "offsets must not decrease");
  std::vector<Prior> priors(null_mass.size());
  for (const auto& [name, field] : {std::pair{"weights", &Prior::weights},
                                    {"locations", &Prior::locations},
                                    {"scales", &Prior::scales}}) {
    const auto all = get<Doubles>(mixtures, name);
    require_size(name, all.size(), offsets.back());
    for (std::size_t k = 0; k < priors.size(); ++k) {
      (priors[k].*field).assign(all.data() + offsets[k], all.data() + offsets[k + 1]);
    }
  }
  for (std::size_t k = 0; k < priors.size(); ++k) priors[k].null_mass = null_mass[k];
  return priors;
}

constexpr std::pair<const char*, double NoisePrior::*> kNoiseFields[] = {
    {"prior_df", &NoisePrior::df},
    {"prior_variance", &NoisePrior::variance},
    {"trend", &NoisePrior::trend},
    {"centre", &NoisePrior::centre},
    {"spread", &NoisePrior::spread}};

std::vector<NoisePrior> noise_from(const py::handle& noise, std::size_t groups) {
  if (noise.is_none()) return {};
  std::vector<NoisePrior> priors(groups);
  for (const auto& [name, field] : kNoiseFields) {
    const auto values = values_of(noise, name);
    require_size(name, values.size(), groups);
    for (std::size_t group = 0; group < groups; ++group) priors[group].*field = values[group];
  }
  return priors;
}

FitRecord fit_from(const py::handle& definition) {
  const py::object counts = definition.attr("counts");
  FitRecord fit;
  fit.total = get<std::size_t>(counts, "total");
  fit.missing = get<std::size_t>(counts, "missing");
  fit.exact = get<std::size_t>(counts, "exact");
  fit.uninformative = get<std::size_t>(counts, "uninformative");
  fit.rows = values_of<std::size_t>(definition, "rows");
  fit.notes = texts_from(definition.attr("notes"));
  if (const py::object slopes = definition.attr("moments").attr("slopes"); !slopes.is_none()) {
    fit.slope_names = texts_from(slopes.attr("names"));
    fit.slopes = values_of(slopes, "estimate");
    fit.slope_errors = values_of(slopes, "se");
  }
  if (const py::object proof = definition.attr("shape").attr("certificate"); !proof.is_none()) {
    fit.log_likelihood = values_of(proof, "log_likelihood");
    fit.gap = values_of(proof, "gap");
    fit.converged = values_of<bool>(proof, "converged");
  }
  return fit;
}

Doubles shaped(const std::vector<double>& values, const std::vector<std::size_t>& shape) {
  return Doubles(shape, values.data());
}

py::list exported(const std::vector<Term>& terms, std::size_t groups) {
  py::list converted;
  for (const Term& term : terms) {
    converted.append(py::dict(
        "input"_a = term.input, "breaks"_a = shaped(term.breaks, {groups, term.pieces + 1}),
        "coefficients"_a = shaped(term.coefficients, {groups, term.pieces, term.order}),
        "extrapolate"_a = term.extrapolate));
  }
  return converted;
}

py::dict exported(const Moments& moments) {
  const std::size_t groups = moments.floor.size();
  return py::dict(
      "mean"_a = exported(moments.mean, groups), "variance"_a = exported(moments.variance, groups),
      "extra"_a = exported(moments.extra, groups), "index"_a = exported(moments.index, groups),
      "floor"_a = to_array(moments.floor), "log_variance"_a = moments.log_variance,
      "bounds"_a = py::make_tuple(moments.lower, moments.upper));
}

py::dict exported(const std::vector<Prior>& priors) {
  std::vector<std::int64_t> offsets{0};
  std::vector<double> null_mass;
  for (const Prior& prior : priors) {
    offsets.push_back(offsets.back() + static_cast<std::int64_t>(prior.weights.size()));
    null_mass.push_back(prior.null_mass);
  }
  return py::dict(
      "offsets"_a = to_array(offsets), "weights"_a = to_array(joined(priors, &Prior::weights)),
      "locations"_a = to_array(joined(priors, &Prior::locations)),
      "scales"_a = to_array(joined(priors, &Prior::scales)), "null_mass"_a = to_array(null_mass));
}

py::object exported(const std::vector<NoisePrior>& noise) {
  if (noise.empty()) return py::none();
  py::dict columns;
  for (const auto& [name, field] : kNoiseFields) {
    std::vector<double> values(noise.size());
    for (std::size_t group = 0; group < noise.size(); ++group) values[group] = noise[group].*field;
    columns[name] = to_array(values);
  }
  return columns;
}

py::object exported(const std::optional<FitRecord>& fit) {
  if (!fit) return py::none();
  const std::vector<std::size_t> shape{fit->rows.size(), fit->slope_names.size()};
  return py::dict(
      "counts"_a = py::make_tuple(fit->total, fit->missing, fit->exact, fit->uninformative),
      "rows"_a = fit->rows, "slope_names"_a = fit->slope_names,
      "slopes"_a = shaped(fit->slopes, shape), "slope_errors"_a = shaped(fit->slope_errors, shape),
      "log_likelihood"_a = to_array(fit->log_likelihood), "gap"_a = to_array(fit->gap),
      "converged"_a = fit->converged, "notes"_a = fit->notes);
}

}  // namespace

Moments moments_from(const py::handle& moments) {
  const auto [lower, upper] = get<std::pair<double, double>>(moments, "bounds");
  return {terms_from(moments.attr("mean")),
          terms_from(moments.attr("variance")),
          terms_from(moments.attr("extra")),
          values_of(moments, "floor"),
          get<bool>(moments, "log_variance"),
          lower,
          upper,
          terms_from(moments.attr("index"))};
}

Parameters parameters_from(const py::handle& definition) {
  const py::object schema = definition.attr("schema");
  const py::object shape = definition.attr("shape");
  Parameters parameters;
  parameters.arcsine = get<std::string>(schema, "transform") == "arcsine";
  parameters.moments = moments_from(definition.attr("moments"));
  for (const py::handle covariate : schema.attr("covariates")) {
    parameters.levels.push_back(length_or_zero(covariate.attr("levels")));
  }
  if (!definition.attr("moments").attr("derive").is_none()) {  // its columns are numeric
    parameters.levels.resize(
        std::max(parameters.levels.size(), columns_needed(parameters.moments)));
  }
  parameters.group_labels = length_or_zero(schema.attr("groups"));
  parameters.noise = noise_from(definition.attr("noise"), parameters.groups());
  parameters.priors = priors_from(shape.attr("mixtures"));
  if (!shape.attr("breaks").is_none()) parameters.bin_breaks = values_of(shape, "breaks");
  return parameters;
}

Description description_from(const py::handle& definition) {
  const py::object schema = definition.attr("schema");
  Description description;
  description.method = text_from(definition.attr("method"));
  for (const py::handle covariate : schema.attr("covariates")) {
    description.covariates.push_back({text_from(covariate.attr("name")),
                                      labels_from(covariate.attr("levels")),
                                      get<bool>(covariate, "auxiliary")});
  }
  if (!schema.attr("by").is_none()) description.by = text_from(schema.attr("by"));
  description.groups = labels_from(schema.attr("groups"));
  if (!definition.attr("counts").is_none()) description.fit = fit_from(definition);
  return description;
}

py::dict to_python(const Definition& definition) {
  const auto& [description, parameters] = definition;
  py::list covariates;
  for (const Covariate& covariate : description.covariates) {
    covariates.append(py::make_tuple(covariate.name, covariate.levels, covariate.auxiliary));
  }
  return py::dict(
      "method"_a = description.method, "covariates"_a = covariates, "by"_a = description.by,
      "groups"_a = description.groups, "transform"_a = parameters.arcsine ? "arcsine" : "identity",
      "noise"_a = exported(parameters.noise), "moments"_a = exported(parameters.moments),
      "mixtures"_a = exported(parameters.priors),
      "breaks"_a = shaped(parameters.bin_breaks, {parameters.groups(), parameters.bins() - 1}),
      "fit"_a = exported(description.fit));
}

}  // namespace empbayes::bindings
