#include "model/true_errors.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/blocks.hpp"
#include "posterior/node_rows.hpp"

namespace empbayes {
namespace {

constexpr double kLeastChance = 1e-3;

// The nodes, with weights in proportion to their chances given the estimate.
kernels::ErrorNodes weighed_nodes(const RowPreparer& preparer, const Block& block, std::size_t i) {
  if (block.df == nullptr || std::isinf(block.df[i])) return {1, {block.se[i]}, {1.0}};
  const kernels::PriorRows rows{block.size, block.estimate, block.se,        block.m,
                                block.s,    block.extra,    block.zero_odds, block.df};
  kernels::ErrorNodes nodes;
  kernels::student().nodes(rows, i, nodes);
  const posterior::NodeRows copies(rows, i, nodes);
  const kernels::PriorRows own = copies.rows();
  std::int32_t prior[kernels::kMostNodes];
  std::fill_n(prior, nodes.count, block.prior[i]);
  double logs[kernels::kMostNodes];
  preparer.engine().moments(
      {own.size, own.estimate, own.se, own.m, own.s, own.extra, prior, own.zero_odds}, nullptr,
      nullptr, logs);
  const double top = *std::max_element(logs, logs + nodes.count);
  for (std::size_t j = 0; j < nodes.count; ++j) nodes.weight[j] *= std::exp(logs[j] - top);
  return nodes;
}

}  // namespace

TrueErrors true_errors(const RowPreparer& preparer, const Rows& rows) {
  preparer.require_lengths(rows);
  TrueErrors all;
  for_each_block(rows.se.size(), kCheapTask, 1, [&](std::size_t first, std::size_t size) {
    Workspace room;
    const Block block = preparer.prepare(rows, first, size, room);
    for (std::size_t i = 0; i < size; ++i) {
      kernels::ErrorNodes nodes = weighed_nodes(preparer, block, i);
      const std::span weights(nodes.weight, nodes.count);
      const double least = kLeastChance * std::accumulate(weights.begin(), weights.end(), 0.0);
      std::ranges::replace_if(weights, [least](double weight) { return weight < least; }, 0.0);
      const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
      for (std::size_t j = 0; j < nodes.count; ++j) {
        if (weights[j] == 0) continue;
        all.row.push_back(static_cast<std::int64_t>(first + i));
        all.se.push_back(nodes.se[j]);
        all.chance.push_back(weights[j] / total);
      }
    }
  });
  return all;
}

}  // namespace empbayes
