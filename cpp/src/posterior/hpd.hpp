// Highest posterior density sets: one threshold per row.
#pragma once

#include <span>
#include <vector>

#include "posterior/landscape.hpp"
#include "posterior/pieces.hpp"

namespace empbayes::posterior {

class HpdFinder {
 public:
  explicit HpdFinder(double level);
  // Sets the row's pieces. Clears the masses of the atoms that stay outside.
  void find(std::size_t row, Expansion& post, Pieces& pieces);

 private:
  double take_atoms(Expansion& post);
  std::span<const double> ends_leaving(const Expansion& post, double outside);

  double level_, half_width_;
  Landscape landscape_;
  std::vector<Atom*> heaviest_;
  double normal_ends_[2] = {};
};

// The least level at which a row's highest density set holds t. `post` has every term.
double hpd_level(const Expansion& post, double t);

}  // namespace empbayes::posterior
