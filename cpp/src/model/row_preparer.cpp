#include "model/row_preparer.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "empbayes/limits.hpp"
#include "kernels/rows.hpp"
#include "likelihood/version_1_df.hpp"
#include "likelihood/working.hpp"
#include "support/require.hpp"

namespace empbayes {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr NoisePrior kNoNoisePrior{};
constexpr std::int32_t kOneGroup[kBlockRows] = {};
// A break is often a fitted row's own log se, which another library's log may round differently.
constexpr double kBreakSlack = 1e-12;
constexpr double kFarScore = 4.0, kPooledScore = 3.5;  // in sd
constexpr double kApartDeviance = 10.0;                // gives even odds
// A gamma or a beta is like a normal only near its mode, and far from it pulls much harder. So
// leaving a row out moves its prior at most this far, in logs or logits.
constexpr double kCountShift = 0.5;

// The last serves groups that had no usable row.
std::vector<Prior> with_flat_prior(std::vector<Prior> priors) {
  priors.emplace_back();
  return priors;
}

// Such a model's terms in a category have a piece for kNewLevel.
bool has_new_levels(const Parameters& parameters) {
  std::size_t with = 0, without = 0;
  for (const auto* terms : {&parameters.moments.mean, &parameters.moments.index}) {
    for (const Term& term : *terms) {
      if (term.input < 0 || parameters.levels[term.input] == 0) continue;
      ++(term.breaks[0] < kNewLevel ? with : without);
    }
  }
  return with > 0 && without == 0;
}

double error_sd(const Block& block, std::size_t i) {
  return block.df == nullptr ? block.se[i] : ScaledT{block.se[i], block.df[i]}.sd();
}

Status status_of(const RowRule& rule, std::size_t row) {
  if (const std::optional<Fault> fault = rule.fault(row)) return fault->status;
  return rule.use(row) == Use::kMissing ? Status::kMissing : Status::kOk;
}

// Far out on a link's noisy side, a row's normal would reach the bulk much too easily, and the
// fitted tail ends with the last precise row. So its prior widens as one on the stabilised scale.
void stretch_far_rows(std::size_t size, Workspace& room) {
  for (std::size_t i = 0; i < size; ++i) {
    if (room.stretch[i] == 0) continue;
    const double variance = room.s[i] * room.s[i], distance = room.estimate[i] - room.m[i];
    const double midway_se = (room.moderated_se[i] + room.se[i]) / 2;
    const double usual = variance + room.extra[i] + midway_se * midway_se;
    const double far = distance * distance / usual / (kFarScore * kFarScore);
    const double gained = variance / 2 * room.stretch[i] * (1 - 1 / (1 + far * far * far));
    room.extra[i] += std::min(gained, distance * distance);
  }
}

Working working_row(Likelihood likelihood, const Block& rows, std::size_t i) {
  const double spread = rows.s[i] * rows.s[i];
  if (rows.counts == nullptr)
    return Working::of(rows.estimate[i] - rows.m[i], std::pow(error_sd(rows, i), 2), spread);
  const CountRow& row = rows.counts[i];
  return Expected(likelihood, row.events, row.trials, rows.m[i] + row.offset).working(spread);
}

// A doubtful m comes nearer to the row's own counts: as many times as its sd is over 1, and by up
// to the square of how far the two are past kFarScore apart.
double within_reach(Likelihood likelihood, const CountRow& row, double m, double doubt, double s) {
  if (!(doubt > 0)) return m;
  const Expected count(likelihood, row.events, row.trials, m + row.offset);
  const bool finite = count.seen > 0 && count.unseen > 0;
  const double own = !finite && has_two_arms(likelihood)
                         ? 0.0
                         : count.location - row.offset + count.distance(finite ? 0.0 : 1.0);
  const double noise = 1 / count.seen + (likelihood == Likelihood::kPoisson ? 0 : 1 / count.unseen);
  const double spread = std::min(s * s, 1.0);  // a beta that is any wider pulls no less
  const double far = std::pow((m - own) / kFarScore, 2) / (doubt + spread + noise);
  const double nearer = std::sqrt(std::max(doubt, 1.0)) *
                        (far > 1 ? std::pow(far, std::min(doubt / spread, 1.0)) : 1.0);
  return nearer > 1 ? own + (m - own) / nearer : m;
}

}  // namespace

RowPreparer::RowPreparer(Parameters parameters)
    : parameters_(validated(std::move(parameters))),
      moments_(parameters_.moments),
      engine_(with_flat_prior(parameters_.priors), *parameters_.transform, parameters_.likelihood),
      takes_new_levels_(has_new_levels(parameters_)),
      flat_prior_(static_cast<std::int32_t>(parameters_.priors.size())) {}

