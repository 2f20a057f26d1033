#include "format/json_field.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "support/require.hpp"

namespace empbayes {
namespace {

using Json = nlohmann::json;

constexpr int kDeepest = 8;
constexpr std::size_t kMostContainers = 1'000'000;  // arrays, objects and their keys
constexpr std::size_t kMostValues = 50'000'000;
constexpr std::size_t kLongestQuote = 60;

const Json& json_at(const void* value) { return *static_cast<const Json*>(value); }

// Checks the limits before anything is built, since a parsed value takes far more room than its
// text. Returns the number of keys.
std::size_t scan(std::string_view text) {
  std::size_t containers = 0;
  std::size_t keys = 0;
  std::size_t values = 0;
  int depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    require(next != '\0', "it is not JSON in UTF-8: it holds a zero byte");
    if (next == '"') quoted = !quoted;
    if (quoted) {
      if (next == '\\') ++at;
    } else if (next == '[' || next == '{') {
      ++containers;
      require(++depth <= kDeepest, "it nests more than 8 levels deep");
    } else if (next == ']' || next == '}') {
      depth = std::max(depth - 1, 0);
    } else {
      keys += next == ':' ? 1 : 0;
      values += next == ',' ? 1 : 0;
    }
  }
  require(containers + keys <= kMostContainers, "it has over a million arrays, objects and keys");
  require(values <= kMostValues, "it has over 50 million values");
  require(depth == 0 && !quoted, "it is truncated, or is not JSON");
  return keys;
}

std::size_t count_keys(const Json& value) {
  if (!value.is_structured()) return 0;
  std::size_t keys = value.is_object() ? value.size() : 0;
  for (const Json& child : value) keys += count_keys(child);
  return keys;
}

// A file's own text, made safe and short enough for a message.
std::string excerpt(std::string_view text, std::size_t longest = kLongestQuote) {
  std::string shown(text.substr(0, longest));
  std::replace_if(shown.begin(), shown.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return text.size() > longest ? shown + "..." : shown;
}

// Such as ".moments.mean[0]". Only a failure needs it, so it is searched for, not carried along.
std::optional<std::string> path_to(const Json& target, const Json& from) {
  if (&from == &target) return "";
  if (!from.is_structured()) return std::nullopt;
  for (auto child = from.begin(); child != from.end(); ++child) {
    const auto rest = path_to(target, *child);
    if (!rest) continue;
    if (from.is_object()) return '.' + excerpt(child.key()) + *rest;
    return '[' + std::to_string(child - from.begin()) + ']' + *rest;
  }
  return std::nullopt;
}

}  // namespace

struct JsonField::Document {
  Json root;
};

JsonField::JsonField(std::shared_ptr<const Document> document, const void* value)
    : document_(std::move(document)), value_(value) {}

JsonField JsonField::parse(std::string_view text) {
  const std::size_t keys = scan(text);
  auto document = std::make_shared<Document>(Document{nullptr});
  try {
    document->root = Json::parse(text.begin(), text.end());
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();  // "[json.exception.NAME] cause"
    throw std::invalid_argument("it is not JSON: " +
                                excerpt(cause.substr(cause.find(' ') + 1), 3 * kLongestQuote));
  }
  require(count_keys(document->root) == keys, "an object repeats a key");
  return {document, &document->root};
}

void JsonField::require_within_limits(std::string_view text) { scan(text); }

void JsonField::refuse(std::string_view expected) const {
  const Json& value = json_at(value_);
  const std::string path = path_to(value, document_->root).value_or("");
  std::string message = (path.empty() ? "the file" : path.substr(1)) + " must ";
  message += expected;
  if (!value.is_structured()) message += "; got " + excerpt(value.dump());
  throw std::invalid_argument(message);
}

bool JsonField::is_null() const { return json_at(value_).is_null(); }
bool JsonField::is_text() const { return json_at(value_).is_string(); }

bool JsonField::has(std::string_view key) const { return json_at(value_).contains(key); }

void JsonField::require_keys(std::initializer_list<std::string_view> keys,
                             std::initializer_list<std::string_view> optional) const {
  if (!json_at(value_).is_object()) refuse("be an object");
  for (const std::string_view key : keys) (*this)[key];
  for (const auto& item : json_at(value_).items()) {
    if (std::ranges::count(keys, item.key()) + std::ranges::count(optional, item.key()) == 0) {
      refuse("not have the unknown key \"" + excerpt(item.key()) + '"');
    }
  }
}

JsonField JsonField::operator[](std::string_view key) const {
  if (!has(key)) refuse("have the key \"" + std::string(key) + '"');
  return {document_, &*json_at(value_).find(key)};
}

std::size_t JsonField::array_size() const {
  if (!json_at(value_).is_array()) refuse("be an array");
  return json_at(value_).size();
}

JsonField JsonField::element(std::size_t index) const {
  return {document_, &json_at(value_)[index]};
}

bool JsonField::flag() const {
  if (!json_at(value_).is_boolean()) refuse("be true or false");
  return json_at(value_).get<bool>();
}

double JsonField::number() const {
  const Json& value = json_at(value_);
  if (value.is_number()) return value.get<double>();
  if (value == "inf") return HUGE_VAL;
  if (value == "-inf") return -HUGE_VAL;
  if (value == "nan") return std::numeric_limits<double>::quiet_NaN();
  refuse("be a number");
}

std::size_t JsonField::count() const {
  const Json& value = json_at(value_);
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > std::uint64_t{1} << 53U) {
    refuse("be an integer from 0 to 2^53");
  }
  return value.get<std::size_t>();
}

std::string JsonField::text() const {
  if (!json_at(value_).is_string()) refuse("be a string");
  return json_at(value_).get<std::string>();
}

Label JsonField::label() const {
  const Json& value = json_at(value_);
  if (value.is_string()) return text();
  if (value.is_boolean()) return flag();
  if (value.is_number_float()) return number();
  if (value.is_number_unsigned()) return value.get<std::uint64_t>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  refuse("be a string, a number, true or false");
}

std::string json_string(std::string_view text) {
  try {
    return Json(text).dump();
  } catch (const Json::exception&) {
    throw std::invalid_argument("names and labels must be UTF-8; got " + excerpt(text));
  }
}

}  // namespace empbayes
