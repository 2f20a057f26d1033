// The lockstep kernels may skip any row, so right results alone do not show that they do any work.
#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <cstring>

#include "engine_fixture.hpp"
#include "kernels/lockstep.hpp"
#include "posterior/arranged_prior.hpp"

namespace {

using namespace engine_fixture;
using namespace empbayes::kernels;

constexpr std::size_t kRows = 101;
constexpr std::ptrdiff_t kFewestSettled = 96;

struct OrdinaryRows {
  OrdinaryRows() {
    for (std::size_t i = 0; i < kRows; ++i) estimate[i] = 0.06 * static_cast<double>(i) - 3.0;
  }

  Values estimate = Values(kRows), zeros = Values(kRows), ones = Values(kRows, 1.0);
  PriorRows rows{kRows, estimate.data(), ones.data(), zeros.data(), ones.data(), zeros.data()};
  empbayes::posterior::ArrangedPrior prior{bell(8, 0.7)};
};

std::ptrdiff_t settled(const Values& values) {
  return std::ranges::count_if(values, [](double value) { return !std::isnan(value); });
}

std::ptrdiff_t settled(const std::vector<Ends>& sets) {
  return std::ranges::count_if(sets, [](const Ends& ends) { return ends.count >= 2; });
}

}  // namespace

BOOST_FIXTURE_TEST_CASE(the_lanes_settle_ordinary_rows, OrdinaryRows) {
  for_each_isa([&] {
    Values below(kRows, NAN);
    Values at(kRows);
    Values above(kRows);
    lockstep().tails(prior.mixture(), rows, zeros.data(), below.data(), at.data(), above.data());
    BOOST_TEST(settled(below) >= kFewestSettled);

    const Values tail(kRows, 0.025);
    Values quantile(kRows, NAN);
    const QuantileQuery query{tail.data(), quantile.data()};
    lockstep().quantiles(prior.mixture(), rows, &query, 1);
    BOOST_TEST(settled(quantile) >= kFewestSettled);

    std::vector<Ends> of_mass(kRows);
    lockstep().sets_of_mass(prior.mixture(), rows, 0.95, of_mass.data());
    BOOST_TEST(settled(of_mass) >= kFewestSettled);

    const Values log_threshold(kRows, -3.0);
    std::vector<Ends> over(kRows);
    lockstep().sets_above(prior.mixture(), rows, log_threshold.data(), over.data());
    BOOST_TEST(settled(over) >= kFewestSettled);
  });
}

BOOST_FIXTURE_TEST_CASE(an_end_beside_a_spike_is_settled_and_ignores_the_other_end, OrdinaryRows) {
  empbayes::Prior spiked{{0.7, 0.3}, {0.0, 1.0}, {0.02, 3.0}};
  spiked.null_mass = 0.2;
  const empbayes::posterior::ArrangedPrior arranged(spiked);
  for_each_isa([&] {
    for (const double tail : {0.4, 0.025, 1e-8}) {
      const Values below(kRows, tail);
      const Values above(kRows, -tail);
      Values lower(kRows);
      Values upper(kRows);
      const QuantileQuery both[] = {{below.data(), lower.data()}, {above.data(), upper.data()}};
      lockstep().quantiles(arranged.mixture(), rows, both, 2);
      BOOST_TEST(settled(lower) >= kFewestSettled);
      BOOST_TEST(settled(upper) >= kFewestSettled);

      Values alone(kRows);
      const QuantileQuery one{above.data(), alone.data()};
      lockstep().quantiles(arranged.mixture(), rows, &one, 1);
      BOOST_TEST(std::memcmp(alone.data(), upper.data(), kRows * sizeof(double)) == 0);
    }
  });
}