void RowPreparer::require_lengths(const Rows& rows) const {
  const std::size_t size = rows.estimate.size();
  require_size("se", rows.se.size(), size);
  const std::size_t counts = size * counts_in_a_row(parameters_.likelihood);
  require(counts == 0 || !rows.counts.empty(),
          "the likelihood is of counts: give them, and no estimate or se");
  require_size("counts", rows.counts.size(), counts);
  require_size("covariates", rows.covariates.size(), size * parameters_.levels.size());
  require_size("group", rows.group.size(), parameters_.group_labels > 0 ? size : 0);
  if (!rows.df.empty()) require_size("df", rows.df.size(), size);
}

RowRule RowPreparer::rule_for(const Rows& rows) const {
  return {.rows = rows,
          .levels = parameters_.levels,
          .group_labels = parameters_.group_labels,
          .new_levels = takes_new_levels_};
}

void RowPreparer::require_good(const Rows& rows) const { rule_for(rows).require_good(); }

bool RowPreparer::is_fitted(std::int32_t group) const {
  return group >= 0 && static_cast<std::size_t>(group) < parameters_.groups();
}

const NoisePrior& RowPreparer::noise_of(const Rows& rows, std::size_t row) const {
  const std::int32_t group = rows.group.empty() ? 0 : rows.group[row];
  return parameters_.noise.empty() || !is_fitted(group) ? kNoNoisePrior : parameters_.noise[group];
}

double RowPreparer::moments_se(const Rows& rows, std::size_t row) const {
  const double se = within_limits(rows.se[row]);
  if (rows.df.empty() || !(rows.df[row] > 0)) return se;
  const NoisePrior& noise = noise_of(rows, row);
  return within_limits(parameters_.version_1_df ? version_1::moderated_se(noise, se, rows.df[row])
                                                : settled(moderate(noise, se, rows.df[row])).sd());
}

// Whether the engine can read the caller's own columns.
bool RowPreparer::all_ordinary(const Rows& rows, std::size_t first, std::size_t size) const {
  const RowRule fitted{
      .rows = rows, .levels = parameters_.levels, .group_labels = parameters_.groups()};
  return rows.df.empty() && parameters_.se_links.empty() && parameters_.nulls.empty() &&
         fitted.all_usable(first, size);
}

void RowPreparer::clean(const Rows& rows, std::size_t first, std::size_t size,
                        Workspace& room) const {
  const RowRule rule = rule_for(rows);
  const bool all_usable = rule.all_usable(first, size);
  for (std::size_t i = 0; i < size; ++i) {
    const std::size_t row = first + i;
    room.status[i] = all_usable ? Status::kOk : status_of(rule, row);
    const bool usable = room.status[i] == Status::kOk;
    room.unusable += usable ? 0 : 1;
    room.estimate[i] = usable ? rows.estimate[row] : kNaN;
    const double se =
        parameters_.version_1_df ? moments_se(rows, row) : within_limits(rows.se[row]);
    room.se[i] = room.moderated_se[i] = usable ? se : 1.0;
    const std::int32_t group = rows.group.empty() ? 0 : rows.group[row];
    room.group[i] = is_fitted(group) ? group : 0;
    room.prior[i] = is_fitted(group) ? group : flat_prior_;
  }
}

// Returns whether any row has a t error.
bool RowPreparer::moderate_errors(const Rows& rows, std::size_t first, std::size_t size,
                                  Workspace& room) const {
  std::optional<Moderator> shared;
  if (rows.group.empty() && size > 1) shared.emplace(noise_of(rows, first));
  bool any = false;
  for (std::size_t i = 0; i < size; ++i) {
    ScaledT error{room.se[i], HUGE_VAL};
    if (const double df = rows.df[first + i]; room.status[i] == Status::kOk) {
      error = shared ? (*shared)(error.scale, df)
                     : settled(moderate(noise_of(rows, first + i), error.scale, df));
    }
    room.se[i] = error.scale;
    room.df[i] = error.df;
    room.moderated_se[i] = error.sd();
    any |= std::isfinite(error.df);
  }
  return any;
}

void RowPreparer::apply_nulls(const Block& block, Workspace& room) const {
  for (std::size_t i = 0; i < block.size; ++i) {
    if (room.prior[i] == flat_prior_ || room.se[i] == 0 || std::isinf(room.se[i])) continue;
    const EmpiricalNull& null = parameters_.nulls[room.group[i]];
    room.estimate[i] -= null.shift * error_sd(block, i);
    room.se[i] = std::clamp(room.se[i] * null.scale, kSmallestSe, kLargestValue);
  }
}

