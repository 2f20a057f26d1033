// Usage: score MODEL.json < rows
//
// Reads lines of `estimate se` and prints `mean sd`. If the model has covariates they follow the
// se, in its order, and if it has groups the rest of the line is the group's label. A category is
// its label, in double quotes if that has spaces.
#include <cstdlib>
#include <empbayes/empbayes.hpp>
#include <iomanip>
#include <iostream>
#include <limits>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

std::string read_word(std::istream& line, const std::string& name) {
  std::string word;
  if (!(line >> std::quoted(word)) || word.empty())
    throw std::invalid_argument(name + " is absent");
  return word;
}

double read_number(std::istream& line, const std::string& name) {
  const std::string word = read_word(line, name);
  char* end = nullptr;
  const double value = std::strtod(word.c_str(), &end);  // unlike >>, it reads nan and inf
  if (*end != '\0') throw std::invalid_argument(name + " must be a number; got " + word);
  return value;
}

empbayes::RowPosterior score(const empbayes::Model& model, const std::string& text) {
  std::istringstream line(text);
  const double estimate = read_number(line, "estimate");
  const double se = read_number(line, "se");
  std::vector<double> covariates;
  for (const std::string& name : model.covariate_names()) {
    const bool numeric = model.category_labels(name).empty();
    covariates.push_back(numeric ? read_number(line, name)
                                 : model.category_code(name, read_word(line, name)));
  }
  std::string group;
  std::getline(line >> std::ws, group);
  return model.posterior(estimate, se, covariates, group);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: score MODEL.json < lines of 'estimate se'\n";
    return 2;
  }
  std::size_t line_number = 0;
  try {
    const auto model = empbayes::Model::load(argv[1]);
    std::ios::sync_with_stdio(false);
    std::cout.precision(std::numeric_limits<double>::max_digits10);
    for (std::string line; std::getline(std::cin, line);) {
      ++line_number;
      line.erase(line.find_last_not_of(" \t\r") + 1);
      if (line.empty()) continue;
      const auto post = score(model, line);
      std::cout << post.mean() << ' ' << post.sd() << '\n';
    }
  } catch (const std::exception& error) {
    std::cerr << "score: ";
    if (line_number > 0) std::cerr << "line " << line_number << ": ";
    std::cerr << error.what() << '\n';
    return 2;
  }
  return std::cout.flush() ? 0 : 1;
}
