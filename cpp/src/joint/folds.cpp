#include "joint/folds.hpp"

#include <algorithm>
#include <numeric>

#include "joint/oddities.hpp"
#include "support/parallel.hpp"

namespace empbayes::joint {

namespace {

using kernels::kSlabs;

constexpr double kWindow = 3;  // times the range of the ordinary estimates
// For each unit of `selection`: the variance, over the column's, of an error in carrying the fit
// from the rows that have a cell to those that lack it. It has a part that more rows do not cure.
constexpr double kUnseenBend = 0.05, kUnseenRows = 10;
constexpr double kSeRidge = 1, kOriginRidge = 1e-3;
constexpr double kSeMargin =
    3;  // past the most precise ordinary cell, in median distances of log se
constexpr double kPatience = 3, kMostPatience = 10;

}  // namespace

Folds::Folds(const Sample& rows, GroupPrior& fitted, int most_threads)
    : sample(rows), prior(fitted), threads(most_threads), indexes_(rows.weights.size()) {
  const std::size_t d = sample.rows.columns;
  std::iota(indexes_.begin(), indexes_.end(), 0);
  prior.frames.resize(d);
  slabs.resize(kSlabs * d);
  for (std::size_t j = 0; j < d; ++j) set_scales(j);
  cut();
  const Vector unknown(sample.rows.estimate.size(), std::nan(""));
  const JointRows bare{
      .columns = d, .estimate = unknown, .se = unknown, .covariates = sample.rows.covariates};
  std::vector<Cells> without_se;
  without_se.reserve(blocks.size());
  for (const Block& block : blocks) without_se.emplace_back(prior, bare, block.cells.indexes);
  for (std::size_t j = 0; j < d; ++j) {
    set_frame(j, without_se);
    set_se_line(j);
    se_follow_estimates = se_follow_estimates || se_rises_with_estimate(sample, j);
  }
  for (std::size_t j = 0; j < d && se_are_spread(); ++j) set_origin(j);
  cut();  // missing cells follow the frames
}

// A first centre, the window and the slabs, from the estimates alone and without their strays.
void Folds::set_scales(std::size_t j) {
  const std::size_t d = sample.rows.columns;
  Vector estimates, errors, distances;
  for (const std::size_t row : indexes_) {
    if (!is_usable(sample.rows, row, j)) continue;
    estimates.push_back(sample.rows.estimate[row * d + j]);
    errors.push_back(se_at(sample.rows, row, j));
  }
  if (errors.empty()) {  // a nearly empty column can miss the sample
    estimates = {0.0};
    errors = {1.0};
  }
  Frame& f = prior.frames[j];
  f.centre = median(estimates);
  f.typical_se = median(errors);
  Vector depths;
  for (const double se : errors) depths.push_back(-std::log(se / f.typical_se));
  f.se_reach = ordinary_reach(depths);
  for (double& depth : depths) depth = std::abs(depth);
  f.se_reach += kSeMargin * median(std::move(depths));
  for (const double y : estimates) distances.push_back(std::abs(y - f.centre));
  const double spread = median(distances);
  for (std::size_t i = 0; i < errors.size(); ++i) distances[i] /= std::hypot(spread, errors[i]);
  const double reach = ordinary_reach(distances);
  double range = reach * f.typical_se, excess = 0;
  for (std::size_t i = 0; i < errors.size(); ++i) {
    if (distances[i] > reach) continue;
    range = std::max(range, std::abs(estimates[i] - f.centre));
    excess = std::max(excess, estimates[i] * estimates[i] - errors[i] * errors[i]);
  }
  f.window = kWindow * range;
  const double narrowest = 2 * f.typical_se * f.typical_se;
  const double widest = std::max(0.5 * excess, 4 * narrowest);
  for (std::size_t s = 0; s < kSlabs; ++s) {
    slabs[s * d + j] = narrowest * std::pow(widest / narrowest, s / (kSlabs - 1.0));
  }
}

void Folds::cut() {
  blocks.clear();
  for (std::size_t fold = 0; fold < kFolds; ++fold) {
    const std::size_t end = sample.starts[fold + 1];
    for (std::size_t first = sample.starts[fold]; first < end; first += kBlockRows) {
      const std::size_t size = std::min(kBlockRows, end - first);
      blocks.push_back({Cells(prior, sample.rows, {&indexes_[first], size}),
                        fold,
                        {&sample.weights[first], size},
                        nullptr});
    }
  }
}

// The pooled values weigh rows by their precision, w = 1 / (mean s^2 + se^2). The floor is the
// standard error of a variance that is estimated so.
void Folds::set_frame(std::size_t j, const std::vector<Cells>& without_se) {
  Frame& f = prior.frames[j];
  const auto sum = [&](const auto& term) {
    double total = 0;
    for (std::size_t b = 0; b < blocks.size(); ++b) {
      for (std::size_t i = 0; i < blocks[b].cells.size(); ++i) {
        const Cell& cell = blocks[b].cells.at(i, j);
        if (!cell.usable()) continue;
        total += blocks[b].weights[i] * term(cell, cell.mean - without_se[b].at(i, j).mean);
      }
    }
    return total;
  };
  const double rows = sum([](const Cell&, double) { return 1.0; });
  if (rows == 0) return;
  f.mean_variance = sum([](const Cell& cell, double) { return cell.variance; }) / rows;
  f.shift = sum([](const Cell&, double gap) { return gap; }) / rows;
  f.doubt = sum([&](const Cell&, double gap) { return (gap - f.shift) * (gap - f.shift); }) / rows;
  const auto w = [&](const Cell& cell) { return 1 / (f.mean_variance + cell.se * cell.se); };
  f.extra = 1 / sum([&](const Cell& cell, double) { return w(cell); });
  f.centre += f.extra * sum([&](const Cell& cell, double) {
                const double gap = cell.estimate - f.centre;
                return std::abs(gap) <= f.window / kWindow ? w(cell) * gap : 0.0;
              });
  f.floor = std::sqrt(2 / sum([&](const Cell& cell, double) { return w(cell) * w(cell); }));
  const double spread = sum([&](const Cell& cell, double) {
    return w(cell) * (cell.variance + (cell.mean - f.centre) * (cell.mean - f.centre));
  });
  f.variance = std::max(f.extra * spread, f.floor);
  Vector distances;
  sum([&](const Cell& cell, double) {
    return distances.emplace_back(std::abs(cell.estimate - cell.mean) /
                                  std::sqrt(f.variance + cell.se * cell.se));
  });
  f.reach = ordinary_reach(std::move(distances));
  const double selected = selection(sample, j);
  f.unseen = f.variance * selected * (kUnseenBend + kUnseenRows / rows);
  patience_ = std::clamp(1 + kPatience * selected, patience_, kMostPatience);
}

// By least squares through 0. Half the residual variance makes it the log of the mean se.
void Folds::set_se_line(std::size_t j) {
  double xx = kSeRidge, xy = 0, yy = 0, rows = 1;
  for (const Block& block : blocks) {
    for (std::size_t i = 0; i < block.cells.size(); ++i) {
      if (!block.cells.at(i, j).usable() || !block.cells.at(i, j).own_log_se) continue;
      const double x = block.cells.log_se_beside(i, j), y = block.cells.at(i, j).log_se;
      const double w = block.weights[i];
      xx += w * x * x;
      xy += w * x * y;
      yy += w * y * y;
      rows += w;
    }
  }
  se_spread_ += yy / rows / sample.rows.columns;
  prior.frames[j].se_slope = xy / xx;
  prior.frames[j].se_level = 0.5 * (yy - xy * xy / xx) / rows;
}

// By least squares, with weights 1 / se^2. A ridge keeps the slope at 0 where the se are equal.
void Folds::set_origin(std::size_t j) {
  Frame& f = prior.frames[j];
  double total = 0, x = 0, y = 0, xx = kOriginRidge, xy = 0;
  for (const Block& block : blocks) {
    for (std::size_t i = 0; i < block.cells.size(); ++i) {
      const Cell& cell = block.cells.at(i, j);
      if (!cell.usable()) continue;
      const double w = block.weights[i], gap = cell.estimate - f.centre;
      const double per_se = std::exp(-cell.log_se);
      total += w * per_se * per_se;
      x += w * per_se;
      y += w * gap * per_se * per_se;
      xx += w;
      xy += w * gap * per_se;
    }
  }
  if (total > 0) f.origin = f.centre + (xx * y - x * xy) / (xx * total - x * x);
}

void Folds::standardise(bool with_slabs) {
  const kernels::JointKernels& kernel = kernels::joint_kernels();
  parallel_for(blocks.size(), threads, [&](std::size_t b) {
    Block& block = blocks[b];
    block.tiles =
        std::make_unique<Tiles>(block.cells, prior, prior.error_correlation, block.weights);
    if (!with_slabs) return;
    const Lanes scratch(kernel.scratch_size(sample.rows.columns, 0));
    kernel.sparse_densities(block.tiles->view(), slabs.data(), scratch.data());
  });
}

Training Folds::all_but(std::size_t fold) const {
  Training rows{{}, threads, patience_};
  for (const Block& block : blocks) {
    if (block.fold != fold) rows.blocks.push_back(block.tiles.get());
  }
  return rows;
}

Training Folds::only(std::size_t fold) const {
  Training rows{{}, threads, patience_};
  for (const Block& block : blocks) {
    if (block.fold == fold) rows.blocks.push_back(block.tiles.get());
  }
  return rows;
}

}  // namespace empbayes::joint
