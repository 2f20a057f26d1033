#include "fit/pass.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "empbayes/limits.hpp"
#include "kernels/rows.hpp"
#include "support/parallel.hpp"

namespace empbayes::fitting {
namespace {

constexpr std::size_t kTaskRows = std::size_t{1} << 16U;
constexpr std::size_t kTasksAtOnce = 16;
constexpr std::size_t kRowsPerLevel = 14;
constexpr std::size_t kWideDesign = 300;  // its sums are too large to keep one for each task
constexpr double kOutlying = 4.0;         // a residual of this many sd has about half its weight

// Rises from -1 at a z-score of 0 to 0 far from it.
double distance_of(double null_z) { return -1 / (1 + null_z * null_z / 4); }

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

void copy_unlinked(const SeLink& link, const Sample& rows, double* se) {
  std::ranges::copy(rows.se, se);
  for (std::size_t i = 0; link.active() && i < rows.size(); ++i) {
    se[i] = link.at_centre(rows.estimate[i], se[i]);
  }
}

// Rows as points, a block at a time.
class Reader {
 public:
  Reader(const Pass& pass, std::size_t rows)
      : points(std::min(rows, kBlockPoints)),
        covariates(pass.design, std::min(rows, kBlockPoints)),
        pass_(pass),
        moderator_(pass.variances.prior()) {}

  void read(const Sample& rows) {
    const std::size_t size = points.size = rows.size();
    for (std::size_t i = 0; i < size; ++i) {
      points.weight[i] = pass_.weight_factor * (rows.weight.empty() ? 1.0 : rows.weight[i]);
    }
    counted() ? read_counts(rows) : read_estimates(rows);
    for (std::size_t i = 0; pass_.input != kLogSe && i < size; ++i) {
      points.x[i] = rows.covariates[i * rows.columns + pass_.input];
    }
    const Axis axis = pass_.grid.axis;
    for (std::size_t i = 0; pass_.kind != Pass::Kind::kSurvey && i < size; ++i) {
      points.place[i] = axis.place(points.x[i]);
    }
    points.has_indexes = !pass_.mean_effects.empty();
    if (points.has_indexes || pass_.kind == Pass::Kind::kProducts) {
      covariates.load(rows.covariates.data(), rows.columns, size);
    }
    if (points.has_indexes) remove_covariates();
  }

  // Sets `residual` and the columns after it, about the grid's mean.
  void find_residuals() {
    BlockColumn mean, spread;
    for (std::size_t i = 0; i < points.size; ++i) {
      mean[i] = pass_.grid.mean.at(points.place[i]);
      spread[i] = std::max(pass_.grid.variance.at(points.place[i]), 0.0);
    }
    const auto set = [&](const auto& working) {
      for (std::size_t i = 0; i < points.size; ++i) {
        const Working own = working(i);
        residual[i] = own.residual;
        variance[i] = own.variance;
        noise[i] = own.noise;
        squared_distance[i] = own.squared_distance;
      }
    };
    if (counted()) {
      set([&](std::size_t i) {
        return Expected(pass_.likelihood, points.events[i], points.trials[i],
                        mean[i] + points.offset[i])
            .working(spread[i]);
      });
    } else {
      set([&](std::size_t i) {
        return Working::of(points.y[i] - mean[i], points.se[i] * points.se[i], spread[i]);
      });
    }
  }

  PointBlock points;
  BlockColumn residual, variance, noise, squared_distance;  // as in Working
  BlockColumn error = {};                                   // the variance of the mean index
  CovariateBlock covariates;

 private:
  bool counted() const { return pass_.likelihood != Likelihood::kNormal; }

  void read_estimates(const Sample& rows) {
    const std::size_t size = rows.size();
    std::ranges::copy(rows.estimate, points.y);
    copy_unlinked(pass_.link, rows, points.se);
    std::fill_n(points.offset, size, 0.0);
    for (std::size_t i = 0; i < rows.df.size(); ++i) {
      const ScaledT own = moderator_(points.se[i], rows.df[i]);
      points.se[i] = std::clamp(own.sd(), kSmallestSe, kLargestValue);
      points.per_df[i] = 1 / own.df;
      if (rows.df[i] < kNextToNoDf) points.weight[i] *= pass_.weight_without_df;
    }
    if (pass_.cut.z > 0) find_edges(rows);
    kernels::row_kernels().log_se(points.se, size, points.log_se);
    std::copy_n(points.log_se, size, points.x);
    if (pass_.link.active()) take_normals();
    for (std::size_t i = 0; i < size; ++i) {
      points.null_z[i] = (points.y[i] - (rows.zero.empty() ? 0.0 : rows.zero[i])) / points.se[i];
    }
  }

