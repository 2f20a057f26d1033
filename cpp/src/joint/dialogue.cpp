#include "joint/dialogue.hpp"

#include <algorithm>

#include "fit/describe.hpp"
#include "joint/group_fit.hpp"
#include "joint/links.hpp"
#include "model/row_preparer.hpp"
#include "support/parallel.hpp"
#include "support/require.hpp"

namespace empbayes::joint {
namespace {

constexpr std::size_t kMostColumnFits = 100'000;  // groups times columns

fitting::AllSums run_column(const fitting::AllPasses& pass, const JointRows& batch,
                            const Indexes& group, std::size_t j) {
  const std::size_t width = group.empty() ? 0 : batch.covariates.size() / row_count(batch);
  Vector estimate, se, covariates;
  estimate.reserve(group.size());
  se.reserve(group.size());
  for (const std::size_t row : group) {
    if (!is_usable(batch, row, j)) continue;
    estimate.push_back(batch.estimate[row * batch.columns + j]);
    se.push_back(se_at(batch, row, j));
    const auto own = batch.covariates.subspan(row * width, width);
    covariates.insert(covariates.end(), own.begin(), own.end());
  }
  const std::int64_t offsets[] = {0, static_cast<std::int64_t>(se.size())};
  fitting::SortedRows column{};
  column.rows.estimate = estimate;
  column.rows.se = se;
  column.rows.covariates = covariates;
  column.rows.columns = width;
  column.offsets = offsets;
  return pass.run(column, 1);
}

}  // namespace

void Sums::merge(const Sums& other) {
  require(other.spreads.size() == spreads.size() && other.columns.size() == columns.size() &&
              other.reservoirs.size() == reservoirs.size(),
          "the sums must be of one pass");
  for (std::size_t k = 0; k < spreads.size(); ++k) spreads[k].merge(other.spreads[k]);
  for (std::size_t g = 0; g < reservoirs.size(); ++g) reservoirs[g].merge(other.reservoirs[g], d);
  for (std::size_t k = 0; k < columns.size(); ++k) columns[k].merge(other.columns[k]);
}

Sums Pass::run(const JointRows& given, int threads) const {
  const std::size_t d = given.columns;
  const std::vector<Scale> scales(links.begin(), links.end());
  std::optional<StabilisedRows> stabilised;
  if (!scales.empty()) {
    require_size("the links", links.size(), groups * d);
    stabilised.emplace(given, [&](std::size_t g) { return std::span(scales).subspan(g * d, d); });
  }
  const JointRows& batch = stabilised ? stabilised->rows : given;
  const std::vector<Indexes> rows = rows_by_group(batch, groups);
  Sums sums{{}, {}, std::vector<fitting::AllSums>(columns.size()), d, !batch.error_cov.empty()};
  sums.spreads.resize(number == 0 ? groups * d : 0);
  sums.reservoirs.resize(number == 1 ? groups : 0);
  for (std::size_t g = 0; number == 0 && g < groups; ++g) {
    for (const std::size_t row : rows[g]) {
      for (std::size_t j = 0; j < d; ++j) {
        if (is_usable(batch, row, j))
          sums.spreads[g * d + j].merge({1, batch.estimate[row * d + j]});
      }
    }
  }
  parallel_for(sums.reservoirs.size(), threads, [&](std::size_t g) {
    sums.reservoirs[g] = Reservoir::of(batch, rows[g], {&spreads[g * d], d});
  });
  parallel_for(columns.size(), threads, [&](std::size_t k) {
    if (columns[k].groups.empty()) return;
    sums.columns[k] = run_column(columns[k], batch, rows[k / d], k % d);
  });
  return sums;
}

Dialogue::Dialogue(std::vector<std::string> names, Description description,
                   Vector error_correlation)
    : error_correlation_(std::move(error_correlation)) {
  const std::size_t d = names.size();
  model_.names = column_names(std::move(names), d);
  model_.layout = make_layout(std::move(description));
  const std::size_t groups = std::max<std::size_t>(model_.layout.group_labels().size(), 1);
  require(groups * d <= kMostColumnFits,
          "groups times columns must be at most 100,000; got " + std::to_string(groups * d));
  model_.groups.resize(groups);
  if (!error_correlation_.empty()) require_correlation(error_correlation_, d);
}

void Dialogue::require_good(const JointRows& rows) const {
  const Parameters& layout = model_.layout.preparer().parameters();
  joint::require_good(rows, model_.names, layout.levels, layout.group_labels, false);
}

Pass Dialogue::pass() const {
  Pass next{passes_, model_.groups.size(), seen_.spreads, {}, links_};
  for (const auto& fit : columns_) {
    next.columns.push_back(fit->done() ? fitting::AllPasses{} : fit->pass());
  }
  return next;
}

void Dialogue::start_columns() {
  const std::size_t d = model_.names.size();
  const fitting::Settings settings = fitting::settings_for(model_.layout.description());
  const std::vector<std::string>& labels = model_.layout.group_labels();
  require_size("the sums", seen_.spreads.size(), model_.groups.size() * d);
  for (std::size_t k = 0; k < seen_.spreads.size(); ++k) {
    if (seen_.spreads[k].count == 0) {
      throw std::invalid_argument("column '" + model_.names[k % d] + "' has no usable cell" +
                                  (labels.empty() ? "" : " in group '" + labels[k / d] + "'") +
                                  ": each is missing, or has an se of 0 or infinity");
    }
    fitting::Settings own = settings;
    // A scale moves 0, and so any edge in z.
    if (!links_.empty() && links_[k].active()) own.reported = Beyond{};
    columns_.push_back(std::make_unique<fitting::Dialogue>(std::move(own), 1));
  }
}

void Dialogue::absorb(Sums sums, int threads) {
  require_size("the sums", sums.columns.size(), columns_.size());
  parallel_for(columns_.size(), threads, [&](std::size_t k) {
    if (!columns_[k]->done()) columns_[k]->absorb(sums.columns[k], 1);
  });
  if (passes_ == 0) {
    seen_ = std::move(sums);
    start_columns();
  } else if (passes_ == 1) {
    seen_.reservoirs = std::move(sums.reservoirs);
  }
  if (++passes_ < 2 || !std::ranges::all_of(columns_, [](const auto& fit) { return fit->done(); }))
    return;
  finish_columns(threads);
  done_ = !links_.empty() || !find_links(threads);
  if (done_) return;
  passes_ = 0;
  seen_ = {};
}

Sample Dialogue::sample_of(std::size_t group) const {
  const std::size_t d = model_.names.size();
  return {seen_.reservoirs[group], {&seen_.spreads[group * d], d}, seen_.own_covariances};
}

bool Dialogue::find_links(int threads) {
  const std::size_t d = model_.names.size();
  links_.resize(model_.groups.size() * d);
  parallel_for(model_.groups.size(), threads, [&](std::size_t g) {
    const Sample sample = sample_of(g);
    if (sample.weights.size() < kFewestRows) return;
    std::ranges::copy(links_of(sample.rows, model_.groups[g].columns, error_correlation_),
                      &links_[g * d]);
  });
  if (std::ranges::none_of(links_, &SeLink::active)) links_.clear();
  return !links_.empty();
}

void Dialogue::finish_columns(int threads) {
  const std::size_t d = model_.names.size();
  Description description;
  description.method = "close";
  description.covariates = model_.layout.description().covariates;
  for (GroupPrior& group : model_.groups) group.columns.resize(d);
  parallel_for(columns_.size(), threads, [&](std::size_t k) {
    model_.groups[k / d].columns[k % d] =
        Model(empbayes::Definition{description, columns_[k]->finish().parameters});
  });
  columns_.clear();
}

JointModel Dialogue::finish(int threads) {
  require(done(), "the fit needs more passes");
  const std::size_t d = model_.names.size(), groups = model_.groups.size();
  const bool many = groups > 3;  // enough to keep the threads busy
  parallel_for(groups, many ? threads : 1, [&](std::size_t g) {
    const auto links = links_.empty() ? std::span<SeLink>() : std::span(links_).subspan(g * d, d);
    model_.groups[g].error_correlation = error_correlation_;
    if (fit_group(sample_of(g), links, model_.groups[g], many ? 1 : threads)) return;
    const std::vector<std::string>& labels = model_.layout.group_labels();
    throw std::invalid_argument(
        "error_correlation cannot be estimated from " +
        (labels.empty() ? "these rows" : "the rows of group '" + labels[g] + "'") +
        ": correlated errors and correlated effects fit them equally well. That takes many rows "
        "whose se vary, or whose effects are zero. Give the correlation, which for means is that "
        "of "
        "the subjects' own values within a unit");
  });
  return JointModel(model_);
}

}  // namespace empbayes::joint

namespace empbayes {

JointModel fit_joint(const JointRows& rows, const JointOptions& options) {
  std::vector<std::string> names = joint::column_names(options.names, rows.columns);
  const std::size_t size = joint::row_count(rows);
  require(size > 0, "no usable row: estimate and se are empty");
  require(options.threads >= 0,
          "threads must not be negative; got " + std::to_string(options.threads));
  require(options.estimate_error_correlation ==
              (rows.error_correlation.empty() && rows.error_cov.empty()),
          "one of error_correlation, error_cov and estimate_error_correlation is required");
  const Rows design{
      .se = rows.estimate.first(size), .covariates = rows.covariates, .group = rows.group};
  joint::Dialogue dialogue(std::move(names),
                           fitting::describe(design, {.covariates = options.covariates,
                                                      .group_labels = options.group_labels}),
                           {rows.error_correlation.begin(), rows.error_correlation.end()});
  dialogue.require_good(rows);
  while (!dialogue.done()) {
    dialogue.absorb(dialogue.pass().run(rows, options.threads), options.threads);
  }
  return dialogue.finish(options.threads);
}

}  // namespace empbayes
