// Gathers rows' level sets, which arrive in any order, and gives them back in row order.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "kernels/lockstep.hpp"
#include "posterior/engine.hpp"
#include "posterior/expansion.hpp"

namespace empbayes::posterior {

// Beside a density a point mass outranks every point, so each enters a level set unless the data
// all but rule it out. Those ruled out hold at most this share of 1 - level.
inline constexpr double kRuledOutShare = 0.01;

// The posterior mass up to which each of `atoms` point masses is ruled out.
inline double ruled_out_mass(double level, std::size_t atoms) {
  return kRuledOutShare * (1.0 - level) / static_cast<double>(atoms);
}

class Pieces {
 public:
  explicit Pieces(std::size_t rows);

  // The intervals between pairs of `ends`, in the posterior's frame, and those of its atoms that
  // are heavier than `lightest`.
  void set(std::size_t row, const Expansion& post, std::span<const double> ends, double lightest);
  // False, and sets nothing, if the kernel skipped the row.
  bool set(std::size_t row, const kernels::Ends& ends);
  double length(std::size_t row) const;
  // A row that was never set is missing.
  Sets finish() const;

 private:
  std::size_t rows_;
  std::array<kernels::Window, kBlockRows> places_;
  std::vector<double> lower_, upper_;
};

}  // namespace empbayes::posterior
