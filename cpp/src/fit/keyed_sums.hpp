// Sums for the keys that occur, so that a level or a pair of levels that is absent costs nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace empbayes::fitting {

// Keys keep the order in which they first came.
class KeyedSums {
 public:
  explicit KeyedSums(std::size_t width = 1) : width_(width), slots_(kFirstSlots) {}

  std::size_t size() const { return keys_.size(); }
  std::uint64_t key(std::size_t position) const { return keys_[position]; }
  const std::vector<double>& values() const { return values_; }
  double* operator[](std::size_t position) { return values_.data() + position * width_; }
  const double* operator[](std::size_t position) const {
    return values_.data() + position * width_;
  }

  // The position of any key; a new one starts with sums of 0.
  std::size_t place(std::uint64_t key) {
    const std::uint32_t slot = slots_[slot_of(key)];
    return slot != 0 ? slot - 1 : append(key);
  }
  // The same of several keys, in order, for fewer waits on memory.
  void place_all(std::span<const std::uint64_t> keys, std::size_t* positions);

  void merge(const KeyedSums& other);
  void fields(const auto& visit) { visit(width_, keys_, values_, slots_); }

 private:
  static constexpr std::size_t kFirstSlots = 16;

  // Fibonacci hashing, scaled to the table so that neighbouring keys spread evenly.
  std::size_t home_of(std::uint64_t key) const {
    return (((key * 0x9e3779b97f4a7c15U) >> 32U) * slots_.size()) >> 32U;
  }
  std::size_t after(std::size_t slot) const { return (slot + 1) & (slots_.size() - 1); }
  std::size_t slot_of(std::uint64_t key) const {
    std::size_t at = home_of(key);
    while (slots_[at] != 0 && keys_[slots_[at] - 1] != key) at = after(at);
    return at;
  }
  void grow();
  std::size_t append(std::uint64_t key);

  std::size_t width_;
  std::vector<std::uint64_t> keys_;
  std::vector<double> values_;
  std::vector<std::uint32_t> slots_;  // one more than a key's position, or 0
};

}  // namespace empbayes::fitting
