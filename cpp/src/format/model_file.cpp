// The members of Model that read and write its file.
#include <stdexcept>

#include "empbayes/model.hpp"
#include "format/files.hpp"
#include "format/format.hpp"
#include "model/row_preparer.hpp"

namespace empbayes {

Model Model::load(const std::filesystem::path& path) {
  try {
    return Model(parse_model(read_file(path, kLargestFile)));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument("cannot load the model in " + path.string() + ": " + error.what());
  }
}

Model Model::from_json(std::string_view text) {
  try {
    return Model(parse_model(text));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(std::string("cannot load the model: ") + error.what());
  }
}

void Model::save(const std::filesystem::path& path) const { replace_file(path, to_json()); }

std::string Model::to_json() const { return format_model(description(), preparer().parameters()); }

}  // namespace empbayes
