#include "joint/error_correlation.hpp"

#include <algorithm>

#include "fit/cholesky.hpp"
#include "joint/structure.hpp"
#include "support/parallel.hpp"

namespace empbayes::joint {
namespace {

constexpr double kNearZero = 2;
constexpr double kIndependentRows = 5;  // added to each pair's rows
constexpr double kPooling = 15;  // times (columns / rows)^2: the odds for the mean of all pairs
constexpr double kLeastEigenvalue = 0.01;
constexpr int kRounds = 12;
constexpr double kStep = 2;  // in steps of EM, which is slow here
// A mean correlation this far from the estimate must change the log-likelihood this much.
constexpr double kFarOff = 0.4, kLeastChange = 2;
constexpr Effort kRefit{4, 0.05};
constexpr double kPriorPower = 1;  // of the determinant, which keeps the matrix from being singular
constexpr int kClimbs = 5;
constexpr double kFirstStep = 0.03, kLeastGain = 0.02;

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

// One step of EM, from the folds' present correlation.
Vector expected_correlation(const Folds& folds, const Mixture& mixture) {
  const std::size_t d = mixture.d;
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
  return parts[0].correlation(1.0);
}

Vector towards(Vector from, const Vector& to, double step, std::size_t d) {
  for (std::size_t c = 0; c < d * d; ++c) from[c] += step * (to[c] - from[c]);
  return made_definite(std::move(from), d);
}

double largest_gap(const Vector& a, const Vector& b) {
  double gap = 0;
  for (std::size_t c = 0; c < a.size(); ++c) gap = std::max(gap, std::abs(a[c] - b[c]));
  return gap;
}

// The likelihood in the correlation, with the mixture refitted at each. Correlated errors look much
// like correlated effects, so the ridge between the two is nearly flat, and EM alone crawls along
// it.
class Profile {
 public:
  struct Point {
    Vector correlation;
    Mixture mixture;
    double log_likelihood, value;  // the second has the prior too
  };

  Profile(Folds& folds, Fitted fitted)
      : folds_(folds),
        d_(fitted.mixture.d),
        start_(std::move(fitted)),
        noise_(typical_noise(folds.prior, folds.prior.error_correlation)),
        best_(at(folds.prior.error_correlation)) {}

  const Point& best() const { return best_; }

  // Leaves the folds at this correlation. The covariances start by making up for the change in the
  // noise's, as far as they stay definite.
  Point at(Vector correlation) {
    const Vector after = typical_noise(folds_.prior, correlation);
    Mixture mixture = start_.mixture;
    Penalty penalty{start_.penalty.rows, {}, start_.penalty.mean_precision};
    for (std::size_t k = 0; k < mixture.size(); ++k) {
      double* u = mixture.covariance(k);
      Vector& moved = penalty.targets.emplace_back(d_ * d_);
      for (int tenths = 10; tenths >= 0; --tenths) {
        for (std::size_t c = 0; c < d_ * d_; ++c)
          moved[c] = u[c] + (noise_[c] - after[c]) * tenths / 10;
        if (is_definite(moved.data(), d_, 0.0)) break;
      }
      std::ranges::copy(moved, u);
    }
    folds_.prior.error_correlation = correlation;
    folds_.standardise(!mixture.slabs.empty());
    const Training all = folds_.all_but(kFolds);
    mixture = improve(all, std::move(mixture), penalty, kRefit);
    const double fit = log_likelihood(all, mixture);
    fitting::Square square(d_);
    std::ranges::copy(correlation, square[0]);
    const double prior = kPriorPower * fitting::Cholesky(std::move(square)).log_determinant();
    return {std::move(correlation), std::move(mixture), fit, fit + prior};
  }

