#include "joint/scoring.hpp"

#include <algorithm>
#include <numeric>

#include "support/parallel.hpp"
#include "support/require.hpp"

namespace empbayes::joint {
namespace {

constexpr double kLightest = 1e-18;  // of a term that the engine sees
constexpr std::size_t kBlockValues = std::size_t{1} << 21U;

std::vector<Prior> as_priors(std::size_t size,
                             const std::function<std::vector<Normal>(std::size_t)>& terms_of) {
  std::vector<Prior> priors(size);
  for (std::size_t i = 0; i < size; ++i) {
    const std::vector<Normal> terms = terms_of(i);
    priors[i].weights.reserve(terms.size());
    priors[i].locations.reserve(terms.size());
    priors[i].scales.reserve(terms.size());
    for (const Normal& term : terms) {
      if (term.weight < kLightest) continue;
      priors[i].weights.push_back(term.weight);
      priors[i].locations.push_back(term.mean);
      priors[i].scales.push_back(std::sqrt(term.variance));
    }
  }
  return priors;
}

void write_column(const Law& law, std::size_t j, const JointOutputs& to, double level) {
  const Cells& cells = law.cells();
  const auto put = [&](std::span<double> output, std::size_t i, double value) {
    if (!output.empty()) output[cells.indexes[i] * cells.rows.columns + j] = value;
  };
  for (std::size_t i = 0; i < cells.size() && !(to.mean.empty() && to.sd.empty()); ++i) {
    const Normal moments = law.moments(i, j);
    put(to.mean, i, moments.mean);
    put(to.sd, i, std::sqrt(moments.variance));
  }
  if (!to.prob_positive.empty() || !to.lfsr.empty() || !to.lfdr.empty()) {
    std::size_t i = 0;
    for (const Sides& sides : law.sides(j)) {
      put(to.prob_positive, i, sides.above);
      put(to.lfsr, i, std::min(sides.below, sides.above) + sides.at);
      put(to.lfdr, i++, sides.at);
    }
  }
  if (to.lower.empty() && to.upper.empty()) return;
  const ScalarLaws laws(cells.size(), [&](std::size_t i) { return law.marginal(i, j); });
  double lower[kBlockRows], upper[kBlockRows];
  laws.engine.interval(laws.block, level, lower, upper);
  for (std::size_t i = 0; i < cells.size(); ++i) {
    put(to.lower, i, lower[i]);
    put(to.upper, i, upper[i]);
  }
}

}  // namespace

ScalarLaws::ScalarLaws(std::size_t size,
                       const std::function<std::vector<Normal>(std::size_t)>& terms_of)
    : engine(as_priors(size, terms_of)),
      zeros_(size),
      ones_(size, 1.0),
      infinite_(size, HUGE_VAL),
      codes_(size) {
  std::iota(codes_.begin(), codes_.end(), 0);
  block.size = size;
  block.estimate = block.m = block.extra = zeros_.data();
  block.se = infinite_.data();
  block.s = ones_.data();
  block.prior = codes_.data();
}

Scoring::Scoring(const Definition& model, const JointRows& rows, int threads)
    : model_(model), rows_(rows), threads_(threads) {
  require(threads >= 0, "threads must not be negative; got " + std::to_string(threads));
  const Parameters& layout = model.layout.preparer().parameters();
  require_good(rows, model.names, layout.levels, layout.group_labels, true);
  groups_ = rows_by_group(rows, model.groups.size());
  for (std::size_t g = 0; g < groups_.size(); ++g) {
    require(size() == 0 || !rows.error_cov.empty() || !correlation(g).empty(),
            "error_correlation or error_cov is required: the model holds no correlation of errors");
  }
  if (std::ranges::all_of(model.groups, [](const GroupPrior& g) { return g.scales.empty(); }))
    return;
  stabilised_ = std::make_shared<StabilisedRows>(
      rows, [&](std::size_t g) { return std::span(model.groups[g].scales); });
}

std::span<const double> Scoring::correlation(std::size_t group) const {
  if (!rows_.error_correlation.empty()) return rows_.error_correlation;
  return model_.groups[group].error_correlation;
}

void Scoring::for_each(bool covariances, const std::function<void(const Law&)>& work) const {
  std::vector<std::pair<std::size_t, std::span<const std::size_t>>> blocks;
  for (std::size_t g = 0; g < groups_.size(); ++g) {
    const std::size_t values = covariances ? model_.groups[g].mixture.covariances.size() : 1;
    const std::size_t step = std::clamp<std::size_t>(kBlockValues / values, 8, kBlockRows);
    const std::span<const std::size_t> rows = groups_[g];
    for (std::size_t first = 0; first < rows.size(); first += step) {
      blocks.emplace_back(g, rows.subspan(first, std::min(step, rows.size() - first)));
    }
  }
  parallel_for(blocks.size(), threads_, [&](std::size_t task) {
    const GroupPrior& prior = model_.groups[blocks[task].first];
    const Cells cells(prior, stabilised_ ? stabilised_->rows : rows_, blocks[task].second);
    const Tiles tiles(cells, prior, correlation(blocks[task].first));
    work(Law(prior, prior.mixture, cells, tiles, covariances));
  });
}

void Scoring::write(const JointOutputs& to, double level) const {
  require_level(level);
  const std::size_t d = columns();
  const auto clear = [](std::span<double> output, std::size_t expected) {
    if (!output.empty()) require_size("an output", output.size(), expected);
    std::ranges::fill(output, std::nan(""));
  };
  for (const auto output :
       {to.mean, to.sd, to.lower, to.upper, to.prob_positive, to.lfsr, to.lfdr}) {
    clear(output, size() * d);
  }
  clear(to.cov, size() * d * d);
  for_each(!to.cov.empty(), [&](const Law& law) {
    for (std::size_t j = 0; j < d; ++j) write_column(law, j, to, level);
    for (std::size_t i = 0; i < law.cells().size() && !to.cov.empty(); ++i) {
      law.covariance(i, &to.cov[law.cells().indexes[i] * d * d]);
    }
  });
}

void Scoring::sample(std::size_t draws, const double* uniform, const double* normal,
                     double* theta) const {
  const std::size_t d = columns();
  for_each(true, [&](const Law& law) {
    for (std::size_t i = 0; i < law.cells().size(); ++i) {
      const std::size_t first = law.cells().indexes[i] * draws;
      law.sample(i, draws, uniform + first * (d + 1), normal + first * d, theta + first * d);
    }
  });
}

void Scoring::combine(std::span<const double> weights, double* estimate, double* se) const {
  const std::size_t d = columns();
  require_size("weights", weights.size(), d);
  for (std::size_t g = 0; g < groups_.size(); ++g) {
    for (const std::size_t row : groups_[g]) {
      double sum = 0, variance = 0;
      for (std::size_t j = 0; j < d; ++j) {
        if (weights[j] == 0) continue;
        sum += weights[j] * rows_.estimate[row * d + j];
        const double own = weights[j] * se_at(rows_, row, j);
        variance += own * own;
        for (std::size_t l = 0; l < j && std::isfinite(variance); ++l) {
          if (weights[l] == 0) continue;
          const double rho =
              rows_.se.empty() ? own_correlation(rows_, row, j, l) : correlation(g)[j * d + l];
          variance += 2 * rho * own * weights[l] * se_at(rows_, row, l);
        }
      }
      estimate[row] = sum;
      se[row] = std::sqrt(variance);
    }
  }
}

void Scoring::for_each_contrast(
    std::span<const double> weights,
    const std::function<void(const ScalarLaws&, std::span<const std::size_t>)>& work) const {
  require_size("weights", weights.size(), columns());
  const bool several = std::ranges::count_if(weights, [](double w) { return w != 0; }) > 1;
  for_each(several, [&](const Law& law) {
    work(ScalarLaws(law.cells().size(), [&](std::size_t i) { return law.contrast(i, weights); }),
         law.cells().indexes);
  });
}

}  // namespace empbayes::joint
