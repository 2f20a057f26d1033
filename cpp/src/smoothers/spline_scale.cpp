// log s² by quasi-likelihood: r² / V has mean 1 and variance 2 + κ ρ², where κ is the excess
// kurtosis of tau and ρ = s² / V.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "smoothers/spline_update.hpp"

namespace empbayes::spline {
namespace {

// The prior on the shape of log s².
constexpr double kSmallestSize = 0.5;
constexpr double kLargestSize = 4;
constexpr double kChanceOfSlope = 0.8;
constexpr std::array kTilts{Tilt{0, 0.25}};

// The prior on its level adds this times log s to the log-likelihood, so s never reaches 0.
constexpr double kLift = 1;
constexpr double kNoShrinkage = 1e6;  // s² / se², where no residual is free to say more
constexpr double kAnchor = 10;        // the most force that holds s up, over all nodes

// Heavy tails usually show less kurtosis than they have, and skew the score.
constexpr double kKurtosisMargin = 2;
constexpr double kLeastFreedom = 0.05;  // of a row, whatever its leverage

constexpr int kNeighbours = 4;          // on each side, pooled to judge a shortfall of r² under se²
constexpr double kChanceShortfall = 2;  // in standard errors
constexpr double kStuck = 4;            // an excess of r² over V, likewise

constexpr int kLevelSteps = 4;
constexpr int kMostShapeSteps = 12;
constexpr double kLongestStep = 2;  // in log s²
constexpr double kShortStep = 0.15;
constexpr double kLogVarianceLimit = 300;

// The rows near one node, as if they shared one se, after the change in m.
struct Node {
  int index;
  double count;
  double free;             // 1 − leverage
  double old_reliability;  // ρ during the pass
  double old_noise;        // 1 − ρ, without the cancellation
  double old_square;       // the mean of r² / V then
  double old_log_variance;
  std::array<double, 3> excess;  // Σ w (r⁴ − 3 V²) / old V², as a polynomial in `growth`
  double growth = 1;             // of s² since the pass

  double inflation() const { return old_noise + old_reliability * growth; }  // of V
  double reliability() const { return old_reliability * growth / inflation(); }
  double square() const { return old_square / inflation(); }
};

Node summarise(int index, const NodeSums& sums, double log_variance, const MeanStep& mean) {
  const double d = mean.change[index] / std::exp(log_variance / 2);
  const auto& p = sums.powers;
  const double second = std::max(p[2] + d * (d * p[0] - 2 * p[1]), 0.0);
  const double fourth = p[4] + d * (d * (d * (d * p[0] - 4 * p[1]) + 6 * p[2]) - 4 * p[3]);
  const double reliable = p[0] + sums.noise;
  return {index,
          reliable * (reliable / p[0]),
          std::max(1 - mean.leverage[index], kLeastFreedom),
          p[0] / reliable,
          sums.noise / reliable,
          second / reliable,
          log_variance,
          {fourth - 3 * (sums.weight - p[0] - 2 * sums.noise), -6 * sums.noise, -3 * p[0]}};
}

// Residuals clearly smaller than their noise show that se is overstated, and no s explains that.
// They are raised to the size of the noise, so s falls only to what the data can rule out.
void excuse_overstated_se(std::vector<Node>& nodes) {
  AtNodes raise{};
  for (const Node& node : nodes) {
    double shortfall = 0;
    double spread = 0;
    for (const Node& other : nodes) {
      if (std::abs(other.index - node.index) > kNeighbours) continue;
      shortfall += other.count * other.old_noise * (other.old_noise - other.old_square);
      spread += other.count * other.old_noise * other.old_noise;
    }
    if (!(shortfall > 0)) continue;
    const double certainty = shortfall / std::sqrt(2 * spread) - kChanceShortfall;
    raise[node.index] = std::clamp(certainty, 0.0, 1.0) * shortfall / spread;
  }
  for (Node& node : nodes) node.old_square += raise[node.index] * node.old_noise;
}

class Scale {
 public:
  Scale(Curve& log_variance, std::span<const NodeSums> sums, const MeanStep& mean)
      : curve_(log_variance), dispersion_(mean.dispersion) {
    nodes_.reserve(sums.size());
    for (int index = 0; index < static_cast<int>(sums.size()); ++index) {
      if (sums[index].weight <= kNegligibleWeight || !(sums[index].powers[0] > 1e-200)) continue;
      nodes_.push_back(summarise(index, sums[index], curve_.at(index), mean));
    }
    excuse_overstated_se(nodes_);
    // Less than the rows' freedom, or it would push s up without end.
    const double freedom = sum([](const Node& node) { return node.count * node.free; });
    lift_ = kLift * freedom / (freedom + kLift) / count();
  }

  bool empty() const { return nodes_.empty(); }

  // With the weights held, the score is a quadratic in the factor on s².
  void fit_level() {
    for (int step = 0; step < kLevelSteps; ++step) {
      double a = 0;
      double b = 0;
      double c = 0;
      for (const Node& node : nodes_) {
        const double rho = node.reliability();
        const double w = weight(node);
        a += w * rho * rho * node.free;
        b += w * rho * (node.square() - node.free * (1 - rho));
        c += w * lift_;
      }
      const double root = std::sqrt(b * b + 4 * a * c);
      multiply(b > 0 ? (b + root) / (2 * a) : 2 * c / (root - b));
    }
  }

