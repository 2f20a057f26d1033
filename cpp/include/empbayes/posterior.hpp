// The law of theta given its estimate, for one row or for many.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "empbayes/rows.hpp"
#include "empbayes/sets.hpp"

namespace empbayes {

class RowPreparer;

struct Interval {
  double lower;
  double upper;
};

// One row. It stays valid after its model and its inputs are gone.
class RowPosterior {
 public:
  // A missing row: every summary is NaN.
  RowPosterior() = default;

  double mean() const noexcept { return mean_; }
  double sd() const noexcept { return sd_; }
  double log_marginal() const;

  double cdf(double t) const;  // P(theta <= t)
  double sf(double t) const;   // P(theta > t)
  double pdf(double t) const;  // of the part that has a density
  double quantile(double q) const;
  double lfsr() const;  // min(P(theta <= 0), P(theta >= 0))
  double lfdr() const;  // P(theta = 0)

  Interval interval(double level = 0.95) const;  // equal tails
  // Level sets of the density, as pieces in increasing order. hpd has mass `level` in this row;
  // region has it on average over estimates with this se, and may be empty.
  std::vector<Interval> hpd(double level = 0.95) const;
  std::vector<Interval> region(double level = 0.95) const;

 private:
  friend class Model;
  struct Access;
  static constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

  RowPosterior(std::shared_ptr<const RowPreparer> preparer, const Rows& row);

  std::shared_ptr<const RowPreparer> preparer_;
  double estimate_ = kNaN, se_ = kNaN, m_ = kNaN, s_ = kNaN, extra_ = kNaN, zero_odds_ = 0;
  double df_ = std::numeric_limits<double>::infinity();
  std::int32_t prior_ = 0;
  detail::CountRow counts_{};
  double mean_ = kNaN, sd_ = kNaN;
};

struct Intervals {
  std::vector<double> lower;
  std::vector<double> upper;
};

// Many rows, of which it keeps a copy. The summaries are RowPosterior's, one per row; `t` and `q`
// are one value or one per row.
class Posterior {
 public:
  std::size_t size() const noexcept;

  std::vector<double> mean() const;
  std::vector<double> sd() const;
  std::vector<double> log_marginal() const;

  std::vector<double> cdf(double t) const { return cdf({&t, 1}); }
  std::vector<double> cdf(std::span<const double> t) const;
  std::vector<double> sf(double t) const { return sf({&t, 1}); }
  std::vector<double> sf(std::span<const double> t) const;
  std::vector<double> pdf(double t) const { return pdf({&t, 1}); }
  std::vector<double> pdf(std::span<const double> t) const;
  std::vector<double> quantile(double q) const { return quantile({&q, 1}); }
  std::vector<double> quantile(std::span<const double> q) const;
  std::vector<double> lfsr() const;
  std::vector<double> lfdr() const;
  // The mean lfsr of the rows whose lfsr is no larger than this one's.
  std::vector<double> svalue() const;

  Intervals interval(double level = 0.95) const;
  Sets hpd(double level = 0.95) const;
  Sets region(double level = 0.95) const;

 private:
  friend class Model;
  struct State;

  Posterior(std::shared_ptr<const RowPreparer> preparer, const Rows& rows, int threads);

  std::shared_ptr<State> state_;
};

}  // namespace empbayes
