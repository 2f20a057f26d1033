#include "joint/error_correlation.hpp"

#include <algorithm>

#include "support/parallel.hpp"

namespace empbayes::joint {
namespace {

constexpr double kNearZero = 2;
constexpr double kIndependentRows = 5;  // added to each pair's rows
constexpr double kPooling = 15;  // times (columns / rows)^2: the odds for the mean of all pairs
constexpr double kLeastEigenvalue = 0.01;
constexpr int kRounds = 12;
constexpr double kStep = 2;  // in steps of EM, which is slow here

// Shrinks it towards the identity as far as need be.
Vector made_definite(Vector matrix, std::size_t d) {
  while (!is_definite(matrix.data(), d, -kLeastEigenvalue)) {
    for (std::size_t c = 0; c < d * d; ++c) {
      if (c % (d + 1) != 0) matrix[c] = std::isfinite(matrix[c]) ? 0.98 * matrix[c] : 0.0;
    }
  }
  return matrix;
}

// For each pair of columns, the sums of e_j e_l and of e_j^2 over the rows that have both.
struct Products {
  explicit Products(std::size_t columns) : d(columns), cross(d * d), squares(d * d) {}

  // With few rows for each column, chance gives a free matrix small eigenvalues, and so makes some
  // contrasts seem all but exact. So each pair is drawn towards the mean of all.
  Vector correlation(double independent_rows) const {
    const auto rows = [&](std::size_t j, std::size_t l) {
      return std::sqrt(squares[j * d + l] * squares[l * d + j]) + independent_rows;
    };
    double all_cross = 0, all_rows = 0;
    for (std::size_t j = 0; j < d; ++j) {
      for (std::size_t l = 0; l < j; ++l) {
        all_cross += cross[j * d + l];
        all_rows += rows(j, l);
      }
    }
    const double mean_rows = all_rows / (0.5 * d * (d - 1));
    const double pooled_rows = kPooling * d * d / mean_rows, pooled = all_cross / all_rows;
    Vector matrix(d * d, 1.0);
    for (std::size_t j = 0; j < d; ++j) {
      for (std::size_t l = 0; l < j; ++l) {
        matrix[j * d + l] = matrix[l * d + j] =
            (cross[j * d + l] + pooled_rows * pooled) / (rows(j, l) + pooled_rows);
      }
    }
    return matrix;
  }

  std::size_t d;
  Vector cross, squares;
};

// The posterior means of the products of the errors, each over its se.
Products expected_products(const Folds& folds, const Mixture& mixture, const Folds::Block& block) {
  const std::size_t d = mixture.d;
  const Law law(folds.prior, mixture, block.cells, *block.tiles, true);
  Products sums(d);
  Vector covariance(d * d), error(d), per_se(d);
  for (std::size_t i = 0; i < block.cells.size(); ++i) {
    law.covariance(i, covariance.data());
    for (std::size_t j = 0; j < d; ++j) {
      const Cell& cell = block.cells.at(i, j);
      per_se[j] = cell.usable() ? 1 / cell.se : 0.0;
      error[j] = cell.usable() ? cell.estimate - law.moments(i, j).mean : 0.0;
    }
    for (std::size_t j = 0; j < d; ++j) {
      const auto product = [&](std::size_t l) {
        return block.weights[i] * (covariance[j * d + l] + error[j] * error[l]) * per_se[j] *
               per_se[l];
      };
      for (std::size_t l = 0; l < d; ++l) {
        if (per_se[l] == 0) continue;
        sums.cross[j * d + l] += product(l);
        sums.squares[j * d + l] += product(j);
      }
    }
  }
  return sums;
}

}  // namespace

Vector correlation_near_zero(const Sample& sample) {
  const std::size_t d = sample.rows.columns;
  Products sums(d);
  Vector z(d);
  for (std::size_t row = 0; row < sample.weights.size(); ++row) {
    for (std::size_t j = 0; j < d; ++j) {
      const bool usable = is_usable(sample.rows, row, j);
      z[j] = usable ? sample.rows.estimate[row * d + j] / se_at(sample.rows, row, j) : HUGE_VAL;
    }
    for (std::size_t j = 0; j < d; ++j) {
      for (std::size_t l = 0; l < d && std::abs(z[j]) < kNearZero; ++l) {
        if (std::abs(z[l]) >= kNearZero) continue;
        sums.cross[j * d + l] += sample.weights[row] * z[j] * z[l];
        sums.squares[j * d + l] += sample.weights[row] * z[j] * z[j];
      }
    }
  }
  return made_definite(sums.correlation(kIndependentRows), d);
}

void refine_error_correlation(Folds& folds, Mixture mixture, const Penalty& penalty) {
  const std::size_t d = mixture.d;
  Vector& correlation = folds.prior.error_correlation;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<Products> parts(folds.blocks.size(), Products(d));
    parallel_for(parts.size(), folds.threads, [&](std::size_t b) {
      parts[b] = expected_products(folds, mixture, folds.blocks[b]);
    });
    for (std::size_t b = 1; b < parts.size(); ++b) {
      for (std::size_t c = 0; c < d * d; ++c) {
        parts[0].cross[c] += parts[b].cross[c];
        parts[0].squares[c] += parts[b].squares[c];
      }
    }
    Vector next = parts[0].correlation(1.0);
    const double step = round + 2 < kRounds ? kStep : 1.0;
    for (std::size_t c = 0; c < d * d; ++c) next[c] += (step - 1) * (next[c] - correlation[c]);
    correlation = made_definite(std::move(next), d);
    folds.standardise(!mixture.slabs.empty());
    mixture = improve(folds.all_but(kFolds), std::move(mixture), penalty, {1, 0.0});
  }
}

}  // namespace empbayes::joint
