#include "joint/group_fit.hpp"

#include <algorithm>
#include <numeric>

#include "fit/beliefs.hpp"
#include "joint/error_correlation.hpp"
#include "joint/search.hpp"
#include "joint/structure.hpp"
#include "support/parallel.hpp"

namespace empbayes::joint {
namespace {

constexpr double kEchoScore = 3, kLargestEcho = 100;
constexpr double kAffordableLoss = 1;  // in held-out log-likelihood, for widening
constexpr double kShareRows = 0.5;     // added to the cells that are alone, and to the others
constexpr int kMostDoublings = 12, kBisections = 14;

Vector mean_error_correlation(const JointRows& rows) {
  const std::size_t d = rows.columns, size = row_count(rows);
  Vector mean = identity_matrix(d);
  for (std::size_t row = 0; row < size; ++row) {
    for (std::size_t c = 0; c < d * d; ++c) {
      if (c / d != c % d) mean[c] += own_correlation(rows, row, c / d, c % d) / size;
    }
  }
  return mean;
}

Mixture widened(Mixture mixture, const Vector& shape, double amount) {
  for (std::size_t k = 0; k < mixture.size(); ++k) {
    for (std::size_t c = 0; c < shape.size(); ++c) mixture.covariance(k)[c] += amount * shape[c];
  }
  return mixture;
}

// A variance that is small beside the noise is poorly known, and too small a one costs coverage.
// So add as much of `shape` to every covariance as the held-out rows allow. The steps start at a
// quarter of the standard error of a variance from this many values.
void widen(const Folds& folds, const Vector& shape, double values, Candidate& candidate,
           Mixture& mixture) {
  const Candidate start = candidate;
  double best = candidate.score(), taken = 0, amount = 0.25 * std::sqrt(2 / values);
  for (int step = 0; step < kMostDoublings; ++step, amount *= 2) {
    Candidate next = start;
    for (std::size_t f = 0; f < kFolds; ++f) {
      next.mixtures[f] = widened(start.mixtures[f], shape, amount);
      next.scores[f] = log_likelihood(folds.only(f), next.mixtures[f]);
    }
    if (!(next.score() > best - kAffordableLoss)) break;
    best = std::max(best, next.score());
    candidate = std::move(next);
    taken = amount;
  }
  mixture = widened(std::move(mixture), shape, taken);
}

// Sums of the squares of (estimate - posterior mean) / se.
struct Residuals {
  double found = 0, expected = 0, variance = 0;

  void add(const Cell& cell, const Normal& posterior, double weight) {
    const double z = (cell.estimate - posterior.mean) / cell.se;
    const double square = weight * (1 - posterior.variance / (cell.se * cell.se));
    merge({weight * z * z, square, 2 * square * square});
  }

  void merge(const Residuals& other) {
    *this = {found + other.found, expected + other.expected, variance + other.variance};
  }

