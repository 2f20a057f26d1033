// A block's cells in standard units, z = (estimate - m) / s, laid out for the kernels.
#pragma once

#include <memory>
#include <span>

#include "joint/cells.hpp"
#include "kernels/joint.hpp"

namespace empbayes::joint {

// Memory for the kernels' vectors, aligned for the widest, and not initialised.
class Lanes {
 public:
  explicit Lanes(std::size_t vectors);
  double* data() const { return data_; }

 private:
  std::unique_ptr<double[]> memory_;
  double* data_;
};

// A mixture as the kernels read it. The mixture must outlive this.
class MixtureView {
 public:
  explicit MixtureView(const Mixture& mixture);
  kernels::JointMixture get() const;

 private:
  const Mixture& mixture_;
  Vector log_weights_;
};

struct Place {
  double m, s, extra;
  bool pinned = false;    // se is so far below s that no prior moves the estimate
  double doubt_in_s = 0;  // its variance over its square, for a missing cell whose se is a guess
};

class Tiles {
 public:
  // `correlation`, which must outlive this, serves unless each row has its own. `weights` is empty,
  // or has one for each of the cells' rows.
  Tiles(const Cells& cells, const GroupPrior& prior, std::span<const double> correlation,
        std::span<const double> weights = {});

  const kernels::JointTiles& view() const { return view_; }
  const Place& place(std::size_t i, std::size_t j) const { return places_[i * view_.d + j]; }
  // Added to the kernels' log-likelihood, it gives that of the estimates.
  double log_jacobian() const { return log_jacobian_; }

 private:
  kernels::JointTiles view_;
  Lanes values_;
  std::vector<Place> places_;
  double log_jacobian_ = 0;
};

}  // namespace empbayes::joint
