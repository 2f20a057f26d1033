// A candidate's log-likelihood and its derivatives, whatever the rows' likelihood.
//
// A likelihood is a `Terms`, derived from `MixtureTerms` and made from (points, candidate,
// components, first point). It sets each component's term and the zeros', calls `finish`, and has
// `derivatives(components, k, share)`.
#pragma once

#include "kernels/likelihood.hpp"
#include "kernels/simd/vec.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {

using xsimd::fma;
using xsimd::fnma;

inline constexpr double kFarthest = 30.0;  // in log odds, or in sd: beyond, the faint density rules
inline constexpr double kLargestLog = 150.0;
inline constexpr std::size_t kMostLocal = 3 * kMostComponents;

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

// The terms of the density at one vector of points.
struct MixtureTerms {
  [[gnu::always_inline]] MixtureTerms(const FitCandidate& candidate, std::size_t at) {
    for (std::size_t which = 0; which < kPredictors; ++which) {
      linear[which] = Vec(0.0);
      for (std::size_t j = candidate.first[which]; j < candidate.first[which + 1]; ++j) {
        linear[which] =
            fma(Vec(candidate.theta[j]), load(candidate.columns[j] + at), linear[which]);
      }
    }
    s = exp_clamped(held(linear[kLogScale], kLargestLog));
    if (candidate.has_zeros) zero_mass = exp_clamped(held(linear[kZeroOdds], kFarthest));
  }

  // `sum` is that of the components' terms.
  [[gnu::always_inline]] void finish(const Components& parts, Vec sum, double faint_weight,
                                     Vec faint) {
    per_total = Vec(1.0) / (parts.total + zero_mass);
    explained = (sum + zero_term) * per_total;
    density = fma(Vec(faint_weight), faint, explained);
  }

  Vec linear[kPredictors], term[kMostComponents];  // a term is a mass times a density
  Vec zero_mass = Vec(0.0), zero_term = Vec(0.0);
  Vec by_bias = Vec(0.0), by_bias_twice = Vec(0.0);  // the zeros' density's, over that density
  Vec s, per_total, explained, density;
};

template <class Terms, class Points>
double value(const Points& points, const FitCandidate& candidate, double* density) {
  const Components parts(candidate);
  Vec sum(0.0);
  for (std::size_t at = 0; at < points.size; at += kLanes) {
    const Terms terms(points, candidate, parts, at);
    sum = fma(load(points.weight + at), xsimd::log(terms.density), sum);
    if (density != nullptr) store(density + at, terms.density);
  }
  return sum_lanes(sum);
}

// Derivatives at one vector of points, in the four predictors and the components' parameters. With
// p the prior shares, the Hessian is (the density's own second derivatives) - u u' + p p' - diag p,
// where u is the score plus p.
struct Local {
  template <class Terms>
  [[gnu::always_inline]] Local(const Terms& terms, const Components& parts) {
    const Vec per_density = Vec(1.0) / terms.density;
    const Vec to_share = terms.per_total * per_density, explained = terms.explained * per_density;
    for (std::size_t x = 0; x < kPredictors; ++x) {
      u[x] = Vec(0.0);
      for (std::size_t y = 0; y < kPredictors; ++y) second[x][y] = Vec(0.0);
    }
    zero_prior = terms.zero_mass * terms.per_total;
    for (std::size_t k = 0; k < parts.count; ++k) {
      add_component(terms, parts, k, terms.term[k] * to_share, explained);
    }
    const Vec share = terms.zero_term * to_share;
    const Vec excess = fnma(explained, zero_prior, share);
    u[kZeroOdds] = excess + zero_prior;
    u[kBias] = share * terms.by_bias;
    second[kZeroOdds][kZeroOdds] = fma(zero_prior, zero_prior, excess);
    second[kZeroOdds][kBias] = u[kBias];
    second[kBias][kBias] = share * terms.by_bias_twice;
  }

  template <class Terms>
  [[gnu::always_inline]] void add_component(const Terms& terms, const Components& parts,
                                            std::size_t k, Vec share, Vec explained) {
    const Derivatives by = terms.derivatives(parts, k, share);
    const Vec prior = parts.mass[k] * terms.per_total, excess = fnma(explained, prior, share);
    const Vec a = parts.location[k], by_a = terms.s * by.m, by_l = by.l;
    const Vec ma = terms.s * by.mm, aa = terms.s * ma, al = terms.s * by.ml, ll = by.ll;
    const auto set = [k](Vec* to, Vec first, Vec middle, Vec last) {
      to[3 * k] = first, to[3 * k + 1] = middle, to[3 * k + 2] = last;
    };
    set(own_u, by_a, by_l, excess + prior);
    set(own_score, by_a, by_l, excess);
    set(diagonal, aa, ll, excess);
    location_scale[k] = al;
    set(mixed[kMean], ma, by.ml, by.m);
    set(mixed[kLogScale], fma(a, aa, al + by_a), fma(a, al, ll), fma(a, by_a, by_l));
    set(mixed[kZeroOdds], Vec(0.0), Vec(0.0), zero_prior * prior);
    set(mixed[kBias], Vec(0.0), Vec(0.0), Vec(0.0));
    const Vec *mean = mixed[kMean] + 3 * k, *scale = mixed[kLogScale] + 3 * k;
    u[kMean] += mean[2];
    u[kLogScale] += scale[2];
    second[kMean][kMean] += by.mm;
    second[kMean][kLogScale] += fma(a, mean[0], mean[1]);
    second[kLogScale][kLogScale] += fma(a, scale[0], scale[1]);
  }

