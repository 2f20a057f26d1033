#include "fit/dialogue.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "fit/assemble.hpp"
#include "likelihood/beyond.hpp"
#include "support/parallel.hpp"
#include "support/require.hpp"

namespace empbayes::fitting {
namespace {

constexpr std::size_t kMostLevels = 1'000'000, kMostNumbers = 2000;
constexpr double kMostSlopes = 2e7;    // groups times the numbers and levels: the model holds each
constexpr double kMostProducts = 2e8;  // groups times numbers^2, and levels times numbers
constexpr std::size_t kLargeGroup = 200'000;  // its passes keep the threads busy by themselves

void require_size_within_limits(const Settings& settings, std::size_t groups) {
  const Design design(settings.levels);
  const std::size_t numbers = design.numbers.size();
  const std::size_t width = std::accumulate(design.levels.begin(), design.levels.end(), numbers);
  for (const std::size_t levels : design.levels) {
    require(levels <= kMostLevels,
            "a covariate has " + std::to_string(levels) + " categories; the limit is 1,000,000");
  }
  require(
      numbers <= kMostNumbers && 1.0 * numbers * std::max(groups * numbers, width) <= kMostProducts,
      "covariates hold " + std::to_string(numbers) +
          " numbers; the limits are 2,000, and "
          "200,000,000 for groups × numbers² and for levels × numbers");
  require(1.0 * groups * width <= kMostSlopes,
          "covariates have " + std::to_string(width) + " columns in all, and there are " +
              std::to_string(groups) + " groups; the limit is 20,000,000 for groups × all columns");
}

// Calls work(group, threads for it).
template <class Work>
void for_each_group(const SortedRows& batch, int threads, const Work& work) {
  std::vector<std::size_t> small;
  for (std::size_t g = 0; g + 1 < batch.offsets.size(); ++g) {
    if (batch.offsets.size() == 2 || batch.group(g).size() >= kLargeGroup) {
      work(g, threads);
    } else {
      small.push_back(g);
    }
  }
  parallel_for(small.size(), threads, [&](std::size_t task) { work(small[task], 1); });
}

// Whether the rows have a say in their threshold.
bool needs_edges(const std::optional<Beyond>& given, bool has_df) {
  return !given || (has_df && leaves_out_rows(*given));
}

std::vector<Edges> edges_of(const SortedRows& batch, const std::optional<Beyond>& given) {
  std::vector<Edges> edges;
  for (std::size_t g = 0; g + 1 < batch.offsets.size(); ++g) {
    const Sample rows = batch.group(g);
    edges.push_back(Edges::of(rows.estimate, rows.se, rows.df, given));
  }
  return edges;
}

// Options that say how the rows arose rule out a threshold that was not given.
Settings checked(Settings settings) {
  const bool linked = settings.se_from_estimate.value_or(false);
  const bool counted = settings.likelihood != Likelihood::kNormal;
  require(!counted || !(settings.has_df || settings.empirical_null ||
                        leaves_out_rows(settings.reported.value_or(Beyond{}))),
          "df, reported and empirical_null do not apply to counts");
  if (!settings.reported && (counted || linked || settings.empirical_null))
    settings.reported = Beyond{};
  if (!settings.reported) return settings;
  validate(*settings.reported);
  if (!leaves_out_rows(*settings.reported)) return settings;
  require(!linked, "reported cannot be combined with se_from_estimate");
  require(
      !settings.empirical_null,
      "reported cannot be combined with empirical_null: the rows that show the null are missing");
  return settings;
}

// The usable rows by group, with weights of mean 1 in each. Rows that need no change are not
// copied.
class UsableRows {
 public:
  UsableRows(const RowRule& rule, FitRecord& record) {
    const Rows& rows = rule.rows;
    const std::size_t size = rows.estimate.size();
    sorted.rows = {rows.estimate,      rows.se,    {}, rows.df, {}, rows.covariates,
                   rule.levels.size(), rows.counts};
    record.total = size;
    offsets_ = {0, static_cast<std::int64_t>(size)};
    if (!rows.group.empty() || !rule.weights.empty() || !rule.all_usable()) gather(rule, record);
    sorted.offsets = offsets_;
    std::adjacent_difference(offsets_.begin(), offsets_.end(), std::back_inserter(record.rows));
    record.rows.erase(record.rows.begin());
  }
  UsableRows(const UsableRows&) = delete;

  SortedRows sorted;

 private:
  void gather(const RowRule& rule, FitRecord& record) {
    const Rows& rows = rule.rows;
    std::vector<Use> uses(rows.estimate.size());
    rule.classify(uses);
    record.missing = std::ranges::count(uses, Use::kMissing);
    record.exact = std::ranges::count(uses, Use::kExact);
    record.uninformative = std::ranges::count(uses, Use::kUninformative);
    const auto group_of = [&](std::size_t row) { return rows.group.empty() ? 0 : rows.group[row]; };
    offsets_.assign(std::max<std::size_t>(rule.group_labels, 1) + 1, 0);
    for (std::size_t row = 0; row < uses.size(); ++row) {
      if (uses[row] == Use::kUsable) ++offsets_[group_of(row) + 1];
    }
    while (offsets_.size() > 2 && offsets_.back() == 0) offsets_.pop_back();
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());

