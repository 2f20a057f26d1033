// A model, and the scoring of rows.
#include "empbayes/model.hpp"

#include <pybind11/stl/filesystem.h>

#include <cerrno>

#include "bindings.hpp"
#include "model/definition.hpp"
#include "model/scoring.hpp"
#include "model/true_errors.hpp"
#include "support/require.hpp"

namespace empbayes::bindings {
namespace {

// Threads share the page faults, which cost more than the copying.
Doubles snapshot(const Doubles& values, int threads) {
  constexpr std::size_t kPart = std::size_t{1} << 18U;
  const auto size = static_cast<std::size_t>(values.size());
  if (size <= kPart) return read_only(Doubles(values.size(), values.data()));
  Doubles copy(values.size());
  {
    const WithoutGil released;
    parallel_for((size + kPart - 1) / kPart, threads, [&](std::size_t part) {
      const std::size_t first = part * kPart;
      std::copy_n(values.data() + first, std::min(kPart, size - first),
                  copy.mutable_data() + first);
    });
  }
  return read_only(std::move(copy));
}

// A Scoring that keeps alive the arrays it views.
struct BoundRows {
  BoundRows(const Model& model, Doubles estimate_, Doubles se_, Doubles covariates_,
            std::optional<Array<std::int32_t>> group_, std::optional<Doubles> df_, int threads,
            std::optional<Doubles> counts_)
      : estimate(std::move(estimate_)),
        se(std::move(se_)),
        covariates(std::move(covariates_)),
        group(std::move(group_)),
        df(std::move(df_)),
        counts(std::move(counts_)),
        scoring(model.preparer(),
                {view(estimate), view(se), view(covariates), view(group), view(df), view(counts)},
                threads) {}

  // Of arrays that another keeps alive.
  explicit BoundRows(const Scoring& other) : scoring(other) {}

  // N read-only arrays of one value per row, which fill(spans) writes without the GIL.
  template <std::size_t N, class Fill>
  py::object results(const Fill& fill) const {
    py::tuple arrays(N);
    std::array<std::span<double>, N> spans;
    for (std::size_t k = 0; k < N; ++k) {
      Doubles array(static_cast<py::ssize_t>(scoring.size()));
      spans[k] = {array.mutable_data(), scoring.size()};
      arrays[k] = read_only(std::move(array));
    }
    {
      const WithoutGil released;
      fill(spans);
    }
    return N == 1 ? py::object(arrays[0]) : py::object(arrays);
  }

