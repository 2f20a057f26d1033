// A fit's score is its total log-likelihood less 2 for each atom, as in Akaike's criterion: the
// NPMLE gains about that much per atom from noise alone. The scale is the largest whose score is
// near the best, which errs towards wide intervals by about the error in the scale.
#include "npmle/smoothing.hpp"

#include <array>
#include <numbers>
#include <optional>

#include "npmle/solver.hpp"

namespace empbayes::solver {
namespace {

constexpr double kAtomCost = 2.0;
// Each atom but one also pays this times log(nu / scale): spikes that fit a few precise rows by
// chance would make level sets far too short.
constexpr double kSharpnessCost = 0.5;
constexpr double kDistinct = 0.4;  // atoms closer than this many kernel widths count as one
constexpr double kRung = 0.65;     // the ratio of successive scales tried
constexpr int kMostRungs = 200;
constexpr int kBisections = 4;
constexpr double kFurthestKernel = 37.0;  // in sd; beyond it a normal density underflows

// Calling zeros effects does more harm than the reverse. So the null's cost in the score falls
// through these values as its weight rises through 0, 1/2 and 1.
constexpr std::array kNullCost{4.0, -1.5, -4.0};
constexpr double kClearNull = 3.0;  // a gain in score that leaves no doubt of the null

// The normal around the null takes at least this share of it, so that 95% intervals have width.
constexpr double kLeastNearShare = 0.1;
constexpr double kWidestNearNull = 0.3;  // its largest variance, in typical nu^2
constexpr double kNearMargin = 2.0;      // the log-likelihood it may cost

constexpr double kMostDoubt = 0.5;
constexpr double kSureLead = 3.0;  // in score, over a prior of zeros alone
// A handful of studies is pooled towards its own mean, wherever 0 is.
constexpr double kFewestForDoubt = 10.0;

struct Trial {
  double scale;
  double score;
  Atoms atoms;
};

struct Sample {
  explicit Sample(const Observations& points) : rows(points) {
    double log_nu = 0.0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      count += rows.weight[i];
      log_nu += rows.weight[i] * std::log(rows.nu[i]);
      least_nu = std::min(least_nu, rows.nu[i]);
    }
    typical_nu = std::exp(log_nu / count);
    const auto mean_of = [&](const auto& value) {
      double total = 0.0;
      double sum = 0.0;
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const double weight = rows.weight[i] / (1.0 + std::pow(rows.nu[i] / typical_nu, 2));
        total += weight;
        sum += weight * value(rows.z[i]);
      }
      return sum / total;
    };
    mean = mean_of([](double z) { return z; });
    spread = std::hypot(std::sqrt(mean_of([&](double z) { return (z - mean) * (z - mean); })),
                        0.5 * typical_nu);
  }

  // How far below the best a score may be. Few rows leave the scale more in doubt.
  [[nodiscard]] double margin() const { return 0.7 + 4.0 / count; }

  Observations rows;
  double count = 0.0;
  double least_nu = HUGE_VAL;
  double typical_nu = 0.0;
  double mean = 0.0;
  double spread = 0.0;
};

Trial fit(const Sample& sample, bool with_null, double scale) {
  const double tol = std::clamp(0.2 / sample.count, 1e-6, 2e-3);
  Solution solution = solve({{}, scale, with_null, tol}, sample.rows, 1);
  const std::vector<double>& at = solution.atoms.position;
  const double width = kDistinct * std::hypot(scale, 0.5 * sample.typical_nu);
  double atoms = 0.0;
  for (std::size_t j = 0; j < at.size(); ++j) atoms += j == 0 || at[j] - at[j - 1] > width ? 1 : 0;
  const double total = sample.count * solution.log_likelihood;
  const double sharpness = 0.5 * std::log1p(std::pow(sample.typical_nu / scale, 2));
  const double cost = kAtomCost * atoms + kSharpnessCost * sharpness * std::max(atoms - 1.0, 0.0);
  return {scale, total - cost, std::move(solution.atoms)};
}

// Fits at falling scales.
class Ladder {
 public:
  Ladder(const Sample& sample, bool with_null, double top)
      : sample_(sample), with_null_(with_null) {
    int idle = 0;
    for (double scale = top; idle < 2 && trials_.size() < kMostRungs; scale *= kRung) {
      const double before = trials_.empty() ? -HUGE_VAL : best().score;
      trials_.push_back(fit(sample_, with_null_, scale));
      idle = trials_.back().score > before + 0.25 ? 0 : idle + 1;
    }
  }

