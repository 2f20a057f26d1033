// The moderation of estimated standard errors.
#include "likelihood/noise.hpp"

#include "bindings.hpp"
#include "fit/link_forms.hpp"

namespace empbayes::bindings {

void register_noise(py::module_ module) {
  module.attr("NEXT_TO_NO_DF") = kNextToNoDf;
  module.attr("POOLED_DF") = kPooledDf;
  module.attr("LINK_MISFIT") = fitting::kMisfit;
  for (const auto& [name, field] :
       {std::pair("moderated_scale", &ScaledT::scale), std::pair("moderated_df", &ScaledT::df)}) {
    module.def(name, py::vectorize([field = field](double prior_df, double variance, double trend,
                                                   double se, double df) {
                 return moderate({.df = prior_df, .variance = variance, .trend = trend}, se, df).*
                        field;
               }));
  }
}

}  // namespace empbayes::bindings
