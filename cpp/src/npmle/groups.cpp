#include "npmle/groups.hpp"

#include <stdexcept>

#include "support/parallel.hpp"

namespace empbayes::solver {
namespace {

void check_groups(std::size_t given, std::size_t expected) {
  if (given != expected) throw std::invalid_argument("the groups changed between two passes");
}

}  // namespace

void GroupSums::merge(const GroupSums& other) {
  check_groups(other.groups.size(), groups.size());
  for (std::size_t g = 0; g < groups.size(); ++g) groups[g].merge(other.groups[g]);
}

GroupSums GroupPass::run(const GroupedRows& rows, int threads) const {
  check_groups(rows.groups(), groups.size());
  GroupSums sums{std::vector<PassSums>(groups.size())};
  // A large group shares its rows among the threads; small groups take a thread each.
  constexpr std::size_t kLarge = 50000;
  std::vector<std::size_t> small;
  for (std::size_t g = 0; g < groups.size(); ++g) {
    if (groups[g].kind == Pass::Kind::kNone) continue;
    if (rows.group(g).size() < kLarge) {
      small.push_back(g);
    } else {
      sums.groups[g] = groups[g].run(rows.group(g), threads);
    }
  }
  parallel_for(small.size(), threads, [&](std::size_t k) {
    sums.groups[small[k]] = groups[small[k]].run(rows.group(small[k]), threads);
  });
  return sums;
}

bool GroupSolver::done() const {
  return std::all_of(groups.begin(), groups.end(), [](const Solver& each) { return each.done(); });
}

GroupPass GroupSolver::pass() const {
  GroupPass all;
  all.groups.reserve(groups.size());
  for (const Solver& each : groups) all.groups.push_back(each.pass());
  return all;
}

void GroupSolver::absorb(const GroupSums& sums, int threads) {
  check_groups(sums.groups.size(), groups.size());
  parallel_for(groups.size(), threads, [&](std::size_t g) { groups[g].absorb(sums.groups[g]); });
}

}  // namespace empbayes::solver
