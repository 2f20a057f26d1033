#include "empbayes/posterior.hpp"

#include <mutex>
#include <utility>

#include "model/scoring.hpp"

namespace empbayes {
namespace {

using Values = std::vector<double>;

template <class T>
std::vector<T> copy_of(std::span<const T> values) {
  return {values.begin(), values.end()};
}

}  // namespace

struct Posterior::State {
  State(std::shared_ptr<const RowPreparer> model, const Rows& rows, int threads)
      : preparer(std::move(model)),
        estimate(copy_of(rows.estimate)),
        se(copy_of(rows.se)),
        covariates(copy_of(rows.covariates)),
        df(copy_of(rows.df)),
        counts(copy_of(rows.counts)),
        group(copy_of(rows.group)),
        scoring(*preparer, {estimate, se, covariates, group, df, counts}, threads) {
    preparer->require_good(rows);
  }

  // One pass serves both the mean and the sd.
  const State& with_moments() {
    std::call_once(moments_computed, [this] {
      mean.resize(scoring.size());
      sd.resize(scoring.size());
      scoring.write({.mean = mean, .sd = sd});
    });
    return *this;
  }

  std::span<const double> null() const { return {&preparer->engine().null(), 1}; }

  Values evaluate(Summary summary, std::span<const double> argument) const {
    Values out(scoring.size());
    scoring.evaluate(summary, argument, out.data());
    return out;
  }

  std::shared_ptr<const RowPreparer> preparer;
  Values estimate, se, covariates, df, counts;
  std::vector<std::int32_t> group;
  Scoring scoring;
  std::once_flag moments_computed;
  Values mean, sd;
};

Posterior::Posterior(std::shared_ptr<const RowPreparer> preparer, const Rows& rows, int threads)
    : state_(std::make_shared<State>(std::move(preparer), rows, threads)) {}

std::size_t Posterior::size() const noexcept { return state_->scoring.size(); }

Values Posterior::mean() const { return state_->with_moments().mean; }
Values Posterior::sd() const { return state_->with_moments().sd; }

Values Posterior::log_marginal() const {
  Values out(size());
  state_->scoring.write({.log_marginal = out});
  return out;
}

Values Posterior::cdf(Scoring::In t) const { return state_->evaluate(Summary::kCdf, t); }
Values Posterior::sf(Scoring::In t) const { return state_->evaluate(Summary::kSf, t); }
Values Posterior::pdf(Scoring::In t) const { return state_->evaluate(Summary::kPdf, t); }
Values Posterior::quantile(Scoring::In q) const { return state_->evaluate(Summary::kQuantile, q); }
Values Posterior::lfsr() const { return state_->evaluate(Summary::kSmallerSide, state_->null()); }
Values Posterior::lfdr() const { return state_->evaluate(Summary::kPointMass, state_->null()); }

Values Posterior::svalue() const {
  Values out(size());
  svalues(lfsr(), out.data());
  return out;
}

Intervals Posterior::interval(double level) const {
  Intervals ends{Values(size()), Values(size())};
  state_->scoring.write({.lower = ends.lower, .upper = ends.upper}, level);
  return ends;
}

Sets Posterior::hpd(double level) const { return state_->scoring.level_sets(SetKind::kHpd, level); }

Sets Posterior::region(double level) const {
  return state_->scoring.level_sets(SetKind::kRegion, level);
}

}  // namespace empbayes
