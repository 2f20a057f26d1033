// What a model's summary should say of its fit.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/description.hpp"

namespace empbayes::fitting {

// `levels` has each covariate's number of them, or 0 for a number.
std::vector<std::string> notes_on(const FitRecord& record, std::span<const std::size_t> levels);

}  // namespace empbayes::fitting
