#include "fit/keyed_sums.hpp"

namespace empbayes::fitting {

std::size_t KeyedSums::append(std::uint64_t key) {
  if (2 * size() >= slots_.size()) {
    slots_.assign(4 * slots_.size(), 0);
    for (std::size_t i = 0; i < size(); ++i) slots_[slot_of(keys_[i])] = i + 1;
    values_.reserve(slots_.size() / 2 * width_);
  }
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
