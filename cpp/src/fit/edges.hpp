// Recognises a table of significant rows alone. Whatever the effects are, normal noise cannot make
// a sharp edge in |z|.
#pragma once

#include <optional>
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

  static EdgeSurvey of(std::span<const double> estimate, std::span<const double> se, double least);
  void merge(const EdgeSurvey& other);
  void fields(const auto& visit) { visit(complete, positive, sizes, spread, bins); }
};

// With df, rows may have been chosen by their t statistics or by their p-values.
struct Edges {
  EdgeSurvey own;
  EdgeSurvey normal;  // of the normal z-scores with the same p-values; empty without df

  static Edges of(std::span<const double> estimate, std::span<const double> se,
                  std::span<const double> df, const std::optional<Beyond>& given);
  void merge(const Edges& other);
  void fields(const auto& visit) { visit(own, normal); }
};

// A row was reported if it passed both of these.
struct Threshold {
  Beyond reported{};
  double tail = 0.5;  // the greatest p-value, on one side
};

// Each group's threshold: its own where that is beyond doubt, or else that of all the rows. If one
// is given, the rows only say whether it was on their p-values.
std::vector<Threshold> thresholds_of(std::span<const Edges> groups,
                                     const std::optional<Beyond>& given);

// Throws std::invalid_argument if a usable row falls short of the threshold by more than rounding.
// The error gives the row's number if the rows are `numbered` as the caller's are.
void require_reported(const Beyond& reported, const RowRule& rule, bool numbered);

}  // namespace empbayes::fitting
