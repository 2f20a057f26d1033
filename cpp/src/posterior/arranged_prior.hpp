// A prior in the form that the kernels read.
#pragma once

#include <vector>

#include "empbayes/prior.hpp"
#include "kernels/mixture.hpp"

namespace empbayes::posterior {

// Drops components of weight 0, merges equal ones, and sorts the rest into families by scale.
class ArrangedPrior {
 public:
  explicit ArrangedPrior(const Prior& prior);
  ArrangedPrior(const ArrangedPrior&) = delete;  // the families point into this object's arrays
  ArrangedPrior(ArrangedPrior&&) = default;

  bool flat() const { return families_.empty() && null_mass_ == 0.0; }
  const kernels::Mixture& mixture() const { return mixture_; }
  const std::vector<kernels::Family>& families() const { return families_; }
  double null_mass() const { return null_mass_; }            // exactly at 0
  double zero_share() const { return mixture_.zero_share; }  // at 0 or near it
  // The same prior, with `shift` added to the log odds of that share.
  Prior with_zero_odds(double shift) const;

 private:
  std::vector<double> locations_;
  std::vector<double> log_weights_;
  std::vector<kernels::Family> families_;
  double null_mass_;
  kernels::Mixture mixture_{};
};

}  // namespace empbayes::posterior
