#include "smoothers/spline.hpp"

#include <algorithm>

#include "bindings.hpp"

namespace empbayes::bindings {
namespace {

using Ints = Array<std::int64_t>;
using py::ssize_t;

// For an array that is updated in place: a converted copy would take the update instead.
template <class T>
Array<T> unconverted(const py::object& array) {
  if (!py::isinstance<Array<T>>(array))
    throw py::type_error("an output needs its own type and order");
  return array;
}

Doubles zeros(std::vector<ssize_t> shape) {
  Doubles array(std::move(shape));
  std::ranges::fill(writable(array), 0.0);
  return array;
}

// Keeps the arrays of a Python `Curves` alive. A pass only reads them, so they may be read-only.
struct Curves {
  explicit Curves(const py::handle& curves)
      : pieces(curves.attr("pieces")),
        first_node(curves.attr("first_node")),
        low(curves.attr("low")),
        high(curves.attr("high")),
        mean(unconverted<double>(curves.attr("mean"))),
        log_variance(unconverted<double>(curves.attr("log_variance"))),
        error(unconverted<double>(curves.attr("error"))),
        cutoff(unconverted<double>(curves.attr("cutoff"))),
        settled(unconverted<bool>(curves.attr("settled"))),
        fits{view(pieces),    view(first_node), view(low),
             view(high),      writable(mean),   writable(log_variance),
             writable(error), writable(cutoff), writable(settled)} {}

  Ints pieces, first_node;
  Doubles low, high, mean, log_variance, error, cutoff;
  Array<bool> settled;
  spline::Fits fits;
};

Doubles largest(const Doubles& values, const Ints& offsets, ssize_t depth) {
  Doubles found({offsets.size() - 1, depth});
  const auto out = writable(found);
  {
    const WithoutGil unlocked;
    spline::find_largest(view(values), view(offsets), out);
  }
  return found;
}

py::tuple sum_rows(const py::handle& fitted, const Doubles& x, const Doubles& estimate,
                   const Doubles& se, const std::optional<Doubles>& weights, const Ints& offsets,
                   ssize_t depth, bool per_row, int threads) {
  const Curves curves(fitted);
  const ssize_t count = curves.fits.first_node.back();
  Doubles nodes = zeros({count, spline::kSumsPerNode});
  Doubles extremes({curves.pieces.size(), ssize_t{2}, depth});
  Doubles precision = zeros({per_row ? x.size() : 0});
  Doubles residual = zeros({precision.size()});
  const spline::PassResult result{
      {reinterpret_cast<spline::NodeSums*>(nodes.mutable_data()), static_cast<std::size_t>(count)},
      writable(extremes),
      writable(precision),
      writable(residual)};
  {
    const WithoutGil unlocked;
    spline::sum_rows(curves.fits, {view(x), view(estimate), view(se), view(weights)}, view(offsets),
                     result, threads);
  }
  return py::make_tuple(nodes, extremes, precision, residual);
}

void sum_columns(const py::handle& fitted, std::size_t first, const Ints& offsets, const Doubles& x,
                 const Doubles& columns, const py::object& sums) {
  const Curves curves(fitted);
  const auto out = writable(unconverted<double>(sums));
  const WithoutGil unlocked;
  spline::sum_columns(curves.fits, first, view(offsets), view(x), view(columns), out);
}

void update(const py::handle& fitted, const Doubles& nodes, const Doubles& ordinary,
            const Doubles& column_sums, const Doubles& inverse, const Doubles& rank,
            const py::object& step, const py::object& variance, spline::ScaleFit scale,
            int threads) {
  const Curves curves(fitted);
  const std::span sums(reinterpret_cast<const spline::NodeSums*>(nodes.data()), nodes.shape(0));
  const auto steps = writable(unconverted<double>(step));
  const auto variances = writable(unconverted<double>(variance));
  const WithoutGil unlocked;
  spline::update(curves.fits, sums, view(ordinary),
                 {view(column_sums), view(inverse), view(rank), steps, variances}, scale, threads);
}

}  // namespace

void register_spline(py::module_ module) {
  module.attr("LEAST_CUTOFF") = spline::kLeastCutoff;
  module.attr("MOST_PIECES") = spline::kMostPieces;
  module.attr("NODES_PER_PIECE") = spline::kNodesPerPiece;
  py::enum_<spline::ScaleFit>(module, "ScaleFit")
      .value("none", spline::ScaleFit::none)
      .value("constant", spline::ScaleFit::constant)
      .value("spline", spline::ScaleFit::spline);
  module.def("largest", &largest);
  module.def("sum_rows", &sum_rows);
  module.def("sum_columns", &sum_columns);
  module.def("update", &update);
}

}  // namespace empbayes::bindings
