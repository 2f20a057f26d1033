#include "bindings.hpp"
#include "empbayes/limits.hpp"
#include "kernels/isa.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace empbayes;
  using namespace empbayes::bindings;
  module.attr("LARGEST_VALUE") = kLargestValue;
  module.attr("SMALLEST_SE") = kSmallestSe;

  py::enum_<kernels::Isa>(module, "Isa")
      .value("baseline", kernels::Isa::kBaseline)
      .value("avx2", kernels::Isa::kAvx2)
      .value("avx512", kernels::Isa::kAvx512);
  module.def("widest_isa", &kernels::widest_isa);
  module.def("set_active_isa", &kernels::set_active_isa);

  register_definition(module.def_submodule("definition"));
  register_distributions(module.def_submodule("distributions"));
  register_effects(module.def_submodule("effects"));
  register_fit(module.def_submodule("fit"));
  register_least_squares(module.def_submodule("least_squares"));
  register_local_linear(module.def_submodule("local_linear"));
  register_model(module.def_submodule("model"));
  register_joint(module.def_submodule("joint"));
  register_noise(module.def_submodule("noise"));
  register_rows(module.def_submodule("rows"));
  register_solver(module.def_submodule("solver"));
  register_sorting(module.def_submodule("sorting"));
}