  Vec u[kPredictors], second[kPredictors][kPredictors], zero_prior;
  Vec own_u[kMostLocal], own_score[kMostLocal], diagonal[kMostLocal];
  Vec location_scale[kMostComponents], mixed[kPredictors][kMostLocal];
};

// Adds to one vector of sums after another.
struct Cursor {
  void add(Vec factor, Vec value) {
    store(place, fma(factor, value, load(place)));
    place += kLanes;
  }
  double* place;
};

// Each row of the sums holds the gradient, then the Hessian from its diagonal on.
[[gnu::always_inline]] inline void add_columns(const Local& local, const FitCandidate& candidate,
                                               std::size_t at, Vec weight, Cursor& sums) {
  const std::size_t own = 3 * candidate.components, columns = candidate.first[kPredictors];
  Vec column[kMostColumns], row[kMostColumns + kMostLocal];
  for (std::size_t j = 0; j < columns; ++j) column[j] = load(candidate.columns[j] + at);
  for (std::size_t x = 0; x < kPredictors; ++x) {
    if (candidate.first[x] == candidate.first[x + 1]) continue;
    for (std::size_t y = x; y < kPredictors; ++y) {
      const Vec curvature = fnma(local.u[x], local.u[y], local.second[x][y]);
      for (std::size_t j = candidate.first[y]; j < candidate.first[y + 1]; ++j) {
        row[j] = curvature * column[j];
      }
    }
    for (std::size_t j = 0; j < own; ++j) {
      row[columns + j] = fnma(local.u[x], local.own_u[j], local.mixed[x][j]);
    }
    const Vec score = x == kZeroOdds ? local.u[x] - local.zero_prior : local.u[x];
    for (std::size_t i = candidate.first[x]; i < candidate.first[x + 1]; ++i) {
      const Vec factor = weight * column[i];
      sums.add(factor, score);
      for (std::size_t j = i; j < columns + own; ++j) sums.add(factor, row[j]);
    }
  }
}

[[gnu::always_inline]] inline void add_components(const Local& local, std::size_t own, Vec weight,
                                                  Cursor& sums) {
  for (std::size_t i = 0; i < own; ++i) {
    const Vec u = local.own_u[i], factor = -weight * u;
    sums.add(weight, local.own_score[i]);
    sums.add(weight, fnma(u, u, local.diagonal[i]));
    std::size_t j = i + 1;
    if (i % 3 == 0) sums.add(weight, fnma(u, local.own_u[j++], local.location_scale[i / 3]));
    if (i % 3 != 2) sums.add(weight, fnma(u, local.own_u[j++], u));
    for (; j < own; ++j) sums.add(factor, local.own_u[j]);
  }
}

template <class Terms, class Points>
double derivatives(const Points& points, const FitCandidate& candidate, double* gradient,
                   double* hessian, double* room) {
  const Components parts(candidate);
  const std::size_t columns = candidate.first[kPredictors], size = columns + 3 * parts.count;
  for (std::size_t j = 0; j < size * (size + 3) / 2; ++j) store(room + j * kLanes, Vec(0.0));
  Vec sum(0.0), prior_squares(0.0);
  for (std::size_t at = 0; at < points.size; at += kLanes) {
    const Terms terms(points, candidate, parts, at);
    const Local local(terms, parts);
    const Vec weight = load(points.weight + at);
    sum = fma(weight, xsimd::log(terms.density), sum);
    prior_squares = fma(weight * terms.per_total, terms.per_total, prior_squares);
    Cursor sums{room};
    add_columns(local, candidate, at, weight, sums);
    add_components(local, 3 * parts.count, weight, sums);
  }
  for (std::size_t i = 0; i < size; ++i) {
    gradient[i] = sum_lanes(load(room));
    room += kLanes;
    for (std::size_t j = i; j < size; ++j, room += kLanes) {
      Vec entry = load(room);
      if (i >= columns && (i - columns) % 3 == 2 && (j - columns) % 3 == 2) {
        const Vec masses = parts.mass[(i - columns) / 3] * parts.mass[(j - columns) / 3];
        entry = fma(masses, prior_squares, entry);
      }
      hessian[i * size + j] = hessian[j * size + i] = sum_lanes(entry);
    }
  }
  return sum_lanes(sum);
}

}  // namespace empbayes::kernels::EMPBAYES_ISA
