// Chooses the trend, the penalty and the number of components by the density of held-out rows.
#pragma once

#include <array>

#include "joint/folds.hpp"

namespace empbayes::joint {

// One kind of mixture, fitted without each fold in turn.
struct Candidate {
  std::array<Mixture, kFolds> mixtures;
  std::array<Penalty, kFolds> penalties;
  std::array<double, kFolds> scores{};  // the log-likelihood of each fold

  double score() const;
};

// Leaves the folds standardised by the best trend.
Candidate search(Folds& folds);

struct Fitted {
  Mixture mixture;
  Penalty penalty;
};

// The same kind of mixture, fitted to all the rows.
Fitted fit_to_all(const Folds& folds, const Candidate& candidate);

}  // namespace empbayes::joint
