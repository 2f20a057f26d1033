#include <array>
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <fstream>
#include <numbers>
#include <random>
#include <sstream>
#include <thread>

#include "allocations.hpp"
#include "empbayes/empbayes.hpp"

namespace {

using empbayes::Model;
using empbayes::Status;
using Values = std::vector<double>;
using boost::test_tools::per_element;
using boost::unit_test::tolerance;

constexpr const char* kKeptFile = EMPBAYES_SOURCE_DIR "/tests/data/model_v1.json";
constexpr double kZ975 = 1.959963984540054;

double normal_cdf(double z) { return 0.5 * std::erfc(-z / std::sqrt(2.0)); }

Model standard_normal() { return Model(empbayes::Prior{{1.0}, {0.0}, {1.0}}); }

auto saying(std::string words) {
  return [words = std::move(words)](const std::exception& error) {
    return std::string_view(error.what()).find(words) != std::string_view::npos;
  };
}

// Rows for the kept model, over all its groups, categories and bins.
struct Sample {
  explicit Sample(std::size_t size) {
    std::mt19937_64 random(1);
    std::normal_distribution<double> normal;
    for (std::size_t i = 0; i < size; ++i) {
      estimate.push_back(2 * normal(random));
      se.push_back(i == 300 ? 0.0 : std::exp(normal(random)));
      covariates.insert(covariates.end(), {normal(random), static_cast<double>(i % 2)});
      group.push_back(static_cast<std::int32_t>(i < 600 ? i % 3 : i / 2 % 2));
    }
  }

  empbayes::Rows rows() const { return {estimate, se, covariates, group}; }

