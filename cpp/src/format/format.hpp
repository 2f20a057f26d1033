// The model file, as docs/reference/model-format.md describes it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "model/definition.hpp"

namespace empbayes {

inline constexpr std::size_t kFormatVersion = 2;
inline constexpr std::size_t kLargestFile = std::size_t{1} << 29U;  // bytes
inline constexpr std::size_t kMostPriors = 1'000'000;

inline constexpr std::pair<std::string_view, double SeLink::*> kSeLinkFields[] = {
    {"low", &SeLink::low},
    {"high", &SeLink::high},
    {"lower_pole", &SeLink::lower_pole},
    {"upper_pole", &SeLink::upper_pole},
    {"lower_power", &SeLink::lower_power},
    {"upper_power", &SeLink::upper_power},
    {"centre", &SeLink::centre},
    {"variance", &SeLink::variance}};

// Both validate, and throw std::invalid_argument naming the fault.
Definition parse_model(std::string_view text);
std::string format_model(const Description& description, const Parameters& parameters);

}  // namespace empbayes