  // An se that is computed from its estimate echoes the error, and so do m and s. The residuals
  // then have only a share r of their expected squares, and x gains (1 / r - 1) se^2.
  double echo() const {
    const double lack = expected - found;
    if (!(lack > kEchoScore * std::sqrt(variance))) return 0.0;
    return std::min(lack / found, kLargestEcho);
  }
};

// The share of cells that are alone, by their likelihood. `excess` is the ratio of a cell's density
// alone to its joint one, less 1.
double share_alone(std::span<const double> excess, const Vector& weights) {
  double logit = 0, reach = 8, share = 0.5;
  for (int step = 0; step < kBisections; ++step, reach /= 2) {
    share = 1 / (1 + std::exp(-logit));
    double slope = kShareRows / share - kShareRows / (1 - share);
    for (std::size_t row = 0; row < excess.size(); ++row) {
      slope += weights[row] * excess[row] / (1 + share * excess[row]);
    }
    logit += slope > 0 ? reach : -reach;
  }
  return share;
}

// Sets each column's share alone and its echo, by the joint posterior of held-out cells.
void check_columns(const Folds& folds, const Candidate& candidate) {
  const std::size_t d = folds.sample.rows.columns, rows = folds.sample.weights.size();
  Vector excess(d * rows);
  std::vector<Residuals> residuals(folds.blocks.size() * d);
  folds.prior.alone.assign(d, 0.0);  // any share gives the evidence
  parallel_for(folds.blocks.size(), folds.threads, [&](std::size_t b) {
    const Folds::Block& block = folds.blocks[b];
    const Law law(folds.prior, candidate.mixtures[block.fold], block.cells, *block.tiles, false);
    for (std::size_t j = 0; j < d; ++j) {
      for (std::size_t i = 0; i < block.cells.size(); ++i) {
        excess[j * rows + block.cells.indexes[i]] = std::exp(law.log_evidence(i, j)) - 1;
        const Cell& cell = block.cells.at(i, j);
        if (cell.usable()) residuals[b * d + j].add(cell, law.moments(i, j), block.weights[i]);
      }
    }
  });
  for (std::size_t j = 0; j < d; ++j) {
    if (!folds.se_follow_estimates) {  // else a column alone predicts a cell from its own se
      folds.prior.alone[j] = share_alone({&excess[j * rows], rows}, folds.sample.weights);
    }
    for (std::size_t b = 1; b < folds.blocks.size(); ++b) residuals[j].merge(residuals[b * d + j]);
    folds.prior.frames[j].echo = residuals[j].echo();
  }
}

// Of theta over the rows. It is summed about the frames' centres, so that no digits cancel.
Vector effects_covariance(const Folds& folds, const Mixture& mixture) {
  const std::size_t d = mixture.d, size = mixture.size();
  Vector inner(d * d), drift(d), first(d), second(d * d), gap(d);
  double dense = 0, total = 0;
  for (std::size_t k = 0; k < size; ++k) {
    const double weight = mixture.weights[k], *mean = &mixture.means[k * d];
    dense += weight;
    for (std::size_t j = 0; j < d; ++j) drift[j] += weight * mean[j];
    for (std::size_t c = 0; c < d * d; ++c) {
      inner[c] += weight * (mixture.covariance(k)[c] + mean[c / d] * mean[c % d]);
    }
  }
  const std::vector<Frame>& frames = folds.prior.frames;
  for (const Folds::Block& block : folds.blocks) {
    for (std::size_t i = 0; i < block.cells.size(); ++i) {
      const Place* place = &block.tiles->place(i, 0);
      const double weight = block.weights[i];
      total += weight;
      for (std::size_t j = 0; j < d; ++j) {
        gap[j] = place[j].m - frames[j].centre;
        const double own = dense * gap[j] + place[j].s * drift[j];
        first[j] += weight * own;
        second[j * d + j] += weight * dense * place[j].extra;
        for (std::size_t l = 0; l <= j; ++l) {
          second[j * d + l] +=
              weight *
              (own * gap[l] + place[l].s * (gap[j] * drift[l] + place[j].s * inner[j * d + l]));
        }
      }
    }
  }
  const double sparse = mixture.slabs.empty() ? 0.0 : 1 - dense;
  for (std::size_t j = 0; j < d; ++j) {
    first[j] = first[j] / total - sparse * frames[j].centre;
    for (std::size_t l = 0; l <= j; ++l) {
      second[j * d + l] = second[l * d + j] = second[j * d + l] / total - first[j] * first[l] +
                                              sparse * frames[j].centre * frames[l].centre;
    }
    for (std::size_t s = 0; s < mixture.slabs.size() / d; ++s) {
      second[j * d + j] += mixture.weights[size + 1 + s] * mixture.slabs[s * d + j] / d;
    }
  }
  return second;
}

// As in a column alone, the zeros cannot rule out a variance of some of its standard errors.
// The near zeros are added to the exact ones, as they would otherwise lend signs.
void set_near_zeros(const Vector& noise, double rows, GroupPrior& prior) {
  using fitting::kBeliefs;
  Mixture& mixture = prior.mixture;
  if (mixture.slabs.empty()) return;
  const std::span<double> block = std::span(mixture.weights).subspan(mixture.size());
  const double share = std::accumulate(block.begin(), block.end(), 0.0);
  const double added = kNearZeroShare / (1 - kNearZeroShare);
  for (double& weight : block) weight *= 1 + added;
  for (double& weight : mixture.weights) weight /= 1 + added * share;
  const double errors =
      kBeliefs.near_zero_variance / std::sqrt(rows * share + kBeliefs.near_zero_rows);
  for (std::size_t j = 0; j < mixture.d; ++j)
    prior.frames[j].near_zero = errors * noise[j * mixture.d + j];
}

// From here on the prior gives natural units. The effects' covariance in those is the posteriors'
// mean covariance, plus that of their means.
void set_scales(std::span<const SeLink> links, Folds& folds) {
  if (std::ranges::none_of(links, &SeLink::active)) return;
  folds.prior.scales = std::vector<Scale>(links.begin(), links.end());
  // No error is left to echo. Residuals that fall short are those of rows without an event.
  for (std::size_t j = 0; j < links.size(); ++j) {
    if (links[j].active()) folds.prior.frames[j].echo = 0;
  }
  folds.standardise(!folds.prior.mixture.slabs.empty());
  const std::size_t d = folds.sample.rows.columns;
  Vector mean(d), gap(d), own(d * d), sum(d * d);
  double total = 0;
  for (const Folds::Block& block : folds.blocks) {
    const Law law(folds.prior, folds.prior.mixture, block.cells, *block.tiles, true);
    for (std::size_t i = 0; i < block.cells.size(); ++i) {
      const double weight = block.weights[i], share = weight / (total += weight);
      for (std::size_t j = 0; j < d; ++j) {
        gap[j] = law.moments(i, j).mean - mean[j];
        mean[j] += share * gap[j];
      }
      law.covariance(i, own.data());
      for (std::size_t c = 0; c < d * d; ++c)
        sum[c] += weight * (own[c] + (1 - share) * gap[c / d] * gap[c % d]);
    }
  }
  for (double& value : sum) value /= total;
  folds.prior.covariance = std::move(sum);
}

}  // namespace

bool fit_group(const Sample& sample, std::span<const SeLink> links, GroupPrior& prior,
               int threads) {
  const std::size_t d = sample.rows.columns;
  Folds folds(sample, prior, threads);
  const bool estimated = prior.error_correlation.empty() && sample.rows.error_cov.empty();
  if (estimated) prior.error_correlation = correlation_near_zero(sample);
  const bool spread = folds.se_are_spread() && !folds.se_follow_estimates;
  if (sample.weights.size() < (spread ? kFewestSpreadRows : kFewestRows)) {
    prior.trend = 1;
    prior.mixture = {d, {1.0}, Vector(d), identity_matrix(d)};
    prior.alone.assign(d, 1.0);
    folds.standardise(false);
    prior.covariance = effects_covariance(folds, prior.mixture);
    set_scales(links, folds);
    return !estimated;
  }
  Candidate best = search(folds);
  if (estimated) {
    refine_error_correlation(folds, fit_to_all(folds, best));
    best = search(folds);
  }
  const Fitted fitted = fit_to_all(folds, best);
  if (estimated && !is_identified(folds, fitted)) return false;
  prior.mixture = fitted.mixture;
  prior.covariance = effects_covariance(folds, prior.mixture);
  const Vector noise =
      typical_noise(prior, sample.rows.error_cov.empty() ? prior.error_correlation
                                                         : mean_error_correlation(sample.rows));
  const double rows = sample.weights.size();
  widen(folds, noise, rows * d, best, prior.mixture);
  widen(folds, main_direction(prior.mixture, noise), rows, best, prior.mixture);
  check_columns(folds, best);
  set_near_zeros(noise, rows, prior);
  set_scales(links, folds);
  return true;
}

}  // namespace empbayes::joint
