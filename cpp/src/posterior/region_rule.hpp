// The threshold of Law, Bühlmann and Ritov's region under one prior.
#pragma once

#include <map>
#include <mutex>
#include <tuple>

#include "posterior/arranged_prior.hpp"
#include "posterior/marginal.hpp"
#include "posterior/threshold_table.hpp"

namespace empbayes::posterior {

// The threshold depends on a setting through three numbers free of scale: the se, the extra
// variance and, beside a null mass, the distance of the rest of the prior from 0. It is on the
// posterior density, or on the posterior probability where the prior has no density.
class RegionRule {
 public:
  // The prior outlives the rule.
  explicit RegionRule(const ArrangedPrior& prior);

  // Whether the region is the row's highest density set: the posterior has one form for all
  // estimates, or there is nothing to choose. The calls below are for the other rows.
  bool is_hpd(const Setting& setting) const;
  bool is_discrete(const Setting& setting) const;
  std::size_t atom_count(const Setting& setting) const;

  // Infinite where the point masses reach the level by themselves. Safe on any thread.
  double log_threshold(const Setting& setting, double level);
  // The inverse, by a quadrature of its own.
  double level_at(const Setting& setting, double log_threshold) const;
  double expected_length(const Setting& setting, double level);

 private:
  // What tells tables apart: the level, whether extra > 0, and whether the offset matters.
  using Kind = std::tuple<double, bool, bool>;

  // A setting as the tables see it, and the size of its posterior's unit in the caller's.
  struct Standardised {
    Setting setting;
    double unit;
  };

  double density_mass(const Setting& setting) const;
  double missed_share(const Setting& setting) const;
  double unit_of(const Setting& setting) const;
  double typical_sd(const Setting& setting) const;
  bool has_offset(const Setting& setting) const;
  ThresholdTable::Place place_of(const Setting& setting) const;
  Setting setting_at(const ThresholdTable::Place& place, bool extra, bool offset) const;
  Standardised standardise(const Setting& setting) const;
  ThresholdTable::Node solve(const Setting& setting, double level) const;
  ThresholdTable::Estimate look_up(const Setting& setting, double level);

  const ArrangedPrior& prior_;
  double centre_ = 0.0, variance_ = 1.0;  // of the bulk of G
  double smooth_mass_ = 0.0;              // of the components with a scale
  std::size_t sharp_count_ = 0;           // of those without
  std::mutex mutex_;
  std::map<Kind, ThresholdTable> tables_;
};

}  // namespace empbayes::posterior
