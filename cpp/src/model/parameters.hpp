// The numbers that score a row. Names and the record of the fit are in description.hpp.
#pragma once

#include <cstddef>
#include <vector>

#include "empbayes/prior.hpp"
#include "likelihood/counts.hpp"
#include "likelihood/noise.hpp"
#include "likelihood/se_link.hpp"
#include "model/moments.hpp"
#include "model/transform.hpp"

namespace empbayes {

struct Parameters {
  const Transform* transform = &kIdentity;  // never null
  std::vector<std::size_t> levels;  // per covariate: how many categories, or 0 if it is numeric
  // 0 for a model without groups. Groups past the fitted ones had no usable row and do not shrink.
  std::size_t group_labels = 0;
  std::vector<NoisePrior> noise;     // one per fitted group; empty if the fit had no df
  std::vector<SeLink> se_links;      // likewise; empty if no group's se comes from its estimate
  std::vector<EmpiricalNull> nulls;  // likewise; empty unless they were fitted
  bool version_1_df = false;         // rows with df are scored as version_1_df.hpp says
  Likelihood likelihood = Likelihood::kNormal;
  std::vector<PooledRates> pooled_rates;  // one per fitted group, for two arms
  Moments moments;
  std::vector<Prior> priors;       // (fitted groups, bins)
  std::vector<double> bin_breaks;  // (fitted groups, bins - 1) in log se; each starts a bin

  std::size_t groups() const { return moments.floor.size(); }
  std::size_t bins() const { return priors.size() / groups(); }
};

// m = 0 and s = 1.
Parameters known_prior(const Prior& prior);

// Throws std::invalid_argument, naming the fault, unless all parts are sound and agree.
void validate(const Parameters& parameters);
void validate(const SeLink& link);

}  // namespace empbayes
