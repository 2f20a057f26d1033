#include "fit/pass.hpp"

#include <algorithm>
#include <tuple>

#include "empbayes/limits.hpp"
#include "kernels/rows.hpp"
#include "support/parallel.hpp"

namespace empbayes::fitting {
namespace {

constexpr std::size_t kBlock = 256;
constexpr std::size_t kTaskRows = std::size_t{1} << 16U;
constexpr std::size_t kTasksAtOnce = 16;
constexpr std::size_t kRowsPerLevel = 14;
constexpr std::size_t kWideDesign = 300;  // its sums are too large to keep one for each task
constexpr double kOutlying = 4.0;         // a residual of this many sd has about half its weight

// Rises from -1 at a z-score of 0 to 0 far from it.
double distance_of(const Point& point) { return -1 / (1 + point.null_z * point.null_z / 4); }

// A row's weight in the regression, from its squared standardised residual. An outlier has no pull,
// but counts as a residual of 3.5 sd, so that a level of two such rows is seen.
double trust_of(double square) {
  const double far = std::min(square / (kOutlying * kOutlying), 1e50), far2 = far * far;
  return (16 + far2 + 0.75 * far * (1 + far2)) / ((1 + far2) * (16 + far2));
}

// The squared standardised residual less 1, in sd of the row, so that its variance too is in
// proportion to the row's. It gains s^2 / sd for each unit of log s^2.
double excess_spread(double square, double sd) {
  constexpr double kLargest = 9.0;
  return (std::min(square, kLargest) - 1) * sd;
}

// Rows as points, a block at a time.
class Reader {
 public:
  Reader(const Pass& pass, std::size_t rows)
      : covariates(pass.design, std::min(rows, kBlock)),
        pass_(pass),
        moderator_(pass.variances.prior()) {}

  std::span<const Point> read(const Sample& rows) {
    if (pass_.likelihood != Likelihood::kNormal) return read_counts(rows);
    const std::size_t size = rows.size();
    double log_input[kBlock], log_noise[kBlock], per_df[kBlock];
    std::ranges::copy(rows.se, se);
    for (std::size_t i = 0; i < rows.df.size(); ++i) {
      const ScaledT error = moderator_(se[i], rows.df[i]);
      se[i] = std::clamp(error.sd(), kSmallestSe, kLargestValue);
      per_df[i] = 1 / error.df;
    }
    if (pass_.link.active()) apply_link(rows, log_input);
    kernels::row_kernels().log_se(pass_.link.active() ? log_input : se, size, log_input);
    const bool same = !pass_.link.active();
    if (!same) kernels::row_kernels().log_se(se, size, log_noise);
    for (std::size_t i = 0; i < size; ++i) {
      const double y = rows.estimate[i];
      const double* own = rows.covariates.data() + i * rows.columns;
      points_[i] = {pass_.weight_factor * (rows.weight.empty() ? 1.0 : rows.weight[i]),
                    y,
                    same ? log_input[i] : log_noise[i],
                    0.0,
                    (y - (rows.zero.empty() ? 0.0 : rows.zero[i])) / se[i],
                    pass_.input == kLogSe ? log_input[i] : own[pass_.input],
                    0.0,
                    0.0};
      if (!rows.df.empty()) points_[i].per_df = per_df[i];
      if (pass_.link.active()) points_[i].null_z = y / rows.se[i] * pass_.link.ratio_to_zero(y);
    }
    return without_covariates(rows);
  }

  // A row that was read, about the grid's mean.
  Working working(std::size_t i, const Axis::Place& place) const {
    const double mean = pass_.grid.mean.at(place),
                 spread = std::max(pass_.grid.variance.at(place), 0.0);
    if (pass_.likelihood == Likelihood::kNormal)
      return Working::of(points_[i].y - mean, se[i] * se[i], spread);
    const Point::Count& count = points_[i].count;
    return Expected(pass_.likelihood, count.events, count.trials, mean + count.offset)
        .working(spread);
  }

  double se[kBlock];          // of the noise
  double error[kBlock] = {};  // the variance of the mean index
  CovariateBlock covariates;

 private:
  std::span<const Point> read_counts(const Sample& rows) {
    const Likelihood likelihood = pass_.likelihood;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const CountRow row =
          count_row(likelihood, &rows.counts[i * counts_in_a_row(likelihood)], pass_.pool);
      se[i] = moments_se(likelihood, row);
      points_[i] = {};
      points_[i].weight = pass_.weight_factor * (rows.weight.empty() ? 1.0 : rows.weight[i]);
      points_[i].count = {row.events, row.trials, row.offset, row.offset};
    }
    kernels::row_kernels().log_se(se, rows.size(), se);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      Point& point = points_[i];
      point.x = pass_.input == kLogSe ? se[i] : rows.covariates[i * rows.columns + pass_.input];
      if (rows.columns > 0) point.null_z = null_z_of(likelihood, point.count);
    }
    return without_covariates(rows);
  }

