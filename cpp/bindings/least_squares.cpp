// The inner loop of least squares by group.
#include "bindings.hpp"
#include "support/orthogonalise.hpp"

namespace empbayes::bindings {
namespace {

py::tuple orthogonalise_in_place(py::array_t<double, py::array::c_style> columns,
                                 const Array<std::int64_t>& offsets, py::ssize_t pivots,
                                 int threads) {
  const py::ssize_t groups = offsets.size() - 1;
  Doubles rank(groups);
  Doubles last_row({groups, columns.shape(0) - pivots + 1});
  const std::span work(columns.mutable_data(), columns.size());  // refuses a read-only array
  {
    const WithoutGil released;
    orthogonalise(work, view(offsets), static_cast<std::size_t>(pivots), writable(rank),
                  writable(last_row), threads);
  }
  return py::make_tuple(rank, last_row);
}

}  // namespace

void register_least_squares(py::module_ module) {
  module.def("orthogonalise", &orthogonalise_in_place, py::arg("columns").noconvert(),
             py::arg("offsets"), py::arg("pivots"), py::arg("threads"));
}

}  // namespace empbayes::bindings
