#include "joint/cells.hpp"

#include <algorithm>

#include "joint/rows.hpp"

namespace empbayes::joint {
namespace {

constexpr double kFarthestLogSe = 25;  // from the typical one, that a power follows

double held(double log_se) { return std::clamp(log_se, -kFarthestLogSe, kFarthestLogSe); }

}  // namespace

Cells::Cells(const GroupPrior& prior, const JointRows& all, std::span<const std::size_t> some)
    : rows(all), indexes(some) {
  const std::size_t d = rows.columns, width = rows.covariates.size() / row_count(rows);
  cells_.reserve(d * size());
  for (std::size_t j = 0; j < d; ++j) {
    for (const std::size_t row : indexes) {
      const double estimate = rows.estimate[row * d + j], se = se_at(rows, row, j);
      const bool missing = std::isnan(estimate) || std::isnan(se);
      cells_.push_back({estimate, missing ? HUGE_VAL : within_limits(se)});
    }
  }
  Vector covariates;
  for (const std::size_t row : indexes) {
    const auto own = rows.covariates.subspan(row * width, width);
    covariates.insert(covariates.end(), own.begin(), own.end());
  }
  for (std::size_t j = 0; j < prior.columns.size(); ++j) {
    ask_model(prior.columns[j], prior.frames[j], j, covariates);
  }
  for (std::size_t j = 0; j < prior.columns.size(); ++j) {
    const Frame& f = prior.frames[j];
    for (std::size_t i = 0; i < size(); ++i) {
      if (at(i, j).own_log_se) continue;
      cells_[j * size() + i].log_se = held(f.se_level + f.se_slope * log_se_beside(i, j));
    }
  }
}

double Cells::log_se_beside(std::size_t i, std::size_t j) const {
  double sum = 0, count = 0;
  for (std::size_t l = 0; l < rows.columns; ++l) {
    if (l == j || !at(i, l).own_log_se) continue;
    sum += at(i, l).log_se;
    ++count;
  }
  return sum / std::max(count, 1.0);
}

bool Cells::has_se(std::size_t i, std::size_t j) const {
  return se_at(rows, indexes[i], j) <= kLargestValue;
}

void Cells::ask_model(const Model& model, const Frame& frame, std::size_t j,
                      const Vector& covariates) {
  Cell* cells = &cells_[j * size()];
  double estimate[kBlockRows], se[kBlockRows], mean[kBlockRows], sd[kBlockRows];
  for (std::size_t i = 0; i < size(); ++i) {
    estimate[i] = cells[i].se < HUGE_VAL ? cells[i].estimate : frame.centre;
    se[i] = has_se(i, j) ? se_at(rows, indexes[i], j) : frame.typical_se;
  }
  const Rows column{.estimate = {estimate, size()}, .se = {se, size()}, .covariates = covariates};
  Workspace& room = *rooms_.emplace_back(new Workspace);
  Block block = model.preparer().prepare(column, 0, size(), room);
  for (std::size_t i = 0; i < size(); ++i) {
    if (cells[i].usable()) {
      cells[i] = {block.estimate[i], block.se[i]};
    } else {  // it took no part in the fit
      room.left_out_m[i] = room.m[i] += has_se(i, j) ? 0.0 : frame.shift;
      room.left_out_extra[i] = room.extra[i] += has_se(i, j) ? 0.0 : frame.doubt;
    }
  }
  std::fill_n(estimate, size(), frame.centre);
  std::fill_n(se, size(), within_limits(frame.window));
  block.estimate = estimate;
  block.se = se;
  model.preparer().engine().moments(block, mean, sd, nullptr);
  for (std::size_t i = 0; i < size(); ++i) {
    const double variance = sd[i] * sd[i], extra = std::min(block.extra[i], variance);
    // A power would give a cell that is far more precise than any other an s of about 0.
    const double log_se = std::log(se_at(rows, indexes[i], j) / frame.typical_se);
    cells[i].own_log_se = has_se(i, j) && log_se >= -frame.se_reach;
    if (cells[i].own_log_se) cells[i].log_se = held(log_se);
    cells[i].mean = mean[i];
    cells[i].variance = has_se(i, j) ? variance - extra : frame.mean_variance;
    cells[i].extra = extra;
  }
  block.estimate = block.se = nullptr;
  blocks_.push_back(block);
}

}  // namespace empbayes::joint
