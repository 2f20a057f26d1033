// The matrix of k_i(a_j) for the points and a window of atoms, without its negligible entries.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <span>
#include <vector>

#include "npmle/gradient.hpp"

namespace empbayes::solver {

// A few neighbouring points, and the atoms [first_atom, end_atom) that matter to any of them.
struct Strip {
  std::size_t first_point;
  std::size_t points;
  std::size_t first_atom;
  std::size_t end_atom;
};

// Leaves out entries under exp(-depth) of the point's f.
std::vector<Strip> make_strips(const Domain& domain, const Atoms& atoms, const Points& points,
                               const Likelihoods& likelihoods, double depth);

// Its rows are the strips' points; its columns are the window's atoms.
class KernelMatrix {
 public:
  KernelMatrix(const Domain& domain, const Points& points, const Likelihoods& likelihoods)
      : domain_(domain), points_(points), likelihoods_(likelihoods) {}

  void fill(const Atoms& atoms, std::size_t first_atom, std::size_t end_atom,
            std::span<const Strip> strips);

  // Which point each row is.
  [[nodiscard]] const std::vector<std::size_t>& rows() const { return rows_; }

  [[nodiscard]] Eigen::ArrayXd times(const Eigen::VectorXd& p) const;
  [[nodiscard]] Eigen::VectorXd transposed_times(const Eigen::ArrayXd& c) const;
  // K' diag(c) K
  [[nodiscard]] Eigen::MatrixXd gram(const Eigen::ArrayXd& c) const;

 private:
  struct Tile {
    std::size_t first_row, rows, first_column, width, entry;
  };

  const Domain& domain_;
  const Points& points_;
  const Likelihoods& likelihoods_;
  Eigen::Index atoms_ = 0;
  std::vector<std::size_t> rows_;
  std::vector<Tile> tiles_;
  AlignedValues entries_;
  std::vector<double> location_;
  std::vector<double> scale_;
};

}  // namespace empbayes::solver
