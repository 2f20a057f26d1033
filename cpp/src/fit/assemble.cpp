#include "fit/assemble.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "fit/notes.hpp"

namespace empbayes::fitting {
namespace {

using Groups = std::span<const GroupResult>;

constexpr double kLeastLeft = 0.05;  // of a residual's variance, in a level with one row
constexpr double kFloor = 1e-150;    // on s^2; it only keeps the exponential from underflowing

// A group with fewer pieces than the others ends in pieces of no width.
Term term_of(Groups groups, Curve AveragePrior::* which, int input, double factor = 1.0) {
  Term term{input, 1, 3, false, {}, {}};
  for (const GroupResult& group : groups)
    term.pieces = std::max(term.pieces, group.prior.axis.pieces);
  for (const GroupResult& group : groups) {
    const Axis& axis = group.prior.axis;
    const double* values = (group.prior.*which).values.data();
    const double per_width = axis.high > axis.low ? axis.pieces / (axis.high - axis.low) : 0.0;
    for (std::size_t piece = 0; piece < term.pieces; ++piece) {
      const bool real = piece < axis.pieces;
      const double* at = values + 2 * std::min(piece, axis.pieces);
      const double half = real ? at[1] - at[0] : 0.0, whole = real ? at[2] - at[0] : 0.0;
      term.breaks.push_back(real ? std::min(axis.at_node(2 * piece), axis.high) : axis.high);
      term.coefficients.insert(term.coefficients.end(),
                               {factor * at[0], factor * (4 * half - whole) * per_width,
                                factor * (2 * whole - 4 * half) * per_width * per_width});
    }
    term.breaks.push_back(axis.high);
  }
  return term;
}

void add_unless_zero(Term term, std::vector<Term>& terms) {
  if (std::ranges::any_of(term.coefficients, [](double value) { return value != 0; })) {
    terms.push_back(std::move(term));
  }
}

// One covariate's columns in one group.
struct Span {
  const GroupResult& group;
  std::size_t first, levels;

