// A candidate's log-likelihood and its derivatives, whatever the rows' likelihood.
//
// A likelihood is a `Terms`, derived from `MixtureTerms` and made from (points, candidate,
// components, trends, first point). It sets each component's term and the zeros', calls `finish`,
// and has `derivatives(components, k, share)`.
#pragma once

#include "kernels/likelihood.hpp"
#include "kernels/simd/vec.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {

using xsimd::fma;
using xsimd::fnma;

inline constexpr double kFarthest = 30.0;  // in log odds, or in sd: beyond, the faint density rules
inline constexpr double kLargestLog = 150.0;

inline Vec held(Vec value, double limit) {
  return xsimd::min(xsimd::max(value, Vec(-limit)), Vec(limit));
}

struct Components {
  explicit Components(const FitCandidate& candidate) : count(candidate.components) {
    const double* theta = candidate.theta + candidate.first[kPredictors];
    for (std::size_t k = 0; k < count; ++k, theta += 3) {
      location[k] = Vec(theta[0]);
      variance[k] = exp_clamped(Vec(2.0) * held(Vec(theta[1]), kLargestLog));
      mass[k] = exp_clamped(held(Vec(theta[2]), kLargestLog));
      total += mass[k];
    }
  }

  std::size_t count;
  Vec location[kMostComponents], variance[kMostComponents], mass[kMostComponents];
  Vec total = Vec(0.0);
};

// Of one component's density in its location m and its log sd l: over the density, times its share.
struct Derivatives {
  Vec m, l, mm, ml, ll;
};

// The predictors at one vector of points.
struct Trends {
  Vec linear[kPredictors];
  Vec s, zero_mass;
};

// Those of a batch of vectors, side by side so that their chains of operations overlap. Past the
// last vector they repeat the first.
[[gnu::always_inline]] inline void find_trends(const FitCandidate& candidate, std::size_t first,
                                               std::size_t end, Trends* trends) {
  std::size_t at[kBatch];
  for (std::size_t b = 0; b < kBatch; ++b) at[b] = first + (first + b * kLanes < end) * b * kLanes;
  for (std::size_t which = 0; which < kPredictors; ++which) {
    Vec sums[kBatch];
    for (Vec& sum : sums) sum = Vec(0.0);
    for (std::size_t j = candidate.first[which]; j < candidate.first[which + 1]; ++j) {
      for (std::size_t b = 0; b < kBatch; ++b) {
        sums[b] = fma(Vec(candidate.theta[j]), load(candidate.columns[j] + at[b]), sums[b]);
      }
    }
    for (std::size_t b = 0; b < kBatch; ++b) trends[b].linear[which] = sums[b];
  }
  for (Trends* own = trends; own < trends + kBatch; ++own) {
    own->s = exp_clamped(held(own->linear[kLogScale], kLargestLog));
    own->zero_mass =
        candidate.has_zeros ? exp_clamped(held(own->linear[kZeroOdds], kFarthest)) : Vec(0.0);
  }
}

// The terms of the density at one vector of points.
struct MixtureTerms : Trends {
  [[gnu::always_inline]] explicit MixtureTerms(const Trends& trends) : Trends(trends) {}

  // `sum` is that of the components' terms.
  [[gnu::always_inline]] void finish(const Components& parts, Vec sum, double faint_weight,
                                     Vec faint) {
    per_total = Vec(1.0) / (parts.total + zero_mass);
    explained = (sum + zero_term) * per_total;
    density = fma(Vec(faint_weight), faint, explained);
  }

  Vec term[kMostComponents];  // a mass times a density
  Vec zero_term = Vec(0.0);
  Vec by_bias = Vec(0.0), by_bias_twice = Vec(0.0);  // the zeros' density's, over that density
  Vec per_total, explained, density;
};

// Calls use(terms, first point, place in the batch) for each vector, and end(vectors) after each
// batch. Returns the log-likelihood.
template <class Terms, class Points, class Use, class End>
[[gnu::always_inline]] inline double for_each_vector(const Points& points,
                                                     const FitCandidate& candidate,
                                                     const Components& parts, Use use, End end) {
  Vec sum(0.0);
  for (std::size_t first = 0; first < points.size; first += kBatch * kLanes) {
    Trends trends[kBatch];
    find_trends(candidate, first, points.size, trends);
    Vec density[kBatch];
    std::size_t count = 0;
    for (std::size_t at = first; count < kBatch && at < points.size; ++count, at += kLanes) {
      const Terms terms(points, candidate, parts, trends[count], at);
      density[count] = terms.density;
      use(terms, at, count);
    }
    for (std::size_t b = 0; b < count; ++b) {
      sum = fma(load(points.weight + first + b * kLanes), xsimd::log(density[b]), sum);
    }
    end(count);
  }
  return sum_lanes(sum);
}

