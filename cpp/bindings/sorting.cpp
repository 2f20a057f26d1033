#include "support/sorting.hpp"

#include "bindings.hpp"
#include "support/require.hpp"

namespace empbayes::bindings {
namespace {

using Positions = Array<std::int64_t>;

Positions order_of(const Positions& codes) {
  Positions order(codes.size());
  {
    const WithoutGil released;
    order_by_code(view(codes), writable(order));
  }
  return order;
}

// `order` is a permutation of the rows.
Doubles gathered(const std::vector<py::array_t<double>>& columns, const Positions& order,
                 int threads) {
  std::vector<StridedColumn> strided;
  for (const py::array& column : columns) {
    require_size("a column", column.shape(0), order.size());
    strided.push_back({static_cast<const char*>(column.data()), column.strides(0)});
  }
  Doubles values({static_cast<py::ssize_t>(columns.size()), order.size()});
  double* out = values.mutable_data();
  {
    const WithoutGil released;
    gather_columns(strided, view(order), out, threads);
  }
  return values;
}

Positions counts_at_most(const Doubles& sorted, const Doubles& values, int threads) {
  Positions counts(values.size());
  std::int64_t* out = counts.mutable_data();
  {
    const WithoutGil released;
    count_at_most(view(sorted), view(values), out, threads);
  }
  return counts;
}

Doubles tallies_of_ends(const Doubles& lower, const Doubles& upper, double density) {
  std::vector<double> tallies;
  {
    const WithoutGil released;
    tallies = tally_ends(view(lower), view(upper), density);
  }
  return to_array(tallies);
}

}  // namespace

void register_sorting(py::module_ module) {
  module.def("by_group", &order_of);
  module.def("gather_columns", &gathered);
  module.def("count_at_most", &counts_at_most);
  module.def("tally_ends", &tallies_of_ends);
}

}  // namespace empbayes::bindings