    const std::size_t columns = rule.levels.size(), size = offsets_.back();
    estimate_ = se_ = Vector(size);
    covariates_.resize(size * columns);
    const std::size_t width = rows.counts.size() / std::max<std::size_t>(uses.size(), 1);
    counts_.resize(size * width);
    df_.resize(rows.df.empty() ? 0 : size);
    weight_.resize(rule.weights.empty() ? 0 : size);
    std::vector<std::int64_t> next = offsets_;
    for (std::size_t row = 0; row < uses.size(); ++row) {
      if (uses[row] != Use::kUsable) continue;
      const std::size_t to = next[group_of(row)]++;
      estimate_[to] = rows.estimate[row];
      se_[to] = rows.se[row];
      if (!df_.empty()) df_[to] = rows.df[row];
      std::copy_n(rows.covariates.data() + row * columns, columns,
                  covariates_.data() + to * columns);
      std::copy_n(rows.counts.data() + row * width, width, counts_.data() + to * width);
      if (!weight_.empty()) weight_[to] = rule.weights[row];
    }
    for (std::size_t g = 0; !weight_.empty() && g + 1 < offsets_.size(); ++g) {
      const std::span own(weight_.begin() + offsets_[g], weight_.begin() + offsets_[g + 1]);
      const double total = std::accumulate(own.begin(), own.end(), 0.0);
      for (double& weight : own) weight = weight / total * own.size();
    }
    sorted.rows = {estimate_, se_, weight_, df_, {}, covariates_, columns, counts_};
  }

  Vector estimate_, se_, weight_, df_, covariates_, counts_;
  std::vector<std::int64_t> offsets_;
};

}  // namespace

void AllSums::merge(const AllSums& other) {
  require_size("the sums' groups", other.groups.size(), groups.size());
  for (std::size_t g = 0; g < groups.size(); ++g) groups[g].merge(other.groups[g]);
  require_size("the sums' edges", other.edges.size(), edges.size());
  for (std::size_t g = 0; g < edges.size(); ++g) edges[g].merge(other.edges[g]);
}

AllSums AllPasses::run(const SortedRows& batch, int threads) const {
  require_size("offsets", batch.offsets.size(), groups.size() + 1);
  AllSums sums{std::vector<Sums>(groups.size())};
  if (reported) require_reported(*reported, {{batch.rows.estimate, batch.rows.se}}, false);
  if (needs_edges(reported, has_df)) sums.edges = edges_of(batch, reported);
  for_each_group(batch, threads, [&](std::size_t g, int own) {
    sums.groups[g] = groups[g].run(batch.group(g), own);
  });
  return sums;
}

Dialogue::Dialogue(Settings settings, std::size_t groups)
    : settings_(checked(std::move(settings))) {
  require_size_within_limits(settings_, groups);
  groups_.assign(groups, GroupFit(settings_));
  for (GroupFit& group : groups_) group.restrict_to({settings_.reported.value_or(Beyond{})});
}

bool Dialogue::done() const { return std::ranges::all_of(groups_, &GroupFit::done); }

AllPasses Dialogue::pass() const {
  AllPasses all;
  if (!started_) all.reported = settings_.reported;
  all.has_df = settings_.has_df;
  for (const GroupFit& group : groups_) all.groups.push_back(group.pass());
  return all;
}

void Dialogue::absorb(const AllSums& sums, int threads) {
  require_size("the sums' groups", sums.groups.size(), groups_.size());
  started_ = true;
  std::vector<Threshold> found = thresholds_of(sums.edges, settings_.reported);
  found.resize(groups_.size());
  parallel_for(groups_.size(), threads, [&](std::size_t g) {
    if (leaves_out_rows(found[g].reported))
      return groups_[g].restrict_to(found[g]);  // and start again
    groups_[g].absorb(sums.groups[g]);
  });
}

Outcome Dialogue::finish() {
  std::vector<GroupResult> results;
  results.reserve(groups_.size());
  for (GroupFit& group : groups_) results.push_back(group.finish());
  Outcome outcome;
  assemble(settings_, results, outcome.parameters, outcome.record);
  return outcome;
}

Outcome fit_in_memory(const RowRule& rows, const Settings& given, int threads) {
  const Settings settings = checked(given);
  if (settings.reported) require_reported(*settings.reported, rows, true);
  Outcome outcome;
  const UsableRows usable(rows, outcome.record);
  require(usable.sorted.rows.size() > 0,
          "no usable row among " + std::to_string(outcome.record.total));
  std::vector<GroupResult> results(outcome.record.rows.size());
  require_size_within_limits(settings, results.size());
  const std::vector<Threshold> reported =
      needs_edges(settings.reported, settings.has_df)
          ? thresholds_of(edges_of(usable.sorted, settings.reported), settings.reported)
          : std::vector(results.size(), Threshold{settings.reported.value_or(Beyond{})});
  for_each_group(usable.sorted, threads, [&](std::size_t g, int own) {
    GroupFit group(settings);
    group.restrict_to(reported[g]);
    while (!group.done()) group.absorb(group.pass().run(usable.sorted.group(g), own));
    results[g] = group.finish();
  });
  assemble(settings, results, outcome.parameters, outcome.record);
  return outcome;
}

}  // namespace empbayes::fitting
