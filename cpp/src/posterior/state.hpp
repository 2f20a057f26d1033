#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "posterior/arranged_prior.hpp"
#include "posterior/engine.hpp"
#include "posterior/region_rule.hpp"

namespace empbayes {

struct Engine::State {
  std::vector<posterior::ArrangedPrior> priors;

  // Made on first use, for the row's prior with its log odds of zeros rounded to a quarter.
  posterior::RegionRule& rule(const Block& rows, std::size_t row);

 private:
  struct Rule;

  std::mutex mutex_;
  std::map<std::pair<std::size_t, long>, std::shared_ptr<Rule>> rules_;
};

}  // namespace empbayes
