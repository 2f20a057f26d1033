#include "fit/covariate_terms.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "empbayes/rows.hpp"

namespace empbayes::fitting {
namespace {

using Groups = std::span<const GroupResult>;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// What the prior makes of each index.
double mean_factor(const GroupResult& group) { return 1 + group.prior.mean_index; }
double zero_factor(const GroupResult& group) {
  return group.slopes.zero.empty() ? 0.0 : group.prior.zero_index / group.slopes.zero_index_sd;
}

// One covariate's terms.
struct Terms {
  Term mean, odds, error, extra{}, scale{};

  void move_to(Moments& moments) {
    const auto add_unless_zero = [](Term& term, std::vector<Term>& terms) {
      const auto counts = [](double value) { return value != 0; };
      if (std::ranges::any_of(term.coefficients, counts)) terms.push_back(std::move(term));
    };
    if (mean.pieces > 0) moments.mean.push_back(std::move(mean));
    add_unless_zero(odds, moments.zero_odds);
    add_unless_zero(error, moments.error);
    add_unless_zero(extra, moments.extra);
    add_unless_zero(scale, moments.variance);
  }
};

Terms number_terms(Groups groups, std::size_t position, std::size_t j) {
  const auto term = [&](std::size_t order) {
    return Term{static_cast<int>(position), 1, order, true, {}, {}};
  };
  Terms terms{term(2), term(2), term(3)};
  for (const GroupResult& group : groups) {
    const auto of = [j](const Effects& all) { return all.empty() ? Effect{} : all.numbers[j]; };
    const auto add = [&](Term& to, double highest) {
      to.breaks.insert(to.breaks.end(), 2, group.design.centre[j]);
      to.coefficients.insert(to.coefficients.end(), to.order - 1, 0.0);
      to.coefficients.push_back(highest);
    };
    const double factor = mean_factor(group);
    add(terms.mean, factor * of(group.slopes.mean).value);
    add(terms.error, factor * factor * of(group.slopes.mean).variance);
    add(terms.odds, zero_factor(group) * of(group.slopes.zero).value);
  }
  return terms;
}

// A group in which the number is not skewed, or that has fewer pieces, has pieces of no width.
Terms flattened_terms(Groups groups, std::size_t position) {
  std::vector<std::size_t> columns;  // in each group; past the end where it has none
  std::size_t pieces = 0;
  for (const GroupResult& group : groups) {
    const Design& design = group.design;
    std::size_t j = group.slopes.settled ? design.plain() : design.numbers.size();
    while (j < design.numbers.size() && design.numbers[j] != position) ++j;
    columns.push_back(j);
    if (j == design.numbers.size()) continue;
    pieces = std::max(pieces, design.flatteners[j - design.plain()].pieces);
  }
  const auto term = [&](std::size_t order) {
    return Term{static_cast<int>(position),
                pieces,
                order,
                false,
                Vector(groups.size() * (pieces + 1)),
                Vector(groups.size() * pieces * order)};
  };
  Terms terms{term(2), term(2), term(3)};
  for (std::size_t g = 0; g < groups.size(); ++g) {
    const auto& [design, slopes] = std::tie(groups[g].design, groups[g].slopes);
    const std::size_t j = columns[g];
    if (j == design.numbers.size()) continue;
    const Flattener& flattener = design.flatteners[j - design.plain()];
    const double factor = mean_factor(groups[g]), slope = factor * slopes.mean.numbers[j].value;
    const double variance = factor * factor * slopes.mean.numbers[j].variance;
    const double odds =
        slopes.zero.empty() ? 0.0 : zero_factor(groups[g]) * slopes.zero.numbers[j].value;
    const auto value_at = [&](std::size_t knot) {
      const std::size_t held = std::min(knot, flattener.pieces);
      return flattener.unit > 0 ? held : flattener.pieces - held;
    };
    for (std::size_t piece = 0; piece <= pieces; ++piece) {
      const double start = flattener.knot(value_at(piece));
      for (Term* each : {&terms.mean, &terms.odds, &terms.error})
        each->breaks[g * (pieces + 1) + piece] = start;
      if (piece == pieces) break;
      const double width = flattener.knot(value_at(piece + 1)) - start;
      const double a = value_at(piece) - design.centre[j];
      const double b = width > 0 ? std::copysign(1 / width, flattener.unit) : 0.0;
      const auto set = [&](Term& to, std::initializer_list<double> values) {
        std::ranges::copy(values, to.coefficients.data() + (g * pieces + piece) * to.order);
      };
      set(terms.mean, {slope * a, slope * b});
      set(terms.odds, {odds * a, odds * b});
      set(terms.error, {variance * a * a, 2 * variance * a * b, variance * b * b});
    }
  }
  return terms;
}

// The first piece is that of kNewLevel. A level without rows in its group is new there too.
Terms category_terms(Groups groups, std::size_t position, std::size_t k, std::size_t levels) {
  Term empty{static_cast<int>(position), levels + 1, 1, false, {}, {}};
  for (std::size_t g = 0; g < groups.size(); ++g) {
    empty.breaks.push_back(kNewLevel - 0.5);
    for (std::size_t code = 0; code <= levels; ++code) empty.breaks.push_back(code - 0.5);
  }
  empty.coefficients.resize(groups.size() * empty.pieces);
  Terms terms{empty, empty, empty, empty, std::move(empty)};
  for (std::size_t g = 0; g < groups.size(); ++g) {
    const Slopes& slopes = groups[g].slopes;
    if (!slopes.settled) continue;
    const Category& category = slopes.categories[k];
    const double factor = mean_factor(groups[g]), odds = zero_factor(groups[g]);
    for (std::size_t piece = 0; piece <= levels; ++piece) {
      const std::size_t at = g * (levels + 1) + piece, code = piece - 1;
      if (piece == 0 || std::isnan(category.levels[code].mean)) {
        terms.mean.coefficients[at] = factor * category.new_value;
        terms.extra.coefficients[at] = factor * factor * category.new_variance;
        continue;
      }
      terms.mean.coefficients[at] = factor * slopes.mean.levels[k][code].value;
      terms.error.coefficients[at] = factor * factor * slopes.mean.levels[k][code].variance;
      if (!slopes.scale.empty()) terms.scale.coefficients[at] = slopes.scale.levels[k][code].value;
      if (odds != 0) terms.odds.coefficients[at] = odds * slopes.zero.levels[k][code].value;
    }
  }
  return terms;
}

void add_to_record(const Settings& settings, const GroupResult& group, FitRecord& record) {
  const Slopes& slopes = group.slopes;
  const double factor = mean_factor(group);
  const auto add = [&](Coefficient each) {
    record.slopes.push_back(factor * each.mean);
    record.slope_errors.push_back(each.sd * std::max(std::abs(factor), 1.0));
  };
  auto number = slopes.numbers.begin();
  auto category = slopes.categories.begin();
  for (const std::size_t levels : settings.levels) {
    if (!slopes.settled) {
      for (std::size_t j = 0; j < std::max<std::size_t>(levels, 1); ++j) add({kNaN, kNaN});
      if (levels > 0) record.level_sds.push_back(kNaN);
    } else if (levels == 0) {
      add(*number++);
    } else {
      std::ranges::for_each(category->levels, add);
      record.level_sds.push_back(std::abs(factor) * category++->sd);
    }
  }
  record.slope_freedom.push_back(slopes.freedom);
}

}  // namespace

void add_covariates(const Settings& settings, Groups groups, Moments& moments, FitRecord& record) {
  const Design design(settings.levels);
  if (design.empty()) return;
  for (std::size_t j = 0; j < design.numbers.size(); ++j) {
    number_terms(groups, design.numbers[j], j).move_to(moments);
    flattened_terms(groups, design.numbers[j]).move_to(moments);
  }
  for (std::size_t k = 0; k < design.categories.size(); ++k) {
    category_terms(groups, design.categories[k], k, design.levels[k]).move_to(moments);
  }
  record.slope_names = settings.slope_names;
  for (const GroupResult& group : groups) add_to_record(settings, group, record);
}

}  // namespace empbayes::fitting
