// The model file, as docs/model-format.md describes it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "model/definition.hpp"

namespace empbayes {

inline constexpr std::size_t kFormatVersion = 1;
inline constexpr std::size_t kLargestFile = std::size_t{1} << 29U;  // bytes
inline constexpr std::size_t kMostPriors = 1'000'000;

// Both validate, and throw std::invalid_argument naming the fault.
Definition parse_model(std::string_view text);
std::string format_model(const Description& description, const Parameters& parameters);

}  // namespace empbayes
