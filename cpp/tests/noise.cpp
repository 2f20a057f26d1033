#include "likelihood/noise.hpp"

#include <boost/test/unit_test.hpp>
#include <cmath>
#include <limits>

using namespace empbayes;
using boost::test_tools::tolerance;

BOOST_AUTO_TEST_SUITE(noise)

BOOST_AUTO_TEST_CASE(variances_are_averaged_by_their_degrees_of_freedom) {
  const ScaledT error = moderate({.df = 6, .variance = 20, .trend = -1}, 1, 4);
  BOOST_TEST(error.df == 10, tolerance(1e-14));
  BOOST_TEST(error.scale == std::sqrt((6 * 4 + 4 * 1) / 10.0), tolerance(1e-14));
}

BOOST_AUTO_TEST_CASE(without_a_prior_the_interval_is_students) {
  BOOST_TEST(1.959964 * moderated_se({}, 1, 4) == 2.776445, tolerance(0.005));
  BOOST_TEST(1.959964 * moderated_se({}, 1, 30) == 2.042272, tolerance(0.001));
  BOOST_TEST(effective_se({}, 1e6, 1, 4) == moderated_se({}, 1, 4));
}

BOOST_AUTO_TEST_CASE(an_error_in_the_tail_keeps_its_tail_probability) {
  // On 6 degrees of freedom, t = 5.958816 is the 0.9995 quantile, whose normal score is 3.290527.
  const double t = 5.958816;
  BOOST_TEST(t / effective_se({.centre = 7, .spread = 0}, 7 - t, 1, 6) == 3.290527,
             tolerance(0.01));
  BOOST_TEST(effective_se({.spread = 100}, t, 1, 6) == moderated_se({}, 1, 6));
}

BOOST_AUTO_TEST_CASE(a_row_far_noisier_than_the_prior_keeps_its_se) {
  BOOST_TEST(moderate({.df = 1000, .variance = 1}, 50, 4).scale == 50, tolerance(0.001));
}

BOOST_AUTO_TEST_CASE(known_and_infinite_errors_pass_through) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const NoisePrior prior{.df = 5, .variance = 1, .spread = 0};
  BOOST_TEST(effective_se(prior, 9, 0.1, kInfinity) == 0.1);
  BOOST_TEST(effective_se(prior, 9, kInfinity, 4) == kInfinity);
  BOOST_TEST(effective_se(prior, 0, 0, 4) > 0.7);
}

BOOST_AUTO_TEST_SUITE_END()
