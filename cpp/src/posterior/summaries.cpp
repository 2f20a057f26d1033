// The summaries that are plain sums over a row's posterior terms.
#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "kernels/lockstep.hpp"
#include "posterior/expander.hpp"
#include "posterior/normal.hpp"
#include "posterior/state.hpp"

namespace empbayes {
namespace {

using namespace posterior;

constexpr double kRoundingDepth = 45.0;  // weights this far down change no sum

void put(double* output, std::size_t row, double value) {
  if (output != nullptr) output[row] = value;
}

// E max(x - Z, 0) for a standard normal Z.
double normal_shortfall(double x) { return std::fmax(normal::pdf(x) + x * normal::cdf(x), 0.0); }

// The masses below, at and above t.
std::tuple<double, double, double> tails_of(const Expansion& post, double t) {
  double less = 0.0, equal = 0.0, more = 0.0;
  for (const Atom& atom : post.atoms) {
    (atom.location < t ? less : atom.location > t ? more : equal) += atom.mass;
  }
  if (!post.terms.empty()) {
    const double x = post.to_frame(t);
    double side = x < 0.0 ? 1.0 : -1.0;
    double tail = post.sample(x, side).tail;
    if (tail > 0.9 * post.mass) tail = post.sample(x, side = -side).tail;
    (side > 0.0 ? less : more) += tail;
    (side > 0.0 ? more : less) += post.mass - tail;
  }
  const double total = less + equal + more;  // so that a sure event has chance 1 exactly
  return {less / total, equal / total, more / total};
}

struct SineMoments {
  double mean, variance;
};

// Of sin^2(theta) = (1 - cos 2 theta) / 2, from E cos(k theta) = cos(k mean) exp(-k^2 sd^2 / 2).
// `lost` is 1 - exp(-2 sd^2).
SineMoments squared_sine(double mean, double lost) {
  const double lost_twice = lost * (2.0 - lost);
  const double sine = std::sin(mean), double_sine = 2.0 * sine * std::cos(mean);
  return {sine * sine * (1.0 - lost) + 0.5 * lost,
          lost_twice * (lost_twice + 2.0 * (1.0 - lost_twice) * double_sine * double_sine) / 8.0};
}

}  // namespace

void Engine::tails(const Block& rows, const double* t, double* below, double* at,
                   double* above) const {
  fill_missing(rows.size, {below, at, above});
  Expander expander;
  Expansion post;
  for_each_group(rows, [&](std::size_t index, const Group& group) {
    const ArrangedPrior& prior = state_->priors[index];
    double points[kBlockRows], less[kBlockRows], equal[kBlockRows], more[kBlockRows];
    group.gather(t, points);
    kernels::lockstep().tails(prior.mixture(), group.rows(), points, less, equal, more);
    expander.start(prior, group.rows());
    for (std::size_t row = 0; row < group.size(); ++row) {
      if (std::isnan(points[row])) {
        less[row] = equal[row] = more[row] = points[row];
      } else if (std::isnan(less[row])) {
        expander.expand(row, kFullDepth, post);
        std::tie(less[row], equal[row], more[row]) = tails_of(post, points[row]);
      }
    }
    group.scatter(less, below);
    group.scatter(equal, at);
    group.scatter(more, above);
  });
}

void Engine::pdf(const Block& rows, const double* t, double* density) const {
  fill_missing(rows.size, {density});
  for_each_posterior(state_->priors, rows, kFullDepth, [&](std::size_t row, Expansion& post) {
    if (std::isnan(t[row])) return;
    density[row] =
        post.terms.empty() ? 0.0 : post.sample(post.to_frame(t[row]), 1.0).density / post.unit;
  });
}

void Engine::partial_means(const Block& rows, const double* t, double* shortfall,
                           double* excess) const {
  fill_missing(rows.size, {shortfall, excess});
  for_each_posterior(state_->priors, rows, kFullDepth, [&](std::size_t row, Expansion& post) {
    if (std::isnan(t[row])) return;
    double under = 0.0, over = 0.0;
    const auto add_point = [&](double mass, double gap) {
      (gap > 0.0 ? under : over) += mass * std::abs(gap);
    };
    for (const Atom& atom : post.atoms) add_point(atom.mass, t[row] - atom.location);
    // A normal adds to both sides the same amount beyond what its mean alone gives.
    const double x = post.to_frame(t[row]);
    double spread = 0.0;
    for (const Term& term : post.terms) {
      add_point(term.weight, t[row] - post.from_frame(term.mean));
      spread += term.weight * term.sd * normal_shortfall(-std::abs(x - term.mean) / term.sd);
    }
    if (spread > 0.0) spread *= post.unit;
    put(shortfall, row, under + spread);
    put(excess, row, over + spread);
  });
}

void Engine::squared_sine_moments(const Block& rows, double* mean, double* sd) const {
  fill_missing(rows.size, {mean, sd});
  for_each_posterior(state_->priors, rows, kRoundingDepth, [&](std::size_t row, Expansion& post) {
    double total = 0.0, centre = 0.0, squares = 0.0;
    const auto add = [&](double weight, SineMoments part) {  // West's weighted update
      const double gap = part.mean - centre;
      const double share = weight / (total + weight);
      squares += weight * part.variance + total * share * gap * gap;
      centre += share * gap;
      total += weight;
    };
    for (const Atom& atom : post.atoms) add(atom.mass, squared_sine(atom.location, 0.0));
    double latest = 0.0, lost = 0.0;  // a family's terms share their sd
    for (const Term& term : post.terms) {
      const double spread = post.unit * term.sd;
      if (std::exchange(latest, spread) != spread) lost = -std::expm1(-2.0 * spread * spread);
      add(term.weight, squared_sine(post.from_frame(term.mean), lost));
    }
    put(mean, row, centre);
    put(sd, row, std::sqrt(squares / total));
  });
}

void Engine::sample(const Block& rows, std::size_t draws, const double* uniform,
                    const double* normal, double* theta) const {
  fill_missing(rows.size * draws, {theta});
  std::vector<double> cumulative;
  for_each_posterior(state_->priors, rows, kRoundingDepth, [&](std::size_t row, Expansion& post) {
    cumulative.clear();
    double total = 0.0;
    for (const Atom& atom : post.atoms) cumulative.push_back(total += atom.mass);
    for (const Term& term : post.terms) cumulative.push_back(total += term.weight);
    for (std::size_t draw = row * draws; draw < (row + 1) * draws; ++draw) {
      const std::size_t pick =
          std::upper_bound(cumulative.begin(), cumulative.end() - 1, uniform[draw]) -
          cumulative.begin();
      if (pick < post.atoms.size()) {
        theta[draw] = post.atoms[pick].location;
      } else {
        const Term& term = post.terms[pick - post.atoms.size()];
        theta[draw] = post.from_frame(term.mean + term.sd * normal[draw]);
      }
    }
  });
}

}  // namespace empbayes
