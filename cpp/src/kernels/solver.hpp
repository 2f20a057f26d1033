// The inner loops of the NPMLE solver. Row i's kernel at a candidate (a, s) is
//
//   k = exp(shift_i - (z_i - a)^2 / (2 v)) * nu_i / sqrt(v),   v = nu_i^2 + s^2,
//
// its likelihood up to a factor of its own. `scale` may be null for all zeros.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/isa.hpp"

namespace empbayes::kernels {

inline constexpr std::size_t kMostLanes = 8;
inline constexpr std::size_t kTileRows = 8;
inline constexpr std::size_t kSpreadRows = 32;

struct Columns {
  const double* location;
  const double* scale;
  std::size_t count;
};

// Where rows add themselves to a scan: row i is `x[i]` errors from node `node[i]`, and the nodes
// are `step[i]` errors apart.
struct Spread {
  std::size_t count;
  std::int64_t node[kSpreadRows];
  double x[kSpreadRows];
  double step[kSpreadRows];
};

struct SolverKernels {
  std::size_t lanes;
  // f_i = sum_j p_j k_ij with no shift, in lanes of rows; and the same for one row, in lanes of
  // atoms.
  void (*mixture)(const double* z, const double* nu, std::size_t rows, const double* location,
                  const double* p, std::size_t atoms, double* f);
  double (*mixture_at)(double z, double nu, const double* location, const double* p,
                       std::size_t atoms);
  // sum_i w_i (log(f_i / nu_i) - shift_i)
  double (*log_likelihood)(const double* f, const double* nu, const double* shift, const double* w,
                           std::size_t rows);
  // Adds c_i exp(-x^2 / 2) and three derivatives (per node spacing) to four planes of nodes, at
  // least out to |x| = radius and at most kMostLanes nodes further.
  void (*spread)(const Spread& rows, const double* c, double radius, double* nodes,
                 std::size_t plane);
  // Sets shift_i so that the nearest column has exponent 0, sets f_i, and adds sum_i w_i k_ij / f_i
  // to d_j. `scratch` holds 3 * kMostLanes values per column.
  void (*column_gradient)(const double* z, const double* nu, const double* w, std::size_t rows,
                          Columns columns, const double* p, double* shift, double* f, double* d,
                          double* scratch);

  // A tile is kTileRows rows of k, row by row; its width is a multiple of `lanes`.
  void (*fill_tile)(const double* z, const double* nu, const double* shift, std::size_t rows,
                    Columns columns, double* tile);
  void (*tile_times)(const double* tile, std::size_t rows, std::size_t width, const double* p,
                     double* out);
  void (*add_tile_transposed_times)(const double* tile, std::size_t rows, std::size_t width,
                                    const double* c, double* out);
  // Adds sum_i c_i k_ij k_il to out[j * stride + l] for l >= j; a few entries with l < j change
  // too.
  void (*add_tile_gram)(const double* tile, std::size_t rows, std::size_t width, const double* c,
                        double* out, std::size_t stride);
};

EMPBAYES_DECLARE_KERNELS(SolverKernels, solver_kernels)

}  // namespace empbayes::kernels
