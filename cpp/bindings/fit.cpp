// The default's fit: whole over rows in memory, or pass by pass over batches.
#include "fit/dialogue.hpp"
#include "pickle.hpp"
#include "record.hpp"

namespace empbayes::bindings {
namespace {

using MaybeDoubles = std::optional<Doubles>;

py::tuple to_tuple(fitting::Outcome outcome) {
  return py::make_tuple(std::move(outcome.parameters), std::move(outcome.record));
}

py::tuple fit_table(const fitting::Settings& settings, const Doubles& estimate, const Doubles& se,
                    const Doubles& covariates, const std::optional<Array<std::int32_t>>& group,
                    const MaybeDoubles& df, const MaybeDoubles& weights, const MaybeDoubles& counts,
                    const std::vector<std::size_t>& levels, std::size_t groups, int threads) {
  const RowRule rows{
      {view(estimate), view(se), view(covariates), view(group), view(df), view(counts)},
      view(weights),
      levels,
      groups};
  return to_tuple([&] {
    const WithoutGil released;
    return fitting::fit_in_memory(rows, settings, threads);
  }());
}

fitting::AllSums run_passes(const fitting::AllPasses& passes, const Array<std::int64_t>& offsets,
                            const Doubles& estimate, const Doubles& se, const MaybeDoubles& weights,
                            const MaybeDoubles& df, const MaybeDoubles& zero,
                            const MaybeDoubles& covariates, const MaybeDoubles& counts,
                            int threads) {
  const std::size_t columns = covariates ? covariates->shape(1) : 0;
  const fitting::SortedRows batch{{view(estimate), view(se), view(weights), view(df), view(zero),
                                   view(covariates), columns, view(counts)},
                                  view(offsets)};
  const WithoutGil released;
  return passes.run(batch, threads);
}

}  // namespace

void register_fit(py::module_ module) {
  using fitting::AllPasses;
  using fitting::AllSums;
  using fitting::Dialogue;
  using fitting::Settings;
  Record<Beyond>(module, "Beyond").field("z", &Beyond::z).field("sides", &Beyond::sides);
  Record<Settings>(module, "Settings")
      .field("likelihood", &Settings::likelihood)
      .field("levels", &Settings::levels)
      .field("slope_names", &Settings::slope_names)
      .field("input", &Settings::input)
      .field("trends", &Settings::trends)
      .field("scale_trend", &Settings::scale_trend)
      .field("zeros", &Settings::zeros)
      .field("pooled", &Settings::pooled)
      .field("symmetric", &Settings::symmetric)
      .field("se_from_estimate", &Settings::se_from_estimate)
      .field("has_df", &Settings::has_df)
      .field("variances_only", &Settings::variances_only)
      .field("reported", &Settings::reported)
      .field("empirical_null", &Settings::empirical_null);
  module.def("fit_table", &fit_table);
  py::class_<AllSums>(module, "Sums").def("merge", &AllSums::merge).def(pickle_fields<AllSums>());
  py::class_<AllPasses>(module, "Pass").def("run", &run_passes).def(pickle_fields<AllPasses>());
  py::class_<Dialogue>(module, "Dialogue")
      .def(py::init<Settings, std::size_t>())
      .def("done", &Dialogue::done)
      .def("next_pass", &Dialogue::pass)
      .def("absorb", &Dialogue::absorb, py::call_guard<WithoutGil>())
      .def("finish", [](Dialogue& dialogue) { return to_tuple(dialogue.finish()); });
}

}  // namespace empbayes::bindings
