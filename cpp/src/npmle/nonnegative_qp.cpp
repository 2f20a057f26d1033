// The primal active-set method, warm-started at p, with an updated factor of the free block.
#include "npmle/nonnegative_qp.hpp"

#include <algorithm>
#include <vector>

namespace empbayes::solver {
namespace {

using Eigen::Index;

// L D L' of H's rows and columns `free`, with L unit lower triangular and stored by column.
class FreeBlock {
 public:
  explicit FreeBlock(const Eigen::MatrixXd& hessian)
      : hessian_(hessian),
        lower_(hessian.rows(), hessian.rows()),
        pivot_(hessian.rows()),
        work_(hessian.rows()) {
    free_.reserve(hessian.rows());
  }

  [[nodiscard]] const std::vector<Index>& free() const { return free_; }
  [[nodiscard]] Index size() const { return static_cast<Index>(free_.size()); }

  void append(Index variable) {
    const Index k = size();
    for (Index i = 0; i < k; ++i) work_[i] = hessian_(free_[i], variable);
    forward(work_.data());
    double pivot = hessian_(variable, variable);
    for (Index i = 0; i < k; ++i) {
      lower_(k, i) = work_[i] / pivot_[i];
      pivot -= lower_(k, i) * work_[i];
    }
    pivot_[k] = std::max(pivot, 1e-15 * hessian_(variable, variable));
    free_.push_back(variable);
  }

  // Dropping a variable adds its column back to the later ones: a rank-one update.
  void remove(Index place) {
    const Index k = size();
    for (Index i = place + 1; i < k; ++i) work_[i] = lower_(i, place);
    for (Index j = 0; j < place; ++j) {
      std::copy(&lower_(place, j) + 1, &lower_(0, j) + k, &lower_(place, j));
    }
    double weight = pivot_[place];
    for (Index j = place + 1; j < k; ++j) {
      const double lead = work_[j];
      const double pivot = pivot_[j] + weight * lead * lead;
      const double share = weight / pivot;
      const double* __restrict old_column = &lower_(0, j);
      double* __restrict column = &lower_(0, j - 1);
      double* __restrict rest = work_.data();
      for (Index i = j + 1; i < k; ++i) {
        rest[i] -= lead * old_column[i];
        column[i - 1] = old_column[i] + share * lead * rest[i];
      }
      weight = share * pivot_[j];
      pivot_[j - 1] = pivot;
    }
    free_.erase(free_.begin() + place);
  }

  void solve(double* b) const {
    const Index k = size();
    forward(b);
    for (Index j = 0; j < k; ++j) b[j] /= pivot_[j];
    for (Index j = k - 2; j >= 0; --j) {
      const double* column = &lower_(0, j);
      double sums[2] = {0.0, 0.0};  // from the far end, whose values have long been known
      Index i = k - 1;
      for (; i > j + 1; i -= 2) {
        sums[0] += column[i - 1] * b[i - 1];
        sums[1] += column[i] * b[i];
      }
      if (i > j) sums[0] += column[i] * b[i];
      b[j] -= sums[1] + sums[0];
    }
  }

 private:
  void forward(double* __restrict b) const {
    const Index k = size();
    for (Index j = 0; j < k; ++j) {
      const double lead = b[j];
      if (lead == 0.0) continue;
      const double* column = &lower_(0, j);
      for (Index i = j + 1; i < k; ++i) b[i] -= lead * column[i];
    }
  }

  const Eigen::MatrixXd& hessian_;
  std::vector<Index> free_;
  Eigen::MatrixXd lower_;
  Eigen::VectorXd pivot_;
  Eigen::VectorXd work_;
};

// Moves x to the optimum over the free variables, dropping each one that reaches 0 on the way.
void descend(FreeBlock& block, Eigen::VectorXd& residual, Eigen::VectorXd& x,
             Eigen::VectorXd& direction) {
  const std::vector<Index>& free = block.free();
  while (!free.empty()) {
    for (Index i = 0; i < block.size(); ++i) direction[i] = residual[free[i]];
    block.solve(direction.data());
    double length = 1.0;
    Index blocking = -1;
    for (Index i = 0; i < block.size(); ++i) {
      if (x[free[i]] + length * direction[i] < 0.0) {
        length = x[free[i]] / -direction[i];
        blocking = i;
      }
    }
    for (Index i = 0; i < block.size(); ++i) {
      x[free[i]] = std::max(x[free[i]] + length * direction[i], 0.0);
      residual[free[i]] *= 1.0 - length;
    }
    if (blocking < 0) return;
    x[free[blocking]] = 0.0;
    block.remove(blocking);
  }
}

}  // namespace

Eigen::VectorXd nonnegative_qp(const Eigen::MatrixXd& hessian, const Eigen::VectorXd& gradient,
                               const Eigen::VectorXd& p, double tol) {
  const Index count = p.size();
  FreeBlock block(hessian);
  Eigen::VectorXd x = p;
  Eigen::VectorXd residual = gradient;
  Eigen::VectorXd direction(count);
  for (Index j = 0; j < count; ++j) {
    if (p[j] > 0.0 || gradient[j] > tol) block.append(j);
  }
  std::vector<char> is_free(count);
  for (Index round = 0; round < 2 * count; ++round) {
    descend(block, residual, x, direction);
    std::fill(is_free.begin(), is_free.end(), 0);
    for (const Index j : block.free()) is_free[j] = 1;
    direction = x - p;
    const Index before = block.size();
    for (Index j = 0; j < count; ++j) {
      if (is_free[j] != 0) continue;
      residual[j] = gradient[j] - hessian.col(j).dot(direction);
      if (residual[j] > tol) block.append(j);
    }
    if (block.size() == before) break;
  }
  return x;
}

}  // namespace empbayes::solver
