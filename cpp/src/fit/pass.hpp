// One pass over a group's rows: what it needs to know, and the sums that it returns.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

#include "fit/count_cells.hpp"
#include "fit/count_rows.hpp"
#include "fit/design.hpp"
#include "fit/variances.hpp"
#include "likelihood/se_link.hpp"
#include "model/moments.hpp"

namespace empbayes::fitting {

// Usable rows of one group. Only the first two columns are required.
struct Sample {
  std::span<const double> estimate, se;
  std::span<const double> weight;      // with mean 1 over the group
  std::span<const double> df;          // of se, where it is estimated
  std::span<const double> zero;        // the estimate at which theta is 0
  std::span<const double> covariates;  // row by row
  std::size_t columns = 0;
  std::span<const double> counts{};  // row by row

  std::size_t size() const { return estimate.size(); }
  Sample part(std::size_t first, std::size_t end) const;
};

// The greatest of some values, and the weight of those that equal it.
struct Top {
  double value = -HUGE_VAL, weight = 0.0;

  void merge(const Top& other) {
    if (other.value > value) *this = {other.value, 0.0};
    if (other.value == value) weight += other.weight;
  }
};

struct Survey {
  double rows = 0.0, weight = 0.0, squared_weight = 0.0;
  double low_x = HUGE_VAL, high_x = -HUGE_VAL;
  double least_log_se = HUGE_VAL, best_y = 0.0;  // the most precise row
  Top highest, negated_lowest;                   // estimate
  bool same_noise = true;                        // x is the log of the noise's sd
  bool zero_at_zero = true;
  Extents covariates;
  CountTotals counts;

  void merge(const Survey& other);
  void fields(const auto& visit) {
    visit(rows, weight, squared_weight, low_x, high_x, least_log_se, best_y, highest,
          negated_lowest, same_noise, zero_at_zero, covariates, counts);
  }
};

struct Sums {
  Survey survey;
  VarianceSums variances;
  Cells cells;
  CountCells count_cells;
  Products products;

  void merge(const Sums& other);
  void fields(const auto& visit) { visit(survey, variances, cells, count_cells, products); }
};

struct Pass {
  enum class Kind : std::uint8_t { kNone, kVariances, kSurvey, kCells, kProducts };

  Kind kind = Kind::kSurvey;
  int input = kLogSe;  // x: log se, or a covariate's position
  double weight_factor = 1.0;
  double weight_without_df = 1.0;  // a further factor, for rows that have no se of their own
  Likelihood likelihood = Likelihood::kNormal;
  PooledRates pool;
  VarianceFit variances;
  Cut cut;
  SeLink link;
  Design design;
  Effects mean_effects, zero_effects;  // empty until they are fitted
  Effects scale_effects;               // on log s^2; empty but for the last cells
  double zero_index_sd = 1.0;
  Grid grid;
  std::array<Curve, kControls> controls;

  // The sums do not depend on `threads`.
  Sums run(const Sample& rows, int threads) const;
  void fields(const auto& visit) {
    visit(kind, input, weight_factor, weight_without_df, likelihood, pool, variances, cut, link,
          design, mean_effects, zero_effects, scale_effects, zero_index_sd, grid, controls);
  }
};

}  // namespace empbayes::fitting