void RowPreparer::pick_bins(const MomentInputs& rows, std::int32_t* prior) const {
  const std::size_t bins = parameters_.bins();
  double log_se[kBlockRows];
  kernels::row_kernels().log_se(rows.se, rows.size, log_se);
  for (std::size_t i = 0; i < rows.size; ++i) {
    const double* breaks = parameters_.bin_breaks.data() + rows.group[i] * (bins - 1);
    const auto bin = std::upper_bound(breaks, breaks + bins - 1, log_se[i] + kBreakSlack) - breaks;
    prior[i] = static_cast<std::int32_t>(rows.group[i] * bins + bin);
  }
}

void RowPreparer::read_counts(const Rows& rows, std::size_t first, const MomentInputs& inputs,
                              Workspace& room) const {
  const Likelihood likelihood = parameters_.likelihood;
  const std::size_t width = counts_in_a_row(likelihood);
  for (std::size_t i = 0; i < inputs.size; ++i) {
    const bool pooled =
        has_two_arms(likelihood) && (rows.group.empty() || is_fitted(rows.group[first + i]));
    const PooledRates pool = pooled ? parameters_.pooled_rates[inputs.group[i]] : PooledRates{};
    room.counts[i] = count_row(likelihood, &rows.counts[(first + i) * width], pool);
    const double se = empbayes::moments_se(likelihood, room.counts[i]);
    room.moderated_se[i] = std::isnan(se) ? 1.0 : se;
  }
}

// A small test hardly knows its pooled rate, so the change in m over one sd of it widens the prior.
void RowPreparer::evaluate_at_pooled_rates(const MomentInputs& inputs, Workspace& room) const {
  double se[kBlockRows], beside[2][kBlockRows];
  MomentInputs moved = inputs;
  moved.se = se;
  for (const int side : {0, 1}) {
    for (std::size_t i = 0; i < inputs.size; ++i) {
      const auto [rate, trials] = room.counts[i].blind;
      const double sd = 1 / std::sqrt(trials * rate * (1 - rate) + 1);
      se[i] = inputs.se[i] * (std::isnan(sd) ? 1.0 : std::exp((side - 0.5) * sd));
    }
    moments_.evaluate(moved, room);
    std::copy_n(room.m, inputs.size, beside[side]);
  }
  moments_.evaluate(inputs, room);
  for (std::size_t i = 0; i < inputs.size; ++i) {
    for (const auto& m : beside) room.extra[i] += (m[i] - room.m[i]) * (m[i] - room.m[i]) / 2;
  }
}

void RowPreparer::remove_links(std::size_t size, Workspace& room) const {
  for (std::size_t i = 0; i < size; ++i) {
    if (room.status[i] != Status::kOk || room.prior[i] == flat_prior_) continue;
    const SeLink& link = parameters_.se_links[room.group[i]];
    room.se[i] = room.moderated_se[i] = link.at_centre(room.estimate[i], room.se[i]);
  }
}

void RowPreparer::take_normals(std::size_t size, Workspace& room) const {
  std::fill_n(room.stretch, size, 0.0);
  for (std::size_t i = 0; i < size; ++i) {
    if (room.status[i] != Status::kOk || room.prior[i] == flat_prior_) continue;
    const SeLink& link = parameters_.se_links[room.group[i]];
    const SeLink::Normal normal = link.normal(room.estimate[i], room.moderated_se[i]);
    room.estimate[i] = normal.estimate;
    room.se[i] *= normal.factor;
    room.stretch[i] = normal.stretch;
  }
}

// Under a pooled variance, one vast value would pass for a vast effect. So a row's se rises towards
// its own until the row is no longer far out. But many large values do show an effect: the deviance
// under a variance that grows from the pooled one to the row's own, less one value's part in it,
// gives the odds that the prior does not hold for this row.
void RowPreparer::restore_own_errors(const Rows& rows, std::size_t first, std::size_t size,
                                     Workspace& room) const {
  for (std::size_t i = 0; i < size; ++i) {
    if (room.status[i] != Status::kOk || noise_of(rows, first + i).df < kPooledDf) continue;
    if (std::isinf(room.se[i]) || std::isinf(rows.df[first + i])) continue;
    const double square = std::pow(room.estimate[i] - room.m[i], 2);
    const double spread = room.s[i] * room.s[i], pooled = room.se[i] * room.se[i];
    const double given =
        rows.df[first + i] < kNextToNoDf ? square : std::pow(rows.se[first + i], 2);
    const double own = std::max(given, pooled);
    const double raised = std::clamp(square / (kPooledScore * kPooledScore) - spread, pooled, own);
    const double deviance = (square / own - 1) * (1 + std::log((own + spread) / (pooled + spread)));
    const double odds = std::exp(std::min((deviance - kApartDeviance) / 2, 50.0));
    const double noise = std::lerp(own, raised, 1 / (1 + odds));
    room.se[i] = within_limits(std::sqrt(noise));
    room.extra[i] += std::min(odds * (noise + spread), square);
  }
}

