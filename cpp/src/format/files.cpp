#include "format/files.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>

#include "support/parallel.hpp"
#include "support/require.hpp"

namespace empbayes {
namespace {

namespace fs = std::filesystem;

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

void require_success(bool succeeded, const char* action, const fs::path& path) {
  if (succeeded) return;
  throw fs::filesystem_error(action, path, std::error_code(errno, std::generic_category()));
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t most_bytes) {
  const std::string too_large = "it is larger than " + std::to_string(most_bytes >> 20U) + " MiB";
  const File file(std::fopen(path.c_str(), "rb"));
  require_success(file != nullptr, "cannot read", path);
  std::string contents;
  if (fs::is_regular_file(path)) {  // a pipe's size is not known ahead
    const auto size = fs::file_size(path);
    require(size <= most_bytes, too_large);
    contents.reserve(size);
  }
  std::array<char, 16384> chunk{};
  while (std::feof(file.get()) == 0) {
    contents.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
    check_interrupt();
    require_success(std::ferror(file.get()) == 0, "cannot read", path);
    require(contents.size() <= most_bytes, too_large);
  }
  return contents;
}

void replace_file(const fs::path& path, std::string_view contents) {
  const fs::file_status old = fs::status(path);
  if (fs::exists(old) && !fs::is_regular_file(old)) {
    throw std::invalid_argument("path must be a regular file; got " + path.string());
  }
  const fs::path target = fs::exists(old) ? fs::canonical(path) : path;
  const fs::path draft =
      target.parent_path() / (".empbayes-" + std::to_string(std::random_device()()) + ".tmp");
  const File file(std::fopen(draft.c_str(), "wbx"));
  require_success(file != nullptr, "cannot write", path);
  try {
    if (fs::exists(old)) fs::permissions(draft, old.permissions());
    const bool written =
        std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
        std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0;
    require_success(written && std::rename(draft.c_str(), target.c_str()) == 0, "cannot write",
                    path);
  } catch (...) {
    std::remove(draft.c_str());
    throw;
  }
}

}  // namespace empbayes
