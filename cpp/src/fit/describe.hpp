// From a C++ caller's rows and options to what the dialogue needs.
#pragma once

#include "empbayes/fit.hpp"
#include "fit/group_fit.hpp"
#include "model/description.hpp"

namespace empbayes::fitting {

Description describe(const Rows& rows, const FitOptions& options);
// The default's, for these covariates.
Settings settings_for(const Description& description);

}  // namespace empbayes::fitting
