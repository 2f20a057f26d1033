#include "fit/assemble.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "fit/covariate_terms.hpp"
#include "fit/notes.hpp"
#include "likelihood/beyond.hpp"

namespace empbayes::fitting {
namespace {

using Groups = std::span<const GroupResult>;

constexpr double kFloor = 1e-150;  // on s^2; it only keeps the exponential from underflowing

// A group with fewer pieces than the others ends in pieces of no width.
Term term_of(Groups groups, Curve AveragePrior::* which, int input, double factor = 1.0,
             Axis AveragePrior::* along = &AveragePrior::axis) {
  Term term{input, 1, 3, false, {}, {}};
  for (const GroupResult& group : groups)
    term.pieces = std::max(term.pieces, (group.prior.*along).pieces);
  for (const GroupResult& group : groups) {
    const Axis& axis = group.prior.*along;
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

// log s^2 gains a multiple of the covariates' terms in m.
void add_scale_index(Groups groups, Moments& moments) {
  for (std::size_t j = 1; j < moments.mean.size(); ++j) {
    Term term = moments.mean[j];
    for (std::size_t at = 0; at < term.coefficients.size(); ++at) {
      term.coefficients[at] *= 2 * groups[at / (term.pieces * term.order)].prior.scale_index;
    }
    add_unless_zero(std::move(term), moments.variance);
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

}  // namespace

void assemble(const Settings& settings, Groups groups, Parameters& parameters, FitRecord& record) {
  Moments& moments = parameters.moments;
  parameters.likelihood = settings.likelihood;
  moments.log_variance = true;
  moments.floor.assign(groups.size(), kFloor);
  const int input = settings.input;
  if (!settings.symmetric) moments.mean = {term_of(groups, &AveragePrior::mean, input)};
  moments.variance = {term_of(groups, &AveragePrior::log_scale, input, 2.0)};
  add_unless_zero(
      term_of(groups, &AveragePrior::noisy_log_scale, input, 2.0, &AveragePrior::noisy_axis),
      moments.variance);
  add_unless_zero(term_of(groups, &AveragePrior::extra, input), moments.extra);
  add_unless_zero(term_of(groups, &AveragePrior::zero_odds, input), moments.zero_odds);
  add_unless_zero(term_of(groups, &AveragePrior::bias, input), moments.bias);
  add_covariates(settings, groups, moments, record);
  if (settings.likelihood != Likelihood::kNormal) add_scale_index(groups, moments);

  const bool linked =
      std::ranges::any_of(groups, [](const GroupResult& g) { return g.source.link.active(); });
  const bool restricted =
      std::ranges::any_of(groups, [](const GroupResult& g) { return leaves_out_rows(g.reported); });
  for (const GroupResult& group : groups) {
    if (settings.has_df) parameters.noise.push_back(group.noise);
    if (settings.empirical_null) parameters.nulls.push_back(group.null);
    if (restricted) {
      record.reported_z.push_back(group.reported.z);
      record.reported_sides.push_back(group.reported.sides);
    }
    parameters.priors.push_back(prior_of(group.prior, settings.symmetric));
    if (has_two_arms(settings.likelihood)) parameters.pooled_rates.push_back(group.pool);
    if (linked) parameters.se_links.push_back(group.source.link);
    record.se_from_estimate.push_back(
        settings.se_from_estimate.value_or(false) ? 1.0 : group.source.chance);
    record.shortfall.push_back(group.shortfall);
  }
  record.notes = notes_on(record, settings.levels);
}

}  // namespace empbayes::fitting
