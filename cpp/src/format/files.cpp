#include "format/files.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>

#if defined(_WIN32)
#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>
#else
#include <unistd.h>
#endif

#include "support/parallel.hpp"
#include "support/require.hpp"

namespace empbayes {
namespace {

namespace fs = std::filesystem;

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

// `create` fails if the file exists.
#if defined(_WIN32)
File open_to_read(const fs::path& path) { return File(_wfopen(path.c_str(), L"rb")); }

File create(const fs::path& path) {  // not every C runtime for Windows knows the mode "x"
  const int descriptor =
      _wopen(path.c_str(), _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY, _S_IREAD | _S_IWRITE);
  return File(descriptor < 0 ? nullptr : _fdopen(descriptor, "wb"));
}

bool flush_to_disk(std::FILE* file) {
  return std::fflush(file) == 0 && _commit(_fileno(file)) == 0;
}
#else
File open_to_read(const fs::path& path) { return File(std::fopen(path.c_str(), "rb")); }
File create(const fs::path& path) { return File(std::fopen(path.c_str(), "wbx")); }
bool flush_to_disk(std::FILE* file) { return std::fflush(file) == 0 && fsync(fileno(file)) == 0; }
#endif

std::string utf8(const fs::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

void require_success(bool succeeded, const char* action, const fs::path& path) {
  if (succeeded) return;
  throw fs::filesystem_error(action, path, std::error_code(errno, std::generic_category()));
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t most_bytes) {
  const std::string too_large = "it is larger than " + std::to_string(most_bytes >> 20U) + " MiB";
  const File file = open_to_read(path);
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
    throw std::invalid_argument("path must be a regular file; got " + utf8(path));
  }
  const fs::path target = fs::exists(old) ? fs::canonical(path) : path;
  const fs::path draft =
      target.parent_path() / (".empbayes-" + std::to_string(std::random_device()()) + ".tmp");
  File file = create(draft);
  require_success(file != nullptr, "cannot write", path);
  try {
    if (fs::exists(old)) fs::permissions(draft, old.permissions());
    const bool written =
        std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size();
    require_success(written && flush_to_disk(file.get()), "cannot write", path);
    file.reset();  // Windows neither renames nor removes an open file
    std::error_code error;
    fs::rename(draft, target, error);
    if (error) throw fs::filesystem_error("cannot write", path, error);
  } catch (...) {
    file.reset();
    std::error_code ignored;
    fs::remove(draft, ignored);
    throw;
  }
}

}  // namespace empbayes
