#include "fit/edges.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <stdexcept>

#include "empbayes/npmle.hpp"
#include "likelihood/beyond.hpp"
#include "likelihood/noise.hpp"
#include "posterior/normal.hpp"
#include "support/distributions.hpp"

namespace empbayes::fitting {
namespace {

namespace normal = posterior::normal;
using Bins = std::vector<EdgeSurvey::Bin>;

constexpr double kLeastEdge = 1.5, kLargestEdge = 8.0;
constexpr double kBinsPerUnit = 128, kLastBin = 32.0;  // which takes all beyond it
constexpr double kWindows[] = {0.15, 0.3, 0.6};        // from the edge, in sd of the noise
constexpr std::size_t kLeastBins = 4;  // with fewer values the z-scores lie on a lattice
// In log likelihood. Effects of both signs with none near 0 are rare in a complete table.
constexpr double kSureWithBothSigns = 6.0, kSureWithOneSign = 10.0, kSureAlone = 18.0;
// A full likelihood ratio passes a value by chance about as often as a bound passes twice that.
constexpr double kRatioWeight = 2.0;
constexpr double kReach = 3.0;        // in sd of the noise; rows beyond it are only counted
constexpr double kLeastHeight = 0.3;  // of the density at an edge, over its peak
// The estimates' sd, in se, is too small below both this and this share of the z-scores' sd.
constexpr double kLeastSpread = 0.85, kLeastShare = 0.5;
constexpr double kClosed = -1.0;   // the log evidence below which the z-scores end at the top too
constexpr double kRounding = 0.9;  // a reported z-score is at least this share of the threshold
constexpr double kStrays = 0.01;   // the share of rows that may lie far short of an edge
constexpr double kSofter = 2.0;    // an edge is none if so many times more rows fall short of it

// How much less likely it is that `near` of the rows lie within `width` sd of an edge, and none
// beyond it, under the effects that make it likeliest: those that are all equal.
double surprise(double near, double rows, double width) {
  const double share = near / rows;
  double least = HUGE_VAL;
  for (int step = -50; step <= 0; ++step) {
    const double beyond = normal::cdf(0.1 * step),
                 within = normal::cdf(0.1 * step + width) - beyond;
    const double rest = (1 - share) * std::log((1 - share + 1e-300) / (1 - beyond - within));
    least = std::min(least, share * std::log(share / within) + rest);
  }
  return rows * least;
}

// The sizes of the z-scores as distances from one end, in sd of the noise.
template <class Iterator>
Bins from_end(Iterator first, const Iterator& end, double sd) {
  Bins distances;
  for (const double edge = first->z; first != end; ++first)
    distances.push_back({std::abs(first->z - edge) / sd, first->rows});
  return distances;
}

double rows_within(const Bins& distances, double from, double width) {
  double rows = 0.0;
  auto bin = std::ranges::lower_bound(distances, from, {}, &EdgeSurvey::Bin::z);
  for (; bin != distances.end() && bin->z < from + width; ++bin) rows += bin->rows;
  return rows;
}

bool is_fine(const Bins& distances, double window) {
  return distances.size() >= kLeastBins && distances[kLeastBins - 1].z < window;
}

// The evidence for an edge in how many rows lie near it, whatever their density does further on.
double crowding(const Bins& distances, double rows) {
  double most = 0.0;
  for (const double window : kWindows) {
    if (is_fine(distances, window))
      most = std::max(most, surprise(rows_within(distances, 0.0, window), rows, window));
  }
  return most;
}

// The log likelihood of the most favourable complete table.
double fit_as_complete(const Bins& distances) {
  std::vector<double> z, rows;
  for (const auto& bin : distances) {
    z.push_back(bin.z);
    rows.push_back(bin.rows);
  }
  const Prior prior = npmle(z, std::vector(z.size(), 1.0), {.weights = rows, .threads = 1}).prior;
  double value = 0.0;
  for (const auto& [distance, count] : distances) {
    double chance = 0.0;
    for (std::size_t k = 0; k < prior.weights.size(); ++k) {
      const double gap = prior.locations[k] - std::min(distance, kReach);
      chance += prior.weights[k] * (distance < kReach ? normal::pdf(gap) : normal::cdf(gap));
    }
    value += count * std::log(chance);
  }
  return value;
}

// The log likelihood ratio of a density that falls exponentially from the edge, as most hits' does.
double falling(const Bins& distances) {
  if (!is_fine(distances, kWindows[2])) return -HUGE_VAL;
  const double near = rows_within(distances, 0.0, kReach);
  double total = 0.0;
  for (const auto& [z, count] : distances) total += count * std::min(z, kReach);
  return near * (std::log(near / total) - 1) - fit_as_complete(distances);
}

// An se that moves with its estimate shortens a tail of z, but the density is still low there.
bool starts_high(const Bins& distances) {
  double peak = 0.0;
  for (const auto& bin : distances)
    peak = std::max(peak, rows_within(distances, bin.z, kWindows[2]));
  return rows_within(distances, 0.0, kWindows[2]) >= kLeastHeight * peak;
}

bool is_sharp(const Bins& distances, double rows, double sure) {
  return crowding(distances, rows) >= sure || kRatioWeight * falling(distances) >= sure;
}

// The largest z-scores do so if they hold no noise.
bool ends_sharply(const EdgeSurvey& survey, double sd) {
  return survey.sizes.most < kLastBin && open_ended(survey.sizes) < kClosed &&
         starts_high(from_end(survey.bins.rbegin(), survey.bins.rend(), sd));
}

// Rows that were moved to a bound, not left out, lie in a pile there.
bool starts_with_pile(const Bins& bins) {
  double next = 0.0;
  for (std::size_t k = 1; k < std::min(bins.size(), kLeastBins); ++k) next += bins[k].rows;
  return bins[0].rows > 2 * next;
}

// An se of estimate / sqrt(n), as of a count or a mean duration, or one with 2 n or n / 2 as of an
// sd or a variance, leaves z without noise. Its edge is then that of the least n.
bool starts_on_roots(const Bins& bins) {
  return std::ranges::all_of(bins, [&](const EdgeSurvey::Bin& bin) {
    const double z = bin.z + 0.5 / kBinsPerUnit, root = std::sqrt(std::round(2 * z * z) / 2);
    return bin.z > bins[0].z + 1 || std::abs(z - root) < 1 / kBinsPerUnit;
  });
}

double sd_of_z(const EdgeSurvey& survey) {
  double mean = 0.0, squares = 0.0;
  for (const auto& [z, rows] : survey.bins) mean += rows * z / survey.sizes.rows;
  for (const auto& [z, rows] : survey.bins) squares += rows * (z - mean) * (z - mean);
  return std::sqrt(squares / survey.sizes.rows);
}

// Rounded estimates blur the edge. It lies where the rows would start at the density that they
// reach a little further on, less three standard errors.
double edge_of(const EdgeSurvey& survey) {
  const Bins& bins = survey.bins;
  double edge = survey.sizes.least, before = 0.0;
  for (auto bin = bins.begin(); bin != bins.end(); ++bin) {
    if (bin->z >= survey.sizes.least + kWindows[2] && before > kStrays * survey.sizes.rows) break;
    double after = 0.0;
    for (auto next = bin; next != bins.end() && next->z < bin->z + kWindows[1]; ++next) {
      after += next->rows;
    }
    const double error = std::sqrt((before + 1) * (1 + (before + 1) / after));
    edge = std::max(edge, bin->z - (before + 3 * error) / after * kWindows[1]);
    before += bin->rows;
  }
  return edge;
}

std::optional<Beyond> threshold_of(const EdgeSurvey& survey, double sure) {
  if (survey.complete || survey.sizes.least > kLargestEdge || starts_with_pile(survey.bins))
    return std::nullopt;
  const Bins& bins = survey.bins;
  if (starts_on_roots(bins)) return std::nullopt;
  const bool both = survey.positive > 0 && survey.positive < survey.sizes.rows;
  // Z-scores that vary less than noise does have an overstated se, which makes both ends steep.
  const double whole_sd = sd_of_z(survey), sd = std::min(whole_sd, 1.0);
  sure = std::max(sure, both ? kSureWithBothSigns : kSureWithOneSign);
  if (bins.size() < kLeastBins) return std::nullopt;
  // Where the estimates hardly vary, an edge in z is merely the greatest se.
  if (std::sqrt(survey.spread.squares / survey.sizes.rows) <
      std::min(kLeastSpread, kLeastShare * whole_sd))
    return std::nullopt;
  if (ends_sharply(survey, sd)) return std::nullopt;
  const Bins distances = from_end(bins.begin(), bins.end(), sd);
  if (!starts_high(distances) || !is_sharp(distances, survey.sizes.rows, sure)) return std::nullopt;
  const double edge = edge_of(survey);
  const double density = rows_within(bins, bins[0].z, kWindows[1]) / kWindows[1];
  if (!(log_odds_of_threshold(survey.sizes, edge, density, both) > 0)) return std::nullopt;
  return Beyond{survey.positive > 0 ? edge : -edge, both ? 2 : 1};
}

double rows_short_of_edge(const EdgeSurvey& survey) {
  return rows_within(survey.bins, 0.0, edge_of(survey) - 1 / kBinsPerUnit);
}

// A cut on one scale leaves a soft edge on the other, where it says no more than the least row
// does.
double edge_beside(const EdgeSurvey& survey, const EdgeSurvey& other) {
  const bool soft = rows_short_of_edge(survey) > kSofter * rows_short_of_edge(other);
  return soft ? survey.sizes.least : edge_of(survey);
}

Threshold with_tail(const Beyond& reported, const Edges& edges) {
  if (edges.normal.bins.empty()) return {reported};
  const double z = std::min(std::abs(reported.z), edge_beside(edges.normal, edges.own));
  return {reported, distributions::normal_cdf(-z)};
}

std::optional<Threshold> threshold_of(const Edges& edges, double sure) {
  std::optional<Beyond> found = threshold_of(edges.own, sure);
  if (!edges.normal.bins.empty()) {
    if (!found && edges.normal.sizes.least >= kLeastEdge) found = threshold_of(edges.normal, sure);
    if (found) found->z = std::copysign(edge_beside(edges.own, edges.normal), found->z);
  }
  return found ? std::optional(with_tail(*found, edges)) : std::nullopt;
}

}  // namespace

EdgeSurvey EdgeSurvey::of(std::span<const double> estimate, std::span<const double> se,
                          double least) {
  EdgeSurvey survey;
  for (std::size_t i = 0; i < se.size() && !survey.complete; ++i) {
    survey.complete = std::abs(estimate[i]) < least * se[i];
  }
  if (survey.complete || se.empty()) return survey;
  std::vector<double> counts(static_cast<std::size_t>(kLastBin * kBinsPerUnit) + 1);
  for (std::size_t i = 0; i < se.size(); ++i) {
    const double z = std::abs(estimate[i]) / se[i];
    counts[static_cast<std::size_t>(std::min(z, kLastBin) * kBinsPerUnit)] += 1;
    survey.sizes.add(estimate[i], se[i]);
    survey.spread.merge({1 / (se[i] * se[i]), estimate[i], 0.0});
    survey.positive += estimate[i] > 0 ? 1 : 0;
  }
  for (std::size_t bin = 0; bin < counts.size(); ++bin) {
    if (counts[bin] > 0) survey.bins.push_back({bin / kBinsPerUnit, counts[bin]});
  }
  return survey;
}

void EdgeSurvey::Spread::merge(const Spread& other) {
  if (other.precision == 0) return;
  const double share = other.precision / (precision + other.precision), gap = other.mean - mean;
  squares += other.squares + precision * share * gap * gap;
  mean += share * gap;
  precision += other.precision;
}

void EdgeSurvey::merge(const EdgeSurvey& other) {
  complete |= other.complete;
  positive += other.positive;
  sizes.merge(other.sizes);
  spread.merge(other.spread);
  Bins both;
  if (!complete)
    std::ranges::merge(bins, other.bins, std::back_inserter(both), {}, &Bin::z, &Bin::z);
  bins.clear();
  for (const Bin& bin : both) {
    if (bins.empty() || bins.back().z != bin.z) bins.push_back({bin.z, 0.0});
    bins.back().rows += bin.rows;
  }
}

Edges Edges::of(std::span<const double> estimate, std::span<const double> se,
                std::span<const double> df, const std::optional<Beyond>& given) {
  const EdgeSurvey own = EdgeSurvey::of(estimate, se, given ? 0.0 : kLeastEdge);
  if (df.empty()) return {own, {}};
  if (own.complete) return {own, own};
  std::vector<double> widened(se.size());
  for (std::size_t i = 0; i < se.size(); ++i) {
    const double size = std::abs(estimate[i]);
    const double tail = distributions::t_cdf(settled({se[i], df[i]}).df, -size / se[i]);
    widened[i] = std::fmax(size / std::abs(distributions::normal_quantile(tail)), se[i]);
  }
  return {own, EdgeSurvey::of(estimate, widened, 0.0)};
}

void Edges::merge(const Edges& other) {
  own.merge(other.own);
  normal.merge(other.normal);
}

std::vector<Threshold> thresholds_of(std::span<const Edges> groups,
                                     const std::optional<Beyond>& given) {
  Edges all;
  for (const Edges& group : groups) all.merge(group);
  if (given) return std::vector(groups.size(), with_tail(*given, all));
  const Threshold shared = threshold_of(all, 0.0).value_or(Threshold{});
  std::vector<Threshold> thresholds;
  for (const Edges& group : groups) {
    thresholds.push_back(threshold_of(group, kSureAlone).value_or(shared));
  }
  return thresholds;
}

void require_reported(const Beyond& reported, const RowRule& rule, bool numbered) {
  if (!leaves_out_rows(reported)) return;
  const double lower = kRounding * lower_edge(reported), upper = kRounding * upper_edge(reported);
  for (std::size_t row = 0; row < rule.rows.se.size(); ++row) {
    const double z = rule.rows.estimate[row] / rule.rows.se[row];
    if (!(z > lower && z < upper) || rule.use(row) != Use::kUsable) continue;
    const std::string rule_text = reported.sides == 2 ? "past ±"
                                  : reported.z > 0    ? "above "
                                                      : "below ";
    throw std::invalid_argument(
        "reported says that every estimate / se is " + rule_text + number_text(reported.z) + "; " +
        (numbered ? "row " + std::to_string(row) : "one") + " is " + number_text(z));
  }
}

}  // namespace empbayes::fitting
