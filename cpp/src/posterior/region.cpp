// Law, Bühlmann and Ritov's regions: level sets with one threshold for all estimates.
#include <algorithm>
#include <cmath>
#include <limits>

#include "posterior/hpd.hpp"
#include "posterior/level_sets.hpp"
#include "posterior/state.hpp"

namespace empbayes {
namespace {

using namespace posterior;

constexpr double kOddsStep = 0.25;  // it moves a region's level by under 0.003

long odds_step(const Block& rows, std::size_t row) {
  return rows.zero_odds == nullptr ? 0 : std::lround(rows.zero_odds[row] / kOddsStep);
}

Setting setting_of(const Block& rows, std::size_t row) {
  return {rows.se[row], rows.m[row], rows.s[row], rows.extra[row]};
}

// The thresholds are tabulated for normal errors. A highest density set has the level in each row,
// and so on average too.
bool is_hpd(const Block& rows, std::size_t row, const RegionRule& rule) {
  return has_t_error(rows, row) || rule.is_hpd(setting_of(rows, row));
}

// Calls visit(row, posterior, its prior's rule, setting) for each row that is not missing.
template <class State, class Visit>
void for_each_setting(State& state, const Block& rows, double depth, const Visit& visit) {
  for_each_posterior(state.priors, rows, depth, [&](std::size_t row, Expansion& post) {
    visit(row, post, state.rule(rows, row), setting_of(rows, row));
  });
}

double level_holding(const Expansion& post, const RegionRule& rule, const Setting& setting,
                     double t) {
  const double mass = post.mass_at(t);
  if (rule.is_discrete(setting)) return mass > 0.0 ? rule.level_at(setting, std::log(mass)) : 1.0;
  const double as_atom =
      mass > 0.0 ? std::max(1.0 - mass / ruled_out_mass(0.0, rule.atom_count(setting)), 0.0) : 1.0;
  if (as_atom == 0.0 || post.terms.empty()) return as_atom;
  const double density = post.sample(post.to_frame(t), 1.0).density / post.unit;
  return density > 0.0 ? std::min(as_atom, rule.level_at(setting, std::log(density))) : as_atom;
}

}  // namespace

struct Engine::State::Rule {
  Rule(const ArrangedPrior& usual, long step)
      : shifted(step == 0 ? Prior{} : usual.with_zero_odds(step * kOddsStep)),
        rule(step == 0 ? usual : shifted) {}
  ArrangedPrior shifted;
  RegionRule rule;
};

RegionRule& Engine::State::rule(const Block& rows, std::size_t row) {
  const long step = odds_step(rows, row);
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Rule>& found = rules_[{rows.prior[row], step}];
  if (!found) found = std::make_shared<Rule>(priors[rows.prior[row]], step);
  return found->rule;
}

Sets Engine::region(const Block& rows, double level) const {
  Pieces pieces(rows.size);
  HpdFinder hpd(level);
  Landscape landscape;
  RegionRule* rules[kBlockRows];
  double log_thresholds[kBlockRows];  // NaN where the region is the highest density set
  const auto quickly = [&](std::size_t prior, const Group& group, kernels::Ends* ends) {
    RegionRule* rule = nullptr;
    double own[kBlockRows];
    for (std::size_t index = 0; index < group.size(); ++index) {
      const std::size_t row = group.position(index);
      if (index == 0 || odds_step(rows, row) != odds_step(rows, group.position(index - 1))) {
        rule = &state_->rule(rows, row);
      }
      rules[row] = rule;
      const Setting setting = setting_of(rows, row);
      own[index] = is_hpd(rows, row, *rule) ? std::numeric_limits<double>::quiet_NaN()
                                            : rule->log_threshold(setting, level);
    }
    group.scatter(own, log_thresholds);
    kernels::lockstep().sets_above(state_->priors[prior].mixture(), group.rows(), own, ends);
  };
  const auto otherwise = [&](std::size_t row, Expansion& post) {
    const Setting setting = setting_of(rows, row);
    const RegionRule* rule = rules[row];
    const double log_threshold = log_thresholds[row];
    if (std::isnan(log_threshold)) return hpd.find(row, post, pieces);
    if (rule->is_discrete(setting)) return pieces.set(row, post, {}, std::exp(log_threshold));
    const double lightest = ruled_out_mass(level, rule->atom_count(setting));
    if (post.terms.empty() || std::isinf(log_threshold)) return pieces.set(row, post, {}, lightest);
    landscape.survey(post);
    landscape.cross(log_threshold + std::log(post.unit));
    pieces.set(row, post, landscape.ends(), lightest);
  };
  find_sets(state_->priors, rows, level, pieces, quickly, otherwise);
  return pieces.finish();
}

void Engine::region_level(const Block& rows, const double* t, double* level) const {
  fill_missing(rows.size, {level});
  const auto find = [&](std::size_t row, Expansion& post, RegionRule& rule,
                        const Setting& setting) {
    if (std::isnan(t[row])) return;
    level[row] = is_hpd(rows, row, rule) ? hpd_level(post, t[row])
                                         : level_holding(post, rule, setting, t[row]);
  };
  for_each_setting(*state_, rows, kFullDepth, find);
}

void Engine::expected_region_length(const Block& rows, double level, double* length) const {
  fill_missing(rows.size, {length});
  Pieces pieces(rows.size);
  HpdFinder hpd(level);
  const auto find = [&](std::size_t row, Expansion& post, RegionRule& rule,
                        const Setting& setting) {
    if (is_hpd(rows, row, rule)) {  // with a normal error, its length is that of every estimate
      hpd.find(row, post, pieces);
      length[row] = pieces.length(row);
    } else {
      length[row] = rule.expected_length(setting, level);
    }
  };
  for_each_setting(*state_, rows, level_set_depth(level), find);
}

}  // namespace empbayes
