#include "empbayes/joint.hpp"

#include <boost/test/unit_test.hpp>
#include <cmath>
#include <random>

using namespace empbayes;
using boost::test_tools::tolerance;

BOOST_AUTO_TEST_SUITE(joint_model)

BOOST_AUTO_TEST_CASE(a_missing_cell_is_predicted_by_regression) {
  const JointModel model(JointPrior{{1.0}, {0.0, 0.0}, {1.0, 0.8, 0.8, 1.0}});
  const double estimate[] = {2.0, std::nan("")}, se[] = {1.0, 1.0}, identity[] = {1, 0, 0, 1};
  double mean[2], cov[4];
  model.score({2, estimate, se, identity}, {.mean = mean, .cov = cov});
  BOOST_TEST(mean[1] == 0.8, tolerance(1e-12));
  BOOST_TEST(cov[1] == 0.4, tolerance(1e-12));
  BOOST_TEST(cov[3] == 0.68, tolerance(1e-12));
  BOOST_CHECK_THROW(model.score({2, estimate, se}, {.mean = mean}), std::invalid_argument);
}

BOOST_AUTO_TEST_CASE(a_fit_borrows_across_columns_and_survives_its_file) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  std::vector<double> theta, estimate, se(900, 1.0);
  for (std::size_t cell = 0; cell < se.size(); ++cell) {
    theta.push_back(cell % 3 > 0 ? theta.back() : normal(random) * (cell % 2 == 0 ? 0.0 : 3.0));
    estimate.push_back(theta.back() + normal(random));
  }
  const double identity[] = {1, 0, 0, 0, 1, 0, 0, 0, 1};
  const JointModel model = fit_joint({3, estimate, se, identity});
  std::vector<double> mean(se.size()), lower(se.size()), again(se.size());
  model.score({3, estimate, se}, {.mean = mean, .lower = lower});
  JointModel::from_json(model.to_json()).score({3, estimate, se}, {.lower = again});
  BOOST_TEST(lower == again);
  double error = 0;
  for (std::size_t cell = 0; cell < se.size(); ++cell)
    error += std::pow(mean[cell] - theta[cell], 2);
  BOOST_TEST(error / se.size() < 0.35);  // a row's plain mean has 1 / 3
  BOOST_TEST(model.correlation()[1] > 0.9);
  BOOST_CHECK_THROW(fit_joint({3, estimate, se}), std::invalid_argument);
}

BOOST_AUTO_TEST_SUITE_END()
