#include "posterior/region_rule.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "empbayes/limits.hpp"
#include "posterior/coverage.hpp"
#include "posterior/discrete_coverage.hpp"
#include "posterior/normal.hpp"
#include "posterior/pieces.hpp"

namespace empbayes::posterior {
namespace {

constexpr double kUsualMiss = 0.05;
constexpr double kBulkShare =
    0.05;  // a family this light beside the heaviest is no part of the bulk
// Offsets often crowd about 0. At a third of a box, that is never on an edge, however it is halved.
constexpr double kZeroOffset = 2.0 / 3;
constexpr std::size_t kMostTables = 64;
// An atom with most of the posterior is always in: any higher, and rounding would decide.
constexpr double kLogMajority = -std::numbers::ln2;

// The error allowed in the level. Extra variance marks a prior whose moments were estimated, with
// an error far above this, and brings a table of more dimensions.
double accuracy(const Setting& setting, double level = 1.0 - kUsualMiss) {
  return (setting.extra > 0.0 ? 1e-3 : 1e-4) * std::min(1.0, (1.0 - level) / kUsualMiss);
}

double quadrature_tolerance(const Setting& setting, double level = 1.0 - kUsualMiss) {
  return (setting.extra > 0.0 ? 0.1 : 0.04) * accuracy(setting, level);
}

// The posterior sd under a normal prior of variance 1. Tables hold the threshold times this, which
// for a normal prior is a constant.
double normal_sd(double se) { return se / std::sqrt(1.0 + se * se); }

double family_mass(const kernels::Family& family) {
  double mass = 0.0;
  for (std::size_t k = 0; k < family.count; ++k) mass += std::exp(family.log_weight[k]);
  return mass;
}

}  // namespace

RegionRule::RegionRule(const ArrangedPrior& prior) : prior_(prior) {
  const auto& families = prior.families();
  std::vector<double> masses;
  for (const kernels::Family& family : families) {
    masses.push_back(family.near_null ? 0.0 : family_mass(family));
    if (family.variance > 0.0) {
      smooth_mass_ += family_mass(family);
    } else {
      sharp_count_ = family.count;
    }
  }
  if (families.empty()) return;

  const double heaviest = *std::max_element(masses.begin(), masses.end());
  Expansion bulk;
  for (std::size_t index = 0; index < families.size(); ++index) {
    if (masses[index] <= kBulkShare * heaviest) continue;
    const kernels::Family& family = families[index];
    for (std::size_t k = 0; k < family.count; ++k) {
      bulk.terms.push_back(
          {std::exp(family.log_weight[k]), family.location[k], std::sqrt(family.variance)});
    }
    bulk.mass += masses[index];
  }
  const Term like = bulk.matching_normal();
  centre_ = like.mean;
  if (like.sd > 1e-12 * std::abs(centre_)) variance_ = like.sd * like.sd;
}

bool RegionRule::is_hpd(const Setting& setting) const {
  const auto& families = prior_.families();
  if (families.empty() || setting.se < kSmallestSe || setting.se > kLargestValue) return true;
  const bool rigid = setting.s * setting.s * variance_ == 0.0;
  if (prior_.zero_share() > 0.0) return rigid && setting.extra == 0.0;
  return rigid || (families.size() == 1 && families[0].count == 1);
}

bool RegionRule::is_discrete(const Setting& setting) const { return density_mass(setting) == 0.0; }

std::size_t RegionRule::atom_count(const Setting& setting) const {
  return (prior_.null_mass() > 0.0 ? 1 : 0) + (setting.extra > 0.0 ? 0 : sharp_count_);
}

double RegionRule::density_mass(const Setting& setting) const {
  return setting.extra > 0.0 ? 1.0 - prior_.null_mass() : smooth_mass_;
}

// The share of 1 - level that the density may leave out. Beside point masses the promise is at
// least the level, so room is left for those ruled out and for the table's error.
double RegionRule::missed_share(const Setting& setting) const {
  return atom_count(setting) == 0 ? 1.0 : 1.0 - kRuledOutShare - accuracy(setting) / kUsualMiss;
}

double RegionRule::unit_of(const Setting& setting) const {
  return std::sqrt(setting.s * setting.s * variance_ + setting.extra);
}

double RegionRule::typical_sd(const Setting& setting) const {
  const double unit = unit_of(setting);
  return unit * normal_sd(setting.se / unit);
}

bool RegionRule::has_offset(const Setting& setting) const {
  return prior_.zero_share() > 0.0 && setting.m != 0.0;
}

// Beyond the limits the tabulated value no longer changes.
ThresholdTable::Place RegionRule::place_of(const Setting& setting) const {
  const double unit = unit_of(setting);
  ThresholdTable::Place place{std::clamp(std::log(setting.se / unit), -27.0, 15.0), 0.0, 0.0};
  if (setting.extra > 0.0) {
    place[1] =
        std::clamp(std::log(setting.extra / (setting.s * setting.s * variance_)), -55.0, 55.0);
  }
  if (prior_.zero_share() > 0.0) {
    place[2] =
        kZeroOffset + std::clamp(std::asinh((setting.m + setting.s * centre_) / unit), -18.5, 18.5);
  }
  return place;
}

Setting RegionRule::setting_at(const ThresholdTable::Place& place, bool extra, bool offset) const {
  const double odds = extra ? std::exp(place[1]) : 0.0;
  const double s = 1.0 / std::sqrt((1.0 + odds) * variance_);
  const bool at_zero = prior_.zero_share() > 0.0 && !offset;
  return {std::exp(place[0]), at_zero ? 0.0 : std::sinh(place[2] - kZeroOffset) - s * centre_, s,
          odds / (1.0 + odds)};
}

ThresholdTable::Node RegionRule::solve(const Setting& setting, double level) const {
  const double outside = (1.0 - level) * missed_share(setting);
  const double tolerance = quadrature_tolerance(setting, level);
  if (is_discrete(setting)) {
    const DiscreteCoverage coverage(prior_, setting);
    Cut last = coverage.cut(kLogMajority);
    if (last.outside <= outside) return {kLogMajority, 1e-3};
    const auto cut = [&](double x) { return last = coverage.cut(x); };
    const double log_threshold = solve_threshold(cut, outside, tolerance, std::log(outside));
    return {log_threshold, 1e-2 * outside / std::max(last.rate, outside)};
  }
  const double mass = density_mass(setting);
  const double z = normal::rough_quantile(0.5 * outside / mass);
  const double log_sd = std::log(normal_sd(setting.se));
  const auto [log_threshold, rate] =
      Coverage(prior_, setting, mass, tolerance)
          .solve(outside, -0.5 * z * z - kernels::kLogRootTwoPi - log_sd);
  return {log_threshold + log_sd, 0.3 * accuracy(setting, level) / std::max(rate, 0.1 * outside)};
}

ThresholdTable::Estimate RegionRule::look_up(const Setting& setting, double level) {
  const bool extra = setting.extra > 0.0, offset = has_offset(setting);
  const Kind kind{level, extra, offset};
  const ThresholdTable::Place place = place_of(setting);

  const std::scoped_lock lock(mutex_);
  auto found = tables_.find(kind);
  if (found == tables_.end()) {
    if (tables_.size() == kMostTables) tables_.clear();
    const auto function = [this, level, extra, offset](const ThresholdTable::Place& at) {
      return solve(setting_at(at, extra, offset), level);
    };
    const ThresholdTable::Place widths{2.0, extra ? 4.0 : 0.0, offset ? 2.0 : 0.0};
    found = tables_.try_emplace(kind, function, widths, extra || offset ? 4 : 8).first;
  }
  return found->second.at(place);
}

double RegionRule::log_threshold(const Setting& setting, double level) {
  if (is_discrete(setting)) {
    const auto [value, error] = look_up(setting, level);
    return std::min(value - 2.0 * error, kLogMajority) - 1e-4;
  }
  if ((1.0 - level) * missed_share(setting) >= density_mass(setting)) {
    return std::numeric_limits<double>::infinity();
  }
  return look_up(setting, level).value - std::log(typical_sd(setting));
}

RegionRule::Standardised RegionRule::standardise(const Setting& setting) const {
  const Setting standard = setting_at(place_of(setting), setting.extra > 0.0, has_offset(setting));
  return {standard, typical_sd(setting) / normal_sd(standard.se)};
}

double RegionRule::level_at(const Setting& setting, double log_threshold) const {
  const auto [standard, unit] = standardise(setting);
  double outside = 1.0;
  if (!is_discrete(setting)) {
    Coverage coverage(prior_, standard, density_mass(setting), quadrature_tolerance(setting));
    outside = coverage.outside(log_threshold + std::log(unit));
  } else if (log_threshold < kLogMajority) {
    outside = DiscreteCoverage(prior_, standard).cut(log_threshold).outside;
  }
  return std::clamp(1.0 - outside / missed_share(setting), 0.0, 1.0);
}

double RegionRule::expected_length(const Setting& setting, double level) {
  if (is_discrete(setting)) return 0.0;
  const double threshold = log_threshold(setting, level);
  if (std::isinf(threshold)) return 0.0;
  const auto [standard, unit] = standardise(setting);
  Coverage coverage(prior_, standard, density_mass(setting), quadrature_tolerance(setting, level));
  return unit * coverage.length(threshold + std::log(unit));
}

}  // namespace empbayes::posterior