  // The cut is on se as given. A row that rounding left short of its t quantile is its own edge.
  void find_edges(const Sample& rows) {
    const auto quantile = [this](double df) { return pass_.cut.t_at(df); };
    for (std::size_t i = 0; i < rows.size(); ++i) {
      double cut = pass_.cut.z;
      if (!rows.df.empty() && rows.df[i] >= kNextToNoDf) {
        cut = std::max(cut, std::fmin(quantiles_.at(rows.df[i], quantile),
                                      std::abs(rows.estimate[i]) / rows.se[i]));
      }
      points.edge[i] = cut * (rows.se[i] / points.se[i]);
    }
  }

  void take_normals() {
    for (std::size_t i = 0; i < points.size; ++i) {
      const SeLink::Normal normal = pass_.link.normal(points.y[i], points.se[i]);
      points.y[i] = normal.estimate;
      points.se[i] *= normal.factor;
    }
    kernels::row_kernels().log_se(points.se, points.size, points.log_se);
  }

  void read_counts(const Sample& rows) {
    const Likelihood likelihood = pass_.likelihood;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const CountRow row =
          count_row(likelihood, &rows.counts[i * counts_in_a_row(likelihood)], pass_.pool);
      points.x[i] = moments_se(likelihood, row);
      points.y[i] = 0.0;
      points.events[i] = row.events;
      points.trials[i] = row.trials;
      points.offset[i] = points.null_offset[i] = row.offset;
      if (rows.columns > 0) points.null_z[i] = null_z_of(likelihood, points.count(i));
    }
    kernels::row_kernels().log_se(points.x, rows.size(), points.x);
  }

  void remove_covariates() {
    const bool for_cells = pass_.kind == Pass::Kind::kCells;
    const bool with_error = for_cells || !pass_.design.categories.empty();
    covariates.predict(pass_.mean_effects, points.mean_index, with_error ? error : nullptr);
    for (std::size_t i = 0; i < points.size; ++i) {
      points.y[i] -= points.mean_index[i];
      points.offset[i] += points.mean_index[i];
    }
    if (for_cells) leave_out();
    if (!pass_.scale_effects.empty()) remove_scale();
  }

  // Each row as a fit without it would see it, so that the indexes cannot predict it by echoing it.
  // Its residual from that fit has 1 / left times its own variance: it is drawn in to match, and
  // counts as `left` of a row. With full trust, left is 1 less its leverage.
  void leave_out() {
    const Effects& zero = pass_.zero_effects;
    const double per_mean = 1 / pass_.mean_effects.dispersion, per_zero = 1 / zero.dispersion;
    find_residuals();
    BlockColumn trusted;  // a row's precision, times its trust
    for (std::size_t i = 0; i < points.size; ++i) {
      const double trust = trust_of(squared_distance[i]), weight = points.weight[i] / variance[i];
      const double full = weight * error[i] * per_mean, pull = held_leverage(trust * full);
      const double left_out = residual[i] / (1 - pull);
      const double left = 1 - held_leverage(full / (1 - pull + full)), root = std::sqrt(left);
      const double restored = left_out * root - residual[i];
      points.mean_index[i] += residual[i] - left_out;
      points.y[i] += restored;
      points.offset[i] -= restored;
      points.null_factor[i] = 1 / root;  // its z is not drawn in
      points.weight[i] *= left;
      trusted[i] = trust * weight;
    }
    if (zero.empty()) return;
    BlockColumn index, zero_error;
    covariates.predict(zero, index, zero_error);
    const double per_sd = 1 / pass_.zero_index_sd, intercept = zero.intercept;
    for (std::size_t i = 0; i < points.size; ++i) {
      const double leverage = held_leverage(trusted[i] * zero_error[i] * per_zero);
      const double distance = distance_of(points.null_z[i]) - intercept;
      points.zero_index[i] = (index[i] - leverage * distance) / (1 - leverage) * per_sd;
    }
  }

  // Each residual is drawn in or out to the variance that it would have in a usual level.
  void remove_scale() {
    const Effects& scale = pass_.scale_effects;
    BlockColumn index, scale_error;
    covariates.predict(scale, index, scale_error);
    find_residuals();
    for (std::size_t i = 0; i < points.size; ++i) {
      const double spread = variance[i] - noise[i], sd = std::sqrt(variance[i]);
      const double leverage =
          std::min(points.weight[i] / variance[i] * scale_error[i] / scale.dispersion, 0.5);
      const double pull = leverage * (excess_spread(squared_distance[i], sd) - scale.intercept);
      const double left_out =
          std::clamp((index[i] - pull / scale.unit) / (1 - leverage), -3.0, 3.0);
      const double factor = sd / std::sqrt(noise[i] + spread * std::exp(left_out));
      points.y[i] += residual[i] * (factor - 1);
      points.null_factor[i] /= factor;
    }
  }