  // Goes in this direction by ever longer steps, while each gains this much.
  bool climb(const Vector& target, double least_gain) {
    const Vector start = best_.correlation;
    const double length = largest_gap(start, target);
    bool moved = false;
    for (double step = kFirstStep, gone = 0; length > 0 && gone < 2; step *= 2) {
      Point next = at(towards(start, target, (gone += step) / length, d_));
      if (!(next.value > best_.value + least_gain)) break;
      best_ = std::move(next);
      moved = true;
    }
    return moved;
  }

  // The greatest correlation that all pairs can share, and the least, with the signs of the
  // estimates' longest axis.
  std::array<Vector, 2> extremes() const {
    std::array<Vector, 2> ends;
    ends.fill(main_direction(best_.mixture, typical_noise(folds_.prior, best_.correlation)));
    for (std::size_t c = 0; c < d_ * d_; ++c) {
      ends[0][c] = std::copysign(1.0, ends[0][c]);
      ends[1][c] = c % (d_ + 1) == 0 ? 1.0 : -ends[0][c] / (d_ - 1);
    }
    return ends;
  }

 private:
  Folds& folds_;
  std::size_t d_;
  Fitted start_;
  Vector noise_;  // at the start
  Point best_;
};

}  // namespace

Vector typical_noise(const GroupPrior& prior, Vector correlation) {
  const std::size_t d = prior.frames.size();
  const Vector variances = prior.pooled_variances();
  const auto sd = [&](std::size_t j) {
    return prior.frames[j].typical_se / std::sqrt(variances[j]);
  };
  for (std::size_t j = 0; j < d; ++j) {
    for (std::size_t l = 0; l <= j; ++l) {
      correlation[l * d + j] = correlation[j * d + l] *= sd(j) * sd(l);
    }
  }
  return correlation;
}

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

void refine_error_correlation(Folds& folds, Fitted fitted) {
  const std::size_t d = fitted.mixture.d;
  Vector& correlation = folds.prior.error_correlation;
  for (int round = 0; round < kRounds; ++round) {
    const double step = round + 2 < kRounds ? kStep : 1.0;
    correlation = towards(correlation, expected_correlation(folds, fitted.mixture), step, d);
    folds.standardise(!fitted.mixture.slabs.empty());
    fitted.mixture =
        improve(folds.all_but(kFolds), std::move(fitted.mixture), fitted.penalty, {1, 0.0});
  }
  Profile profile(folds, std::move(fitted));
  // With few rows for each column, a nearly singular matrix gains by chance alone.
  const double gain = kLeastGain + 1.0 * d * d / folds.sample.weights.size();
  for (int round = 0; round < kClimbs; ++round) {
    const auto [greatest, least] = profile.extremes();
    const bool moved = profile.climb(greatest, gain) || profile.climb(least, gain);
    const Mixture mixture = profile.at(profile.best().correlation).mixture;
    // A move of every pair on its own must gain more than chance would.
    if (!profile.climb(expected_correlation(folds, mixture), gain * d * (d - 1)) && !moved) break;
  }
  correlation = profile.best().correlation;
}

bool is_identified(Folds& folds, Fitted fitted) {
  const std::size_t d = fitted.mixture.d;
  Profile profile(folds, std::move(fitted));
  const Profile::Point& best = profile.best();
  const std::array<Vector, 2> ends = profile.extremes();
  bool identified = true;
  for (const Vector& end : ends) {
    double room = 0;  // for the mean pair
    for (std::size_t c = 0; c < d * d; ++c) room += ends[0][c] * (end[c] - best.correlation[c]);
    const double step = kFarOff * d * (d - 1) / std::abs(room);
    if (step >= 1) continue;
    const auto differs = [&](double length) {
      const double there = profile.at(towards(best.correlation, end, length, d)).log_likelihood;
      return std::abs(there - best.log_likelihood) >= kLeastChange;
    };
    identified = identified && (differs(step) || differs(step / 2));
  }
  folds.prior.error_correlation = best.correlation;
  folds.standardise(true);
  return identified;
}

}  // namespace empbayes::joint
