// Strict, bounded reading of JSON: every fault is a std::invalid_argument that says where it is.
#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/description.hpp"

namespace empbayes {

// A value in a parsed document, which it keeps alive.
class JsonField {
 public:
  // Refuses text that nests deeply, holds very many containers, or repeats a key.
  static JsonField parse(std::string_view text);
  static void require_within_limits(std::string_view text);

  bool is_null() const;
  bool is_text() const;
  bool has(std::string_view key) const;
  // Refuses anything but an object with these keys, and no others but the optional ones.
  void require_keys(std::initializer_list<std::string_view> keys,
                    std::initializer_list<std::string_view> optional = {}) const;
  JsonField operator[](std::string_view key) const;

  bool flag() const;
  double number() const;      // or one of the strings "inf", "-inf" and "nan"
  std::size_t count() const;  // an integer from 0 to 2^53
  std::string text() const;
  Label label() const;

  std::vector<double> numbers() const { return list<double>(&JsonField::number); }

  // Reads each element of an array.
  template <class T, class Read>
  std::vector<T> list(Read read) const {
    std::vector<T> values;
    const std::size_t size = array_size();
    values.reserve(size);
    for (std::size_t index = 0; index < size; ++index) {
      values.push_back(std::invoke(read, element(index)));
    }
    return values;
  }

  [[noreturn]] void refuse(std::string_view expected) const;

 private:
  struct Document;

  JsonField(std::shared_ptr<const Document> document, const void* value);
  std::size_t array_size() const;
  JsonField element(std::size_t index) const;

  std::shared_ptr<const Document> document_;
  const void* value_;  // a nlohmann::json, whose header stays in the source file
};

// The JSON for a string, which must be UTF-8.
std::string json_string(std::string_view text);

}  // namespace empbayes
