// Model files mean the same on every platform, and are read and written there.
#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "engine_fixture.hpp"
#include "score_table.hpp"

namespace {

namespace fs = std::filesystem;
using empbayes::Model;

std::vector<double> numbers(const std::string& line) {
  std::istringstream words(line);
  std::vector<double> values;
  for (std::string word; words >> word;) values.push_back(std::strtod(word.c_str(), nullptr));
  return values;
}

// Absolute for a score below 1, and relative above.
double difference(double score, double expected) {
  if (score == expected || (std::isnan(score) && std::isnan(expected))) return 0.0;
  return std::abs(score - expected) / std::max(1.0, std::abs(expected));
}

void check_scores(const fs::path& table) {
  const auto model = Model::load(fs::path(table).replace_extension(".json"));
  const std::size_t inputs =
      kLeadingColumns + model.covariate_names().size() + count_columns(model);
  std::ifstream file(table);
  std::string line;
  std::getline(file, line);
  std::size_t scored = 0;
  double largest = 0.0;
  while (std::getline(file, line)) {
    const std::vector<double> values = numbers(line);
    BOOST_REQUIRE_EQUAL(values.size(), inputs + kScoreNames.size());
    const auto scores = score_line(model, {values.data(), values.data() + inputs});
    for (std::size_t k = 0; k < scores.size(); ++k) {
      const double error = difference(scores[k], values[inputs + k]);
      BOOST_TEST_INFO(table << ": " << kScoreNames[k] << " of " << line);
      BOOST_TEST(error <= 1e-12);
      largest = std::max(largest, error);
    }
    scored += std::isfinite(scores[0]) ? 1 : 0;
  }
  BOOST_TEST(scored >= 20U, table << " has too few rows with a result");
  BOOST_TEST_MESSAGE(table.filename() << " differs by at most " << largest);
}

struct Folder {
  Folder() { fs::create_directory(path); }
  ~Folder() { fs::remove_all(path); }

  fs::path path =
      fs::temp_directory_path() / ("empbayes-" + std::to_string(std::random_device()()));
};

}  // namespace

BOOST_AUTO_TEST_SUITE(saved_models)

BOOST_AUTO_TEST_CASE(each_gives_the_scores_that_are_kept_beside_it) {
  std::size_t tables = 0;
  for (const auto& entry : fs::recursive_directory_iterator(EMPBAYES_SOURCE_DIR "/tests")) {
    if (entry.path().extension() != ".scores") continue;
    ++tables;
    engine_fixture::for_each_isa([&] { check_scores(entry.path()); });
  }
  BOOST_TEST(tables > 0U);
}

BOOST_AUTO_TEST_CASE(saving_replaces_a_file_of_any_name_and_leaves_no_draft) {
  const Folder folder;
  const fs::path path = folder.path / u8"modèle 模型.json";
  const Model model(empbayes::Prior{{1.0}, {0.0}, {1.0}});
  Model().save(path);
  model.save(path);
  BOOST_TEST(Model::load(path).to_json() == model.to_json());
  BOOST_TEST(fs::file_size(path) == model.to_json().size());  // line ends are not translated
  BOOST_CHECK_THROW(model.save(folder.path / "absent" / "model.json"), std::system_error);
  BOOST_CHECK_THROW(model.save(folder.path), std::invalid_argument);
  BOOST_TEST(std::distance(fs::directory_iterator(folder.path), fs::directory_iterator()) == 1);
}

BOOST_AUTO_TEST_CASE(one_fitted_on_logs_gives_ratios_and_signs_about_one) {
  const Model plain(empbayes::Prior{{1.0}, {0.0}, {1.0}, 0.3});
  std::string text = plain.to_json();
  text.replace(text.find("identity", text.find("transform")), 8, "log");
  const Model ratios = Model::from_json(text);
  BOOST_TEST((ratios.is_for_ratios() && !plain.is_for_ratios() && !ratios.is_for_proportions()));

  const std::vector<double> estimate{-0.7}, se{0.5};
  const empbayes::Rows rows{.estimate = estimate, .se = se};
  const auto logs = plain.posterior(estimate[0], se[0]);
  const auto row = ratios.posterior(estimate[0], se[0]);
  BOOST_TEST(difference(row.mean(), std::exp(logs.mean())) <= 1e-14);
  BOOST_TEST(difference(row.quantile(0.1), std::exp(logs.quantile(0.1))) <= 1e-14);
  BOOST_TEST(row.lfdr() == logs.lfdr());
  BOOST_TEST(row.lfsr() == logs.lfsr());
  BOOST_TEST(ratios.posterior(rows).lfsr()[0] == logs.lfsr());
  std::vector<double> sd(1), positive(1);
  ratios.score(rows, {.sd = sd, .prob_positive = positive});
  BOOST_TEST(difference(sd[0], row.mean() * logs.sd()) <= 1e-14);
  BOOST_TEST(positive[0] == logs.sf(0.0));
}

BOOST_AUTO_TEST_SUITE_END()
