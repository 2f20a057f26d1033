#include "fit/pass.hpp"

#include <algorithm>
#include <tuple>

#include "kernels/rows.hpp"
#include "support/parallel.hpp"

namespace empbayes::fitting {
namespace {

constexpr std::size_t kBlock = 256;
constexpr std::size_t kTaskRows = std::size_t{1} << 16U;
constexpr std::size_t kTasksAtOnce = 16;
constexpr std::size_t kWideDesign = 300;  // its sums are too large to keep one for each task
constexpr double kLeastLeft = 0.01;
constexpr double kOutlying = 4.0;  // a residual of this many sd has half its weight

// Rows as points, a block at a time.
class Reader {
 public:
  explicit Reader(const Pass& pass)
      : pass_(pass),
        fitted_(!pass.mean_slopes.empty()),
        mean_centre_(fitted_ ? pass.design.at_centre(pass.mean_slopes) : 0.0),
        zero_centre_(fitted_ ? pass.design.at_centre(pass.zero_slopes) : 0.0) {}

  std::span<const Point> read(const Sample& rows) {
    const std::size_t size = rows.size();
    double log_input[kBlock], log_noise[kBlock];
    std::ranges::copy(rows.se, se);
    if (pass_.link.active()) apply_link(rows, log_input);
    kernels::row_kernels().log_se(pass_.link.active() ? log_input : se, size, log_input);
    for (std::size_t i = 0; i < rows.widening.size(); ++i) se[i] *= rows.widening[i];
    const bool same = !pass_.link.active() && rows.widening.empty();
    if (!same) kernels::row_kernels().log_se(se, size, log_noise);
    for (std::size_t i = 0; i < size; ++i) {
      const double y = rows.estimate[i];
      const double* covariates = rows.covariates.data() + i * rows.columns;
      points_[i] = {pass_.weight_factor * (rows.weight.empty() ? 1.0 : rows.weight[i]),
                    y,
                    same ? log_input[i] : log_noise[i],
                    0.0,
                    (y - (rows.zero.empty() ? 0.0 : rows.zero[i])) / se[i],
                    pass_.input == kLogSe ? log_input[i] : covariates[pass_.input],
                    0.0,
                    0.0};
      if (pass_.link.active()) points_[i].null_z = y / rows.se[i] * pass_.link.ratio_to_zero(y);
      if (fitted_) remove_covariates(covariates, se[i], points_[i]);
    }
    return {points_, size};
  }

  double se[kBlock];  // of the noise

 private:
  void apply_link(const Sample& rows, double* at_centre) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const SeLink::Errors errors = pass_.link.apply(rows.estimate[i], rows.se[i]);
      at_centre[i] = errors.at_centre;
      se[i] = errors.effective;
    }
  }

  void remove_covariates(const double* covariates, double noise, Point& point) const {
    point.mean_index = pass_.design.predict(covariates, pass_.mean_slopes, mean_centre_);
    point.zero_index = pass_.design.predict(covariates, pass_.zero_slopes, zero_centre_);
    point.y -= point.mean_index;
    if (pass_.kind != Pass::Kind::kCells) return;
    // A row of leverage h keeps 1 - h of its residual's variance, and counts as 1 - h of a row.
    const Axis::Place place = pass_.grid.axis.place(point.x);
    const double mean = pass_.grid.mean.at(place);
    const double variance = std::max(pass_.grid.variance.at(place), 0.0) + noise * noise;
    const double leverage =
        point.weight * pass_.design.variance(covariates, pass_.slope_variances) / variance;
    const double left = std::max(kLeastLeft, 1 - leverage);
    point.y = mean + (point.y - mean) / std::sqrt(left);
    point.weight *= left;
  }

  const Pass& pass_;
  bool fitted_;
  double mean_centre_, zero_centre_;
  Point points_[kBlock];
};

void add_to_survey(const Pass& pass, const Sample& rows, std::span<const Point> points,
                   Survey& to) {
  to.column_totals.resize(pass.design.width());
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
    pass.design.add_to_totals(rows.covariates.data() + i * rows.columns, point.weight,
                              to.column_totals);
  }
  to.rows += points.size();
  to.zero_at_zero &= rows.zero.empty();
}

void add_to_products(const Pass& pass, const Sample& rows, std::span<const Point> points,
                     const double* se, Products& to) {
  Vector room;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Point& point = points[i];
    const Axis::Place place = pass.grid.axis.place(point.x);
    const double residual = point.y - pass.grid.mean.at(place);
    const double variance = std::max(pass.grid.variance.at(place), 0.0) + se[i] * se[i];
    const double far = std::min(residual * residual / variance / (kOutlying * kOutlying), 1e100);
    // An outlier keeps a trace of weight, so that a rare category far out still gets its effect.
    const double trust = 1 / (1 + far * far) + 1e-7 / std::sqrt(1 + far);
    std::array<double, kControls> controls;
    for (std::size_t j = 0; j < kControls; ++j) controls[j] = pass.controls[j].at(place);
    const double distance = 1 / (1 + point.null_z * point.null_z / 4);
    to.add(pass.design, rows.covariates.data() + i * rows.columns, controls, residual, -distance,
           point.weight * trust / variance, room);
  }
}

Sums run_task(const Pass& pass, const Sample& rows) {
  Sums sums;
  Reader reader(pass);
  CellCounter counter(pass.grid);
  for (std::size_t first = 0; first < rows.size(); first += kBlock) {
    check_interrupt();
    const Sample block = rows.part(first, std::min(first + kBlock, rows.size()));
    const std::span<const Point> points = reader.read(block);
    if (pass.kind == Pass::Kind::kSurvey) add_to_survey(pass, block, points, sums.survey);
    if (pass.kind == Pass::Kind::kCells) counter.add(points, reader.se);
    if (pass.kind == Pass::Kind::kProducts)
      add_to_products(pass, block, points, reader.se, sums.products);
  }
  sums.cells = counter.finish();
  return sums;
}

}  // namespace

Sample Sample::part(std::size_t first, std::size_t end) const {
  const auto cut = [&](std::span<const double> column, std::size_t width = 1) {
    return column.empty() ? column : column.subspan(first * width, (end - first) * width);
  };
  return {cut(estimate), cut(se), cut(weight), cut(widening), cut(zero), cut(covariates, columns),
          columns};
}

void Survey::merge(const Survey& other) {
  rows += other.rows;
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
  column_totals.resize(std::max(column_totals.size(), other.column_totals.size()));
  for (std::size_t j = 0; j < other.column_totals.size(); ++j)
    column_totals[j] += other.column_totals[j];
}

void Sums::merge(const Sums& other) {
  survey.merge(other.survey);
  cells.merge(other.cells);
  products.merge(other.products);
}

Sums Pass::run(const Sample& rows, int threads) const {
  if (kind == Kind::kNone || rows.size() == 0) return {};
  const bool wide = kind == Kind::kProducts && design.held.size() > kWideDesign;
  if (wide || rows.size() <= kTaskRows) return run_task(*this, rows);
  Sums total;
  for (std::size_t start = 0; start < rows.size(); start += kTasksAtOnce * kTaskRows) {
    std::vector<Sums> parts(std::min((rows.size() - start - 1) / kTaskRows + 1, kTasksAtOnce));
    parallel_for(parts.size(), threads, [&](std::size_t task) {
      const std::size_t first = start + task * kTaskRows;
      parts[task] = run_task(*this, rows.part(first, std::min(first + kTaskRows, rows.size())));
    });
    for (const Sums& part : parts) total.merge(part);
  }
  return total;
}

}  // namespace empbayes::fitting