  void estimate_kurtosis() {
    const double excess = sum([](const Node& node) {
      const auto& e = node.excess;
      const double factor = node.reliability() / node.inflation();
      return factor * factor * (e[0] + node.growth * (e[1] + node.growth * e[2]));
    });
    const double size = sum([](const Node& node) {
      const double square = node.reliability() * node.reliability();
      return node.count * square * square;
    });
    kurtosis_ = excess > 0 ? excess / (size + 1e-30) : 0;
  }

  // One step of Fisher scoring; returns its length.
  double fit_shape() {
    Evidence evidence;
    for (const Node& node : nodes_) {
      const double rho = node.reliability();
      const double w = weight(node) / dispersion_;
      evidence.score[node.index] = w * (rho * (node.square() - node.free) + lift_);
      evidence.precision[node.index] = w * (rho * rho * node.free + lift_);
    }
    anchor(evidence);
    const Roughness prior{kSmallestSize, kLargestSize + curve_.range(), kChanceOfSlope, kTilts};
    const Curve target = smooth(curve_, evidence, prior).curve;
    double length = 0;
    for (const Node& node : nodes_) {
      length = std::max(length, std::abs(target.at(node.index) - curve_.at(node.index)));
    }
    if (!std::isfinite(length)) return 0;
    curve_.move_towards(target, kLongestStep / std::max(length, kLongestStep));
    follow_curve();
    return length;
  }

  // Where s is far below se the likelihood is flat in log s², so no step would raise it however
  // large the residuals. Then start again from above: from a line through log r².
  void restart_if_stuck() {
    const double excess = sum([](const Node& node) { return node.count * (node.square() - 1); });
    if (excess < kStuck * std::sqrt(2 * count())) return;
    LineFit line(curve_.pieces);
    for (const Node& node : nodes_) {
      const double square = std::max(node.old_square, node.old_noise) / node.old_reliability;
      line.add(node.index, node.old_log_variance + std::log(square), node.count);
    }
    curve_ = line.curve();
    follow_curve();
    fit_level();
  }

  void stop_shrinking() {
    multiply(kNoShrinkage * sum([](const Node& node) { return node.count * node.old_noise; }) /
             sum([](const Node& node) { return node.count * node.old_reliability; }));
  }

  ScaleStep step() const {
    ScaleStep step{
        std::sqrt(sum([](const Node& node) { return node.count / node.inflation(); }) / count())};
    double ratio = 1;
    for (const Node& node : nodes_) {
      ratio = std::max({ratio, node.inflation(), 1 / node.inflation()});
    }
    step.length = std::log(ratio);
    return step;
  }

 private:
  template <class Function>
  double sum(Function of_node) const {
    double total = 0;
    for (const Node& node : nodes_) total += of_node(node);
    return total;
  }

  double count() const {
    return sum([](const Node& node) { return node.count; });
  }

  // Where noise hides s, a falling trend would carry it to 0. A weak pull, of bounded force,
  // brings it back up towards its level among the rows that show it.
  void anchor(Evidence& evidence) const {
    const auto shows = [](const Node& node) { return node.count * node.reliability(); };
    const double level =
        sum([&](const Node& node) { return shows(node) * curve_.at(node.index); }) / sum(shows);
    for (const Node& node : nodes_) {
      const double gap = std::max(level - curve_.at(node.index), 0.0);
      const double hidden = 1 - node.reliability();
      const double precision = kAnchor / node_count(curve_.pieces) * std::min(node.count, 1.0) *
                               hidden * hidden * gap / (1 + gap * gap);
      evidence.score[node.index] += precision * gap;
      evidence.precision[node.index] += precision;
    }
  }

  void follow_curve() {
    for (Node& node : nodes_) node.growth = std::exp(curve_.at(node.index) - node.old_log_variance);
  }

  double weight(const Node& node) const {
    const double rho = node.reliability();
    return node.count / (2 + kKurtosisMargin * kurtosis_ * rho * rho);
  }

  void multiply(double factor) {
    if (!(factor > 0)) return;
    const double level = curve_.at(nodes_.front().index);
    const double change =
        std::clamp(std::log(factor), -kLogVarianceLimit - level, kLogVarianceLimit - level);
    curve_.raise(change);
    const double growth = std::exp(change);
    for (Node& node : nodes_) node.growth *= growth;
  }

  Curve& curve_;
  double dispersion_;
  double lift_;  // per row
  std::vector<Node> nodes_;
  double kurtosis_ = 0;
};

}  // namespace

ScaleStep update_scale(Fit& fit, std::span<const NodeSums> sums, const MeanStep& mean,
                       bool constant) {
  Scale scale(fit.log_variance, sums, mean);
  if (scale.empty()) return {};
  if (mean.freedom < 0.5) {
    scale.stop_shrinking();
    return scale.step();
  }
  scale.fit_level();
  if (!constant) scale.restart_if_stuck();
  scale.estimate_kurtosis();
  scale.fit_level();
  for (int step = 0; step < kMostShapeSteps && !constant; ++step) {
    const double length = scale.fit_shape();
    scale.fit_level();
    if (length < kShortStep) break;
    scale.estimate_kurtosis();
  }
  return scale.step();
}

}  // namespace empbayes::spline
