#include "kernels/joint.hpp"

#include "kernels/simd/joint_algebra.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {
namespace {

using Size = std::size_t;

constexpr double kNever = -1e300;
constexpr double kNegligible = 1e-6;  // of a responsibility, in every lane
constexpr double kFarthestZ = 1e6;    // from 0, in the sparse block
constexpr double kLogRootTwoPi = 0.9189385332046727;

Vec* vectors(double* values) { return reinterpret_cast<Vec*>(values); }
Size sums_size(Size d) { return 1 + d + d * (d + 1) / 2; }

void fill(Vec* values, Size count, double value) {
  for (Size k = 0; k < count; ++k) values[k] = Vec(value);
}

Size scratch_size(Size d, Size components) {
  return 4 * d * d + 7 * d + (components + 1) * (d * (d + 1) + sums_size(d) + 1) + 2 * kSparseParts;
}

// The matrices of one tile at a time.
struct Work {
  Work(const JointTiles& all, Size components, double* scratch) : tiles(all), d(all.d) {
    noise = vectors(scratch);
    upper = noise + d * d;
    precision = upper + d * d;
    prior = precision + d * d;
    a = prior + d * d;
    roots = a + d;
    rest = roots + (components + 1) * d * (d + 1);
    fill(upper, d * d, 0.0);
  }

  Vec* field(Size which) const { return tile + which * d; }
  Vec weight() const { return *field(JointField::kCount); }
  Vec* sparse() const { return field(JointField::kCount) + 1; }
  Vec* root(Size k) const { return roots + k * d * (d + 1); }

  // Sets the lower triangle of V.
  void open(Size index) {
    tile = vectors(tiles.values) + index * tiles.stride;
    const Vec *sd = field(JointField::kNoiseSd), *own = sparse() + kSparseParts;
    for (Size i = 0; i < d; ++i) {
      for (Size j = 0; j < i; ++j) {
        const Vec rho = tiles.correlation == nullptr ? *own++ : Vec(tiles.correlation[i * d + j]);
        noise[i * d + j] = sd[i] * sd[j] * rho;
      }
      noise[i * d + i] = field(JointField::kNoise)[i];
    }
  }

  Vec factor_normal(const JointMixture& mixture, Size k) const {
    const double* u = mixture.covariances + k * d * d;
    Vec* t = root(k);
    for (Size i = 0; i < d; ++i) {
      for (Size j = 0; j <= i; ++j) t[i * d + j] = noise[i * d + j] + Vec(u[i * d + j]);
      t[i * d + i] += field(JointField::kExtra)[i];
      t[d * d + i] = field(JointField::kZ)[i] - Vec(mixture.means[k * d + i]);
    }
    return factor(t, d) + Vec(mixture.log_weights[k]);
  }

  // A slab's log density is that under 0 plus a ratio, and the two cancel in z^2 / 2. So a cell far
  // from 0 gets this much more noise, which is nothing beside a slab's variance.
  Vec padding(Size j) const {
    const Vec least = field(JointField::kFromZero)[j] * Vec(1 / kFarthestZ);
    return xsimd::max(least * least - noise[j * d + j], Vec(0.0));
  }

  // The log density if theta is 0. Leaves `a` and `precision` for T = V.
  Vec solve_zero() const {
    Vec* t = root(0);
    for (Size i = 0; i < d; ++i) {
      for (Size j = 0; j <= i; ++j) t[i * d + j] = noise[i * d + j];
      t[i * d + i] += padding(i);
      t[d * d + i] = field(JointField::kFromZero)[i];
    }
    const Vec log_density = factor(t, d);
    solve(0);
    return log_density;
  }

  void solve(Size k) const {
    invert(root(k), d, upper, a);
    for (Size i = 0; i < d; ++i) {
      row_products(upper + i * d, upper, d, 0, i + 1, i, d,
                   [&](Size j, Vec sum) { precision[i * d + j] = precision[j * d + i] = sum; });
    }
  }

  struct Slab {
    Vec variance, log_ratio;  // of the posterior; of the density to that under 0
  };

  Slab slab(double raw_variance, Size j) const {
    const Vec prior_variance = Vec(raw_variance) * field(JointField::kPerVariance)[j];
    const Vec growth = Vec(1.0) + prior_variance * precision[j * d + j];
    const Vec variance = prior_variance / growth;
    return {variance, Vec(0.5) * (variance * a[j] * a[j] - xsimd::log(growth))};
  }

