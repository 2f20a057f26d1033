#include "smoothers/spline_smoother.hpp"

#include <Eigen/Core>
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>

namespace empbayes::spline {
namespace {

using Eigen::Dynamic;
using Eigen::Index;

constexpr int kMostCurves = kMostPieces + 2;
constexpr int kMostSizes = 20;
constexpr double kSizeRatio = 2.2;  // at most, between neighbouring sds of the prior

template <int rows, int columns>
using Bounded = Eigen::Matrix<double, Dynamic, Dynamic, Eigen::ColMajor, rows, columns>;
template <int rows>
using Column = Eigen::Matrix<double, Dynamic, 1, Eigen::ColMajor, rows, 1>;
using Square = Bounded<kMostCurves, kMostCurves>;
using Vector = Column<kMostCurves>;
using Sizes = Column<kMostSizes>;

// The variances that the prior mixes over.
Sizes prior_variances(const Roughness& prior) {
  const double span = std::log(prior.largest / prior.smallest);
  const int count = std::clamp(static_cast<int>(span / std::log(kSizeRatio)) + 2, 2, kMostSizes);
  const double ratio = std::exp(2 * span / (count - 1));
  Sizes variances(count);
  variances[0] = prior.smallest * prior.smallest;
  for (int i = 1; i < count; ++i) variances[i] = variances[i - 1] * ratio;
  return variances;
}

struct Slope {
  double log_evidence;
  double mean;
  double variance;
};

// The posterior of b under the log-likelihood score * b − precision * b² / 2.
Slope infer_slope(double score, double precision, const Sizes& variances, double chance) {
  const auto gain = [&](double variance) { return variance / (1 + variance * precision); };
  const double top = score * score * gain(variances[variances.size() - 1]) / 2;
  double total = (1 - chance) * std::exp(-top);
  double first = 0;
  double second = 0;
  for (const double variance : variances) {
    const double k = gain(variance);
    const double weight = chance / static_cast<double>(variances.size()) * std::sqrt(k / variance) *
                          std::exp(score * score * k / 2 - top);
    total += weight;
    first += weight * k;
    second += weight * k * k;
  }
  first /= total;
  const double between = score * score * std::max(second / total - first * first, 0.0);
  return {top + std::log(total), score * first, first + between};
}

// A mixture of posteriors for the coefficients, by its mass, mean and covariance.
struct Posterior {
  double log_mass;
  Vector mean;
  Square covariance;

