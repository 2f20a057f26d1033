// The rule for rows, on columns as Python has read them: any code that it made is a good one.
#include <limits>

#include "bindings.hpp"
#include "likelihood/counts.hpp"
#include "likelihood/row_rule.hpp"
#include "support/require.hpp"

namespace empbayes::bindings {
namespace {

using Optional = std::optional<Doubles>;

// Returns ask(the rule for these columns).
template <auto kAsk>
py::object with_rule(const Doubles& estimate, const Doubles& se, const Doubles& covariates,
                     const std::optional<Array<std::int32_t>>& group, const Optional& df,
                     const Optional& weights) {
  const std::vector<std::size_t> levels(covariates.shape(1));
  require_size("se", se.size(), estimate.size());
  require_size("covariates", covariates.size(), estimate.size() * levels.size());
  if (group) require_size("group", group->size(), estimate.size());
  if (df) require_size("df", df->size(), estimate.size());
  if (weights) require_size("weights", weights->size(), estimate.size());
  return kAsk(RowRule{{view(estimate), view(se), view(covariates), view(group), view(df)},
                      view(weights),
                      levels,
                      std::numeric_limits<std::int32_t>::max()});
}

py::object ask_all_usable(const RowRule& rule) { return py::bool_(rule.all_usable()); }

py::object ask_first_fault(const RowRule& rule) {
  const std::optional<Fault> fault = rule.first_fault();
  if (!fault) return py::none();
  return py::make_tuple(fault->column, fault->covariate, fault->rule, fault->row, fault->value);
}

py::object ask_uses(const RowRule& rule) {
  Array<std::uint8_t> uses(static_cast<py::ssize_t>(rule.rows.se.size()));
  rule.classify({reinterpret_cast<Use*>(uses.mutable_data()), rule.rows.se.size()});
  return uses;
}

py::object count_fault(const std::string& likelihood, const Doubles& counts) {
  const std::optional<CountFault> fault =
      first_count_fault(likelihood_named(likelihood), view(counts));
  if (!fault) return py::none();
  return py::make_tuple(fault->row, fault->column, fault->rule);
}

py::tuple estimates_of_counts(const std::string& name, const Doubles& counts) {
  const Likelihood likelihood = likelihood_named(name);
  require_size("a row of counts", counts.shape(1), counts_in_a_row(likelihood));
  Doubles estimate(counts.shape(0)), se(counts.shape(0));
  plain_estimates(likelihood, view(counts), estimate.mutable_data(), se.mutable_data());
  return py::make_tuple(estimate, se);
}

}  // namespace

void register_rows(py::module_ module) {
  module.attr("USABLE") = static_cast<int>(Use::kUsable);
  module.attr("MISSING") = static_cast<int>(Use::kMissing);
  module.attr("EXACT") = static_cast<int>(Use::kExact);
  module.attr("UNINFORMATIVE") = static_cast<int>(Use::kUninformative);
  module.def("all_usable", &with_rule<ask_all_usable>);
  module.def("first_fault", &with_rule<ask_first_fault>);
  module.def("uses", &with_rule<ask_uses>);
  module.def("first_count_fault", &count_fault);
  module.def("plain_estimates", &estimates_of_counts);
  module.def("within_limits", py::vectorize(within_limits));
}

}  // namespace empbayes::bindings
