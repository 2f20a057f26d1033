// Values that start on a cache line. A wide load or store across two lines costs twice as much.
#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace empbayes {

template <class T>
struct LineAllocator {
  using value_type = T;
  static constexpr std::align_val_t kLine{64};

  LineAllocator() = default;
  template <class U>
  explicit LineAllocator(const LineAllocator<U>& /*other*/) {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), kLine));
  }
  void deallocate(T* values, std::size_t /*count*/) { ::operator delete(values, kLine); }
  bool operator==(const LineAllocator&) const = default;
};

using AlignedValues = std::vector<double, LineAllocator<double>>;

}  // namespace empbayes