  Values estimate, se, covariates;
  std::vector<std::int32_t> group;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(model)

BOOST_AUTO_TEST_CASE(one_row_matches_the_conjugate_normal, *tolerance(1e-9)) {
  const auto post = standard_normal().posterior(3.0, 1.0);  // outlives its model
  const double sd = std::sqrt(0.5);
  BOOST_TEST(post.mean() == 1.5);
  BOOST_TEST(post.sd() == sd);
  BOOST_TEST(post.log_marginal() == -2.25 - 0.5 * std::log(4 * std::numbers::pi));
  BOOST_TEST(post.cdf(1.0) == normal_cdf(-0.5 / sd));
  BOOST_TEST(post.sf(0.0) == normal_cdf(1.5 / sd));
  BOOST_TEST(post.pdf(1.5) == 1 / std::sqrt(std::numbers::pi));
  BOOST_TEST(post.lfsr() == normal_cdf(-1.5 / sd));
  BOOST_TEST(post.lfdr() == 0.0);
  const auto [lower, upper] = post.interval(0.95);
  BOOST_TEST(lower == 1.5 - kZ975 * sd);
  BOOST_TEST(upper == 1.5 + kZ975 * sd);
  BOOST_TEST(post.hpd(0.95).at(0).upper == upper, boost::test_tools::tolerance(1e-6));
  BOOST_TEST(post.region(0.95).at(0).lower == lower, boost::test_tools::tolerance(1e-2));
}

BOOST_AUTO_TEST_CASE(the_kept_file_scores_as_its_numbers_say, *tolerance(1e-13)) {
  const auto model = Model::load(kKeptFile);
  BOOST_TEST(model.covariate_names() == (std::vector<std::string>{"x", "kind"}), per_element());
  const std::array covariates{1.5, model.category_code("kind", "b c")};
  // In Zürich m = 1 - 2 (x - 1) + 0.75, s^2 = se exp(index^2 / 4), the extra variance is 0.25
  // and G is N(0, 1).
  const double m = 0.75;
  const double index = 0.5 + 1.5 + 2 * std::log(0.7);
  const double variance = 0.7 * std::exp(index * index / 4) + 0.25;
  const double weight = variance / (variance + 0.49);
  const auto post = model.posterior(0.4, 0.7, covariates, "Zürich");
  BOOST_TEST(post.mean() == m + weight * (0.4 - m));
  BOOST_TEST(post.sd() == 0.7 * std::sqrt(weight));
  BOOST_TEST(model.posterior(0.4, 3.0, covariates, "Zürich").mean() == 0.4);  // the flat bin
  BOOST_TEST(model.posterior(0.4, 0.7, covariates, "no rows").sd() == 0.7);
  BOOST_TEST(model.group_code("17") == 0);
  BOOST_TEST(model.category_code("kind", "2.5") == 0.0);
}

BOOST_AUTO_TEST_CASE(rows_batches_and_threads_give_the_same_bits) {
  const auto model = Model::load(kKeptFile);
  const Sample sample(10000);
  Values mean(10000), sd(10000);
  model.score(sample.rows(), {.mean = mean, .sd = sd}, {.threads = 2});
  const auto batch = model.posterior(sample.rows(), 1);
  BOOST_TEST(batch.mean() == mean, per_element());
  BOOST_TEST(batch.sd() == sd, per_element());
  const auto tail = batch.sf(0.5);
  const auto ends = batch.interval(0.8);
  for (std::size_t i = 0; i < 1100; ++i) {
    const auto row = model.posterior(sample.estimate[i], sample.se[i],
                                     {&sample.covariates[2 * i], 2}, sample.group[i]);
    BOOST_TEST((row.mean() == mean[i] && row.sd() == sd[i] && row.sf(0.5) == tail[i]));
    BOOST_TEST(row.interval(0.8).lower == ends.lower[i]);
  }
}

BOOST_AUTO_TEST_CASE(threads_share_a_model_and_a_posterior) {
  const auto model = Model::load(kKeptFile);
  const Sample sample(700);
  const auto shared = model.posterior(sample.rows());
  const auto work = [&] {
    return std::pair(shared.mean(), model.posterior(sample.rows()).region().upper);
  };
  std::pair<Values, Values> theirs;
  std::thread other([&] { theirs = work(); });
  const auto ours = work();
  other.join();
  BOOST_TEST((ours == theirs));
}

BOOST_AUTO_TEST_CASE(a_rows_mean_and_sd_allocate_nothing) {
  const std::size_t at_start = allocations_so_far();
  const auto model = Model::load(kKeptFile);
  const Sample sample(1);
  const std::size_t before = allocations_so_far();
  if (before == at_start) return;  // Valgrind has replaced the counting operator new
  const auto post = model.posterior(0.4, 0.7, sample.covariates, "17", 5.0);
  std::array<double, 1> mean{};
  model.score(sample.rows(), {.mean = mean});
  const double sum = post.mean() + post.sd() + mean[0];
  const std::size_t after = allocations_so_far();
  BOOST_TEST(after == before);
  BOOST_TEST(std::isfinite(sum));
}

BOOST_AUTO_TEST_CASE(a_bad_row_gets_a_status_and_the_batch_goes_on) {
  const auto model = Model::load(kKeptFile);
  Sample sample(10);
  Values df(10, 8.0), mean(10), lower(10);
  sample.estimate[1] = NAN;
  sample.estimate[2] = INFINITY;
  sample.se[3] = -1;
  sample.covariates[2 * 4 + 1] = model.category_code("kind", "unseen");
  sample.group[5] = model.group_code("unseen");
  sample.group[6] = empbayes::kMissingGroup;
  df[7] = 0;
  sample.covariates[16] = -INFINITY;
  auto rows = sample.rows();
  rows.df = df;
  std::vector<Status> status(10);
  BOOST_TEST(model.score(rows, {.mean = mean, .lower = lower, .status = status}) == 8U);
  using enum Status;
  BOOST_TEST((status == std::vector{kOk, kMissing, kBadEstimate, kBadSe, kBadCovariate, kBadGroup,
                                    kMissing, kBadDf, kBadCovariate, kOk}));
  for (std::size_t i = 0; i < 10; ++i) {
    BOOST_TEST(std::isnan(mean[i]) == (status[i] != kOk));
    BOOST_TEST(std::isnan(lower[i]) == (status[i] != kOk));
  }
}

BOOST_AUTO_TEST_CASE(errors_name_the_argument_the_row_and_the_value) {
  using Error = std::invalid_argument;
  const auto plain = standard_normal();
  const auto grouped = Model::load(kKeptFile);
  const Values two{0.0, 1.0};
  const Values negative{1.0, -0.5};
  const std::vector<std::string> labels{"17", "Bern"};
  Values one(1);
  BOOST_CHECK_EXCEPTION(plain.posterior(two, negative), Error,
                        saying("se must not be negative; row 1 is -0.5"));
  BOOST_CHECK_EXCEPTION(plain.posterior(two, one), Error, saying("se must have 2 values; got 1"));
  BOOST_CHECK_EXCEPTION(plain.posterior(INFINITY, 1.0), Error, saying("estimate must be finite"));
  BOOST_CHECK_EXCEPTION(plain.posterior(0.0, 1.0, two), Error, saying("covariates must have 0"));
  BOOST_CHECK_EXCEPTION(plain.posterior(0.0, 1.0, {}, 1), Error, saying("group must have 0"));
  BOOST_CHECK_EXCEPTION(plain.posterior(0.0, 1.0).interval(95), Error, saying("level"));
  BOOST_CHECK_EXCEPTION(plain.posterior(two, two).quantile(negative), Error,
                        saying("row 1 is -0.5"));
  BOOST_CHECK_EXCEPTION(plain.score({two, two}, {.sd = one}), Error, saying("outputs.sd"));
  BOOST_CHECK_EXCEPTION(plain.score({two, two}, {}, {.threads = -1}), Error, saying("threads"));
  BOOST_CHECK_EXCEPTION(grouped.posterior(0.0, 1.0, two), Error, saying("group must have 1"));
  BOOST_CHECK_EXCEPTION(grouped.posterior(two, two, Values(4), labels), Error,
                        saying("row 1 is 'Bern'"));
  BOOST_CHECK_EXCEPTION(Model(empbayes::Prior{{0.5}, {0.0}, {1.0}}), Error, saying("sum to 1"));
}

BOOST_AUTO_TEST_CASE(svalues_average_the_smaller_lfsr_and_share_ties, *tolerance(1e-12)) {
  const Values estimate{1.0, NAN, -2.0, -1.0};
  const auto svalue = Model().posterior(estimate, Values(4, 1.0)).svalue();
  BOOST_TEST(svalue[2] == normal_cdf(-2));
  BOOST_TEST(svalue[0] == (normal_cdf(-2) + 2 * normal_cdf(-1)) / 3);
  BOOST_TEST(svalue[3] == svalue[0]);
  BOOST_TEST(std::isnan(svalue[1]));
}

BOOST_AUTO_TEST_CASE(the_kept_file_is_rewritten_once_and_no_prefix_of_it_loads) {
  std::ostringstream contents;
  contents << std::ifstream(kKeptFile).rdbuf();
  const std::string text = contents.str();
  const std::string rewritten = Model::from_json(text).to_json();
  BOOST_TEST(Model::from_json(rewritten).to_json() == rewritten);
  for (std::size_t size = 0; size + 1 < text.size(); ++size) {
    BOOST_CHECK_THROW(Model::from_json(std::string_view(text).substr(0, size)),
                      std::invalid_argument);
  }
  BOOST_CHECK_THROW(Model::load(std::string(kKeptFile) + ".absent"), std::system_error);
}

BOOST_AUTO_TEST_SUITE_END()
