#include "smoothers/local_linear.hpp"

#include "bindings.hpp"
#include "smoothers/cells.hpp"

namespace empbayes::bindings {
namespace {

using namespace smoothers;
using Offsets = Array<std::int64_t>;

constexpr py::ssize_t kCellFields = sizeof(Cell) / sizeof(double);

CellsView view_cells(const Offsets& offsets, const Doubles& table) {
  return {view(offsets),
          {reinterpret_cast<const Cell*>(table.data()),
           static_cast<std::size_t>(table.size() / kCellFields)}};
}

py::tuple to_tuple(const Cells& cells) {
  const Doubles table({std::ssize(cells.cells), kCellFields},
                      reinterpret_cast<const double*>(cells.cells.data()));
  return py::make_tuple(to_array(cells.offsets), table);
}

py::tuple to_tuple(const Curves& curves) {
  return py::make_tuple(to_array(curves.offsets), to_array(curves.x), to_array(curves.value),
                        to_array(curves.bandwidth));
}

template <class Work>
auto released(const Work& work) {
  const WithoutGil unlocked;
  return work();
}

}  // namespace

void register_local_linear(py::module_ module) {
  py::enum_<Kernel>(module, "Kernel")
      .value("epanechnikov", Kernel::epanechnikov)
      .value("triangular", Kernel::triangular)
      .value("uniform", Kernel::uniform);

  module.def("summarise", [](const Offsets& offsets, const Doubles& x, const Doubles& y,
                             const std::optional<Doubles>& weights, const Doubles& lowest,
                             const Doubles& highest, const Offsets& count) {
    const CellGrids grids{view(lowest), view(highest), view(count)};
    return to_tuple(
        released([&] { return summarise(view(offsets), view(x), view(y), view(weights), grids); }));
  });

  module.def("merge", [](const Offsets& first_offsets, const Doubles& first,
                         const Offsets& second_offsets, const Doubles& second) {
    return to_tuple(released([&] {
      return merge(view_cells(first_offsets, first), view_cells(second_offsets, second));
    }));
  });

  module.def("fit",
             [](const Offsets& offsets, const Doubles& cells, Kernel kernel, double mean_bandwidth,
                double variance_bandwidth, bool centred, std::size_t most_nodes, int threads) {
               const LocalLinearOptions options{kernel,  mean_bandwidth, variance_bandwidth,
                                                centred, most_nodes,     threads};
               const auto fit =
                   released([&] { return fit_local_linear(view_cells(offsets, cells), options); });
               return py::make_tuple(to_tuple(fit.mean), to_tuple(fit.variance));
             });
}

}  // namespace empbayes::bindings