  void absorb(const Posterior& other) {
    const double top = std::max(log_mass, other.log_mass);
    const double own = std::exp(log_mass - top);
    const double theirs = std::exp(other.log_mass - top);
    const double share = theirs / (own + theirs);
    const Vector gap = other.mean - mean;
    log_mass = top + std::log(own + theirs);
    mean += share * gap;
    covariance = (1 - share) * covariance + share * other.covariance +
                 (share * (1 - share) * gap).lazyProduct(gap.transpose());
  }
};

// The log-likelihood score · c − c' precision c / 2 of the coefficients; the slope is the last.
struct Quadratic {
  Vector score;
  Square precision;
};

// The posterior when the bends are independent with this prior variance and have diagonal
// precision; `shared` is the precision between each of them and the slope.
Posterior infer_at(double variance, const Quadratic& fit, const Sizes& variances, double chance) {
  const Index bends = fit.score.size() - 1;
  const auto shared = fit.precision.col(bends).head(bends);
  const auto score = fit.score.head(bends);
  const Vector kept = (1 + variance * fit.precision.diagonal().head(bends).array()).inverse();
  const Vector gain = variance * kept;

  Vector with_slope(bends + 1);  // how each coefficient's mean moves with the slope
  with_slope << -gain.cwiseProduct(shared), 1;
  const double precision = std::max(with_slope.dot(fit.precision.col(bends)), 0.0);
  const Slope slope = infer_slope(with_slope.dot(fit.score), precision, variances, chance);

  Posterior posterior{
      slope.log_evidence + (score.cwiseAbs2().dot(gain) + std::log(kept.prod())) / 2,
      slope.mean * with_slope, (slope.variance * with_slope).lazyProduct(with_slope.transpose())};
  posterior.mean.head(bends) += gain.cwiseProduct(score);
  posterior.covariance.diagonal().head(bends) += gain;
  return posterior;
}

// One eigendecomposition makes prior and precision diagonal at once, for every size of the prior.
Posterior infer_tilted(const Tilt& tilt, const Quadratic& fit, const Sizes& variances,
                       double chance_of_slope) {
  const Index bends = fit.score.size() - 1;
  const double width = 2.0 / static_cast<double>(bends - 1);
  const double growth = std::exp(tilt.rate * width);
  Vector sd(bends);
  sd[0] = std::exp(-tilt.rate) / std::sqrt(width);
  for (Index knot = 1; knot < bends; ++knot) sd[knot] = sd[knot - 1] * growth;

  const Eigen::SelfAdjointEigenSolver<Square> eigen(
      Square(sd.asDiagonal() * fit.precision.topLeftCorner(bends, bends) * sd.asDiagonal()));
  Square axes = Square::Identity(bends + 1, bends + 1);
  axes.topLeftCorner(bends, bends) = sd.asDiagonal() * eigen.eigenvectors();
  Quadratic turned{axes.transpose().lazyProduct(fit.score), Square::Zero(bends + 1, bends + 1)};
  turned.precision.col(bends) = axes.transpose().lazyProduct(fit.precision.col(bends));
  turned.precision.diagonal().head(bends) = eigen.eigenvalues().cwiseMax(0.0);

  Posterior mixed = infer_at(variances[0], turned, variances, chance_of_slope);
  for (const double variance : variances.tail(variances.size() - 1)) {
    mixed.absorb(infer_at(variance, turned, variances, chance_of_slope));
  }
  const Square half = axes.lazyProduct(mixed.covariance);
  return {mixed.log_mass + std::log(tilt.chance / static_cast<double>(variances.size())),
          axes.lazyProduct(mixed.mean), half.lazyProduct(axes.transpose())};
}

Posterior infer(const Quadratic& fit, const Roughness& prior) {
  const Sizes variances = prior_variances(prior);
  double chance_of_line = 1;
  for (const Tilt& tilt : prior.tilts) chance_of_line -= tilt.chance;
  Posterior posterior = infer_at(0, fit, variances, prior.chance_of_slope);
  posterior.log_mass += std::log(chance_of_line);
  for (const Tilt& tilt : prior.tilts) {
    posterior.absorb(infer_tilted(tilt, fit, variances, prior.chance_of_slope));
  }
  return posterior;
}

}  // namespace

Smoothed smooth(const Curve& current, const Evidence& evidence, const Roughness& prior) {
  using NodesByCurves = Bounded<kMostNodes, kMostCurves>;
  using View = Eigen::Map<const Eigen::MatrixXd>;
  const Basis& basis = Basis::with(current.pieces);
  const Index nodes = node_count(current.pieces);
  const Eigen::Map<const Eigen::VectorXd> precision(evidence.precision.data(), nodes);
  const Eigen::Map<const Eigen::VectorXd> score(evidence.score.data(), nodes);

  // Centred by the precision, the curves are independent of the level.
  const double total = precision.sum();
  NodesByCurves curves = View(basis.values.data(), nodes, current.pieces + 2);
  const Vector centres = curves.transpose().lazyProduct(precision) / total;
  curves.rowwise() -= centres.transpose();
  Column<kMostNodes> values(nodes);
  for (int node = 0; node < nodes; ++node) values[node] = current.at(node) - current.at(0);
  const double level = current.at(0) + (precision.dot(values) + score.sum()) / total;

  NodesByCurves weighted = precision.asDiagonal() * curves;
  if (!evidence.lost.empty()) {
    weighted -= View(evidence.lost.data(), nodes, nodes).lazyProduct(curves);
  }
  const Quadratic fit{
      curves.transpose().lazyProduct(score) + weighted.transpose().lazyProduct(values),
      weighted.transpose().lazyProduct(curves)};
  const Posterior posterior = infer(fit, prior);

  Smoothed result{basis.combine({posterior.mean.data(), basis.curves.size()}), {}, {}};
  result.curve.raise(level - centres.dot(posterior.mean));
  const NodesByCurves spread = curves.lazyProduct(posterior.covariance);
  Eigen::Map<Eigen::VectorXd>(result.variance.data(), nodes) =
      spread.cwiseProduct(curves).rowwise().sum().array().max(0.0) + 1 / total;
  if (!evidence.lost.empty()) {
    result.covariance.resize(evidence.lost.size());
    Eigen::Map<Eigen::MatrixXd>(result.covariance.data(), nodes, nodes) =
        spread.lazyProduct(curves.transpose());
  }
  return result;
}

}  // namespace empbayes::spline
