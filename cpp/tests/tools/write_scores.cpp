// Usage: write_scores NAME.json
//
// Writes NAME.scores, for made-up rows of about unit size over all the groups and categories.
#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>

#include "../score_table.hpp"

namespace {

constexpr int kRows = 60;

// Spread evenly over [-1, 1], in an order that depends on `stride`.
double spread(int row, int stride) { return (row * stride % 61 - 30) / 30.0; }
double rounded(double value) { return std::round(256 * value) / 256; }  // so that it prints short

std::vector<double> inputs(const empbayes::Model& model, int row) {
  const std::size_t groups = model.group_labels().size();
  std::vector<double> line{rounded(4 * spread(row, 7)), rounded(std::exp(2 * spread(row, 23) - 1)),
                           row % 5 == 4 ? 3.0 + row : empbayes::Model::kKnownSe,
                           groups == 0 ? 0.0 : static_cast<double>(row % groups)};
  for (const std::string& name : model.covariate_names()) {
    const std::size_t levels = model.category_labels(name).size();
    line.push_back(levels == 0 ? rounded(2 * spread(row, 9 + static_cast<int>(line.size())))
                               : static_cast<double>(row / 2 % levels));
  }
  for (int arm = 0; 2U * arm < count_columns(model); ++arm) {
    const double trials = std::round(std::exp(5 + 3 * spread(row, 23) + arm));
    line.insert(line.end(), {std::floor(trials * (0.2 + 0.2 * spread(row, 7 + 4 * arm))), trials});
  }
  return line;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: write_scores NAME.json\n";
    return 2;
  }
  const auto model = empbayes::Model::load(argv[1]);
  std::ofstream file(std::filesystem::path(argv[1]).replace_extension(".scores"));
  file << std::setprecision(17) << "estimate se df group";
  for (const std::string& name : model.covariate_names()) file << ' ' << std::quoted(name);
  for (std::size_t k = 0; k < count_columns(model); ++k) file << " count";
  for (const char* name : kScoreNames) file << ' ' << name;
  for (int row = 0; row < kRows; ++row) {
    std::vector<double> line = inputs(model, row);
    for (const double score : score_line(model, line)) line.push_back(score);
    for (std::size_t k = 0; k < line.size(); ++k) file << (k == 0 ? '\n' : ' ') << line[k];
  }
  return file << '\n' << std::flush ? 0 : 1;
}
