#include "model/scoring.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>
#include <vector>

#include "model/blocks.hpp"
#include "support/require.hpp"

namespace empbayes {
namespace {

// Null for an output that was not asked for.
template <class T>
T* from(std::span<T> output, std::size_t first) {
  return output.empty() ? nullptr : output.data() + first;
}

void require_lengths(const Outputs& outputs, std::size_t rows) {
  const std::pair<std::string_view, std::size_t> sizes[] = {
      {"outputs.mean", outputs.mean.size()},
      {"outputs.sd", outputs.sd.size()},
      {"outputs.log_marginal", outputs.log_marginal.size()},
      {"outputs.lower", outputs.lower.size()},
      {"outputs.upper", outputs.upper.size()},
      {"outputs.prob_positive", outputs.prob_positive.size()},
      {"outputs.lfsr", outputs.lfsr.size()},
      {"outputs.status", outputs.status.size()}};
  for (const auto& [name, size] : sizes) {
    if (size != 0) require_size(name, size, rows);
  }
}

bool wants_interval(const Outputs& outputs) {
  return !outputs.lower.empty() || !outputs.upper.empty();
}

void write_block(const BackTransformer& engine, const Block& block, std::size_t first,
                 const Outputs& outputs, double level) {
  if (!outputs.mean.empty() || !outputs.sd.empty() || !outputs.log_marginal.empty()) {
    engine.moments(block, from(outputs.mean, first), from(outputs.sd, first),
                   from(outputs.log_marginal, first));
  }
  if (wants_interval(outputs)) {
    engine.interval(block, level, from(outputs.lower, first), from(outputs.upper, first));
  }
  if (outputs.prob_positive.empty() && outputs.lfsr.empty()) return;
  double nulls[kBlockRows];
  std::fill_n(nulls, block.size, engine.null());
  if (!outputs.prob_positive.empty()) {
    engine.evaluate(Summary::kSf, block, nulls, &outputs.prob_positive[first]);
  }
  if (!outputs.lfsr.empty()) {
    engine.evaluate(Summary::kSmallerSide, block, nulls, &outputs.lfsr[first]);
  }
}

Sets concatenate(std::vector<Sets>& parts, std::size_t rows) {
  std::size_t pieces = 0;
  for (const Sets& part : parts) pieces += part.lower.size();
  Sets whole;
  whole.offsets.reserve(rows + 1);
  whole.lower.reserve(pieces);
  whole.upper.reserve(pieces);
  for (Sets& part : parts) {
    const std::int64_t before = whole.offsets.back();
    for (std::size_t i = 1; i < part.offsets.size(); ++i) {
      whole.offsets.push_back(before + part.offsets[i]);
    }
    whole.lower.insert(whole.lower.end(), part.lower.begin(), part.lower.end());
    whole.upper.insert(whole.upper.end(), part.upper.begin(), part.upper.end());
    part = {};
  }
  return whole;
}

}  // namespace

Scoring::Scoring(const RowPreparer& preparer, const Rows& rows, int threads)
    : preparer_(preparer), engine_(preparer.engine()), rows_(rows), threads_(threads) {
  if (threads < 0) {
    throw std::invalid_argument("threads must not be negative; got " + std::to_string(threads));
  }
  preparer.require_lengths(rows);
}

Scoring Scoring::unseen() const {
  Scoring copy = *this;
  copy.unseen_ = true;
  return copy;
}

// Calls work(block, first row, workspace).
template <class Work>
void Scoring::for_each(std::size_t task_rows, const Work& work) const {
  for_each_block(size(), task_rows, threads_, [&](std::size_t first, std::size_t count) {
    Workspace room;
    Block block = preparer_.prepare(rows_, first, count, room);
    if (unseen_) {
      std::fill_n(room.se, block.size, HUGE_VAL);
      block.se = room.se;
      block.df = nullptr;
    }
    work(block, first, room);
  });
}

// Calls work(block, first row, the block's arguments).
template <class Work>
void Scoring::for_each_at(In argument, const char* name, const Work& work) const {
  const bool shared = argument.size() == 1;
  if (!shared) require_size(name, argument.size(), size());
  double repeated[kBlockRows];
  if (shared) std::fill_n(repeated, std::min(size(), kBlockRows), argument[0]);
  for_each(kCostlyTask, [&](const Block& block, std::size_t first, Workspace&) {
    work(block, first, shared ? repeated : &argument[first]);
  });
}

std::size_t Scoring::write(const Outputs& outputs, double level) const {
  require_lengths(outputs, size());
  require_level(level);
  std::atomic<std::size_t> unusable{0};
  const auto work = [&](const Block& block, std::size_t first, Workspace& room) {
    write_block(engine_, block, first, outputs, level);
    if (room.unusable > 0) unusable += room.unusable;
    if (outputs.status.empty()) return;
    for (std::size_t i = 0; i < block.size; ++i) {
      outputs.status[first + i] = room.unusable > 0 ? room.status[i] : Status::kOk;
    }
  };
  for_each(wants_interval(outputs) ? kCostlyTask : kCheapTask, work);
  return unusable;
}

void Scoring::prior_moments(double* m, double* s, double* extra) const {
  for_each(kCheapTask, [&](const Block& block, std::size_t first, Workspace& room) {
    std::copy_n(room.m, block.size, m + first);
    std::copy_n(block.s, block.size, s + first);
    std::copy_n(room.extra, block.size, extra + first);
  });
}

void Scoring::evaluate(Summary summary, In argument, double* out) const {
  const bool quantile = summary == Summary::kQuantile;
  if (quantile) require_probabilities(argument);
  for_each_at(argument, quantile ? "q" : "t",
              [&](const Block& block, std::size_t first, const double* values) {
                engine_.evaluate(summary, block, values, out + first);
              });
}

void Scoring::tails(In t, double* below, double* at, double* above) const {
  for_each_at(t, "t", [&](const Block& block, std::size_t first, const double* values) {
    engine_.tails(block, values, below + first, at + first, above + first);
  });
}

void Scoring::partial_means(In t, double* shortfall, double* excess) const {
  for_each_at(t, "t", [&](const Block& block, std::size_t first, const double* values) {
    engine_.partial_means(block, values, shortfall + first, excess + first);
  });
}

void Scoring::sample(std::size_t draws, In uniform, In normal, bool from_prior,
                     double* theta) const {
  require_size("uniform", uniform.size(), size() * draws);
  require_size("normal", normal.size(), size() * draws);
  const Scoring rows = from_prior ? unseen() : *this;
  rows.for_each(kCostlyTask, [&](const Block& block, std::size_t first, Workspace&) {
    const std::size_t start = first * draws;
    engine_.sample(block, draws, uniform.data() + start, normal.data() + start, theta + start);
  });
}

Sets Scoring::level_sets(SetKind kind, double level) const {
  require_level(level);
  std::vector<Sets> parts((size() + kBlockRows - 1) / kBlockRows);
  for_each(kCostlyTask, [&](const Block& block, std::size_t first, Workspace&) {
    parts[first / kBlockRows] = engine_.level_sets(kind, block, level);
  });
  return concatenate(parts, size());
}

void Scoring::expected_region_length(double level, double* length) const {
  require_level(level);
  for_each(kCostlyTask, [&](const Block& block, std::size_t first, Workspace&) {
    engine_.expected_region_length(block, level, length + first);
  });
}

void require_probabilities(std::span<const double> q) {
  const auto bad = std::find_if(q.begin(), q.end(), [](double p) { return p < 0 || p > 1; });
  if (bad == q.end()) return;
  const std::string where =
      q.size() == 1 ? "got " : "row " + std::to_string(bad - q.begin()) + " is ";
  throw std::invalid_argument("q must be from 0 to 1; " + where + number_text(*bad));
}

void svalues(std::span<const double> lfsr, double* out) {
  std::vector<std::pair<double, std::size_t>> sorted;
  sorted.reserve(lfsr.size());
  for (std::size_t row = 0; row < lfsr.size(); ++row) {
    out[row] = lfsr[row];
    if (!std::isnan(lfsr[row])) sorted.emplace_back(lfsr[row], row);
  }
  std::sort(sorted.begin(), sorted.end(),
            [](const auto& a, const auto& b) { return a.first < b.first; });
  double sum = 0.0;
  for (std::size_t first = 0, end = 0; first < sorted.size(); first = end) {
    const double tied = sorted[first].first;
    while (end < sorted.size() && sorted[end].first == tied) ++end;
    sum += tied * static_cast<double>(end - first);
    const double mean = std::min(sum / static_cast<double>(end), tied);
    for (std::size_t k = first; k < end; ++k) out[sorted[k].second] = mean;
  }
}

}  // namespace empbayes