  std::span<const Point> without_covariates(const Sample& rows) {
    const bool fitted = !pass_.mean_effects.empty();
    if (fitted || pass_.kind == Pass::Kind::kProducts) {
      covariates.load(rows.covariates.data(), rows.columns, rows.size());
    }
    if (fitted) remove_covariates(rows.size());
    return {points_, rows.size()};
  }

  void apply_link(const Sample& rows, double* at_centre) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const SeLink::Errors errors = pass_.link.apply(rows.estimate[i], rows.se[i]);
      at_centre[i] = errors.at_centre;
      se[i] = errors.effective;
    }
  }

  void remove_covariates(std::size_t size) {
    double index[kBlock];
    const bool for_cells = pass_.kind == Pass::Kind::kCells;
    const bool with_error = for_cells || !pass_.design.categories.empty();
    covariates.predict(pass_.mean_effects, index, with_error ? error : nullptr);
    for (std::size_t i = 0; i < size; ++i) {
      points_[i].mean_index = index[i];
      points_[i].y -= index[i];
      points_[i].count.offset += index[i];
    }
    if (for_cells) leave_out(size);
    if (!pass_.scale_effects.empty()) remove_scale(size);
  }

  // Each row as a fit without it would see it, so that the indexes cannot predict it by echoing it.
  // Its residual from that fit has 1 / left times its own variance: it is drawn in to match, and
  // counts as `left` of a row. With full trust, left is 1 less its leverage.
  void leave_out(std::size_t size) {
    const Effects &mean = pass_.mean_effects, &zero = pass_.zero_effects;
    double zero_index[kBlock], zero_error[kBlock];
    if (!zero.empty()) covariates.predict(zero, zero_index, zero_error);
    const double per_mean = 1 / mean.dispersion, per_zero = 1 / zero.dispersion;
    const double per_sd = 1 / pass_.zero_index_sd;
    for (std::size_t i = 0; i < size; ++i) {
      Point& point = points_[i];
      const Axis::Place place = pass_.grid.axis.place(point.x);
      const Working own = working(i, place);
      const double trust = trust_of(own.squared_distance), weight = point.weight / own.variance;
      const double full = weight * error[i] * per_mean, pull = held_leverage(trust * full);
      const double left_out = own.residual / (1 - pull);
      const double left = 1 - held_leverage(full / (1 - pull + full)), root = std::sqrt(left);
      const double restored = left_out * root - own.residual;
      point.mean_index += own.residual - left_out;
      point.y += restored;
      point.count.offset -= restored;
      point.null_factor = 1 / root;  // its z is not drawn in
      point.weight *= left;
      if (zero.empty()) continue;
      const double leverage = held_leverage(trust * weight * zero_error[i] * per_zero);
      const double distance = distance_of(point) - zero.intercept;
      point.zero_index = (zero_index[i] - leverage * distance) / (1 - leverage) * per_sd;
    }
  }

  // Each residual is drawn in or out to the variance that it would have in a usual level.
  void remove_scale(std::size_t size) {
    const Effects& scale = pass_.scale_effects;
    double index[kBlock], scale_error[kBlock];
    covariates.predict(scale, index, scale_error);
    for (std::size_t i = 0; i < size; ++i) {
      Point& point = points_[i];
      const Working own = working(i, pass_.grid.axis.place(point.x));
      const double spread = own.variance - own.noise, sd = std::sqrt(own.variance);
      const double leverage =
          std::min(point.weight / own.variance * scale_error[i] / scale.dispersion, 0.5);
      const double pull = leverage * (excess_spread(own.squared_distance, sd) - scale.intercept);
      const double left_out =
          std::clamp((index[i] - pull / scale.unit) / (1 - leverage), -3.0, 3.0);
      const double factor = sd / std::sqrt(own.noise + spread * std::exp(left_out));
      point.y += own.residual * (factor - 1);
      point.null_factor /= factor;
    }
  }

  const Pass& pass_;
  Moderator moderator_;
  Point points_[kBlock];
};

void add_to_survey(const Pass& pass, const Sample& rows, std::span<const Point> points,
                   Survey& to) {
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Point& point = points[i];
    to.weight += point.weight;
    to.squared_weight += point.weight * point.weight;
    to.highest.merge({point.y, point.weight});
    to.negated_lowest.merge({-point.y, point.weight});
    to.same_noise &= point.x == point.log_se;
    to.low_x = std::min(to.low_x, point.x);
    to.high_x = std::max(to.high_x, point.x);
    if (std::tie(point.log_se, point.y) < std::tie(to.least_log_se, to.best_y)) {
      std::tie(to.least_log_se, to.best_y) = std::tie(point.log_se, point.y);
    }
    if (rows.columns == 0) continue;
    to.covariates.add(rows.covariates.data() + i * rows.columns, rows.columns, point.weight);
  }
  const std::size_t width = counts_in_a_row(pass.likelihood);
  for (std::size_t i = 0; width > 0 && i < points.size(); ++i) {
    to.counts.add(pass.likelihood, &rows.counts[i * width], points[i].weight);
  }
  to.rows += points.size();
  to.zero_at_zero &= rows.zero.empty();
}

