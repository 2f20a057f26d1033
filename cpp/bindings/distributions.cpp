// Tails and quantiles for tests and limits. Importing SciPy's takes longer than a small fit.
#include "support/distributions.hpp"

#include "bindings.hpp"

namespace empbayes::bindings {

void register_distributions(py::module_ module) {
  module.def("normal_cdf", py::vectorize(distributions::normal_cdf));
  module.def("normal_quantile", py::vectorize(distributions::normal_quantile));
  module.def("t_cdf", py::vectorize(distributions::t_cdf));
  module.def("t_quantile", py::vectorize(distributions::t_quantile));
  module.def("chi_square_cdf", py::vectorize(distributions::chi_square_cdf));
  module.def("chi_square_tail", py::vectorize(distributions::chi_square_tail));
  module.def("beta_tail", py::vectorize(distributions::beta_tail));
}

}  // namespace empbayes::bindings
