#include "joint/links.hpp"

#include <algorithm>
#include <cmath>

#include "model/row_preparer.hpp"

namespace empbayes::joint {
namespace {

// se goes with (y - lower)^power, times (upper - y)^power if that is finite.
struct Formula {
  double lower, upper, power;
};
constexpr Formula kFormulas[] = {
    {0, HUGE_VAL, 0.5},      // counts and rates
    {0, HUGE_VAL, 1},        // levels
    {0, 1, 0.5},             // proportions
    {0, 100, 0.5},           // percentages
    {-1, 1, 1},              // correlations
    {-1, HUGE_VAL, 0.75},    // lifts
    {-100, HUGE_VAL, 0.75},  // lifts in percent
};

constexpr std::size_t kRowsCompared = 1024, kFewestCompared = 8;
constexpr double kMostOutside = 0.02;  // the share of the estimates beyond a formula's bounds
constexpr double kMostOnBounds = 1.0 / 3;
constexpr double kMargin = 4;  // the link's range goes so many times nearer the bounds
// To explain the gaps in log se, a link gains this in log-likelihood and leaves at most this share.
// Precision that merely predicts the effects explains a little of them too.
constexpr double kSure = 10, kMostLeft = 0.95;
constexpr double kFreeScatter = 1.5;  // the cost in log-likelihood of fitting the sizes' scatter

// Over the column's range; without powers if the column does not keep to the bounds.
SeLink link_of(const Formula& formula, const JointRows& rows, std::size_t j) {
  Vector inside;
  double outside = 0;
  Spread all;
  for (std::size_t row = 0; row < row_count(rows); ++row) {
    const double y = rows.estimate[row * rows.columns + j];
    if (!is_usable(rows, row, j)) continue;
    all.merge({1, y});
    if (y > formula.lower && y < formula.upper) inside.push_back(y);
    outside += y < formula.lower || y > formula.upper ? 1 : 0;
  }
  if (inside.size() < kFewestCompared || outside > kMostOutside * inside.size()) return {};
  const auto [least, most] = std::ranges::minmax(inside);
  const bool bounded = std::isfinite(formula.upper);
  const double upper = bounded ? formula.upper : std::lerp(formula.lower, most, kMargin);
  const double low = std::lerp(formula.lower, least, 1 / kMargin);
  const double high = std::lerp(upper, most, 1 / kMargin);
  const SeLink link{low,
                    high,
                    formula.lower,
                    upper,
                    formula.power,
                    bounded ? formula.power : 0.0,
                    std::clamp(all.mean, low, high)};
  return link.lower_pole < link.low && link.high < upper && upper < kLargestValue ? link : SeLink{};
}

// No scale makes counts normal if many of them are 0.
bool is_crowded_on_bounds(const SeLink& link, const JointRows& rows, std::size_t j) {
  double usable = 0, beyond = 0;
  for (std::size_t row = 0; row < row_count(rows); ++row) {
    if (!is_usable(rows, row, j)) continue;
    const double y = rows.estimate[row * rows.columns + j];
    ++usable;
    beyond += y < link.low || y > link.high ? 1 : 0;
  }
  return beyond > kMostOnBounds * usable;
}

struct Reading {
  double log_se = 0, h = NAN, noise = 0;  // the sd that the estimate's error gives h
};
using Readings = std::vector<Reading>;

Readings read(const SeLink& link, const JointRows& rows, std::size_t j) {
  Readings readings;
  const std::size_t size = row_count(rows);
  for (std::size_t row = 0; row < size; row += 1 + size / kRowsCompared) {
    const double y = rows.estimate[row * rows.columns + j], se = se_at(rows, row, j);
    Reading& reading = readings.emplace_back();
    if (is_usable(rows, row, j) && (!link.active() || (y >= link.low && y <= link.high)))
      reading = {std::log(se), link.h(y), link.active() ? link.slope(y) * se : 0.0};
  }
  return readings;
}

// The cells of a row mostly share its size, which drops out of the gap between two columns.
class Gaps {
 public:
  Gaps(const Readings& a, const Readings& b, double correlation) {
    for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
      if (std::isnan(a[i].h - b[i].h)) continue;
      log_se_.push_back(a[i].log_se - b[i].log_se);
      h_.push_back(a[i].h - b[i].h);
      noise_.push_back(std::pow(a[i].noise - b[i].noise, 2) +
                       2 * (1 - correlation) * a[i].noise * b[i].noise + kTiny);
    }
    if (h_.size() < kFewestCompared) return;
    const double level = median(log_se_), middle = median(h_);
    double before = kTiny, after = kTiny;
    for (std::size_t i = 0; i < h_.size(); ++i) {
      r_.push_back(log_se_[i] - h_[i]);
      before += std::abs(log_se_[i] - level);
      h_[i] -= middle;
    }
    const double size = median(r_);
    for (double& r : r_) after += std::abs(r -= size);
    left_ = after / before;
  }

