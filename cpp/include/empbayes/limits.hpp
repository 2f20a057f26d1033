#pragma once

namespace empbayes {

// Fourth powers of these, and of their ratios to ordinary numbers, are finite doubles.
inline constexpr double kLargestValue = 1e60;  // beyond it an estimate is refused, an se infinite
inline constexpr double kSmallestSe = 1e-60;   // below it an se is 0

}  // namespace empbayes