template <class Terms, class Points>
double value(const Points& points, const FitCandidate& candidate, double* density) {
  const auto keep = [density](const Terms& terms, std::size_t at, std::size_t) {
    if (density != nullptr) store(density + at, terms.density);
  };
  return for_each_vector<Terms>(points, candidate, Components(candidate), keep, [](std::size_t) {});
}

// The gradient and the Hessian, as sums of products of a left and a right factor. With p the prior
// shares, the Hessian is (the density's own second derivatives) - u u' + p p' - diag p, where u is
// the score plus p.
//
// Each parameter has a left factor. The parameters of one predictor share their right factors, as
// do those of the components: one for each parameter, and a last one for the gradient.
class DerivativeSums {
 public:
  DerivativeSums(const FitCandidate& candidate, const Components& parts, double* room)
      : candidate_(candidate),
        parts_(parts),
        columns_(candidate.first[kPredictors]),
        size_(columns_ + 3 * parts.count),
        sums_(room + -(reinterpret_cast<std::uintptr_t>(room) / kDoubleBytes) % kLanes),
        left_(sums_ + size_ * (size_ + 1) * kLanes),
        right_(left_ + size_ * kBatch * kLanes) {
    for (std::size_t i = 0; i < size_; ++i) {
      for (std::size_t j = i < 2 ? 0 : i - 2; j <= size_; ++j) store(sum(i, j), Vec(0.0));
    }
    for (std::size_t b = 0; b < kBatch; ++b) store(right(kPredictors, size_, b), Vec(1.0));
  }

  // Sets the factors of the batch's vector `b`.
  template <class Terms>
  [[gnu::always_inline]] void set(const Terms& terms, Vec weight, std::size_t at, std::size_t b) {
    const Vec per_density = Vec(1.0) / terms.density;
    const Vec to_share = terms.per_total * per_density, explained = terms.explained * per_density;
    const Vec zero_prior = terms.zero_mass * terms.per_total, none(0.0);
    priors_ = fma(weight, terms.per_total, priors_);
    prior_squares_ = fma(weight * terms.per_total, terms.per_total, prior_squares_);

    Vec u[kPredictors] = {none, none}, mean_mean = none, mean_scale = none, scale_scale = none;
    Own own[kMostComponents];
    for (std::size_t k = 0; k < parts_.count; ++k) {
      const Vec share = terms.term[k] * to_share, a = parts_.location[k];
      const Derivatives by = terms.derivatives(parts_, k, share);
      const Vec prior = parts_.mass[k] * terms.per_total, excess = fnma(explained, prior, share);
      const Vec by_a = terms.s * by.m, ma = terms.s * by.mm, aa = terms.s * ma,
                al = terms.s * by.ml;
      own[k] = {{by_a, by.l, excess + prior},
                {ma, by.ml, by.m},
                {fma(a, aa, al + by_a), fma(a, al, by.ll), fma(a, by_a, by.l)}};
      u[kMean] += by.m;
      u[kLogScale] += own[k].scale[2];
      mean_mean += by.mm;
      mean_scale += fma(a, ma, by.ml);
      scale_scale += fma(a, own[k].scale[0], own[k].scale[1]);

      const std::size_t j = columns_ + 3 * k;
      add(j, j, weight, aa);
      add(j, j + 1, weight, al);
      add(j + 1, j + 1, weight, by.ll);
    }
    const Vec share = terms.zero_term * to_share, excess = fnma(explained, zero_prior, share);
    u[kZeroOdds] = excess + zero_prior;
    u[kBias] = share * terms.by_bias;
    const Vec score[] = {u[kMean], u[kLogScale], excess, u[kBias]};
    const Vec second[kPredictors][kPredictors] = {
        {mean_mean, mean_scale, none, none},
        {none, scale_scale, none, none},
        {none, none, fma(zero_prior, zero_prior, excess), u[kBias]},
        {none, none, none, share * terms.by_bias_twice}};

#pragma GCC unroll 4
    for (std::size_t x = 0; x < kPredictors; ++x) {
      if (candidate_.first[x] == candidate_.first[x + 1]) continue;
      for (std::size_t i = candidate_.first[x]; i < candidate_.first[x + 1]; ++i) {
        store(left(i, b), weight * load(candidate_.columns[i] + at));
      }
      for (std::size_t y = x; y < kPredictors; ++y) {
        const Vec curvature = fnma(u[x], u[y], second[x][y]);
        for (std::size_t j = candidate_.first[y]; j < candidate_.first[y + 1]; ++j) {
          store(right(x, j, b), curvature * load(candidate_.columns[j] + at));
        }
      }
      for (std::size_t k = 0; k < parts_.count; ++k) {
        for (std::size_t n = 0; n < 3; ++n) {
          const Vec mixed = x == kMean       ? own[k].mean[n]
                            : x == kLogScale ? own[k].scale[n]
                            : x == kZeroOdds && n == 2
                                ? zero_prior * parts_.mass[k] * terms.per_total
                                : none;
          store(right(x, columns_ + 3 * k + n, b), fnma(u[x], own[k].u[n], mixed));
        }
      }
      store(right(x, size_, b), score[x]);
    }
    for (std::size_t k = 0; k < parts_.count; ++k) {
      for (std::size_t n = 0; n < 3; ++n) {
        store(left(columns_ + 3 * k + n, b), weight * own[k].u[n]);
        store(right(kPredictors, columns_ + 3 * k + n, b), -own[k].u[n]);
      }
    }
  }