  const Pass& pass_;
  Moderator moderator_;
  ByDf<double> quantiles_;
};

void add_to_survey(const Pass& pass, const Sample& rows, const PointBlock& points, Survey& to) {
  for (std::size_t i = 0; i < points.size; ++i) {
    const double weight = points.weight[i], x = points.x[i], y = points.y[i];
    to.weight += weight;
    to.squared_weight += weight * weight;
    // Few rows pass these tests.
    const double given = rows.estimate[i];
    if (given >= to.highest.value) to.highest.merge({given, weight});
    if (-given >= to.negated_lowest.value) to.negated_lowest.merge({-given, weight});
    if (x != points.log_se[i]) to.same_noise = false;
    if (x < to.low_x) to.low_x = x;
    if (x > to.high_x) to.high_x = x;
    if (points.log_se[i] > to.least_log_se) continue;
    if (points.log_se[i] < to.least_log_se || y < to.best_y) to.best_y = y;
    to.least_log_se = points.log_se[i];
  }
  for (std::size_t i = 0; rows.columns > 0 && i < points.size; ++i) {
    to.covariates.add(rows.covariates.data() + i * rows.columns, rows.columns, points.weight[i]);
  }
  const std::size_t width = counts_in_a_row(pass.likelihood);
  for (std::size_t i = 0; width > 0 && i < points.size; ++i) {
    to.counts.add(pass.likelihood, &rows.counts[i * width], points.weight[i]);
  }
  to.rows += points.size;
  to.zero_at_zero &= rows.zero.empty();
}

void add_to_products(const Pass& pass, Reader& reader, Products& to) {
  const PointBlock& points = reader.points;
  const BlockColumn& variance = reader.variance;
  reader.find_residuals();
  BlockColumn weight, estimate, distance, excess = {}, gain;
  for (std::size_t i = 0; i < points.size; ++i) {
    weight[i] = points.weight[i] * trust_of(reader.squared_distance[i]);
    estimate[i] = reader.residual[i] + points.mean_index[i];
    distance[i] = distance_of(points.null_z[i]);
  }
  if (pass.likelihood == Likelihood::kNormal && !pass.design.categories.empty()) {
    const double per_dispersion = 1 / pass.mean_effects.dispersion;
    for (std::size_t i = 0; i < points.size; ++i) {
      const double sd = std::sqrt(variance[i]), per_variance = 1 / variance[i];
      const double leverage = points.weight[i] * reader.error[i] * per_variance * per_dispersion;
      excess[i] = excess_spread(reader.squared_distance[i] + held_leverage(leverage), sd);
      gain[i] = weight[i] * (variance[i] - reader.noise[i]) * per_variance * per_variance * sd;
    }
    to.spread_gain = std::accumulate(gain, gain + points.size, to.spread_gain);
  }
  BlockColumn controls[kControls];
  for (std::size_t j = 0; j < kControls; ++j) {
    for (std::size_t i = 0; i < points.size; ++i)
      controls[j][i] = pass.controls[j].at(points.place[i]);
  }
  reader.covariates.add({{controls[0], controls[1], controls[2]},
                         {estimate, distance, excess},
                         weight,
                         variance,
                         reader.noise},
                        to);
}

Sums run_task(const Pass& pass, const Sample& rows) {
  Sums sums;
  if (pass.kind == Pass::Kind::kVariances) {
    Vector unlinked(pass.link.active() ? rows.size() : 0);
    if (pass.link.active()) copy_unlinked(pass.link, rows, unlinked.data());
    pass.variances.add(rows.estimate, pass.link.active() ? unlinked : rows.se, rows.df, pass.cut,
                       sums.variances);
    return sums;
  }
  Reader reader(pass, rows.size());
  CellCounter counter(pass.grid);
  CountCellCounter count_counter(pass.likelihood, pass.grid,
                                 pass.input != kLogSe || has_two_arms(pass.likelihood));
  const bool counted = pass.likelihood != Likelihood::kNormal && !pass.grid.exact;
  Points counts;
  for (std::size_t first = 0; first < rows.size(); first += kBlockPoints) {
    check_interrupt();
    const Sample block = rows.part(first, std::min(first + kBlockPoints, rows.size()));
    reader.read(block);
    if (pass.kind == Pass::Kind::kSurvey) add_to_survey(pass, block, reader.points, sums.survey);
    if (pass.kind == Pass::Kind::kCells && counted) {
      counts.clear();
      reader.points.append_to(counts);
      count_counter.add(counts);
    }
    if (pass.kind == Pass::Kind::kCells && !counted) counter.add(reader.points);
    if (pass.kind == Pass::Kind::kProducts) add_to_products(pass, reader, sums.products);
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
