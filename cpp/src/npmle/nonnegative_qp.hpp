#pragma once

#include <Eigen/Core>

namespace empbayes::solver {

// The x >= 0 that maximises g'(x - p) - (x - p)' H (x - p) / 2, for positive definite H and p >= 0.
// A variable at 0 is freed only if its gradient exceeds `tol`.
Eigen::VectorXd nonnegative_qp(const Eigen::MatrixXd& hessian, const Eigen::VectorXd& gradient,
                               const Eigen::VectorXd& p, double tol);

}  // namespace empbayes::solver
