// The default's fit to all the groups, over rows in memory or in batches.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fit/edges.hpp"
#include "fit/group_fit.hpp"
#include "likelihood/row_rule.hpp"
#include "model/definition.hpp"

namespace empbayes::fitting {

// Group g's rows are offsets[g] to offsets[g + 1] - 1.
struct SortedRows {
  Sample rows;
  std::span<const std::int64_t> offsets;

  Sample group(std::size_t g) const { return rows.part(offsets[g], offsets[g + 1]); }
};

struct AllSums {
  std::vector<Sums> groups;
  std::vector<Edges> edges{};  // if they were asked for

  void merge(const AllSums& other);
  void fields(const auto& visit) { visit(groups, edges); }
};

struct AllPasses {
  std::vector<Pass> groups;
  std::optional<Beyond> reported = Beyond{};  // to check and survey the rows by, at first
  bool has_df = false;

  AllSums run(const SortedRows& batch, int threads) const;
  void fields(const auto& visit) { visit(groups, reported, has_df); }
};

struct Outcome {
  Parameters parameters;
  FitRecord record;
};

// while (!done()) absorb(the merged sums of pass().run(batch) over the batches).
class Dialogue {
 public:
  Dialogue(Settings settings, std::size_t groups);
  Dialogue(const Dialogue&) = delete;

  bool done() const;
  AllPasses pass() const;
  void absorb(const AllSums& sums, int threads);
  // The record's counts of rows are left to the caller.
  Outcome finish();

 private:
  Settings settings_;
  std::vector<GroupFit> groups_;
  bool started_ = false;
};

// The same dialogue over the usable ones of these rows, which have no fault.
Outcome fit_in_memory(const RowRule& rows, const Settings& settings, int threads);

}  // namespace empbayes::fitting
