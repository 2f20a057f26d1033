// The joint fit to all the groups, over rows in memory or in batches.
#pragma once

#include <memory>

#include "fit/dialogue.hpp"
#include "joint/sample.hpp"

namespace empbayes::joint {

// What is per column is laid out (groups, d).
struct Sums {
  std::vector<Spread> spreads;
  std::vector<Reservoir> reservoirs;
  std::vector<fitting::AllSums> columns;
  std::size_t d = 0;
  bool own_covariances = false;

  void merge(const Sums& other);
  void fields(const auto& visit) { visit(spreads, reservoirs, columns, d, own_covariances); }
};

// The first pass counts, the second samples, and all but the first serve the columns' own fits.
// If some se turn out to be computed from their estimates, all starts again on the links' scales.
struct Pass {
  int number = 0;
  std::size_t groups = 0;
  std::vector<Spread> spreads;
  std::vector<fitting::AllPasses> columns;
  std::vector<SeLink> links;  // (groups, d), or empty

  // The rows must have passed `require_good`.
  Sums run(const JointRows& batch, int threads) const;
  void fields(const auto& visit) { visit(number, groups, spreads, columns, links); }
};

// while (!done()) absorb(the merged sums of pass().run(batch) over the batches).
class Dialogue {
 public:
  // Without `error_correlation` it is estimated, unless each row has its own.
  Dialogue(std::vector<std::string> names, Description description, Vector error_correlation);
  Dialogue(const Dialogue&) = delete;

  void require_good(const JointRows& rows) const;
  bool done() const { return done_; }
  Pass pass() const;
  void absorb(Sums sums, int threads);
  JointModel finish(int threads);

 private:
  void start_columns();
  void finish_columns(int threads);
  Sample sample_of(std::size_t group) const;
  bool find_links(int threads);

  Definition model_;
  Vector error_correlation_;
  int passes_ = 0;
  bool done_ = false;
  std::vector<SeLink> links_;
  Sums seen_;
  std::vector<std::unique_ptr<fitting::Dialogue>> columns_;
};

}  // namespace empbayes::joint
