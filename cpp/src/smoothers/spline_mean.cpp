#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "smoothers/spline_update.hpp"

namespace empbayes::spline {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

// The prior on m. Its bends are even, or grow with x at least as fast as a row's sd.
constexpr double kSmallestSize = 4;  // in standard errors of the overall mean
constexpr double kLargestSize = 4;   // times a typical row's sd plus the range of m so far
constexpr double kChanceOfSlope = 0.7;
constexpr double kChanceOfEven = 0.3;
constexpr double kChanceOfGrowing = 0.5;
constexpr double kSlowestGrowth = 2;
constexpr double kFastestGrowth = 6;
constexpr double kLargestError = 4;  // where there are no rows, as a multiple of a row's variance

// Covariates profiled out of the evidence on the spline, then recovered given the spline.
class Profile {
 public:
  Profile(const Covariates& covariates, Index nodes, double dispersion, Evidence& evidence)
      : covariates_(covariates),
        width_(static_cast<Index>(covariates.step.size())),
        dispersion_(dispersion),
        precision_(dispersion * Eigen::Map<const VectorXd>(evidence.precision.data(), nodes)),
        sums_(Eigen::Map<const MatrixXd>(covariates.node_sums.data(), width_, nodes)),
        centre_(sums_.rowwise().sum() / precision_.sum()) {
    sums_ -= centre_.lazyProduct(precision_.transpose());
    response_ = inverse().lazyProduct(sums_);
    lost_ = sums_.transpose().lazyProduct(response_) / dispersion;
    evidence.lost = {lost_.data(), static_cast<std::size_t>(lost_.size())};
    Eigen::Map<VectorXd>(evidence.score.data(), nodes) -=
        sums_.transpose().lazyProduct(step()) / dispersion;
  }

  // `change` comes in as the spline's alone. The spline was fitted with the covariates centred.
  void recover(Smoothed& smoothed, AtNodes& change) const {
    const Index nodes = precision_.size();
    step() -= response_.lazyProduct(Eigen::Map<const VectorXd>(change.data(), nodes));
    smoothed.curve.raise(-centre_.dot(step()));
    for (Index node = 0; node < nodes; ++node) {
      if (precision_[node] > 0) change[node] += sums_.col(node).dot(step()) / precision_[node];
    }
    const Eigen::Map<const MatrixXd> covariance(smoothed.covariance.data(), nodes, nodes);
    const MatrixXd spread = response_.lazyProduct(covariance);
    Eigen::Map<VectorXd>(covariates_.variance.data(), width_) =
        dispersion_ * inverse().diagonal() + spread.cwiseProduct(response_).rowwise().sum();
  }

 private:
  Eigen::Map<VectorXd> step() const { return {covariates_.step.data(), width_}; }
  Eigen::Map<const MatrixXd> inverse() const {
    return {covariates_.inverse.data(), width_, width_};
  }

  const Covariates& covariates_;
  Index width_;
  double dispersion_;
  VectorXd precision_;
  MatrixXd sums_;  // width × nodes, centred
  VectorXd centre_;
  MatrixXd response_;  // how the coefficients fall as the spline rises at each node
  MatrixXd lost_;
};

}  // namespace

MeanStep update_mean(Fit& fit, std::span<const NodeSums> sums, const Covariates& covariates) {
  const int nodes = static_cast<int>(sums.size());
  double weight = 0;
  double precision = 0;
  double heavy = 0;
  for (const NodeSums& node : sums) {
    weight += node.weight;
    precision += node.precision;
    heavy += node.heavy_precision;
  }
  weight = std::max(weight, 1.0);
  // A row of weight w > 1 is still one row, so it adds w² to the variance of the score.
  const double dispersion = heavy / precision;
  Evidence evidence;
  LineFit log_sd(fit.mean.pieces);
  for (int node = 0; node < nodes; ++node) {
    evidence.score[node] = sums[node].score / dispersion;
    evidence.precision[node] = sums[node].precision / dispersion;
    if (sums[node].weight > kNegligibleWeight) {
      log_sd.add(node, std::log(sums[node].weight / sums[node].precision) / 2, sums[node].weight);
    }
  }
  std::optional<Profile> profile;
  if (!covariates.step.empty()) profile.emplace(covariates, nodes, dispersion, evidence);

  const double row_variance = weight / precision;
  const double growth = std::clamp(log_sd.slope(), kSlowestGrowth, kFastestGrowth);
  const std::array tilts{Tilt{0, kChanceOfEven}, Tilt{growth, kChanceOfGrowing}};
  const double largest = kLargestSize * (std::sqrt(row_variance) + fit.mean.range());
  Smoothed smoothed = smooth(
      fit.mean, evidence, {kSmallestSize / std::sqrt(precision), largest, kChanceOfSlope, tilts});
  MeanStep step;
  step.dispersion = dispersion;
  step.freedom = weight - 1 - covariates.rank;
  for (int node = 0; node < nodes; ++node) {
    step.change[node] = smoothed.curve.at(node) - fit.mean.at(node);
    const double most = kLargestError * (row_variance + std::exp(fit.log_variance.at(node)));
    step.variance[node] = std::min(smoothed.variance[node], most);
    if (sums[node].weight > kNegligibleWeight) {
      step.leverage[node] = smoothed.variance[node] * evidence.precision[node] / sums[node].weight +
                            covariates.rank / weight;
    }
  }
  if (profile) profile->recover(smoothed, step.change);
  for (int node = 0; node < nodes; ++node) {
    if (sums[node].weight <= kNegligibleWeight) continue;
    const double inverse_sd = std::sqrt(sums[node].precision / sums[node].weight);
    step.length = std::max(step.length, std::abs(step.change[node]) * inverse_sd);
  }
  fit.mean = smoothed.curve;
  return step;
}

}  // namespace empbayes::spline
