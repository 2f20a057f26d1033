#include "npmle/newton_sweep.hpp"

#include "npmle/nonnegative_qp.hpp"
#include "support/parallel.hpp"

namespace empbayes::solver {
namespace {

// Up to this many atoms are solved together. More go in windows that overlap by half.
constexpr std::size_t kOneWindow = 96;
constexpr std::size_t kStride = 16;
// Only the step comes from the matrix, not the gradient, so it can leave out a good deal.
constexpr double kDepth = 10.0;

// The longest of 1, 1/2, ... that keeps a tenth of every f and gains a fifth of the linear gain.
// `change` is relative to f. The loss x - log(1 + x) is at most x^2 / (2 + min(x, 1.6 x)).
double step_length(const Eigen::ArrayXd& share, const Eigen::ArrayXd& change, double linear_gain) {
  double length = std::min(1.0, 0.9 / std::max(-change.minCoeff(), 0.9));
  for (int halvings = 0; halvings < 30; ++halvings, length /= 2) {
    const auto x = length * change;
    const double loss = (share * x.square() / (2.0 + x.min(1.6 * x))).sum();
    if (loss <= 0.8 * length * linear_gain) return length;
  }
  return 0.0;
}

}  // namespace

void NewtonSweep::run(const Gradient& gradient, double tol, Atoms& atoms) {
  first_f_ = likelihoods_.f;
  first_slope_.resize(atoms.size());
  for (std::size_t j = 0; j < atoms.size(); ++j) {
    first_slope_[j] = gradient.at(atoms.position[j]) - 1.0;
  }

  const std::vector<Strip> strips = make_strips(domain_, atoms, points_, likelihoods_, kDepth);
  if (atoms.size() <= kOneWindow || !domain_.candidates.scale.empty()) {
    matrix_.fill(atoms, 0, atoms.size(), strips);
    return step(0, atoms.size(), tol, atoms);
  }

  // Window k has atoms [k, k + 2) * kStride.
  const std::size_t windows = (atoms.size() - 1) / kStride;
  std::vector<std::vector<Strip>> touching(windows);
  for (const Strip& strip : strips) {
    const std::size_t first = std::max(strip.first_atom / kStride, std::size_t{1}) - 1;
    const std::size_t end = (strip.end_atom + kStride - 1) / kStride;
    for (std::size_t k = first; k < std::min(end, windows); ++k) touching[k].push_back(strip);
  }
  for (std::size_t k = 0; k < windows; ++k) {
    check_interrupt();
    if (touching[k].empty()) continue;
    const std::size_t end = std::min((k + 2) * kStride, atoms.size());
    matrix_.fill(atoms, k * kStride, end, touching[k]);
    step(k * kStride, end, tol, atoms);
  }
}

void NewtonSweep::step(std::size_t first, std::size_t end, double tol, Atoms& atoms) {
  const std::vector<std::size_t>& rows = matrix_.rows();
  const auto count = static_cast<Eigen::Index>(end - first);
  const auto size = static_cast<Eigen::Index>(rows.size());
  // One more row stands for the pseudo-count: its f is the first candidate's weight.
  const double pseudo = first == 0 ? domain_.pseudo_share() : 0.0;
  Eigen::ArrayXd share(size + 1);
  Eigen::ArrayXd per_f(size);
  for (Eigen::Index row = 0; row < size; ++row) {
    share[row] = domain_.per_weight * points_.weight[rows[row]];
    per_f[row] = 1.0 / likelihoods_.f[rows[row]];
  }
  share[size] = pseudo;

  Eigen::VectorXd p = Eigen::VectorXd::Map(&atoms.weight[first], count);
  Eigen::VectorXd slope = Eigen::VectorXd::Zero(count);
  if (first > 0) {  // earlier windows have moved f
    Eigen::ArrayXd moved(size);
    for (Eigen::Index row = 0; row < size; ++row) {
      moved[row] = share[row] * (per_f[row] - 1.0 / first_f_[rows[row]]);
    }
    slope = matrix_.transposed_times(moved);
  }
  slope += Eigen::VectorXd::Map(&first_slope_[first], count);

  Eigen::MatrixXd hessian = matrix_.gram(share.head(size) * per_f.square());
  if (pseudo > 0.0) hessian(0, 0) += pseudo / (p[0] * p[0]);
  // Neighbouring atoms have nearly equal columns. A ridge this small barely shortens the step.
  hessian.diagonal().array() +=
      std::clamp(1e-3 * tol, 1e-13, 1e-9) * (hessian.diagonal().array() + 1.0);
  const Eigen::VectorXd target = nonnegative_qp(hessian, slope, p, 0.1 * tol);

  Eigen::ArrayXd change(size + 1);
  change.head(size) = matrix_.times(target - p) * per_f;
  change[size] = pseudo > 0.0 ? target[0] / p[0] - 1.0 : 0.0;
  const double length = step_length(share, change, slope.dot(target - p));
  if (length == 0.0) return;
  p = (1.0 - length) * p + length * target;
  Eigen::VectorXd::Map(&atoms.weight[first], count) = p;
  for (Eigen::Index row = 0; row < size; ++row) {
    likelihoods_.f[rows[row]] *= 1.0 + length * change[row];
  }
}

}  // namespace empbayes::solver
