// Choosing the default prior's form: how much to smooth the NPMLE, and whether it has exact zeros.
#pragma once

#include "npmle/cells.hpp"

namespace empbayes::solver {

struct Smoothing {
  double scale = 0.0;  // of every component
  bool with_null = false;
  // No data can tell exact zeros from very small effects. This share of the null's weight goes to
  // a normal around it, as wide as the data allow.
  double near_null_share = 0.0;
  double near_null_location = 0.0;
  double near_null_scale = 0.0;
  double typical_nu = 0.0;
  // Without a null in the fit: the mass to put there afterwards, where every row could be a zero.
  double doubt = 0.0;
};

// The cells' weights count rows. Exact zeros are considered if their shape is `with_null`.
Smoothing choose_smoothing(const Cells& cells);

}  // namespace empbayes::solver
