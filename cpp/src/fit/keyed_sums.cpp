#include "fit/keyed_sums.hpp"

namespace empbayes::fitting {

// Each key's first slot, and then the key in it, are read in loops with no branch on what they
// hold, so that the cache misses overlap.
void KeyedSums::place_all(std::span<const std::uint64_t> keys, std::size_t* positions) {
  if (keys.empty()) return;
  place(keys[0]);  // so that position 0 can stand in for an empty slot
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::uint32_t slot = slots_[home_of(keys[i])];
    positions[i] = slot - static_cast<std::uint32_t>(slot != 0);
  }
  for (std::size_t i = 0; i < keys.size(); ++i) {
    positions[i] = 2 * positions[i] + static_cast<std::size_t>(keys_[positions[i]] != keys[i]);
  }
  for (std::size_t i = 0; i < keys.size(); ++i) {
    positions[i] = positions[i] % 2 == 0 ? positions[i] / 2 : place(keys[i]);
  }
}

void KeyedSums::grow() {
  slots_.assign(4 * slots_.size(), 0);
  for (std::size_t i = 0; i < size(); ++i) {
    std::size_t at = home_of(keys_[i]);
    while (slots_[at] != 0) at = after(at);
    slots_[at] = i + 1;
  }
  keys_.reserve(slots_.size() / 2);
  values_.reserve(slots_.size() / 2 * width_);
}

std::size_t KeyedSums::append(std::uint64_t key) {
  if (2 * size() >= slots_.size()) grow();
  slots_[slot_of(key)] = size() + 1;
  keys_.push_back(key);
  values_.resize(size() * width_);
  return size() - 1;
}

void KeyedSums::merge(const KeyedSums& other) {
  for (std::size_t i = 0; i < other.size(); ++i) {
    double* to = (*this)[place(other.key(i))];
    for (std::size_t j = 0; j < width_; ++j) to[j] += other[i][j];
  }
}

}  // namespace empbayes::fitting
