// How a model's parts refuse bad numbers.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <limits>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace empbayes {

inline constexpr double kLargestDouble = std::numeric_limits<double>::max();

// The shortest text that reads back as `value`.
inline std::string number_text(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

inline void require(bool holds, std::string_view message) {
  if (!holds) throw std::invalid_argument(std::string(message));
}

// For a member's initialiser.
template <class T>
T validated(T value) {
  validate(value);
  return value;
}

inline void require_size(std::string_view name, std::size_t size, std::size_t expected) {
  if (size == expected) return;
  throw std::invalid_argument(std::string(name) + " must have " + std::to_string(expected) +
                              " values; got " + std::to_string(size));
}

// NaN is within no limits.
inline void require_within(std::string_view name, std::span<const double> values, double least,
                           double most) {
  const auto bad = std::find_if(values.begin(), values.end(),
                                [=](double value) { return !(value >= least && value <= most); });
  if (bad == values.end()) return;
  throw std::invalid_argument(std::string(name) + " must be from " + number_text(least) + " to " +
                              number_text(most) + "; got " + number_text(*bad) + " at position " +
                              std::to_string(bad - values.begin()));
}

}  // namespace empbayes
