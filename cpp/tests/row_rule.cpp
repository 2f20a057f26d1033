#include "likelihood/row_rule.hpp"

#include <boost/test/unit_test.hpp>
#include <cmath>
#include <vector>

namespace {

using empbayes::RowRule;
using empbayes::Use;
using Values = std::vector<double>;

}  // namespace

BOOST_AUTO_TEST_CASE(a_rows_use_follows_from_its_values) {
  const Values estimate{1, NAN, 1, 1, 1, 1, 1, 1};
  const Values se{1, 0, 0, 1e-70, 1e70, 1, 1, NAN};
  const Values df{4, 4, 4, 4, 4, 4, 4, 0};
  const Values weights{2, 1, 0, 1, 1, 0, NAN, 1};
  const RowRule rule{.rows = {.estimate = estimate, .se = se, .df = df}, .weights = weights};
  std::vector<Use> uses(estimate.size());
  rule.classify(uses);
  const std::vector expected{Use::kUsable,  Use::kMissing,       Use::kExact,
                             Use::kExact,   Use::kUninformative, Use::kUninformative,
                             Use::kMissing, Use::kMissing};
  BOOST_CHECK(uses == expected);
  BOOST_CHECK(!rule.first_fault());
}

BOOST_AUTO_TEST_CASE(the_first_fault_is_found_in_any_block) {
  const Values estimate(5000, 0.0);
  Values se(5000, 1.0);
  Values df(5000, 4.0);
  se[3000] = HUGE_VAL;
  df[3000] = se[4000] = -3;
  const auto fault = RowRule{.rows = {.estimate = estimate, .se = se, .df = df}}.first_fault();
  BOOST_REQUIRE(fault);
  BOOST_TEST(fault->column == "df");
  BOOST_TEST(fault->row == 3000U);
}
