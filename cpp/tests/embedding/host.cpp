// A program that uses Eigen itself, built with wider vectors than the library. Eigen's alignment
// follows those flags, so the library crashes if the linker gives it this program's copies.
#include <Eigen/Cholesky>
#include <cmath>
#include <empbayes/empbayes.hpp>
#include <iostream>
#include <random>
#include <vector>

namespace {

bool solves_with_its_own_eigen() {
  constexpr int kSize = 50;
  const Eigen::MatrixXd matrix =
      Eigen::MatrixXd::Identity(kSize, kSize) + Eigen::MatrixXd::Ones(kSize, kSize);
  const Eigen::VectorXd right = Eigen::VectorXd::Constant(kSize, kSize + 1);
  const Eigen::VectorXd solution = Eigen::LLT<Eigen::MatrixXd>(matrix).solve(right);
  return solution.isOnes(1e-10);
}

// Each kind of fit, since they use different parts of Eigen.
bool fits_with_the_library() {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  std::vector<double> z(2000), nu(z.size()), grid(101);
  for (std::size_t i = 0; i < z.size(); ++i) {
    nu[i] = std::exp(0.5 * normal(random) - 1);
    z[i] = 2 * normal(random) + nu[i] * normal(random);
  }
  for (std::size_t i = 0; i < grid.size(); ++i) grid[i] = 0.16 * i - 8;
  return empbayes::npmle(z, nu).converged && empbayes::npmle(z, nu, {.grid = grid}).converged &&
         empbayes::npmle(z, nu, {.smoothing = 0.3}).converged;
}

}  // namespace

int main() {
  if (solves_with_its_own_eigen() && fits_with_the_library()) return 0;
  std::cerr << "a result is wrong\n";
  return 1;
}
