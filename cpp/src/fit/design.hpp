// The covariates as a regression sees them: their effects on a block of rows, and the block's sums.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "fit/cholesky.hpp"
#include "fit/flattener.hpp"
#include "fit/keyed_sums.hpp"

namespace empbayes::fitting {

// The columns that the effects are adjusted for: 1, and the first waves in x.
inline constexpr std::size_t kControls = 3;
// The columns that are explained: the estimate, its distance from zero, and its excess spread.
inline constexpr std::size_t kResponses = 3;

// Each covariate's weighted sum and range.
struct Extents {
  Vector total, least, most;

  void add(const double* covariates, std::size_t columns, double weight);
  void merge(const Extents& other);
  void fields(const auto& visit) { visit(total, least, most); }
};

struct Design {
  Design() = default;
  // From each covariate's number of levels, which is 0 for a number.
  explicit Design(std::span<const std::size_t> all_levels);

  // Centres the numbers, and adds one for each that is skewed.
  void adapt(const Extents& extents, double weight);

  std::size_t plain() const { return numbers.size() - flatteners.size(); }
  bool empty() const { return numbers.empty() && categories.empty(); }
  // The dense columns are the controls, the numbers and the responses, in that order.
  std::size_t width() const { return kControls + numbers.size() + kResponses; }
  void fields(const auto& visit) { visit(numbers, centre, flatteners, categories, levels); }

  std::vector<std::size_t> numbers;     // their positions among the covariates
  Vector centre;                        // of each number
  std::vector<Flattener> flatteners;    // of the last numbers, which repeat plain ones
  std::vector<std::size_t> categories;  // their positions
  std::vector<std::size_t> levels;      // of each category
};

// `variance` is a share of the variance of the index's error, and the shares of a row's covariates
// add up to the whole. A number's are per unit, and per squared unit, from its centre.
struct Effect {
  double value = 0.0, variance = 0.0;
};

// A fitted index: the sum of a row's effects, with mean 0 over the rows. Empty where there is none.
struct Effects {
  std::vector<Effect> numbers;
  std::vector<std::vector<Effect>> levels;  // by category and code
  double dispersion = 1.0;                  // a row's variance about the fit, times its precision
  double intercept = 0.0;                   // the response's mean
  double unit = 1.0;                        // of the values, in the response

  bool empty() const { return numbers.empty() && levels.empty(); }
  void fields(const auto& visit) { visit(numbers, levels, dispersion, intercept, unit); }
};

// All that the regression needs of the rows, weighted by their precision.
struct Products {
  Vector upper;  // of the dense columns: a square, of which the upper triangle is filled
  std::vector<KeyedSums> levels;  // per category: each level's sums of the dense columns
  std::vector<KeyedSums> pairs;   // for categories (0, 1), (0, 2), ...: the weight in both levels
  double rows = 0.0;
  double noise = 0.0;        // the sum of the shares of the rows' variances that are noise
  double spread_gain = 0.0;  // the sum of what the excess spread gains with log s^2

  void merge(const Products& other);
  void fields(const auto& visit) { visit(upper, levels, pairs, rows, noise, spread_gain); }
};

// A key of Products::pairs holds the first category's code above the second's.
inline constexpr unsigned kCodeBits = 32;

// Columns of rows on the scale where their likelihood is nearly normal.
struct WorkingRows {
  const double* controls[kControls];
  const double* responses[kResponses];  // the estimate is less the trend, but not less the index
  const double* weight;                 // how many rows each counts as
  const double* variance;               // of the estimate, about the trend and the index
  const double* noise;                  // the part of that which is not theta's
};

// The covariates of a few rows at a time, by column.
class CovariateBlock {
 public:
  CovariateBlock(const Design& design, std::size_t most_rows);

  // The rows have `stride` covariates each, and must outlive the calls below.
  void load(const double* covariates, std::size_t stride, std::size_t rows);
  // Writes each row's index and, unless that is null, the variance of its error.
  void predict(const Effects& effects, double* index, double* variance = nullptr) const;
  void add(const WorkingRows& rows, Products& products);

 private:
  double* column(std::size_t j) { return columns_.data() + j * length_; }
  const double* number(std::size_t j) const { return columns_.data() + (kControls + j) * length_; }
  std::uint64_t code(std::size_t category, std::size_t i) const {
    return static_cast<std::int64_t>(covariates_[i * stride_ + design_.categories[category]]);
  }

  const Design& design_;
  std::size_t length_, rows_ = 0, stride_ = 0;
  const double* covariates_ = nullptr;
  Vector columns_, precision_, room_;
  std::vector<std::uint64_t> keys_;
  std::vector<std::size_t> places_;
};

}  // namespace empbayes::fitting
