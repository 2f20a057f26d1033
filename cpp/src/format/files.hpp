// Whole-file reading and writing. The system's refusals are std::filesystem::filesystem_error.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace empbayes {

// Throws std::invalid_argument past `most_bytes`.
std::string read_file(const std::filesystem::path& path, std::size_t most_bytes);

// Writes beside the file, flushes to disk and renames, so that a reader, or a crash, finds the old
// contents or the new. An existing file keeps its permissions, and a link its place.
void replace_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace empbayes
