// One row with a t error, as a row with a normal error for each standard error that it may have.
#pragma once

#include <algorithm>
#include <array>

#include "kernels/student.hpp"

namespace empbayes::posterior {

class NodeRows {
 public:
  NodeRows(const kernels::PriorRows& rows, std::size_t row, const kernels::ErrorNodes& nodes)
      : nodes_(nodes) {
    const auto repeat = [&](const double* column, Column& to) {
      std::fill_n(to.begin(), nodes.count, column == nullptr ? 0.0 : column[row]);
    };
    repeat(rows.estimate, estimate_);
    repeat(rows.m, m_);
    repeat(rows.s, s_);
    repeat(rows.extra, extra_);
    repeat(rows.zero_odds, zero_odds_);
  }

  kernels::PriorRows rows() const {
    return {nodes_.count, estimate_.data(), nodes_.se,        m_.data(),
            s_.data(),    extra_.data(),    zero_odds_.data()};
  }

 private:
  using Column = std::array<double, kernels::kMostNodes>;

  const kernels::ErrorNodes& nodes_;
  Column estimate_, m_, s_, extra_, zero_odds_;
};

}  // namespace empbayes::posterior
