// A mixture by penalised maximum likelihood: EM, sped up by SQUAREM (Varadhan and Roland).
#pragma once

#include <span>

#include "joint/tiles.hpp"

namespace empbayes::joint {

struct Training {
  std::vector<const Tiles*> blocks;
  int threads;
  double patience;  // multiplies each effort: EM is slow where cells are missing by design
};

// Each covariance is drawn towards a multiple of its target, as if by `rows` more rows.
struct Penalty {
  double rows;
  std::vector<Vector> targets;  // one for each normal
  double mean_precision = 0.1;  // of each mean's prior, about 0
};

struct Effort {
  int cycles;        // of three passes each
  double tolerance;  // stop once a cycle gains less than this in the objective
};

// Of the estimates, but for a constant that depends on the rows alone.
double log_likelihood(const Training& rows, const Mixture& mixture);

Mixture improve(const Training& rows, Mixture mixture, const Penalty& penalty, Effort effort);

// Each normal becomes two, along its longest axis.
Mixture split(const Mixture& mixture);

}  // namespace empbayes::joint
