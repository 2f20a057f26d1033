#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "posterior/arranged_prior.hpp"
#include "posterior/engine.hpp"
#include "posterior/region_rule.hpp"

namespace empbayes {

struct Engine::State {
  std::vector<posterior::ArrangedPrior> priors;

  // Made on first use.
  posterior::RegionRule& rule(std::size_t prior) {
    const std::scoped_lock lock(mutex_);
    rules_.resize(priors.size());
    if (!rules_[prior]) rules_[prior] = std::make_unique<posterior::RegionRule>(priors[prior]);
    return *rules_[prior];
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<posterior::RegionRule>> rules_;
};

}  // namespace empbayes
