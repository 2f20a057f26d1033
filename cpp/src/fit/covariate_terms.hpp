// From every group's slopes and levels to a model's terms and its record.
#pragma once

#include <span>

#include "fit/group_fit.hpp"
#include "model/description.hpp"

namespace empbayes::fitting {

void add_covariates(const Settings& settings, std::span<const GroupResult> groups, Moments& moments,
                    FitRecord& record);

}  // namespace empbayes::fitting