  // The share of the gaps in log se that the links leave.
  double left() const { return left_; }
  bool explained() const {
    return left_ < kMostLeft && -std::log(left_) * (h_.size() - 1.0) > kSure;
  }

  // In log-likelihood. If se follows theta and not the estimate, the gap in r = log se - h is minus
  // the error in that of h. Otherwise it is unrelated to it, and of any size.
  double evidence_of_theta() const {
    double spread = 0, scatter = kTiny, evidence = kFreeScatter;
    for (std::size_t i = 0; i < r_.size(); ++i) {
      spread += std::pow(h_[i] + r_[i], 2) / r_.size();
      scatter += r_[i] * r_[i] / r_.size();
    }
    const auto cost = [](double error, double variance) {
      return (std::log(variance) + std::min(error * error / variance, kLargestSquare)) / 2;
    };
    for (std::size_t i = 0; i < r_.size(); ++i) {
      const double share = noise_[i] / (noise_[i] + spread);
      evidence += cost(r_[i], scatter) - cost(r_[i] + share * h_[i], share * spread);
    }
    return evidence;
  }

 private:
  static constexpr double kTiny = 1e-20, kLargestSquare = 16;

  Vector log_se_, h_, r_, noise_;
  double left_ = 1;
};

// What the pairs of columns say of a link for each.
struct Verdict {
  Vector left;  // by column: the least that is left beside a column that explains it, or 1
  double evidence_of_theta = 0;
};

Verdict judge(const std::vector<SeLink>& links, const JointRows& rows, const Vector& correlation) {
  const std::size_t d = links.size();
  Verdict verdict{Vector(d, 1.0)};
  if (std::ranges::none_of(links, &SeLink::active)) return verdict;
  std::vector<Readings> readings;
  for (std::size_t j = 0; j < d; ++j) {
    readings.push_back(read(links[j], rows, j));
    for (std::size_t l = 0; l < j; ++l) {
      if (!links[j].active() && !links[l].active()) continue;
      const Gaps gaps(readings[j], readings[l], correlation.empty() ? 0.0 : correlation[j * d + l]);
      if (!gaps.explained()) continue;
      verdict.evidence_of_theta += gaps.evidence_of_theta();
      for (const std::size_t k : {j, l}) {
        if (links[k].active()) verdict.left[k] = std::min(verdict.left[k], gaps.left());
      }
    }
  }
  return verdict;
}

// A column may owe its link to chance, or to a partner whose link explains their gaps by itself.
void drop_idle(std::vector<SeLink>& links, const JointRows& rows) {
  std::vector<Readings> readings(links.size());
  for (std::size_t j = 0; j < links.size(); ++j) readings[j] = read(links[j], rows, j);
  for (std::size_t j = 0; j < links.size(); ++j) {
    if (!links[j].active()) continue;
    Readings plain = readings[j];
    for (Reading& reading : plain) reading.h *= 0;  // the same rows are left out
    double gain = 0;
    for (std::size_t l = 0; l < links.size(); ++l) {
      if (l == j) continue;
      gain +=
          std::log(Gaps(plain, readings[l], 0).left() / Gaps(readings[j], readings[l], 0).left());
    }
    if (gain >= 0) continue;
    links[j] = {};
    readings[j] = std::move(plain);
  }
}

}  // namespace

std::vector<SeLink> links_of(const JointRows& rows, std::span<const Model> columns,
                             const Vector& correlation) {
  const std::size_t d = columns.size();
  std::vector<SeLink> links(d), tried(d);
  for (std::size_t j = 0; j < d; ++j) {
    const std::vector<SeLink>& own = columns[j].preparer().parameters().se_links;
    if (!own.empty()) links[j] = own.front();
  }
  Vector least(d, 1.0);
  for (const Formula& formula : kFormulas) {
    for (std::size_t j = 0; j < d; ++j) tried[j] = link_of(formula, rows, j);
    const Verdict verdict = judge(tried, rows, correlation);
    for (std::size_t j = 0; j < d; ++j) {
      if (!(verdict.left[j] < least[j])) continue;
      least[j] = verdict.left[j];
      links[j] = verdict.evidence_of_theta > 0 ? SeLink{} : tried[j];
    }
  }
  drop_idle(links, rows);
  for (std::size_t j = 0; j < d; ++j) {
    // A column that is left with its leak would mislead the choice of trend for the others.
    if (links[j].active() && is_crowded_on_bounds(links[j], rows, j)) return std::vector<SeLink>(d);
  }
  return links;
}

}  // namespace empbayes::joint