  // Adds the products of the batch's first `count` vectors.
  [[gnu::always_inline]] void add_batch(std::size_t count) {
    for (std::size_t x = 0; x <= kPredictors; ++x) {
      const std::size_t first = candidate_.first[x];
      const std::size_t end = x < kPredictors ? candidate_.first[x + 1] : size_;
      for (std::size_t b = count; b < kBatch && first < end; ++b) {
        for (std::size_t i = first; i < end; ++i) store(left(i, b), Vec(0.0));
        for (std::size_t j = first; j <= size_; ++j) store(right(x, j, b), Vec(0.0));
      }
      std::size_t i = first;
      for (; i + 3 <= end; i += 3) add_rows<3>(x, i);
      if (end - i == 2) add_rows<2>(x, i);
      if (end - i == 1) add_rows<1>(x, i);
    }
  }

  [[gnu::always_inline]] void write(double* gradient, double* hessian) {
    for (std::size_t k = 0; k < parts_.count; ++k) {
      const std::size_t w = columns_ + 3 * k + 2;
      add(w, size_, -parts_.mass[k], priors_);
      // A term is its own derivative in its log mass.
      for (std::size_t i = w - 2; i <= w; ++i) add(i, w, Vec(1.0), load(sum(i, size_)));
      for (std::size_t other = k; other < parts_.count; ++other) {
        add(w, columns_ + 3 * other + 2, parts_.mass[k] * parts_.mass[other], prior_squares_);
      }
    }
    for (std::size_t i = 0; i < size_; ++i) {
      gradient[i] = sum_lanes(load(sum(i, size_)));
      for (std::size_t j = i; j < size_; ++j) {
        hessian[i * size_ + j] = hessian[j * size_ + i] = sum_lanes(load(sum(i, j)));
      }
    }
  }

 private:
  static constexpr std::size_t kDoubleBytes = 8;

  // In a component's a, l and w: u, and the second derivatives with M and with L.
  struct Own {
    Vec u[3], mean[3], scale[3];
  };

  double* sum(std::size_t i, std::size_t j) const { return sums_ + (i * (size_ + 1) + j) * kLanes; }
  double* left(std::size_t i, std::size_t b) const { return left_ + (i * kBatch + b) * kLanes; }
  double* right(std::size_t x, std::size_t j, std::size_t b) const {
    return right_ + ((x * (size_ + 1) + j) * kBatch + b) * kLanes;
  }
  void add(std::size_t i, std::size_t j, Vec factor, Vec value) {
    store(sum(i, j), fma(factor, value, load(sum(i, j))));
  }

  // A few rows at a time, whose left factors stay in registers.
  template <std::size_t kRows>
  [[gnu::always_inline]] void add_rows(std::size_t x, std::size_t i) {
    Vec lefts[kRows][kBatch];
    for (std::size_t r = 0; r < kRows; ++r) {
      for (std::size_t b = 0; b < kBatch; ++b) lefts[r][b] = load(left(i + r, b));
    }
    for (std::size_t j = i; j <= size_; ++j) {
      Vec totals[kRows];
      for (std::size_t r = 0; r < kRows; ++r) totals[r] = load(sum(i + r, j));
      for (std::size_t b = 0; b < kBatch; ++b) {
        const Vec factor = load(right(x, j, b));
        for (std::size_t r = 0; r < kRows; ++r) totals[r] = fma(lefts[r][b], factor, totals[r]);
      }
      for (std::size_t r = 0; r < kRows; ++r) store(sum(i + r, j), totals[r]);
    }
  }

  const FitCandidate candidate_;
  const Components& parts_;
  std::size_t columns_, size_;
  double *sums_, *left_, *right_;                     // aligned to whole vectors
  Vec priors_ = Vec(0.0), prior_squares_ = Vec(0.0);  // over a component's mass, and its square
};

template <class Terms, class Points>
double derivatives(const Points& points, const FitCandidate& candidate, double* gradient,
                   double* hessian, double* room) {
  const Components parts(candidate);
  DerivativeSums sums(candidate, parts, room);
  const double value = for_each_vector<Terms>(
      points, candidate, parts,
      [&](const Terms& terms, std::size_t at, std::size_t b) {
        sums.set(terms, load(points.weight + at), at, b);
      },
      [&](std::size_t count) { sums.add_batch(count); });
  sums.write(gradient, hessian);
  return value;
}

}  // namespace empbayes::kernels::EMPBAYES_ISA