  // Narrows the step between the chosen scale and the next larger one.
  void refine() {
    for (int rung = 0; rung < kMostRungs && !with_null_ && chosen_index() == 0; ++rung) {
      trials_.insert(trials_.begin(), fit(sample_, with_null_, trials_.front().scale / kRung));
    }
    for (int step = 0; step < kBisections; ++step) {
      const std::ptrdiff_t index = chosen_index();
      if (index == 0) return;
      const double between = std::sqrt(trials_[index - 1].scale * trials_[index].scale);
      trials_.insert(trials_.begin() + index, fit(sample_, with_null_, between));
    }
  }

  [[nodiscard]] const Trial& chosen() const { return trials_[chosen_index()]; }

  // The next larger scale than the chosen one, if there is one.
  [[nodiscard]] const Trial& wider() const {
    return trials_[std::max<std::ptrdiff_t>(chosen_index() - 1, 0)];
  }

  [[nodiscard]] const Trial& best() const {
    return *std::ranges::max_element(trials_, {}, &Trial::score);
  }

 private:
  [[nodiscard]] std::ptrdiff_t chosen_index() const {
    const double least = best().score - sample_.margin();
    const auto good = [&](const Trial& trial) { return trial.score >= least; };
    return std::find_if(trials_.begin(), trials_.end() - 1, good) - trials_.begin();
  }

  const Sample& sample_;
  bool with_null_;
  std::vector<Trial> trials_;
};

double null_cost(double weight) {
  return weight < 0.5 ? std::lerp(kNullCost[0], kNullCost[1], 2.0 * weight)
                      : std::lerp(kNullCost[1], kNullCost[2], 2.0 * weight - 1.0);
}

double density(double distance, double variance) {
  return std::exp(-0.5 * distance * distance / variance) / std::sqrt(variance);
}

// A fit's likelihood of each point, and the null's likelihood relative to it.
struct NullRatios {
  NullRatios(const Observations& rows, const Trial& trial) : f(rows.size()), ratio(rows.size()) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const double null = std::exp(rows.log_null[i]);
      const double variance = rows.nu[i] * rows.nu[i] + trial.scale * trial.scale;
      f[i] = trial.atoms.null_weight * null + 1e-300;
      const std::vector<double>& at = trial.atoms.position;
      const double reach = kFurthestKernel * std::sqrt(variance);
      for (std::size_t j = std::ranges::lower_bound(at, rows.z[i] - reach) - at.begin();
           j < at.size() && at[j] < rows.z[i] + reach; ++j) {
        f[i] += trial.atoms.weight[j] * density(rows.z[i] - at[j], variance);
      }
      ratio[i] = null / f[i];
      gradient += rows.weight[i] * ratio[i];
    }
  }

  std::vector<double> f;
  std::vector<double> ratio;
  double gradient = 0.0;
};

// The fit with exact zeros, with as much variance around them as the data allow. Nothing if they
// allow so much that zeros are not worth speaking of, and the null is not `clear`.
std::optional<Smoothing> with_near_null(const Sample& sample, const Trial& trial, bool clear) {
  const Observations& rows = sample.rows;
  const NullRatios null(rows, trial);
  double precision = 0.0;
  double moment = 0.0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double weight = rows.weight[i] * null.ratio[i] / (rows.nu[i] * rows.nu[i]);
    precision += weight;
    moment += weight * rows.z[i];
  }
  if (!(precision > 0.0)) return std::nullopt;

  const double widest = kWidestNearNull * sample.typical_nu * sample.typical_nu;
  const auto spreading = [&](double part) {  // of the widest variance
    const double share = std::clamp(part, kLeastNearShare, 1.0 - kMostDoubt);
    return Smoothing{
        trial.scale,      true, share, moment / precision, std::sqrt(widest * part / share),
        sample.typical_nu};
  };
  const auto allowed = [&](const Smoothing& near) {
    const double moved = near.near_null_share * trial.atoms.null_weight;
    double change = 0.0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const double variance = rows.nu[i] * rows.nu[i] + near.near_null_scale * near.near_null_scale;
      const double ratio = density(rows.z[i] - near.near_null_location, variance) / null.f[i];
      change += rows.weight[i] * std::log1p(moved * (ratio - null.ratio[i]));
    }
    return change >= -kNearMargin;
  };

  double low = 1e-6;
  double high = 1.0;
  if (!clear && allowed(spreading(high))) return std::nullopt;
  if (!allowed(spreading(low))) return Smoothing{trial.scale, true, 0, 0, 0, sample.typical_nu};
  for (int step = 0; step < 8; ++step) {
    const double middle = std::sqrt(low * high);
    (allowed(spreading(middle)) ? low : high) = middle;
  }
  // Beside real effects, width gives signs to zeros with large estimates. There it is kept small,
  // unless the data allow so much that the zeros themselves are in doubt.
  if (trial.atoms.size() == 0) return spreading(low);
  return spreading(std::max(std::min(low, 0.04), clear ? 0.0 : std::pow(low, 4)));
}

