// The rule of kernels/student.hpp, for one row in each lane.
#pragma once

#include "kernels/simd/conjugate.hpp"
#include "kernels/student.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {

// A lane's nodes depend on that lane alone: past its last one, its weights are 0.
struct StudentNodes {
  static constexpr double kDepth = 10.0;    // in log density, of the ends of u's range
  static constexpr double kRarest = 20.0;   // errors less likely than exp(-this) get no more nodes
  static constexpr double kFewestDf = 0.2;  // with fewer the nodes would end long before the mass

  // `square` is the largest squared error to explain, over scale^2.
  StudentNodes(Vec df, Vec square) {
    const Vec half = Vec(0.5) * xsimd::max(df, Vec(kFewestDf)), per_half = Vec(1.0) / half;
    const Vec root = xsimd::sqrt(Vec(2 * kDepth) * per_half);
    const Vec step = Vec(1.0) / xsimd::sqrt(fma(Vec(0.5), half, Vec(1.4)));
    const Vec beyond =
        xsimd::min(xsimd::log(fma(xsimd::min(square, Vec(1e100)), Vec(0.5) * per_half, Vec(1.0))),
                   Vec(kRarest) * per_half);
    const Vec last = -(fma(Vec(0.6 * kDepth), per_half, root) + beyond);
    const Vec ratio = exp_clamped(-step), per_ratio = Vec(1.0) / ratio;
    Vec u = root / fma(root, Vec(1 / 5.5), Vec(1.0));
    Vec precision = exp_clamped(u), variance = Vec(1.0) / precision, total(0.0);
    for (; count < kMostNodes && xsimd::any(u >= last); ++count) {
      factor[count] = variance;
      weight[count] = select(u >= last, exp_clamped(half * (u + (Vec(1.0) - precision))), Vec(0.0));
      total += weight[count];
      u -= step;
      precision *= ratio;
      variance *= per_ratio;
    }
    const Vec per_total = Vec(1.0) / total;
    for (std::size_t j = 0; j < count; ++j) weight[j] *= per_total;
  }

  // The error may have to reach the middle of the prior, or 0.
  StudentNodes(const RowLanes& row, Vec df)
      : StudentNodes(df, xsimd::max(row.estimate * row.estimate,
                                    (row.estimate - row.m) * (row.estimate - row.m)) /
                             row.noise) {}

  // A normal error.
  StudentNodes() : count(1) { factor[0] = weight[0] = Vec(1.0); }

  std::size_t count = 0;
  Vec factor[kMostNodes], weight[kMostNodes];  // the factor is on scale^2
};

}  // namespace empbayes::kernels::EMPBAYES_ISA