void add_to_products(const Pass& pass, std::span<const Point> points, Reader& reader,
                     Products& to) {
  const bool with_spread =
      pass.likelihood == Likelihood::kNormal && !pass.design.categories.empty();
  const double per_dispersion = 1 / pass.mean_effects.dispersion;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Point& point = points[i];
    const Axis::Place place = pass.grid.axis.place(point.x);
    const auto [residual, variance, noise, squared_distance] = reader.working(i, place);
    const double trust = trust_of(squared_distance);
    double excess = 0.0;
    if (with_spread) {
      const double sd = std::sqrt(variance), per_variance = 1 / variance;
      const double leverage = point.weight * reader.error[i] * per_variance * per_dispersion;
      excess = excess_spread(squared_distance + held_leverage(leverage), sd);
      to.spread_gain +=
          point.weight * trust * (variance - noise) * per_variance * per_variance * sd;
    }
    WorkingRow row{{},
                   {residual + point.mean_index, distance_of(point), excess},
                   point.weight * trust,
                   variance,
                   noise};
    for (std::size_t j = 0; j < kControls; ++j) row.controls[j] = pass.controls[j].at(place);
    reader.covariates.set(i, row);
  }
  reader.covariates.add_to(to);
}

Sums run_task(const Pass& pass, const Sample& rows) {
  Sums sums;
  if (pass.kind == Pass::Kind::kVariances) {
    pass.variances.add(rows.se, rows.df, sums.variances);
    return sums;
  }
  Reader reader(pass, rows.size());
  CellCounter counter(pass.grid);
  CountCellCounter count_counter(pass.likelihood, pass.grid,
                                 pass.input != kLogSe || has_two_arms(pass.likelihood));
  const bool counted = pass.likelihood != Likelihood::kNormal && !pass.grid.exact;
  for (std::size_t first = 0; first < rows.size(); first += kBlock) {
    check_interrupt();
    const Sample block = rows.part(first, std::min(first + kBlock, rows.size()));
    const std::span<const Point> points = reader.read(block);
    if (pass.kind == Pass::Kind::kSurvey) add_to_survey(pass, block, points, sums.survey);
    if (pass.kind == Pass::Kind::kCells && counted) count_counter.add(points);
    if (pass.kind == Pass::Kind::kCells && !counted) counter.add(points, reader.se);
    if (pass.kind == Pass::Kind::kProducts) add_to_products(pass, points, reader, sums.products);
  }
  sums.cells = counter.finish();
  sums.count_cells = count_counter.finish();
  return sums;
}

}  // namespace

Sample Sample::part(std::size_t first, std::size_t end) const {
  const auto cut = [&](std::span<const double> column, std::size_t width = 1) {
    return column.empty() ? column : column.subspan(first * width, (end - first) * width);
  };
  return {cut(estimate), cut(se),
          cut(weight),   cut(df),
          cut(zero),     cut(covariates, columns),
          columns,       cut(counts, counts.size() / std::max<std::size_t>(size(), 1))};
}

void Survey::merge(const Survey& other) {
  rows += other.rows;
  counts.merge(other.counts);
  weight += other.weight;
  squared_weight += other.squared_weight;
  highest.merge(other.highest);
  negated_lowest.merge(other.negated_lowest);
  same_noise &= other.same_noise;
  zero_at_zero &= other.zero_at_zero;
  low_x = std::min(low_x, other.low_x);
  high_x = std::max(high_x, other.high_x);
  if (std::tie(other.least_log_se, other.best_y) < std::tie(least_log_se, best_y)) {
    std::tie(least_log_se, best_y) = std::tie(other.least_log_se, other.best_y);
  }
  covariates.merge(other.covariates);
}

void Sums::merge(const Sums& other) {
  survey.merge(other.survey);
  variances.merge(other.variances);
  cells.merge(other.cells);
  count_cells.merge(other.count_cells);
  products.merge(other.products);
}

Sums Pass::run(const Sample& rows, int threads) const {
  if (kind == Kind::kNone || rows.size() == 0) return {};
  // Sums that grow with the levels or the numbers are merged less often, or not at all.
  std::size_t task_rows = kTaskRows;
  if (kind == Kind::kProducts) {
    for (const std::size_t levels : design.levels) task_rows += kRowsPerLevel * levels;
    if (design.numbers.size() > kWideDesign) task_rows = rows.size();
  }
  if (rows.size() <= task_rows) return run_task(*this, rows);
  Sums total;
  // A lone thread can reuse one task's memory for the next. The order of merging is the same.
  const std::size_t at_once = threads == 1 ? 1 : kTasksAtOnce;
  for (std::size_t start = 0; start < rows.size(); start += at_once * task_rows) {
    std::vector<Sums> parts(std::min((rows.size() - start - 1) / task_rows + 1, at_once));
    parallel_for(parts.size(), threads, [&](std::size_t task) {
      const std::size_t first = start + task * task_rows;
      parts[task] = run_task(*this, rows.part(first, std::min(first + task_rows, rows.size())));
    });
    for (const Sums& part : parts) total.merge(part);
  }
  return total;
}

}  // namespace empbayes::fitting
