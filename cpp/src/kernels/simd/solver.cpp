#include "kernels/solver.hpp"

#include "kernels/simd/vec.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {
namespace {

using std::size_t;
using xsimd::fma;
using xsimd::fnma;

// The first `count` lanes, then zeros.
Vec load_or_zero(const double* from, size_t count) {
  if (count >= kLanes) return load(from);
  return xsimd::select(lane_index() < Vec(static_cast<double>(count)), load(from, count), Vec(0.0));
}

void mixture(const double* z, const double* nu, size_t rows, const double* location,
             const double* p, size_t atoms, double* f) {
  for (size_t i = 0; i < rows; i += kLanes) {
    const Vec centre = load(z + i, rows - i);
    const Vec error = load(nu + i, rows - i);
    const Vec rate = Vec(-0.5) / (error * error);
    Vec sum(0.0);
    for (size_t j = 0; j < atoms; ++j) {
      const Vec distance = centre - Vec(location[j]);
      sum = fma(Vec(p[j]), exp_clamped(xsimd::max(distance * distance * rate, Vec(-600.0))), sum);
    }
    store(f + i, sum, rows - i);
  }
}

double mixture_at(double z, double nu, const double* location, const double* p, size_t atoms) {
  const Vec rate(-0.5 / (nu * nu));
  Vec sum(0.0);
  for (size_t j = 0; j < atoms; j += kLanes) {
    const Vec distance = Vec(z) - load(location + j, atoms - j);
    const Vec exponent = xsimd::max(distance * distance * rate, Vec(-600.0));
    sum = fma(load_or_zero(p + j, atoms - j), exp_clamped(exponent), sum);
  }
  return sum_lanes(sum);
}

double log_likelihood(const double* f, const double* nu, const double* shift, const double* w,
                      size_t rows) {
  Vec sum(0.0);
  for (size_t i = 0; i < rows; i += kLanes) {
    const size_t left = rows - i;
    const Vec log_f = xsimd::log(load(f + i, left) / load(nu + i, left)) - load(shift + i, left);
    sum = fma(load_or_zero(w + i, left), log_f, sum);
  }
  return sum_lanes(sum);
}

// A Gaussian at evenly spaced points needs no exp: moving on by d multiplies it by
// exp(-x d - d^2 / 2), and that ratio by exp(-d^2).
void spread(const Spread& rows, const double* c, double radius, double* nodes, size_t plane) {
  constexpr auto kStride = static_cast<double>(kLanes);
  double ratio_change[kSpreadRows];
  double reach[kSpreadRows];
  for (size_t i = 0; i < rows.count; i += kLanes) {
    const Vec step = load(rows.step + i, rows.count - i);
    store(ratio_change + i, exp_clamped(Vec(-kStride * kStride) * step * step));
    store(reach + i, Vec(radius) / step + Vec(1.0));
  }
  // Two loops, so that the exps of different rows overlap.
  Vec first_x[kSpreadRows];
  Vec first_value[kSpreadRows];
  Vec first_ratio[kSpreadRows];
  std::int64_t first_node[kSpreadRows];
  for (size_t i = 0; i < rows.count; ++i) {
    first_node[i] = (rows.node[i] - static_cast<std::int64_t>(reach[i]) + 1) &
                    -static_cast<std::int64_t>(kLanes);
    const Vec from_node = lane_index() + Vec(static_cast<double>(first_node[i] - rows.node[i]));
    const Vec x = fma(from_node, Vec(rows.step[i]), Vec(rows.x[i]));
    const Vec jump(kStride * rows.step[i]);
    first_x[i] = x;
    first_value[i] = Vec(c[i]) * exp_clamped(Vec(-0.5) * x * x);
    first_ratio[i] = exp_clamped(jump * fnma(Vec(0.5), jump, -x));
  }
  for (size_t i = 0; i < rows.count; ++i) {
    const Vec step2(rows.step[i] * rows.step[i]);
    const Vec twice_step2 = step2 + step2;
    const Vec slope_change = Vec(kStride) * step2;
    const Vec change(ratio_change[i]);
    Vec slope = first_x[i] * Vec(-rows.step[i]);
    Vec value = first_value[i];
    Vec ratio = first_ratio[i];
    const double* last = nodes + rows.node[i] + static_cast<std::int64_t>(reach[i]);
    for (double* at = nodes + first_node[i]; at <= last; at += kLanes) {
      const Vec d1 = slope * value;
      const Vec d2 = fnma(step2, value, slope * d1);
      store(at, load(at) + value);
      store(at + plane, load(at + plane) + d1);
      store(at + 2 * plane, load(at + 2 * plane) + d2);
      store(at + 3 * plane, fnma(twice_step2, d1, fma(slope, d2, load(at + 3 * plane))));
      value *= ratio;
      ratio *= change;
      slope -= slope_change;
    }
  }
}

struct Kernel {
  Vec exponent;
  Vec factor;
};

Kernel point_kernel(Vec distance, Vec inverse_nu) {
  const Vec x = distance * inverse_nu;
  return {Vec(-0.5) * x * x, Vec(1.0)};
}

Kernel scaled_kernel(Vec distance, Vec nu, Vec scale) {
  const Vec inverse_sd = Vec(1.0) / xsimd::sqrt(fma(scale, scale, nu * nu));
  return {point_kernel(distance, inverse_sd).exponent, nu * inverse_sd};
}

void column_gradient(const double* z, const double* nu, const double* w, size_t rows,
                     Columns columns, const double* p, double* shift, double* f, double* d,
                     double* scratch) {
  const size_t size = columns.count * kLanes;
  double* exponents = scratch;
  double* values = scratch + size;
  double* sums = scratch + 2 * size;
  for (size_t k = 0; k < size; ++k) sums[k] = 0.0;
  for (size_t i = 0; i < rows; i += kLanes) {
    const Vec centre = load(z + i, rows - i);
    const Vec error = load(nu + i, rows - i);
    const Vec inverse = Vec(1.0) / error;
    Vec largest(-1e308);
    for (size_t j = 0; j < columns.count; ++j) {
      const Vec distance = centre - Vec(columns.location[j]);
      const Kernel kernel = columns.scale == nullptr
                                ? point_kernel(distance, inverse)
                                : scaled_kernel(distance, error, Vec(columns.scale[j]));
      store(exponents + j * kLanes, kernel.exponent);
      store(values + j * kLanes, kernel.factor);
      largest = xsimd::max(largest, kernel.exponent);
    }
    Vec sum(0.0);
    for (size_t j = 0; j < columns.count; ++j) {
      const Vec exponent = xsimd::max(load(exponents + j * kLanes) - largest, Vec(-300.0));
      const Vec value = load(values + j * kLanes) * exp_clamped(exponent);
      store(values + j * kLanes, value);
      sum = fma(Vec(p[j]), value, sum);
    }
    const Vec c = load_or_zero(w + i, rows - i) / sum;
    for (size_t k = 0; k < size; k += kLanes) {
      store(sums + k, fma(c, load(values + k), load(sums + k)));
    }
    store(shift + i, -largest, rows - i);
    store(f + i, sum, rows - i);
  }
  for (size_t j = 0; j < columns.count; ++j) d[j] += sum_lanes(load(sums + j * kLanes));
}

void fill_tile(const double* z, const double* nu, const double* shift, size_t rows, Columns columns,
               double* tile) {
  for (size_t i = 0; i < rows; ++i, tile += columns.count) {
    const Vec inverse(1.0 / nu[i]);
    for (size_t j = 0; j < columns.count; j += kLanes) {
      const Vec distance = Vec(z[i]) - load(columns.location + j);
      const Kernel kernel = columns.scale == nullptr
                                ? point_kernel(distance, inverse)
                                : scaled_kernel(distance, Vec(nu[i]), load(columns.scale + j));
      // The lower limit keeps products of entries clear of subnormals.
      const Vec exponent = xsimd::clip(kernel.exponent + Vec(shift[i]), Vec(-150.0), Vec(0.0));
      store(tile + j, kernel.factor * exp_clamped(exponent));
    }
  }
}

void tile_times(const double* tile, size_t rows, size_t width, const double* p, double* out) {
  for (size_t i = 0; i < rows; ++i, tile += width) {
    Vec sum(0.0);
    for (size_t j = 0; j < width; j += kLanes) sum = fma(load(tile + j), load(p + j), sum);
    out[i] = sum_lanes(sum);
  }
}

void add_tile_transposed_times(const double* tile, size_t rows, size_t width, const double* c,
                               double* out) {
  for (size_t j = 0; j < width; j += kLanes) {
    Vec sum = load(out + j);
    for (size_t i = 0; i < rows; ++i) sum = fma(Vec(c[i]), load(tile + i * width + j), sum);
    store(out + j, sum);
  }
}

template <size_t kRows>
void add_gram(const double* tile, size_t rows, size_t width, const double* c, double* out,
              size_t stride) {
  const double* row[kRows];
  for (size_t i = 0; i < kRows; ++i) row[i] = tile + (i < rows ? i : 0) * width;
  for (size_t l = 0; l < width; l += kLanes) {
    Vec scaled[kRows];
    for (size_t i = 0; i < kRows; ++i) scaled[i] = Vec(i < rows ? c[i] : 0.0) * load(row[i] + l);
    for (size_t j = 0; j < l + kLanes; ++j) {
      Vec sum = load(out + j * stride + l);
      for (size_t i = 0; i < kRows; ++i) sum = fma(Vec(row[i][j]), scaled[i], sum);
      store(out + j * stride + l, sum);
    }
  }
}

void add_tile_gram(const double* tile, size_t rows, size_t width, const double* c, double* out,
                   size_t stride) {
  if (rows <= kTileRows / 2) return add_gram<kTileRows / 2>(tile, rows, width, c, out, stride);
  add_gram<kTileRows>(tile, rows, width, c, out, stride);
}

}  // namespace

const SolverKernels solver_kernels_table = {kLanes,         mixture,    mixture_at,
                                            log_likelihood, spread,     column_gradient,
                                            fill_tile,      tile_times, add_tile_transposed_times,
                                            add_tile_gram};

}  // namespace empbayes::kernels::EMPBAYES_ISA