  const JointTiles& tiles;
  Size d;
  Vec *tile = nullptr, *noise, *upper, *precision, *prior, *a, *roots, *rest;
};

// Turns logs into shares, and returns the log of their total.
Vec normalise(Vec* values, Size count) {
  Vec top = values[0], total(0.0);
  for (Size k = 1; k < count; ++k) top = xsimd::max(top, values[k]);
  for (Size k = 0; k < count; ++k) total += values[k] = exp_clamped(values[k] - top);
  const Vec scale = Vec(1.0) / total;
  for (Size k = 0; k < count; ++k) {  // tiny shares would make subnormal products
    values[k] = xsimd::select(values[k] > Vec(1e-200), values[k], Vec(0.0)) * scale;
  }
  return top + xsimd::log(total);
}

void sparse_densities(const JointTiles& tiles, const double* slabs, double* scratch) {
  Work work(tiles, 0, scratch);
  const Size d = tiles.d;
  for (Size tile = 0; tile < tiles.count; ++tile) {
    work.open(tile);
    const Vec zero = work.sparse()[0] = work.solve_zero();
    for (Size s = 0; s < kSlabs; ++s) {
      for (Size j = 0; j < d; ++j) work.rest[j] = work.slab(slabs[s * d + j], j).log_ratio;
      work.sparse()[1 + s] = zero + normalise(work.rest, d) - xsimd::log(Vec(1.0 * d));
    }
  }
}

void add_sums(const Work& work, Size k, Vec r, Vec* sums) {
  const Size d = work.d;
  const Vec* a = work.a;
  invert(work.root(k), d, work.upper, work.a);
  sums[0] += r;
  Vec* row = sums + 1 + d;
  for (Size i = 0; i < d; row += ++i) {
    const Vec own = a[i];
    sums[1 + i] = xsimd::fma(r, own, sums[1 + i]);
    row_products(work.upper + i * d, work.upper, d, 0, i + 1, i, d, [=](Size j, Vec precision) {
      row[j] = xsimd::fma(r, xsimd::fms(own, a[j], precision), row[j]);
    });
  }
}

double expect(const JointTiles& tiles, const JointMixture& mixture, double* scratch, double* out) {
  Work work(tiles, mixture.size, scratch);
  const Size size = mixture.size, sparse = mixture.slabs == nullptr ? 0 : kSparseParts;
  const Size each = sums_size(tiles.d), count = out == nullptr ? 0 : size * each + sparse;
  Vec *shares = work.rest, *sums = shares + size + sparse, total(0.0);
  fill(sums, count, 0.0);
  for (Size tile = 0; tile < tiles.count; ++tile) {
    work.open(tile);
    for (Size k = 0; k < size; ++k) shares[k] = work.factor_normal(mixture, k);
    for (Size s = 0; s < sparse; ++s) {
      shares[size + s] = work.sparse()[s] + Vec(mixture.log_weights[size + s]);
    }
    const Vec weight = work.weight();
    total = xsimd::fma(weight, normalise(shares, size + sparse), total);
    if (out == nullptr) continue;
    for (Size k = 0; k < size; ++k) {
      if (!xsimd::any(shares[k] > Vec(kNegligible))) continue;
      add_sums(work, k, weight * shares[k], sums + k * each);
    }
    for (Size s = 0; s < sparse; ++s) sums[size * each + s] += weight * shares[size + s];
  }
  for (Size k = 0; k < count; ++k) out[k] = sum_lanes(sums[k]);
  return sum_lanes(total);
}

// For each cell, the density of the row's other cells and the law of its error given them, summed
// over components. A component gives z_j the conditional law N(z_j - a_j / P_jj, 1 / P_jj).
struct LeftOut {
  LeftOut(Vec* room, Size d) : top(room), total(top + d), first(total + d), second(first + d) {
    fill(top, d, kNever);
    fill(total, 3 * d, 0.0);
  }

  void add(Size j, Vec log_density, Vec a, Vec per_precision, Vec mean, Vec variance) const {
    const Vec log_rest = log_density + Vec(0.5) * a * a * per_precision;
    const Vec ratio = exp_clamped(xsimd::max(-xsimd::abs(log_rest - top[j]), Vec(-300.0)));
    const auto leads = log_rest > top[j];
    const Vec kept = xsimd::select(leads, ratio, Vec(1.0));
    const Vec weight = xsimd::select(leads, Vec(1.0), ratio) * xsimd::sqrt(per_precision);
    top[j] = xsimd::max(top[j], log_rest);
    total[j] = xsimd::fma(total[j], kept, weight);
    first[j] = xsimd::fma(first[j], kept, weight * mean);
    second[j] = xsimd::fma(second[j], kept, weight * xsimd::fma(mean, mean, variance));
  }

