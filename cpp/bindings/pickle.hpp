// Pickling for structs that list their members in `fields(visit)`, so that a pass and its sums can
// travel between the processes of one fit. The bytes are not a storage format.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "bindings.hpp"

namespace empbayes::bindings {

// Calls copy(address, bytes) on each plain part of `value`; a vector's size goes first.
template <class T>
void walk_bytes(T& value, const auto& copy) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    copy(&value, sizeof value);
  } else if constexpr (requires { value.resize(0); }) {
    std::size_t size = value.size();
    copy(&size, sizeof size);
    value.resize(size);
    if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
      if (size > 0) copy(value.data(), size * sizeof(typename T::value_type));
    } else {
      for (auto& element : value) walk_bytes(element, copy);
    }
  } else {
    value.fields([&](auto&... members) { (walk_bytes(members, copy), ...); });
  }
}

template <class T>
auto pickle_fields() {
  return py::pickle(
      [](T value) {
        std::string bytes;
        walk_bytes(value, [&](const void* from, std::size_t size) {
          bytes.append(static_cast<const char*>(from), size);
        });
        return py::bytes(bytes);
      },
      [](const py::bytes& state) {
        std::string_view rest = state;
        T value;
        walk_bytes(value, [&](void* to, std::size_t size) {
          if (size > rest.size()) throw std::invalid_argument("the pickle is cut short");
          std::memcpy(to, rest.data(), size);
          rest.remove_prefix(size);
        });
        return value;
      });
}

}  // namespace empbayes::bindings
