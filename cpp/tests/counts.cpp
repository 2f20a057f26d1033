// Counts, without Python.
#include <array>
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <empbayes/empbayes.hpp>
#include <random>

#include "kernels/counts.hpp"

namespace {

using empbayes::Likelihood;
using Values = std::vector<double>;

// Successes and trials, with rates about 0.2.
Values draw_counts(std::size_t rows) {
  std::mt19937_64 random(rows);
  Values counts;
  for (std::size_t row = 0; row < rows; ++row) {
    const int trials = 5 + static_cast<int>(random() % 20);
    const double rate = 0.1 + 0.2 * std::uniform_real_distribution<double>()(random);
    counts.push_back(std::binomial_distribution<int>(trials, rate)(random));
    counts.push_back(trials);
  }
  return counts;
}

}  // namespace

BOOST_AUTO_TEST_CASE(rows_carry_their_counts) {
  const Values counts = draw_counts(20000);
  const empbayes::Model fitted =
      empbayes::fit({.counts = counts}, {.likelihood = Likelihood::kBinomial});
  const empbayes::Model model = empbayes::Model::from_json(fitted.to_json());
  const Values rows{3, 10, 30'000, 100'000, 11, 10};
  Values mean(3);
  std::array<empbayes::Status, 3> status{};
  BOOST_TEST(model.score({.counts = rows}, {.mean = mean, .status = status}) == 1U);
  BOOST_TEST(std::abs(mean[0] - 0.218) < 0.015);  // by quadrature under the true prior
  BOOST_TEST(std::abs(mean[1] - 0.3) < 0.001);
  BOOST_TEST((status[2] == empbayes::Status::kBadEstimate));

  const empbayes::RowPosterior one = model.posterior_of_counts(std::array{3.0, 10.0});
  BOOST_TEST(one.mean() == mean[0]);
  BOOST_TEST(std::abs(one.cdf(one.interval(0.9).upper) - 0.95) < 1e-9);
  BOOST_CHECK_THROW(model.posterior({.counts = rows}), std::invalid_argument);
  BOOST_CHECK_THROW(model.posterior(0.3, 0.14), std::invalid_argument);
  BOOST_CHECK_THROW(empbayes::Model().posterior({.counts = counts}), std::invalid_argument);
}

BOOST_AUTO_TEST_CASE(the_count_kernels_have_the_derivatives_of_their_values) {
  namespace kernels = empbayes::kernels;
  const Values events{0, 1, 3, 40, 0, 7, 900, 2}, trials{1, 1, 10, 100, 50, 7, 5000, 300};
  const Values column{-1, 0.5, 0.2, 1, -0.3, 0.8, 0, -0.6}, ones(8, 1.0), offset(8, -1.0);
  const Values null{1, 0, 0, 0, 1, 0, 0, 0}, factor{0, 0, 6, 67, 0, 0, 2357, 12};
  const double* columns[] = {column.data(), column.data(), ones.data()};
  for (const bool poisson : {false, true}) {
    Values log_factor = factor;
    for (std::size_t i = 0; poisson && i < 8; ++i) {
      log_factor[i] = events[i] > 0 ? events[i] * (1 - std::log(events[i] / trials[i])) : 0.0;
    }
    const kernels::CountPoints points{
        8,           events.data(), trials.data(), offset.data(), log_factor.data(),
        null.data(), ones.data(),   ones.data(),   0.7,           2.5};
    const kernels::CountFamily& family =
        poisson ? kernels::counts().poisson : kernels::counts().binomial;
    constexpr std::size_t kSize = 9;
    const auto at = [&](const Values& theta, Values& gradient, Values& hessian) {
      Values room(kernels::room_for(kSize));
      const kernels::FitCandidate candidate{.columns = columns,
                                            .first = {0, 1, 2, 3, 3},
                                            .components = 2,
                                            .has_zeros = true,
                                            .kappa = 1.0,
                                            .faint_weight = 1e-7,
                                            .theta = theta.data()};
      family.derivatives(points, candidate, gradient.data(), hessian.data(), room.data());
      return family.value(points, candidate, nullptr);
    };
    const Values theta{0.3, -0.2, -1.0, 0.5, -0.7, 0.1, -1.5, 0.2, -0.4};
    Values gradient(kSize), hessian(kSize * kSize), up(kSize), down(kSize), spare(kSize * kSize);
    at(theta, gradient, hessian);
    for (std::size_t j = 0; j < kSize; ++j) {
      Values above = theta, below = theta;
      above[j] += 1e-4;
      below[j] -= 1e-4;
      BOOST_TEST(std::abs((at(above, up, spare) - at(below, down, spare)) / 2e-4 - gradient[j]) <
                 1e-5);
      for (std::size_t k = 0; k < kSize; ++k) {
        BOOST_TEST(std::abs((up[k] - down[k]) / 2e-4 - hessian[j * kSize + k]) < 1e-4);
      }
    }
  }
}