  Vec *top, *total, *first, *second;
};

// With prior covariance S and P = T^-1, the posterior's is V P S, in which nothing cancels.
void normal_posterior(const Work& work, const JointMixture& mixture, Size k, const JointLaw& law,
                      const LeftOut& left_out, Vec* gain) {
  const Size d = work.d;
  const Vec log_density = vectors(law.weight)[k] = work.factor_normal(mixture, k);
  work.solve(k);
  for (Size i = 0; i < d * d; ++i) work.prior[i] = Vec(mixture.covariances[k * d * d + i]);
  for (Size j = 0; j < d; ++j) work.prior[j * d + j] += work.field(JointField::kExtra)[j];
  for (Size j = 0; j < d; ++j) {
    const Vec *noise = work.noise + j * d, *prior = work.prior + j * d;
    row_products(noise, work.precision, d, 0, d, 0, d, [=](Size i, Vec sum) { gain[i] = sum; });
    const Vec error = dot(noise, work.a, 0, d);
    const Vec variance = xsimd::max(dot(gain, prior, 0, d), Vec(0.0));
    vectors(law.mean)[k * d + j] =
        xsimd::select(noise[j] < prior[j], work.field(JointField::kZ)[j] - error,
                      Vec(mixture.means[k * d + j]) + dot(prior, work.a, 0, d));
    vectors(law.variance)[k * d + j] = variance;
    const Vec per_precision = Vec(1.0) / work.precision[j * d + j];
    const Vec slope = gain[j] * per_precision;
    left_out.add(j, log_density, work.a[j], per_precision, error - slope * work.a[j],
                 variance + slope * gain[j]);
    if (law.covariance == nullptr) continue;
    Vec* to = vectors(law.covariance) + k * d * d;
    row_products(gain, work.prior, d, 0, j + 1, 0, d,
                 [=](Size i, Vec sum) { to[j * d + i] = to[i * d + j] = sum; });
  }
}

// A slab in column i changes V^-1 by rank one. Where theta_j is 0, its error is the estimate.
void sparse_posterior(const Work& work, const JointMixture& mixture, const JointLaw& law,
                      const LeftOut& left_out) {
  const Size d = work.d, size = mixture.size;
  const Vec zero = work.solve_zero();
  const auto unpadded = [&](Size j, Vec variance) {
    return xsimd::max(variance - work.padding(j), Vec(0.0));
  };
  const auto add = [&](Size j, Vec log_density, Vec a, Vec precision) {
    const Vec variance = Vec(1.0) / precision;
    const Vec error = work.field(JointField::kFromZero)[j] - a * variance;
    left_out.add(j, log_density, a, variance, error, unpadded(j, variance));
  };
  const Vec all_zero = vectors(law.weight)[size] = zero + Vec(mixture.log_weights[size]);
  for (Size j = 0; j < d; ++j) add(j, all_zero, work.a[j], work.precision[j * d + j]);
  for (Size s = 0; s < kSlabs; ++s) {
    const Vec base = zero + Vec(mixture.log_weights[size + 1 + s]) - xsimd::log(Vec(1.0 * d));
    for (Size i = 0; i < d; ++i) {
      const Work::Slab slab = work.slab(mixture.slabs[s * d + i], i);
      const Vec mean = vectors(law.mean)[(size + s) * d + i] = slab.variance * work.a[i];
      vectors(law.variance)[(size + s) * d + i] = unpadded(i, slab.variance);
      const Vec log_density = vectors(law.weight)[size + 1 + s * d + i] = base + slab.log_ratio;
      for (Size j = 0; j < d; ++j) {
        const Vec link = work.precision[i * d + j], own = work.precision[j * d + j];
        if (j == i) {  // the other cells are as under 0
          add(j, base, work.a[j], own);
        } else {
          add(j, log_density, work.a[j] - mean * link, own - slab.variance * link * link);
        }
      }
    }
  }
}

void posterior(const JointTiles& tiles, Size tile, const JointMixture& mixture, double* scratch,
               const JointLaw& law) {
  Work work(tiles, mixture.size, scratch);
  const Size d = tiles.d;
  work.open(tile);
  for (Size i = 0; i < d; ++i) {
    for (Size j = 0; j < i; ++j) work.noise[j * d + i] = work.noise[i * d + j];
  }
  const LeftOut left_out(work.rest + d, d);
  for (Size k = 0; k < mixture.size; ++k)
    normal_posterior(work, mixture, k, law, left_out, work.rest);
  Size count = mixture.size;
  if (mixture.slabs != nullptr) {
    sparse_posterior(work, mixture, law, left_out);
    count += 1 + kSlabs * d;
  }
  const Vec log_density = normalise(vectors(law.weight), count);
  for (Size j = 0; j < d; ++j) {
    const Vec total = left_out.total[j], mean = left_out.first[j] / total;
    vectors(law.log_conditional)[j] =
        log_density - left_out.top[j] - xsimd::log(total) - Vec(kLogRootTwoPi);
    vectors(law.error_mean)[j] = mean;
    vectors(law.error_variance)[j] =
        xsimd::max(left_out.second[j] / total - mean * mean, Vec(1e-8) * work.noise[j * d + j]);
  }
}

}  // namespace

extern const JointKernels joint_kernels_table = {kLanes, &scratch_size, &sparse_densities, &expect,
                                                 &posterior};

}  // namespace empbayes::kernels::EMPBAYES_ISA
