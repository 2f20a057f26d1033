// The structs that define a model.
#include "model/definition.hpp"

#include "empbayes/rows.hpp"
#include "model/mixtures.hpp"
#include "record.hpp"

namespace empbayes::bindings {
namespace {

// m and s of rows sorted by group, for the steps of a fit that come before the prior.
py::tuple moments_at(const Moments& moments, const Doubles& se, const Doubles& covariates,
                     const Array<std::int64_t>& offsets, int threads) {
  Doubles m(se.size());
  Doubles s(se.size());
  const auto columns = static_cast<std::size_t>(covariates.shape(1));
  {
    const WithoutGil released;
    evaluate_sorted(moments, {view(se), view(covariates), columns, view(offsets)}, writable(m),
                    writable(s), threads);
  }
  return py::make_tuple(m, s);
}

SeLink link_of(const Parameters& all, std::int64_t group) {
  const bool known = group >= 0 && std::cmp_less(group, all.se_links.size());
  return known ? all.se_links[group] : SeLink{};
}

// Each prior's share of its null mass that is only near 0, and the scale of that part.
py::tuple near_null(const Parameters& parameters) {
  std::vector<double> shares, scales;
  for (const Prior& prior : parameters.priors) {
    shares.push_back(prior.near_null_share);
    scales.push_back(prior.near_null_scale);
  }
  return py::make_tuple(to_array(shares), to_array(scales));
}

// The arrays' shapes stand for `pieces` and `order`.
void register_term(py::module_& module) {
  const auto groups = [](const Term& term) { return term.breaks.size() / (term.pieces + 1); };
  Record<Term>(module, "Term")
      .field("input", &Term::input)
      .field(
          "breaks",
          [=](const Term& term, py::handle owner) {
            return view_of(term.breaks, owner, {groups(term), term.pieces + 1});
          },
          [](Term& term, py::handle given) { assign(term.breaks, given); })
      .field(
          "coefficients",
          [](const Term& term, py::handle owner) {
            const std::size_t each = std::max<std::size_t>(term.pieces * term.order, 1);
            return view_of(term.coefficients, owner,
                           {term.coefficients.size() / each, term.pieces, term.order});
          },
          [](Term& term, py::handle given) {
            const auto coefficients = given.cast<Doubles>();
            term.pieces = coefficients.shape(1);
            term.order = coefficients.shape(2);
            term.coefficients = to_vector(coefficients);
          })
      .field("extrapolate", &Term::extrapolate);
}

void register_parameters(py::module_& module) {
  Record<Moments>(module, "Moments")
      .field("mean", &Moments::mean)
      .field("variance", &Moments::variance)
      .field("floor", &Moments::floor)
      .field("log_variance", &Moments::log_variance)
      .field("extra", &Moments::extra)
      .field("index", &Moments::index)
      .field("lower", &Moments::lower)
      .field("upper", &Moments::upper)
      .field("zero_odds", &Moments::zero_odds)
      .field("bias", &Moments::bias)
      .field("error", &Moments::error)
      .python_class()
      .def("at", &moments_at);
  Record<Mixtures>(module, "Mixtures")
      .field("offsets", &Mixtures::offsets)
      .field("weights", &Mixtures::weights)
      .field("locations", &Mixtures::locations)
      .field("scales", &Mixtures::scales)
      .field("null_mass", &Mixtures::null_mass);
  Record<NoisePrior>(module, "NoisePrior")
      .field("df", &NoisePrior::df)
      .field("variance", &NoisePrior::variance)
      .field("trend", &NoisePrior::trend)
      .field("centre", &NoisePrior::centre)
      .field("spread", &NoisePrior::spread);
  Record<PooledRates>(module, "PooledRates")
      .field("mean", &PooledRates::mean)
      .field("trials", &PooledRates::trials);
  Record<EmpiricalNull>(module, "EmpiricalNull")
      .field("shift", &EmpiricalNull::shift)
      .field("scale", &EmpiricalNull::scale);
  const py::class_<SeLink> link(module, "SeLink");
  Record<Parameters>(module, "Parameters")
      .field("transform", &Parameters::transform)
      .field("noise", &Parameters::noise)
      .field("moments", &Parameters::moments)
      .field(
          "priors", [](const Parameters& all, py::handle) { return py::cast(flatten(all.priors)); },
          [](Parameters& all, py::handle given) { all.priors = split(given.cast<Mixtures&>()); })
      .field("bin_breaks", &Parameters::bin_breaks)
      .field("se_links", &Parameters::se_links)
      .field("likelihood", &Parameters::likelihood)
      .field("pooled_rates", &Parameters::pooled_rates)
      .field("nulls", &Parameters::nulls)
      .field("version_1_df", &Parameters::version_1_df)
      .python_class()
      .def("se_factor", py::vectorize([](const Parameters* all, std::int64_t group, double value) {
             return std::exp(link_of(*all, group).h(value));
           }))
      .def("effective_se",
           py::vectorize([](const Parameters* all, std::int64_t group, double estimate, double se) {
             const SeLink& link = link_of(*all, group);
             const double at_centre = link.at_centre(estimate, se);
             return at_centre * link.normal(estimate, at_centre).factor;
           }))
      .def_property_readonly("near_null", &near_null)
      .def_property_readonly("groups", &Parameters::groups)
      .def_property_readonly(
          "bins", [](const Parameters& all) { return all.groups() > 0 ? all.bins() : 0; });
}

void register_description(py::module_& module) {
  Record<Covariate>(module, "Covariate")
      .field("name", &Covariate::name)
      .field("levels", &Covariate::levels)
      .field("auxiliary", &Covariate::auxiliary);
  Record<FitRecord>(module, "FitRecord")
      .field("total", &FitRecord::total)
      .field("missing", &FitRecord::missing)
      .field("exact", &FitRecord::exact)
      .field("uninformative", &FitRecord::uninformative)
      .field("rows", &FitRecord::rows)
      .field("slope_names", &FitRecord::slope_names)
      .field("slopes", &FitRecord::slopes)
      .field("slope_errors", &FitRecord::slope_errors)
      .field("log_likelihood", &FitRecord::log_likelihood)
      .field("gap", &FitRecord::gap)
      .field("converged", &FitRecord::converged)
      .field("notes", &FitRecord::notes)
      .field("se_from_estimate", &FitRecord::se_from_estimate)
      .field("shortfall", &FitRecord::shortfall)
      .field("slope_freedom", &FitRecord::slope_freedom)
      .field("level_sds", &FitRecord::level_sds)
      .field("reported_z", &FitRecord::reported_z)
      .field("reported_sides", &FitRecord::reported_sides);
  Record<Description>(module, "Description")
      .field("method", &Description::method)
      .field("covariates", &Description::covariates)
      .field("by", &Description::by)
      .field("groups", &Description::groups)
      .field("fit", &Description::fit);
}

}  // namespace

void register_definition(py::module_ module) {
  module.attr("LOG_SE") = kLogSe;
  module.attr("INDEX") = kIndex;
  module.attr("NEW_LEVEL") = static_cast<int>(kNewLevel);
  register_term(module);
  register_parameters(module);
  register_description(module);
}

}  // namespace empbayes::bindings
