#include "joint/em.hpp"

#include <algorithm>
#include <numeric>

#include "fit/cholesky.hpp"
#include "joint/structure.hpp"
#include "support/parallel.hpp"

namespace empbayes::joint {
namespace {

using fitting::Cholesky;
using fitting::dot;
using fitting::Square;

constexpr double kWeightRows = 0.5;  // added to each component's count
constexpr double kRidge = 1e-8;      // of the diagonal, and of 1
constexpr double kFirstLongestStep = 4;
constexpr double kWorkForThreads = 2e6;  // rows times components times (d + 4)^3

Square as_square(const double* values, std::size_t d) {
  Square square(d);
  std::copy_n(values, d * d, square[0]);
  return square;
}

Vector times(const double* matrix, std::span<const double> x) {
  Vector product(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) product[i] = dot({matrix + i * x.size(), x.size()}, x);
  return product;
}

std::size_t sums_size(std::size_t d) { return 1 + d + d * (d + 1) / 2; }

// The log-likelihood comes last.
Vector sum_over(const Training& rows, const Mixture& mixture, bool gradients) {
  const kernels::JointKernels& kernel = kernels::joint_kernels();
  const std::size_t d = mixture.d, size = mixture.size(), blocks = rows.blocks.size();
  const std::size_t count =
      (gradients ? size * (sums_size(d) - 1) + mixture.weights.size() : 0) + 1;
  const MixtureView view(mixture);
  const double work = std::pow(d + 4, 3) * size * blocks * kBlockRows;
  Vector parts(std::max<std::size_t>(blocks, 1) * count);
  check_interrupt();
  parallel_for(blocks, work > kWorkForThreads ? rows.threads : 1, [&](std::size_t b) {
    const Lanes scratch(kernel.scratch_size(d, size));
    double* sums = &parts[b * count];
    sums[count - 1] =
        rows.blocks[b]->log_jacobian() + kernel.expect(rows.blocks[b]->view(), view.get(),
                                                       scratch.data(), gradients ? sums : nullptr);
  });
  for (std::size_t b = 1; b < blocks; ++b) {
    for (std::size_t k = 0; k < count; ++k) parts[k] += parts[b * count + k];
  }
  parts.resize(count);
  return parts;
}

class Stepper {
 public:
  Stepper(const Training& rows, const Penalty& penalty) : rows_(rows), penalty_(penalty) {}

  // One step of EM, in place. Returns the objective before it.
  double step(Mixture& mixture) const {
    const Vector sums = sum_over(rows_, mixture, true);
    const std::size_t size = mixture.size(), each = sums_size(mixture.d);
    double objective = sums.back(), total = 0;
    for (std::size_t k = 0; k < mixture.weights.size(); ++k) {
      const double* own = &sums[k < size ? k * each : size * each + k - size];
      objective += kWeightRows * std::log(mixture.weights[k]);
      total += mixture.weights[k] = *own + kWeightRows;
      if (k < size) objective -= update_normal(mixture, k, own);
    }
    for (double& weight : mixture.weights) weight /= total;
    return objective;
  }

 private:
  // With the sums N, g and G, h = U g / N, target A and c = d / tr(U^-1 A):
  //   U <- (N (U - h h') + U G U + rows c A) / (N + rows).
  // Returns the penalty before the update, which does not depend on the scale of U.
  double update_normal(Mixture& mixture, std::size_t k, const double* sums) const {
    const std::size_t d = mixture.d;
    double* u = mixture.covariance(k);
    const std::span<double> mean(&mixture.means[k * d], d);
    const double count = sums[0] + 1e-9;
    const Cholesky root(as_square(u, d));
    Square system = root.inverse();
    const double scale = d / std::max(dot({system[0], d * d}, penalty_.targets[k]), 1e-100);
    Vector pull = Vector(mean.begin(), mean.end());
    const double penalty = 0.5 * penalty_.rows * (root.log_determinant() - d * std::log(scale)) +
                           0.5 * penalty_.mean_precision * dot(pull, mean);

    const Vector moved = times(u, {sums + 1, d});
    Square curvature(d), half(d), next(d);
    const double* packed = sums + 1 + d;
    for (std::size_t i = 0; i < d; ++i) {
      pull[i] = sums[1 + i] - penalty_.mean_precision * pull[i];
      for (std::size_t j = 0; j <= i; ++j) curvature[i][j] = curvature[j][i] = *packed++;
      for (std::size_t j = 0; j < d; ++j) {
        system[i][j] = count * system[i][j] + (i == j ? penalty_.mean_precision : 0.0);
      }
    }
    multiply(u, curvature[0], d, half[0]);
    multiply(half[0], u, d, next[0]);
    for (std::size_t i = 0; i < d; ++i) {
      for (std::size_t j = 0; j <= i; ++j) {
        u[i * d + j] = u[j * d + i] =
            (count * u[i * d + j] - moved[i] * moved[j] / count + next[i][j] +
             penalty_.rows * scale * penalty_.targets[k][i * d + j]) /
            (count + penalty_.rows);
      }
      u[i * d + i] += kRidge * (1 + u[i * d + i]);
    }
    const Vector move = Cholesky(std::move(system)).solve(std::move(pull));
    for (std::size_t i = 0; i < d; ++i) mean[i] += move[i];
    return penalty;
  }