  Doubles estimate, se, covariates;
  std::optional<Array<std::int32_t>> group;
  std::optional<Doubles> df, counts;
  Scoring scoring;
};

Doubles sample(const BoundRows& rows, const Doubles& uniform, const Doubles& normal,
               bool from_prior) {
  Doubles theta({uniform.shape(0), uniform.shape(1)});
  {
    const WithoutGil released;
    rows.scoring.sample(uniform.shape(1), view(uniform), view(normal), from_prior,
                        theta.mutable_data());
  }
  return theta;
}

py::tuple level_sets(const BoundRows& rows, SetKind kind, double level) {
  Sets sets;
  {
    const WithoutGil released;
    sets = rows.scoring.level_sets(kind, level);
  }
  return py::make_tuple(to_array(sets.offsets), to_array(sets.lower), to_array(sets.upper));
}

Doubles moments_se(const Model& model, const Doubles& se,
                   const std::optional<Array<std::int32_t>>& group, const Doubles& df) {
  require_size("df", df.size(), se.size());
  if (group) require_size("group", group->size(), se.size());
  const Rows rows{.se = view(se), .group = view(group), .df = view(df)};
  Doubles moderated(se.size());
  for (py::ssize_t row = 0; row < se.size(); ++row) {
    moderated.mutable_data()[row] = model.preparer().moments_se(rows, row);
  }
  return moderated;
}

// The part of each se that does not move with its estimate.
Doubles se_at_centre(const Model& model, const Doubles& estimate, const Doubles& se,
                     std::size_t group) {
  require_size("estimate", estimate.size(), se.size());
  const SeLink& link = model.preparer().parameters().se_links.at(group);
  Doubles centred(se.size());
  for (py::ssize_t row = 0; row < se.size(); ++row) {
    centred.mutable_data()[row] = link.at_centre(estimate.data()[row], se.data()[row]);
  }
  return centred;
}

py::tuple true_errors_of(const Model& model, const Doubles& estimate, const Doubles& se,
                         const Doubles& covariates, const std::optional<Array<std::int32_t>>& group,
                         const Doubles& df) {
  TrueErrors found;
  {
    const WithoutGil released;
    found = true_errors(model.preparer(),
                        {view(estimate), view(se), view(covariates), view(group), view(df)});
  }
  return py::make_tuple(to_array(found.row), to_array(found.se), to_array(found.chance));
}

void register_scoring(py::module_& module) {
  using Self = const BoundRows&;
  py::class_<BoundRows>(module, "Scoring")
      .def(py::init<const Model&, Doubles, Doubles, Doubles, std::optional<Array<std::int32_t>>,
                    std::optional<Doubles>, int, std::optional<Doubles>>(),
           py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(),
           py::arg("counts") = py::none(), py::keep_alive<1, 2>())
      .def("mean_and_sd",
           [](Self self) {
             return self.results<2>(
                 [&](auto out) { self.scoring.write({.mean = out[0], .sd = out[1]}); });
           })
      .def(
          "log_marginal",
          [](Self self) {
            return self.results<1>([&](auto out) { self.scoring.write({.log_marginal = out[0]}); });
          })
      .def("interval",
           [](Self self, double level) {
             return self.results<2>(
                 [&](auto out) { self.scoring.write({.lower = out[0], .upper = out[1]}, level); });
           })
      .def("prior_moments",
           [](Self self) {
             return self.results<3>([&](auto out) {
               self.scoring.prior_moments(out[0].data(), out[1].data(), out[2].data());
             });
           })
      .def("evaluate",
           [](Self self, Summary summary, const Doubles& argument) {
             return self.results<1>(
                 [&](auto out) { self.scoring.evaluate(summary, view(argument), out[0].data()); });
           })
      .def(
          "unseen", [](Self self) { return BoundRows(self.scoring.unseen()); },
          py::keep_alive<0, 1>())
      .def("tails",
           [](Self self, const Doubles& t) {
             return self.results<3>([&](auto out) {
               self.scoring.tails(view(t), out[0].data(), out[1].data(), out[2].data());
             });
           })
      .def("partial_means",
           [](Self self, const Doubles& t) {
             return self.results<2>([&](auto out) {
               self.scoring.partial_means(view(t), out[0].data(), out[1].data());
             });
           })
      .def("expected_region_length",
           [](Self self, double level) {
             return self.results<1>(
                 [&](auto out) { self.scoring.expected_region_length(level, out[0].data()); });
           })
      .def("svalue",
           [](Self self, const Doubles& lfsr) {
             require_size("lfsr", lfsr.size(), self.scoring.size());
             return self.results<1>([&](auto out) { svalues(view(lfsr), out[0].data()); });
           })
      .def("sample", &sample)
      .def("level_sets", &level_sets);
}

Model define(Description description, Parameters parameters) {
  return Model(Definition{std::move(description), std::move(parameters)});
}

void register_handle(py::module_& module) {
  using Released = py::call_guard<WithoutGil>;
  py::class_<Model>(module, "Model")
      .def(py::init(&define))
      .def_static("from_json", &Model::from_json, Released())
      .def("save", &Model::save, Released())
      .def("to_json", &Model::to_json, Released())
      .def_property_readonly("description", &Model::description)
      .def_property_readonly(
          "parameters",
          [](const Model& model) -> const Parameters& { return model.preparer().parameters(); })
      .def_property_readonly("takes_new_levels",
                             [](const Model& model) { return model.preparer().takes_new_levels(); })
      .def("se_at_centre", &se_at_centre)
      .def("true_errors", &true_errors_of)
      .def("moments_se", &moments_se);
}

void raise_os_error(std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param)
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const std::filesystem::filesystem_error& error) {
    const py::str name(py::cast(error.path1()));
    errno = error.code().default_error_condition().value();
    PyErr_SetFromErrnoWithFilenameObject(PyExc_OSError, name.ptr());
  }
}

}  // namespace

void register_model(py::module_ module) {
  py::enum_<Summary>(module, "Summary")
      .value("cdf", Summary::kCdf)
      .value("sf", Summary::kSf)
      .value("point_mass", Summary::kPointMass)
      .value("smaller_side", Summary::kSmallerSide)
      .value("pdf", Summary::kPdf)
      .value("quantile", Summary::kQuantile)
      .value("region_level", Summary::kRegionLevel);
  py::enum_<SetKind>(module, "SetKind")
      .value("hpd", SetKind::kHpd)
      .value("region", SetKind::kRegion);
  register_handle(module);
  register_scoring(module);
  module.def("snapshot", &snapshot);
  py::register_local_exception_translator(&raise_os_error);
}

}  // namespace empbayes::bindings