  double centre(std::size_t j) const {
    return group.centre.empty() ? 0.0 : group.centre[first + j];
  }
  double of(const Vector& values, std::size_t j) const {
    return values.empty() ? 0.0 : values[first + j];
  }
};

Term empty_term(std::size_t position, std::size_t levels, std::size_t order) {
  return {static_cast<int>(position),
          std::max<std::size_t>(levels, 1),
          levels > 0 ? 1 : order,
          levels == 0,
          {},
          {}};
}

void add_breaks(std::size_t levels, double centre, Term& term) {
  if (levels == 0) term.breaks.insert(term.breaks.end(), {centre, centre});
  for (std::size_t code = 0; levels > 0 && code <= levels; ++code)
    term.breaks.push_back(code - 0.5);
}

void add_slopes(const Span& span, const Vector& slopes, double factor, Term& term) {
  add_breaks(span.levels, span.levels == 0 ? span.centre(0) : 0.0, term);
  if (span.levels == 0) {
    term.coefficients.insert(term.coefficients.end(), {0.0, factor * span.of(slopes, 0)});
    return;
  }
  double mean = 0.0;
  for (std::size_t j = 0; j + 1 < span.levels; ++j) mean += span.of(slopes, j) * span.centre(j);
  for (std::size_t code = 0; code < span.levels; ++code) {
    term.coefficients.push_back(factor * ((code == 0 ? 0.0 : span.of(slopes, code - 1)) - mean));
  }
}

// A fitted row's m leans on its own estimate, so its error is that of a fit without it.
void add_error(const GroupResult& group, std::size_t first, std::size_t levels, Term& term) {
  const Vector& variances = group.slopes.variances;
  const auto at = [&](std::size_t j) { return variances.empty() ? 0.0 : variances[first + j]; };
  add_breaks(levels, at(0), term);
  if (levels == 0)
    term.coefficients.insert(term.coefficients.end(), {0.0, 0.0, at(1) / group.residual_share});
  for (std::size_t code = 0; code < levels; ++code) {
    const double left = std::min(1 - at(code) * group.slopes.row_precision, group.residual_share);
    term.coefficients.push_back(at(code) / std::max(left, kLeastLeft));
  }
}

void add_covariates(const Settings& settings, Groups groups, Moments& moments) {
  std::size_t first = 0, first_variance = 0;
  for (std::size_t position = 0; position < settings.levels.size(); ++position) {
    const std::size_t levels = settings.levels[position];
    Term mean = empty_term(position, levels, 2);
    Term odds = empty_term(position, levels, 2);
    Term error = empty_term(position, levels, 3);
    for (const GroupResult& group : groups) {
      const Span span{group, first, levels};
      add_slopes(span, group.slopes.mean, 1 + group.prior.mean_index, mean);
      add_slopes(span, group.slopes.zero, group.prior.zero_index, odds);
      add_error(group, first_variance, levels, error);
    }
    moments.mean.push_back(std::move(mean));
    add_unless_zero(std::move(odds), moments.zero_odds);
    add_unless_zero(std::move(error), moments.extra);
    first += levels == 0 ? 1 : levels - 1;
    first_variance += levels == 0 ? 2 : levels;
  }
}

Prior prior_of(const AveragePrior& average, bool symmetric) {
  Prior prior{{}, {}, {}, average.zero_share, average.near_share, average.near_scale};
  for (const Normal& part : average.shape) {
    const int copies = symmetric && part.mean != 0 ? 2 : 1;
    for (int copy = 0; copy < copies; ++copy) {
      prior.weights.push_back(part.weight / copies);
      prior.locations.push_back(copy == 0 ? part.mean : -part.mean);
      prior.scales.push_back(std::sqrt(part.variance));
    }
  }
  return prior;
}

void record_slopes(const Settings& settings, Groups groups, FitRecord& record) {
  constexpr double kDropped = std::numeric_limits<double>::quiet_NaN();
  record.slope_names = settings.slope_names;
  for (const GroupResult& group : groups) {
    for (std::size_t j = 0; j < settings.slope_names.size(); ++j) {
      const bool kept = j < group.slopes.kept.size() && group.slopes.kept[j];
      const double factor = 1 + group.prior.mean_index;
      record.slopes.push_back(kept ? factor * group.slopes.mean[j] : kDropped);
      record.slope_errors.push_back(kept ? group.slopes.errors[j] * std::max(std::abs(factor), 1.0)
                                         : kDropped);
    }
  }
}

}  // namespace

void assemble(const Settings& settings, Groups groups, Parameters& parameters, FitRecord& record) {
  Moments& moments = parameters.moments;
  moments.log_variance = true;
  moments.floor.assign(groups.size(), kFloor);
  const int input = settings.input;
  if (!settings.symmetric) moments.mean = {term_of(groups, &AveragePrior::mean, input)};
  moments.variance = {term_of(groups, &AveragePrior::log_scale, input, 2.0)};
  add_unless_zero(term_of(groups, &AveragePrior::extra, input), moments.extra);
  add_unless_zero(term_of(groups, &AveragePrior::zero_odds, input), moments.zero_odds);
  add_unless_zero(term_of(groups, &AveragePrior::bias, input), moments.bias);
  add_covariates(settings, groups, moments);

  const bool linked =
      std::ranges::any_of(groups, [](const GroupResult& g) { return g.source.link.active(); });
  for (const GroupResult& group : groups) {
    parameters.priors.push_back(prior_of(group.prior, settings.symmetric));
    if (linked) parameters.se_links.push_back(group.source.link);
    record.se_from_estimate.push_back(
        settings.se_from_estimate.value_or(false) ? 1.0 : group.source.chance);
    record.shortfall.push_back(group.prior.shortfall);
  }
  record_slopes(settings, groups, record);
  record.notes = notes_on(record);
}

}  // namespace empbayes::fitting
