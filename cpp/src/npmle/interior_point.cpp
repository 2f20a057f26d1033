// The dual problem is to maximise sum_i w_i log u_i subject to K'u <= 1. With p the multipliers,
// Mehrotra's predictor-corrector steps solve
//
//   u * (K p) = w,   K'u + slack = 1,   p * slack = mu -> 0.
#include "npmle/interior_point.hpp"

#include <Eigen/Cholesky>

#include "npmle/kernel_matrix.hpp"

namespace empbayes::solver {
namespace {

using Eigen::ArrayXd;

constexpr int kMostIterations = 60;
constexpr double kDepth = 30.0;

double step_to_boundary(const ArrayXd& value, const ArrayXd& change) {
  return 1.0 / std::max(1.0, (-change / value).maxCoeff());
}

}  // namespace

void interior_point(const Domain& domain, const Points& points, double tol, Atoms& atoms) {
  GradientSums unused;
  Likelihoods likelihoods;
  add_gradient(domain, atoms, points, unused, likelihoods);
  KernelMatrix matrix(domain, points, likelihoods);
  matrix.fill(atoms, 0, atoms.size(), make_strips(domain, atoms, points, likelihoods, kDepth));

  const auto count = static_cast<Eigen::Index>(atoms.size());
  const ArrayXd w = domain.per_weight *
                    ArrayXd::Map(points.weight.data(), static_cast<Eigen::Index>(points.size()));
  ArrayXd pseudo = ArrayXd::Zero(count);  // a barrier term that does not vanish
  pseudo[0] = domain.pseudo_share();
  ArrayXd p = ArrayXd::Map(atoms.weight.data(), count);
  ArrayXd slack = ArrayXd::Ones(count);
  ArrayXd f = matrix.times(p);
  ArrayXd u = w / f;

  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    const ArrayXd d = matrix.transposed_times(w / f).array() + pseudo / p;
    if (d.maxCoeff() * p.sum() <= 1.0 + tol) break;
    Eigen::MatrixXd newton = matrix.gram(u / f);
    newton.diagonal().array() += slack / p;
    const Eigen::LLT<Eigen::MatrixXd> factor(newton);
    if (factor.info() != Eigen::Success) break;
    const auto solve = [&](const Eigen::VectorXd& right) -> Eigen::VectorXd {
      return factor.solve(right);
    };

    ArrayXd dp = solve(d - 1.0);
    ArrayXd dslack = (pseudo - slack * dp) / p - slack;
    const ArrayXd is_plain = (pseudo == 0.0).cast<double>();
    const double mu = (is_plain * p * slack).mean();
    const double predicted = (is_plain * (p + step_to_boundary(p, dp) * dp) *
                              (slack + step_to_boundary(slack, dslack) * dslack))
                                 .mean();
    const ArrayXd centre = is_plain * (std::pow(predicted / mu, 3) * mu - dp * dslack);
    dp = solve(d - 1.0 + centre / p);
    dslack = (pseudo + centre - slack * dp) / p - slack;
    const ArrayXd df = matrix.times(dp);
    const ArrayXd du = (w - u * df) / f - u;
    if (!(dp.allFinite() && dslack.allFinite() && du.allFinite())) break;

    const double length =
        0.995 * std::min({step_to_boundary(p, dp), step_to_boundary(slack, dslack),
                          step_to_boundary(u, du)});
    p += length * dp;
    slack += length * dslack;
    u += length * du;
    f += length * df;
  }
  ArrayXd::Map(atoms.weight.data(), count) = p / p.sum();
}

}  // namespace empbayes::solver
