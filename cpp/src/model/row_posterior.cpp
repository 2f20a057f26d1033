#include <cmath>
#include <utility>

#include "empbayes/posterior.hpp"
#include "model/scoring.hpp"

namespace empbayes {

struct RowPosterior::Access {
  static Block block(const RowPosterior& row) {
    Block block{1,       &row.estimate_, &row.se_,    &row.m_,
                &row.s_, &row.extra_,    &row.prior_, &row.zero_odds_};
    block.counts = &row.counts_;
    if (std::isfinite(row.df_)) block.df = &row.df_;
    return block;
  }

  static double evaluate(const RowPosterior& row, Summary summary, double argument) {
    double result = kNaN;
    if (row.preparer_) row.preparer_->engine().evaluate(summary, block(row), &argument, &result);
    return result;
  }

  static double at_null(const RowPosterior& row, Summary summary) {
    return row.preparer_ ? evaluate(row, summary, row.preparer_->engine().null()) : kNaN;
  }

  static std::vector<Interval> level_set(const RowPosterior& row, SetKind kind, double level) {
    require_level(level);
    if (!row.preparer_) return {{kNaN, kNaN}};
    const Sets set = row.preparer_->engine().level_sets(kind, block(row), level);
    std::vector<Interval> pieces(set.lower.size());
    for (std::size_t k = 0; k < pieces.size(); ++k) pieces[k] = {set.lower[k], set.upper[k]};
    return pieces;
  }
};

RowPosterior::RowPosterior(std::shared_ptr<const RowPreparer> preparer, const Rows& row)
    : preparer_(std::move(preparer)) {
  preparer_->require_lengths(row);
  Workspace room;
  const Block block = preparer_->prepare(row, 0, 1, room);
  if (room.unusable > 0) preparer_->require_good(row);
  estimate_ = *block.estimate;
  se_ = *block.se;
  m_ = *block.m;
  s_ = *block.s;
  extra_ = *block.extra;
  if (block.zero_odds != nullptr) zero_odds_ = *block.zero_odds;
  if (block.df != nullptr) df_ = *block.df;
  prior_ = *block.prior;
  if (block.counts != nullptr) counts_ = *block.counts;
  preparer_->engine().moments(block, &mean_, &sd_, nullptr);
}

double RowPosterior::log_marginal() const {
  double result = kNaN;
  if (preparer_) preparer_->engine().moments(Access::block(*this), nullptr, nullptr, &result);
  return result;
}

double RowPosterior::cdf(double t) const { return Access::evaluate(*this, Summary::kCdf, t); }
double RowPosterior::sf(double t) const { return Access::evaluate(*this, Summary::kSf, t); }
double RowPosterior::pdf(double t) const { return Access::evaluate(*this, Summary::kPdf, t); }
double RowPosterior::lfsr() const { return Access::at_null(*this, Summary::kSmallerSide); }
double RowPosterior::lfdr() const { return Access::at_null(*this, Summary::kPointMass); }

double RowPosterior::quantile(double q) const {
  require_probabilities({&q, 1});
  return Access::evaluate(*this, Summary::kQuantile, q);
}

Interval RowPosterior::interval(double level) const {
  require_level(level);
  Interval ends{kNaN, kNaN};
  if (preparer_)
    preparer_->engine().interval(Access::block(*this), level, &ends.lower, &ends.upper);
  return ends;
}

std::vector<Interval> RowPosterior::hpd(double level) const {
  return Access::level_set(*this, SetKind::kHpd, level);
}

std::vector<Interval> RowPosterior::region(double level) const {
  return Access::level_set(*this, SetKind::kRegion, level);
}

}  // namespace empbayes
