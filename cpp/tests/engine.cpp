#include <boost/test/unit_test.hpp>
#include <concepts>
#include <limits>

#include "engine_fixture.hpp"

namespace {

using namespace engine_fixture;
using empbayes::Engine;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Every summary of one row.
struct Summary {
  double mean, sd, log_marginal, below, at, above, lower, upper;
  empbayes::Sets hpd, region;

  Summary(const Prior& prior, const Row& row, double t = 0.0) : Summary(Engine({prior}), row, t) {}

  template <std::same_as<Engine> E>  // so that a braced list means a prior
  Summary(const E& engine, const Row& row, double t = 0.0) {
    const Columns rows({row});
    engine.moments(rows, &mean, &sd, &log_marginal);
    engine.tails(rows, &t, &below, &at, &above);
    engine.interval(rows, 0.95, &lower, &upper);
    hpd = engine.hpd(rows, 0.95);
    region = engine.region(rows, 0.95);
  }
};

// Per row: the mean, sd, log marginal, a tail, a quantile, and the ends of both level sets.
std::vector<Values> outputs(const Engine& engine, const std::vector<Row>& rows) {
  const Columns block(rows);
  const Values argument(rows.size(), 0.3);
  std::vector<Values> columns(5, argument), by_row(rows.size());
  engine.moments(block, columns[0].data(), columns[1].data(), columns[2].data());
  engine.tails(block, argument.data(), columns[3].data(), nullptr, nullptr);
  engine.quantile(block, argument.data(), columns[4].data());
  for (const Values& column : columns) {
    for (std::size_t row = 0; row < rows.size(); ++row) by_row[row].push_back(column[row]);
  }
  for (const empbayes::Sets& sets : {engine.hpd(block, 0.9), engine.region(block, 0.9)}) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
      for (auto k = sets.offsets[row]; k < sets.offsets[row + 1]; ++k) {
        by_row[row].insert(by_row[row].end(), {sets.lower[k], sets.upper[k]});
      }
    }
  }
  return by_row;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(engine)

BOOST_AUTO_TEST_CASE(summaries_match_the_plain_formulas) {
  const std::vector<Prior> priors = assorted_priors();
  const std::vector<Row> rows = random_rows(200, priors.size());
  const Engine engine(priors);
  for_each_isa([&] {
    const Columns block(rows);
    const Values t(rows.size(), 0.25), q(rows.size(), 0.8);
    Values mean = t, sd = t, log = t, below = t, above = t, quantile = t, sine = t, sine_sd = t;
    engine.moments(block, mean.data(), sd.data(), log.data());
    engine.tails(block, t.data(), below.data(), nullptr, above.data());
    engine.quantile(block, q.data(), quantile.data());
    engine.squared_sine_moments(block, sine.data(), sine_sd.data());
    const empbayes::Sets hpd = engine.hpd(block, 0.9);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const Reference exact(priors[rows[row].prior], rows[row]);
      const double centre = exact.sum([](double mean, double) { return mean; });
      const double variance =
          exact.sum([&](double mean, double sd) { return std::pow(mean - centre, 2) + sd * sd; });
      const auto cosine = [&](double k) {
        return exact.sum([&](double mean, double sd) {
          return std::cos(k * mean) * std::exp(-0.5 * k * k * sd * sd);
        });
      };
      BOOST_CHECK_SMALL(mean[row] - centre, 1e-13);
      BOOST_CHECK_CLOSE_FRACTION(sd[row], std::sqrt(variance), 1e-12);
      BOOST_CHECK_SMALL(log[row] - std::log(exact.marginal), 1e-12);
      BOOST_CHECK_CLOSE_FRACTION(below[row], exact.mass(-kInfinity, 0.25), 1e-11);
      BOOST_CHECK_SMALL(above[row] - exact.mass(0.25, kInfinity), 1e-14);
      BOOST_CHECK_GE(exact.mass(-kInfinity, quantile[row]), 0.8 - 1e-12);
      BOOST_CHECK_LE(exact.mass(-kInfinity, quantile[row] - 1e-10), 0.8);
      BOOST_CHECK_SMALL(sine[row] - (1 - cosine(2)) / 2, 1e-13);
      BOOST_CHECK_SMALL(
          std::pow(sine_sd[row], 2) - (0.5 + 0.5 * cosine(4) - std::pow(cosine(2), 2)) / 4, 1e-13);
      BOOST_CHECK_GE(exact.mass(hpd, row), 0.9 - 1e-7);
      if (rows[row].extra > 0 && rows[row].prior != 1)
        BOOST_CHECK_LE(exact.mass(hpd, row), 0.9 + 1e-7);
    }
  });
}

