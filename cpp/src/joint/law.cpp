#include "joint/law.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "fit/cholesky.hpp"
#include "posterior/expander.hpp"

namespace empbayes::joint {
namespace {

using kernels::kSlabs;

constexpr double kTermDepth = 36.0;  // in log weight: lighter terms change no sum
constexpr double kLargestLogOdds = 300.0;

double square(double x) { return x * x; }

// The item at which the running sum of weight(item) passes u.
template <class Weight>
std::size_t pick(std::size_t count, double u, const Weight& weight) {
  std::size_t k = 0;
  while (k + 1 < count && (u -= weight(k)) >= 0) ++k;
  return k;
}

// Of the terms that for_each(visit) visits.
Normal moments_of(const auto& for_each) {
  double mean = 0, variance = 0;
  for_each([&](const Normal& term) { mean += term.weight * term.mean; });
  for_each([&](const Normal& term) {
    variance += term.weight * (term.variance + square(term.mean - mean));
  });
  return {1.0, mean, variance};
}

void add_sides(const Normal& term, double mass, Sides& sum) {
  if (term.variance == 0) {
    (term.mean < 0 ? sum.below : term.mean > 0 ? sum.above : sum.at) += mass;
    return;
  }
  const double across = 0.5 * std::erfc(std::abs(term.mean) / std::sqrt(2 * term.variance));
  sum.below += mass * (term.mean > 0 ? across : 1 - across);
  sum.above += mass * (term.mean > 0 ? 1 - across : across);
}

}  // namespace

Law::Law(const GroupPrior& prior, const Mixture& mixture, const Cells& cells, const Tiles& tiles,
         bool covariances)
    : prior_(prior),
      cells_(cells),
      tiles_(tiles),
      d_(mixture.d),
      normals_(mixture.size()),
      sparse_(mixture.slabs.empty() ? 0 : 1 + kSlabs * d_),
      components_(normals_ + 2 * sparse_),
      lane_bits_(std::countr_zero(kernels::joint_kernels().lanes)),
      means_(normals_ + sparse_),
      variances_(means_ + (normals_ + kSlabs) * d_),
      left_out_(variances_ + (normals_ + kSlabs) * d_),
      covariances_(left_out_ + 3 * d_),
      stride_(covariances_ + (covariances ? normals_ * d_ * d_ : 0)),
      values_(tiles.view().count * stride_),
      alone_(d_ * cells.size()),
      estimate_alone_(alone_.size()),
      se_alone_(alone_.size()),
      terms_(d_) {
  const kernels::JointKernels& kernel = kernels::joint_kernels();
  const Lanes scratch(kernel.scratch_size(d_, normals_));
  const MixtureView view(mixture);
  for (std::size_t tile = 0; tile < tiles.view().count; ++tile) {
    const auto at = [&](std::size_t position) {
      return values_.data() + (tile * stride_ + position) * kernel.lanes;
    };
    kernel.posterior(tiles.view(), tile, view.get(), scratch.data(),
                     {at(0), at(means_), at(variances_), at(left_out_), at(left_out_ + d_),
                      at(left_out_ + 2 * d_), covariances ? at(covariances_) : nullptr});
  }
  for (std::size_t j = 0; j < prior.alone.size(); ++j) weigh_alone(j);
}

Block Law::block_alone(std::size_t j) const {
  Block block = cells_.block(j);
  block.estimate = &estimate_alone_[j * block.size];
  block.se = &se_alone_[j * block.size];
  return block;
}

// Both priors predict the cell from the rest of its row, and Bayes' rule weighs them.
void Law::weigh_alone(std::size_t j) {
  const std::size_t size = cells_.size();
  for (std::size_t i = 0; i < size; ++i) {
    const Cell& cell = cells_.at(i, j);
    const Place& place = tiles_.place(i, j);
    const bool seen = cell.se < HUGE_VAL;
    const bool helped = prior_.alone[j] < 1;  // else no joint prior was fitted to predict errors
    const double error = helped ? place.s * read(i, left_out_ + d_ + j) : 0.0;
    estimate_alone_[j * size + i] = place.pinned ? std::nan("")
                                    : seen       ? cell.estimate - error
                                                 : 0.0;
    se_alone_[j * size + i] =
        seen && helped ? place.s * std::sqrt(read(i, left_out_ + 2 * d_ + j)) : cell.se;
  }
  double mean[kBlockRows], sd[kBlockRows], log_density[kBlockRows];
  prior_.columns[j].preparer().engine().moments(block_alone(j), mean, sd, log_density);
  for (std::size_t i = 0; i < size; ++i) {
    const double evidence =
        cells_.at(i, j).se == HUGE_VAL
            ? 0.0
            : log_density[i] + std::log(tiles_.place(i, j).s) - read(i, left_out_ + j);
    if (std::isnan(evidence)) continue;
    const double held = std::clamp(evidence, -kLargestLogOdds, kLargestLogOdds);
    const double share = prior_.alone[j] * std::exp(held);
    alone_[j * size + i] = {share / (share + (1 - prior_.alone[j])), held, mean[i], square(sd[i])};
    if (!is_scaled(j)) continue;
    const Normal own =
        moments_of([&](const auto& visit) { std::ranges::for_each(terms_alone(i, j), visit); });
    alone_[j * size + i].mean = own.mean;
    alone_[j * size + i].variance = own.variance;
  }
}

const std::vector<Normal>& Law::terms_alone(std::size_t i, std::size_t j) const {
  auto& rows = terms_[j];
  if (!rows.empty()) return rows[i];
  rows.resize(cells_.size());
  if (prior_.alone.empty()) return rows[i];
  std::vector<posterior::ArrangedPrior> priors;
  priors.emplace_back(prior_.columns[j].preparer().parameters().priors.front());
  const auto keep = [&](std::size_t row, const posterior::Expansion& post) {
    rows[row].reserve(post.atoms.size() + post.terms.size());
    for (const auto& atom : post.atoms) rows[row].push_back({atom.mass, atom.location, 0.0});
    for (const auto& term : post.terms) {
      rows[row].push_back({term.weight, post.from_frame(term.mean), square(post.unit * term.sd)});
    }
    for (Normal& term : rows[row]) term = natural(j, term);
  };
  posterior::for_each_posterior(priors, block_alone(j), kTermDepth, keep);
  return rows[i];
}

double Law::weight(std::size_t i, std::size_t k) const {
  if (k < normals_) return read(i, k);
  return k < normals_ + sparse_ ? (1 - kNearZeroShare) * read(i, k)
                                : kNearZeroShare * read(i, k - sparse_);
}

// It follows s as the normals do, and the cell's own precision adds to its.
double Law::near_zero_variance(std::size_t i, std::size_t j) const {
  const double variance = prior_.frames[j].near_zero * square(tiles_.place(i, j).s);
  return variance / (1 + variance / square(cells_.at(i, j).se));
}

Normal Law::component(std::size_t i, std::size_t k, std::size_t j) const {
  return natural(j, on_scale(i, k, j));
}

Normal Law::on_scale(std::size_t i, std::size_t k, std::size_t j) const {
  if (tiles_.place(i, j).pinned)
    return {weight(i, k), cells_.at(i, j).estimate, square(cells_.at(i, j).se)};
  const bool normal = k < normals_;
  const bool near = k >= normals_ + sparse_;
  const std::size_t part = normal ? 0 : k - normals_ - (near ? sparse_ : 0);
  if (!normal && (part == 0 || (part - 1) % d_ != j)) {
    return {weight(i, k), 0.0, near ? near_zero_variance(i, j) : 0.0};
  }
  const std::size_t position = normal ? k * d_ + j : normals_ * d_ + part - 1;
  const Place& place = tiles_.place(i, j);
  const double mean = read(i, means_ + position), variance = read(i, variances_ + position);
  const double doubt = normal ? place.doubt_in_s * (mean * mean + variance) : 0.0;
  return {weight(i, k), (normal ? place.m : 0.0) + place.s * mean,
          square(place.s) * (variance + doubt)};
}

double Law::component_covariance(std::size_t i, std::size_t k, std::size_t j, std::size_t l) const {
  if (tiles_.place(i, j).pinned || tiles_.place(i, l).pinned) return 0.0;
  const auto unit = [&](std::size_t column) {
    const double s = tiles_.place(i, column).s;
    if (!is_scaled(column)) return s;
    const Normal term = on_scale(i, k, column);
    return term.variance > 0 ? s * std::sqrt(natural(column, term).variance / term.variance) : 0.0;
  };
  return unit(j) * unit(l) * read(i, covariances_ + (k * d_ + j) * d_ + l);
}

template <class Visit>
void Law::for_each_term(std::size_t i, std::size_t j, const Visit& visit) const {
  if (tiles_.place(i, j).pinned)
    return visit(natural(j, {1.0, cells_.at(i, j).estimate, square(cells_.at(i, j).se)}));
  double left = 1.0;
  const auto take = [&](std::size_t k) {  // a slab's twin is the same in its own cell
    Normal term = component(i, k, j);
    left -= term.weight = read(i, k);
    visit(term);
  };
  for (std::size_t k = 0; k < normals_; ++k) take(k);
  if (sparse_ == 0) return;
  for (std::size_t k = normals_ + 1 + j; k < normals_ + sparse_; k += d_) take(k);
  if (left < 1e-4) {  // the difference has lost digits
    left = read(i, normals_);
    for (std::size_t k = normals_ + 1; k < normals_ + sparse_; k += d_) {
      for (std::size_t l = 0; l < d_; ++l) left += l == j ? 0.0 : read(i, k + l);
    }
  }
  visit(Normal{left * (1 - kNearZeroShare), 0.0, 0.0});
  visit(natural(j, {left * kNearZeroShare, 0.0, near_zero_variance(i, j)}));
}

Normal Law::moments(std::size_t i, std::size_t j) const {
  const auto [all, mean, variance] =
      moments_of([&](const auto& visit) { for_each_term(i, j, visit); });
  const Alone& own = alone(i, j);
  const double kept = 1 - own.chance;
  return {all, kept * mean + own.chance * own.mean,
          kept * variance + own.chance * (own.variance + kept * square(own.mean - mean))};
}

std::vector<Sides> Law::sides(std::size_t j) const {
  static constexpr double kZeros[kBlockRows] = {};
  double below[kBlockRows], at[kBlockRows], above[kBlockRows];
  if (!prior_.alone.empty()) {
    prior_.columns[j].preparer().engine().tails(block_alone(j), kZeros, below, at, above);
  }
  std::vector<Sides> all(cells_.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    const double chance = alone(i, j).chance;
    Sides& sum = all[i];
    if (chance > 0 && is_scaled(j)) {
      for (const Normal& term : terms_alone(i, j)) add_sides(term, chance * term.weight, sum);
    } else if (chance > 0) {
      sum = {chance * below[i], chance * at[i], chance * above[i]};
    }
    for_each_term(i, j,
                  [&](const Normal& term) { add_sides(term, (1 - chance) * term.weight, sum); });
    const double total = sum.below + sum.at + sum.above;
    sum = {sum.below / total, sum.at / total, sum.above / total};
  }
  return all;
}

std::vector<Normal> Law::marginal(std::size_t i, std::size_t j) const {
  const double chance = alone(i, j).chance;
  std::vector<Normal> terms = chance > 0 ? terms_alone(i, j) : std::vector<Normal>();
  terms.reserve(terms.size() + normals_ + kSlabs + 2);
  for (Normal& term : terms) term.weight *= chance;
  for_each_term(i, j, [&](const Normal& term) {
    terms.push_back({term.weight * (1 - chance), term.mean, term.variance});
  });
  return terms;
}

double Law::mean_sd_alone(std::size_t i, std::size_t j) const {
  double sd = 0;
  for (const Normal& term : terms_alone(i, j)) sd += term.weight * std::sqrt(term.variance);
  return sd;
}

double Law::stretch(std::size_t i, std::size_t k, std::size_t j) const {
  const double chance = alone(i, j).chance, variance = component(i, k, j).variance;
  if (chance == 0 || variance == 0) return 0.0;
  return chance * (mean_sd_alone(i, j) / std::sqrt(variance) - 1);
}

void Law::covariance(std::size_t i, double* out) const {
  Vector centre(d_), gap(d_), scale(d_);
  for (std::size_t j = 0; j < d_; ++j) {
    for_each_term(i, j, [&](const Normal& term) { centre[j] += term.weight * term.mean; });
  }
  std::fill_n(out, d_ * d_, 0.0);
  for (std::size_t k = 0; k < components_; ++k) {
    const double share = weight(i, k);
    if (share == 0) continue;
    for (std::size_t j = 0; j < d_; ++j) {
      gap[j] = (1 - alone(i, j).chance) * (component(i, k, j).mean - centre[j]);
      for (std::size_t l = 0; l < j; ++l) out[j * d_ + l] += share * gap[j] * gap[l];
      if (k >= normals_) continue;
      scale[j] = 1 + stretch(i, k, j);
      for (std::size_t l = 0; l < j; ++l) {
        out[j * d_ + l] += share * scale[j] * scale[l] * component_covariance(i, k, j, l);
      }
    }
  }
  for (std::size_t j = 0; j < d_; ++j) {
    out[j * d_ + j] = moments(i, j).variance;
    for (std::size_t l = 0; l < j; ++l) out[l * d_ + j] = out[j * d_ + l];
  }
}

void Law::sample(std::size_t i, std::size_t draws, const double* uniform, const double* normal,
                 double* theta) const {
  std::vector<std::optional<fitting::Cholesky>> roots(normals_);
  for (; draws > 0; --draws, uniform += 1 + d_, normal += d_, theta += d_) {
    const std::size_t k =
        pick(components_, uniform[d_], [&](std::size_t c) { return weight(i, c); });
    if (k < normals_ && !roots[k]) {
      fitting::Square matrix(d_);
      for (std::size_t j = 0; j < d_; ++j) {
        for (std::size_t l = j + 1; l < d_; ++l) matrix[j][l] = component_covariance(i, k, j, l);
        matrix[j][j] = component(i, k, j).variance;
      }
      roots[k].emplace(std::move(matrix));
    }
    for (std::size_t j = 0; j < d_; ++j) {
      Normal term = component(i, k, j);
      double score = normal[j];
      if (k < normals_ && term.variance > 0) {
        const fitting::Square& root =
            roots[k]->root();  // NOLINT(bugprone-unchecked-optional-access)
        score = 0;
        for (std::size_t l = 0; l <= j; ++l) score += root[l][j] * normal[l];
        score /= std::sqrt(term.variance);
      }
      if (const double chance = alone(i, j).chance; uniform[j] < chance) {
        const std::vector<Normal>& terms = terms_alone(i, j);
        const auto share = [&](std::size_t t) { return terms[t].weight; };
        term = terms[pick(terms.size(), uniform[j] / chance, share)];
      }
      theta[j] = term.mean + std::sqrt(term.variance) * score;
    }
  }
}

}  // namespace empbayes::joint
