// Splits a block into rows that share a prior, as the kernels need. Allocates nothing.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>

#include "kernels/mixture.hpp"
#include "posterior/engine.hpp"

namespace empbayes::posterior {

inline bool has_t_error(const Block& block, std::size_t row) {
  return block.df != nullptr && std::isfinite(block.df[row]);
}

// Copies of some rows of a block, side by side.
class Group {
 public:
  void add(const Block& block, std::size_t row) {
    position_[size_] = static_cast<std::uint16_t>(row);
    estimate_[size_] = block.estimate[row];
    se_[size_] = block.se[row];
    m_[size_] = block.m[row];
    s_[size_] = block.s[row];
    extra_[size_] = block.extra[row];
    zero_odds_[size_] = block.zero_odds == nullptr ? 0.0 : block.zero_odds[row];
    df_[size_] = block.df == nullptr ? HUGE_VAL : block.df[row];
    ++size_;
  }

  void clear() { size_ = 0; }
  std::size_t size() const { return size_; }
  // Where the group's row `index` stands in the block.
  std::size_t position(std::size_t index) const { return position_[index]; }

  kernels::PriorRows rows() const {
    return {size_,
            estimate_.data(),
            se_.data(),
            m_.data(),
            s_.data(),
            extra_.data(),
            zero_odds_.data(),
            size_ > 0 && std::isfinite(df_[0]) ? df_.data() : nullptr};
  }

  // Takes the group's own values from those of the block.
  void gather(const double* from, double* values) const {
    for (std::size_t index = 0; index < size_; ++index) values[index] = from[position_[index]];
  }

  // Puts one value per row of the group in its place in `to`, unless that is null.
  void scatter(const double* values, double* to) const {
    if (to == nullptr) return;
    for (std::size_t index = 0; index < size_; ++index) to[position_[index]] = values[index];
  }

 private:
  std::size_t size_ = 0;
  std::array<std::uint16_t, kBlockRows> position_;
  std::array<double, kBlockRows> estimate_, se_, m_, s_, extra_, zero_odds_, df_;
};

// Sets each output that is not null to NaN, which is what a missing row keeps.
inline void fill_missing(std::size_t size, std::initializer_list<double*> outputs) {
  for (double* output : outputs) {
    if (output != nullptr) std::fill_n(output, size, std::numeric_limits<double>::quiet_NaN());
  }
}

// Calls visit(prior's index, group) once for each prior and kind of error among the rows that are
// not missing.
template <class Visit>
void for_each_group(const Block& block, const Visit& visit) {
  std::array<std::uint64_t, kBlockRows> keys;
  std::size_t count = 0;
  for (std::size_t row = 0; row < block.size; ++row) {
    if (std::isnan(block.estimate[row])) continue;
    const auto kind = 2 * static_cast<std::uint64_t>(block.prior[row]) + has_t_error(block, row);
    keys[count++] = kind * kBlockRows + row;
  }
  const auto end = keys.begin() + count;
  if (!std::is_sorted(keys.begin(), end)) std::sort(keys.begin(), end);
  Group group;
  for (std::size_t index = 0; index < count; ++index) {
    const std::size_t kind = keys[index] / kBlockRows;
    group.add(block, keys[index] % kBlockRows);
    if (index + 1 == count || keys[index + 1] / kBlockRows != kind) {
      visit(kind / 2, group);
      group.clear();
    }
  }
}

}  // namespace empbayes::posterior