BOOST_AUTO_TEST_CASE(a_row_has_the_same_bits_in_any_company) {
  const std::vector<Prior> all = assorted_priors();
  const std::vector<Prior> priors{all[0], all[1], all[3], all[4], Prior{}};
  std::vector<Row> rows = random_rows(61, priors.size());
  for (Row& row : rows) row.extra = 0.05;
  rows[7] = {std::nan(""), -1.0, 0.0, 0.0, 0.0, -1};
  for_each_isa([&] {
    const std::vector<Values> together = outputs(Engine(priors), rows);
    const Engine other(priors);
    for (std::size_t row = rows.size(); row-- > 0;) {
      const Values alone = outputs(other, {rows[row]})[0];
      if (row != 7) BOOST_CHECK(alone == together[row]);
    }
    BOOST_CHECK_EQUAL(together[7].size(), 9U);
    for (const double value : together[7]) BOOST_CHECK(std::isnan(value));
  });
}

BOOST_AUTO_TEST_CASE(regions_cover_with_moments_and_extra_variance) {
  const std::vector<Prior> priors = assorted_priors();
  const Engine engine(priors);
  for (int prior = 0; prior < static_cast<int>(priors.size()); ++prior) {
    for (Row row : {Row{0, 0.7, 0.4, 1.3, 0.03, prior}, Row{0, 1.1, -1.0, 0.0, 0.5, prior}}) {
      double covered = 0.0, total = 0.0;
      for (row.estimate = -12; row.estimate < 12; row.estimate += 0.02) {
        const Reference exact(priors[prior], row);
        covered += exact.marginal * exact.mass(engine.region(Columns({row}), 0.95), 0);
        total += exact.marginal;
      }
      const bool has_null = priors[prior].null_mass > 0;
      BOOST_CHECK_GE(covered / total, has_null ? 0.95 : 0.949);
      BOOST_CHECK_LE(covered / total, has_null ? 0.953 : 0.951);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_far_estimate_goes_to_the_nearest_atom) {
  for_each_isa([] {
    for (const Prior& prior : {Prior{{0.5, 0.5}, {-1, 2}, {0, 0}}, bell(300, 0.0)}) {
      const Engine engine({prior});  // its table of regions is slow to build under sanitizers
      for (const double estimate : {-1e4, 1e9, 1e17, -1e60}) {
        const Summary post(engine, {estimate, 1.0});
        const double nearest = estimate > 0 ? prior.locations.back() : prior.locations.front();
        BOOST_CHECK_EQUAL(post.mean, nearest);
        BOOST_CHECK_SMALL(post.sd, 1e-30);
        BOOST_CHECK(std::isfinite(post.log_marginal));
        BOOST_CHECK(post.lower == nearest && post.upper == nearest);
        BOOST_CHECK(post.hpd.lower == Values{nearest} && post.region.upper == Values{nearest});
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(an_exact_row_keeps_its_estimate) {
  for (const Prior& prior : {assorted_priors()[1], Prior{}}) {
    const Summary post(prior, {5.0, 0.0}, 5.0);
    BOOST_CHECK(post.mean == 5.0 && post.sd == 0.0 && post.at == 1.0 && post.lower == 5.0);
    BOOST_CHECK(post.hpd.upper == Values{5.0} && post.region.lower == Values{5.0});
  }
}

BOOST_AUTO_TEST_CASE(a_row_without_information_gets_the_prior) {
  for (const double se : {1e50, 1e200, kInfinity}) {
    const Summary post({{0.5, 0.5}, {-3, 3}, {4, 4}}, {1e9, se, 1.0, 2.0}, 1.0);
    BOOST_CHECK_CLOSE_FRACTION(post.mean, 1.0, 1e-14);
    BOOST_CHECK_CLOSE_FRACTION(post.sd, 10.0, 1e-14);
    BOOST_CHECK_CLOSE_FRACTION(post.below, 0.5, 1e-14);
    BOOST_CHECK_CLOSE_FRACTION(post.hpd.upper.at(0), post.upper, 1e-6);
    BOOST_CHECK_CLOSE_FRACTION(post.region.upper.at(0), post.upper, 1e-4);
  }
}

BOOST_AUTO_TEST_CASE(the_flat_prior_does_not_shrink) {
  const Summary post({}, {3.0, 2.0});
  BOOST_CHECK(post.mean == 3.0 && post.sd == 2.0);
  BOOST_CHECK_CLOSE_FRACTION(post.region.upper.at(0), 3 + 2 * 1.959963984540054, 1e-14);
  const Summary vague({}, {3.0, kInfinity});
  BOOST_CHECK(vague.sd == kInfinity && vague.below == 0.5 && vague.lower == -kInfinity);
  BOOST_CHECK(vague.hpd.upper == Values{kInfinity});
}

BOOST_AUTO_TEST_CASE(a_scale_of_zero_leaves_the_mean) {
  for (const Prior& prior : {bell(16, 0.2), bell(300, 0.0)}) {
    const Summary post(prior, {4.0, 1.0, 1.5, 0.0}, 1.5);
    BOOST_CHECK(post.mean == 1.5 && post.sd == 0.0 && post.at == 1.0);
    BOOST_CHECK(post.region.lower == Values{1.5});
  }
}

BOOST_AUTO_TEST_CASE(an_atom_at_zero_is_exactly_zero) {
  const Prior prior{{0.8, 0.2}, {0, 0}, {0, 2}, 0.1};
  const Row row{1.3, 0.9};
  BOOST_CHECK_CLOSE_FRACTION(Summary(prior, row).at, Reference(prior, row).mass(0, 0), 1e-14);
}

BOOST_AUTO_TEST_CASE(shifts_and_scales_carry_through) {
  const Prior prior = bell(16, 0.2);
  const Summary plain(prior, {0.75, 0.5, 0.25, 1.0, 0.01});
  for (const auto& [shift, unit] : {std::pair{1e8, 1.0}, {0.0, 1e-8}, {0.0, 1e8}, {0.0, 1e-50}}) {
    const Summary post(
        prior, {shift + 0.75 * unit, 0.5 * unit, shift + 0.25 * unit, unit, 0.01 * unit * unit});
    BOOST_CHECK_CLOSE_FRACTION(post.sd / unit, plain.sd, 1e-12);
    BOOST_CHECK_SMALL((post.mean - shift) / unit - plain.mean, 1e-7);
    BOOST_CHECK_SMALL((post.lower - shift) / unit - plain.lower, 1e-7);
    BOOST_CHECK_SMALL((post.hpd.lower.at(0) - shift) / unit - plain.hpd.lower[0], 1e-6);
    BOOST_CHECK_SMALL((post.region.lower.at(0) - shift) / unit - plain.region.lower[0], 1e-4);
  }
}

BOOST_AUTO_TEST_CASE(a_search_neither_stalls_at_a_spike_nor_hops_it) {
  const Row row{0.0, kInfinity};
  for (const double spike : {1e-9, 1e-19, 1e-45}) {
    const Summary heavy({{0.9, 0.1}, {0, 0}, {spike, 1}}, row);
    BOOST_CHECK_CLOSE_FRACTION(heavy.hpd.upper.at(0), 0.6744897501960817, 1e-6);

    const Engine light({{{1e-5, 1 - 1e-5}, {0, 0}, {spike, 1}}});
    const double q = 0.5 + 1e-6;
    double quantile = 0.0;
    light.quantile(Columns({row}), &q, &quantile);
    BOOST_CHECK_CLOSE_FRACTION(quantile, 0.2533471031357997 * spike, 1e-3);
  }
}

BOOST_AUTO_TEST_SUITE_END()