  // Adds a b to `product`.
  static void multiply(const double* a, const double* b, std::size_t d, double* product) {
    for (std::size_t i = 0; i < d; ++i) {
      for (std::size_t k = 0; k < d; ++k) {
        const double factor = a[i * d + k];
        for (std::size_t j = 0; j < d; ++j) product[i * d + j] += factor * b[k * d + j];
      }
    }
  }

  const Training& rows_;
  const Penalty& penalty_;
};

// Coordinates in which any point is a mixture: means, Cholesky factors and roots of weights.
Vector to_free(const Mixture& mixture) {
  const std::size_t d = mixture.d;
  Vector x = mixture.means;
  for (std::size_t k = 0; k < mixture.size(); ++k) {
    const Cholesky root(as_square(mixture.covariance(k), d));
    for (std::size_t i = 0; i < d; ++i) x.insert(x.end(), root.root()[i] + i, root.root()[i] + d);
  }
  for (const double weight : mixture.weights) x.push_back(std::sqrt(weight));
  return x;
}

Mixture from_free(const Vector& x, Mixture mixture) {
  const std::size_t d = mixture.d;
  std::copy_n(x.begin(), mixture.means.size(), mixture.means.begin());
  const double* next = x.data() + mixture.means.size();
  std::ranges::fill(mixture.covariances, 0.0);
  for (std::size_t k = 0; k < mixture.size(); ++k) {
    double* u = mixture.covariance(k);
    for (std::size_t row = 0; row < d; next += d - row++) {
      for (std::size_t i = row; i < d; ++i) {
        for (std::size_t j = row; j < d; ++j) u[i * d + j] += next[i - row] * next[j - row];
      }
    }
    for (std::size_t i = 0; i < d; ++i) u[i * d + i] += kRidge * (1 + u[i * d + i]);
  }
  double total = 0;
  for (double& weight : mixture.weights) {
    total += weight = *next * *next + 1e-12;
    ++next;
  }
  for (double& weight : mixture.weights) weight /= total;
  return mixture;
}

}  // namespace

double log_likelihood(const Training& rows, const Mixture& mixture) {
  return sum_over(rows, mixture, false).back();
}

Mixture improve(const Training& rows, Mixture mixture, const Penalty& penalty, Effort effort) {
  if (effort.cycles == 0) return mixture;
  const Stepper stepper(rows, penalty);
  double longest = kFirstLongestStep, before = -HUGE_VAL;
  for (int cycle = 0; cycle < std::lround(effort.cycles * rows.patience); ++cycle) {
    Vector x = to_free(mixture);
    const double objective = stepper.step(mixture);
    if (objective - before < effort.tolerance / (rows.patience * rows.patience)) break;
    before = objective;
    Vector first = to_free(mixture);
    const double to_beat = stepper.step(mixture);
    Vector second = to_free(mixture);
    for (std::size_t k = 0; k < x.size(); ++k) {  // differences
      second[k] += x[k] - 2 * first[k];
      first[k] -= x[k];
    }
    const double length =
        std::clamp(std::sqrt(dot(first, first) / (dot(second, second) + 1e-300)), 1.0, longest);
    for (std::size_t k = 0; k < x.size(); ++k) x[k] += length * (2 * first[k] + length * second[k]);
    Mixture leap = from_free(x, mixture);
    if (stepper.step(leap) >= to_beat) {
      mixture = std::move(leap);
      if (length == longest) longest *= 2;
    } else {
      longest = std::max(longest / 2, 1.0);
    }
  }
  return mixture;
}

Mixture split(const Mixture& mixture) {
  constexpr double kBetween = 0.4;     // the share of the axis' variance that goes into the means
  constexpr double kUnlikeness = 0.4;  // one half is this much narrower, and the other wider
  const std::size_t d = mixture.d;
  Mixture halves{.d = d, .slabs = mixture.slabs};
  for (std::size_t k = 0; k < mixture.size(); ++k) {
    const double* u = mixture.covariance(k);
    const Vector axis = longest_axis(u, d);
    for (const double side : {-1.0, 1.0}) {
      halves.weights.push_back(mixture.weights[k] / 2);
      for (std::size_t i = 0; i < d; ++i) {
        halves.means.push_back(mixture.means[k * d + i] + side * std::sqrt(kBetween) * axis[i]);
        for (std::size_t j = 0; j < d; ++j) {
          halves.covariances.push_back((1 + side * kUnlikeness) *
                                       (u[i * d + j] - kBetween * (axis[i] * axis[j])));
        }
      }
    }
  }
  halves.weights.insert(halves.weights.end(), mixture.weights.begin() + mixture.size(),
                        mixture.weights.end());
  return halves;
}

}  // namespace empbayes::joint
