// Recognises a table of significant rows alone. Whatever the effects are, normal noise cannot make
// a sharp edge in |z|.
#pragma once

#include <span>
#include <vector>

#include "empbayes/fit.hpp"
#include "fit/edge_source.hpp"
#include "likelihood/row_rule.hpp"

namespace empbayes::fitting {

// The sizes of some rows' z-scores, or nothing once one is too small to have been called
// significant.
struct EdgeSurvey {
  struct Bin {
    double z, rows;  // its lower end
  };

  // The estimates' mean by precision, and their squared z-scores about it.
  struct Spread {
    double precision = 0, mean = 0, squares = 0;
    void merge(const Spread& other);
  };

  bool complete = false;
  double positive = 0;
  SizeSums sizes;
  Spread spread;
  std::vector<Bin> bins;  // those with rows, in order

  static EdgeSurvey of(std::span<const double> estimate, std::span<const double> se);
  void merge(const EdgeSurvey& other);
  void fields(const auto& visit) { visit(complete, positive, sizes, spread, bins); }
};

// Each group's threshold: its own where that is beyond doubt, or else that of all the rows.
std::vector<Beyond> thresholds_of(std::span<const EdgeSurvey> groups);

// Throws std::invalid_argument if a usable row falls short of the threshold by more than rounding.
// The error gives the row's number if the rows are `numbered` as the caller's are.
void require_reported(const Beyond& reported, const RowRule& rule, bool numbered);

}  // namespace empbayes::fitting