void RowPreparer::remove_bias(Block& block, Workspace& room) const {
  for (std::size_t i = 0; i < block.size; ++i) {
    const double se = block.se[i] <= kLargestValue ? error_sd(block, i) : 0.0;
    room.estimate[i] = block.estimate[i] - room.bias[i] * se;
  }
  block.estimate = room.estimate;
}

// A row of leverage h has pulled m towards its own estimate, and must not count twice. Without it m
// would lie 1 / (1 - h) times as far away, with 1 / (1 - h) times the variance. With normal effects
// this gives a fitted row its exact posterior, and a new row an interval that still covers.
void RowPreparer::leave_out(Block& block, Workspace& room) const {
  for (std::size_t i = 0; i < block.size; ++i) {
    const double error = block.prior[i] == flat_prior_ ? 0.0 : room.error[i];
    const Working own = working_row(parameters_.likelihood, block, i);
    double m = room.m[i], odds = 1 / (1 - held_leverage(error / own.variance)) - 1;
    room.extra[i] += error;
    if (block.counts != nullptr) {
      odds /= std::hypot(1.0, odds * own.residual / kCountShift);
      m = within_reach(parameters_.likelihood, block.counts[i], m, room.extra[i], room.s[i]);
    }
    room.left_out_m[i] = std::clamp(m - odds * own.residual, -kLargestValue, kLargestValue);
    room.left_out_extra[i] = room.extra[i] + odds * error;
  }
  block.m = room.left_out_m;
  block.extra = room.left_out_extra;
}

// The rows that are missing, have no fitted group, or have df under a model of version 1.
void RowPreparer::settle(const Rows& rows, std::size_t first, std::size_t size,
                         Workspace& room) const {
  for (std::size_t i = 0; i < size; ++i) {
    const std::size_t row = first + i;
    if (room.status[i] != Status::kOk) {
      room.m[i] = room.s[i] = room.extra[i] = kNaN;
    } else if (!rows.group.empty() && !is_fitted(rows.group[row])) {
      room.prior[i] = flat_prior_;
      room.m[i] = room.extra[i] = room.zero_odds[i] = room.bias[i] = 0.0;
      room.s[i] = 1.0;
    } else if (parameters_.version_1_df && !rows.df.empty() && std::isfinite(rows.df[row]) &&
               !parameters_.priors[room.prior[i]].weights.empty()) {
      room.se[i] = within_limits(version_1::effective_se(
          noise_of(rows, row), room.estimate[i], within_limits(rows.se[row]), rows.df[row]));
    }
  }
}

Block RowPreparer::prepare(const Rows& rows, std::size_t first, std::size_t size,
                           Workspace& room) const {
  const std::size_t columns = parameters_.levels.size();
  MomentInputs inputs{size, &rows.se[first], rows.covariates.data() + first * columns, columns,
                      rows.group.empty() ? kOneGroup : &rows.group[first]};
  Block block{size, &rows.estimate[first], inputs.se, room.m, room.s, room.extra, inputs.group};
  room.unusable = 0;
  const bool ordinary = all_ordinary(rows, first, size);
  if (!ordinary) {
    clean(rows, first, size, room);
    if (!parameters_.se_links.empty()) remove_links(size, room);
    const bool with_t =
        !rows.df.empty() && !parameters_.version_1_df && moderate_errors(rows, first, size, room);
    if (!parameters_.se_links.empty()) take_normals(size, room);
    inputs.se = room.moderated_se;
    inputs.group = room.group;
    block = {size, room.estimate, room.se, room.m, room.s, room.extra, room.prior};
    if (with_t) block.df = room.df;
    if (!parameters_.nulls.empty()) apply_nulls(block, room);
  }
  if (!rows.counts.empty()) {
    read_counts(rows, first, inputs, room);
    inputs.se = room.moderated_se;
    block.counts = room.counts;
  }
  if (has_two_arms(parameters_.likelihood)) {
    evaluate_at_pooled_rates(inputs, room);
  } else {
    moments_.evaluate(inputs, room);
  }
  if (!parameters_.se_links.empty()) stretch_far_rows(size, room);
  if (!rows.df.empty() && !ordinary) restore_own_errors(rows, first, size, room);
  if (!parameters_.bin_breaks.empty()) {
    pick_bins(inputs, room.prior);
    block.prior = room.prior;
  }
  if (!ordinary) settle(rows, first, size, room);
  if (!parameters_.moments.zero_odds.empty()) block.zero_odds = room.zero_odds;
  if (!parameters_.moments.bias.empty()) remove_bias(block, room);
  if (!parameters_.moments.error.empty()) leave_out(block, room);
  return block;
}

}  // namespace empbayes