// A lone row far from the rest gets an atom of its own, which fits best at scale 0 although it says
// nothing about the scale. The search leaves out up to two such rows.
Points without_outliers(Points points) {
  constexpr double kFar = 8.0;
  for (int round = 0; round < 2; ++round) {
    const Sample all(points.rows());
    const auto distance = [&](const Sample& from, std::size_t i) {
      return std::abs(points.z[i] - from.mean) / std::hypot(from.spread, points.nu[i]);
    };
    std::size_t farthest = 0;
    for (std::size_t i = 1; i < points.size(); ++i) {
      if (distance(all, i) > distance(all, farthest)) farthest = i;
    }
    if (all.count < 5.0 || points.weight[farthest] > 1.5) break;
    Points rest = points;
    for (auto* field : {&rest.z, &rest.nu, &rest.weight, &rest.log_null}) {
      if (!field->empty()) field->erase(field->begin() + static_cast<std::ptrdiff_t>(farthest));
    }
    if (distance(Sample(rest.rows()), farthest) < kFar) break;
    points = std::move(rest);
  }
  return points;
}

// The fit with exact zeros, if the data call for them.
std::optional<Smoothing> with_zeros(const Sample& sample, const Ladder& plain) {
  // Unless the likelihood would rise, or nearly, with weight at the null, there is none.
  if (NullRatios(sample.rows, plain.chosen()).gradient < 0.98 * sample.count) return std::nullopt;
  // Scores compare only on the same points.
  const double plain_score = fit(sample, false, plain.best().scale).score;
  Ladder sparse(sample, true, 3.0 * sample.spread);
  // Refining gains at most about an atom, and the null's weight grows with the scale.
  const double least_cost = null_cost(sparse.wider().atoms.null_weight);
  if (sparse.best().score + kAtomCost < plain_score + least_cost) return std::nullopt;
  sparse.refine();
  const double gain = sparse.best().score - plain_score;
  if (gain < null_cost(sparse.chosen().atoms.null_weight)) return std::nullopt;
  return with_near_null(sample, sparse.chosen(), gain > kClearNull);
}

// Few rows cannot tell pure noise from small effects, and a prior without zeros would give the
// largest of them signs. The mass for zeros falls to nothing as the fit's lead over them grows.
double doubt(const Sample& sample, double score) {
  double null_score = -0.5 * std::log(2.0 * std::numbers::pi) * sample.count;
  for (std::size_t i = 0; i < sample.rows.size(); ++i) {
    null_score += sample.rows.weight[i] * sample.rows.log_null[i];
  }
  const double enough_rows = std::clamp(sample.count / kFewestForDoubt - 1.0, 0.0, 1.0);
  return kMostDoubt * enough_rows * std::clamp((kSureLead - score + null_score) / 2.0, 0.0, 1.0);
}

}  // namespace

Smoothing choose_smoothing(const Cells& cells) {
  // These cells ignore where 0 is, so a fit without zeros shifts exactly with the data.
  CellShape shape = cells.shape();
  shape.with_null = false;
  Cells plain_cells(shape);
  plain_cells.merge(cells);
  const Points points = without_outliers(plain_cells.points());
  const Sample sample(points.rows());
  // One row says nothing of the spread.
  if (sample.count < 1.5) return {.scale = 1e4 * sample.spread, .typical_nu = sample.typical_nu};

  Ladder plain(sample, false, sample.spread);
  plain.refine();
  Smoothing dense{.scale = plain.chosen().scale, .typical_nu = sample.typical_nu};
  if (!cells.shape().with_null) return dense;
  const Points finer = without_outliers(cells.points());
  const Sample beside_null(finer.rows());
  dense.doubt = doubt(beside_null, plain.best().score);
  return with_zeros(beside_null, plain).value_or(dense);
}

}  // namespace empbayes::solver
