#include "posterior/hpd.hpp"

#include <algorithm>
#include <utility>

#include "posterior/level_sets.hpp"
#include "posterior/normal.hpp"
#include "posterior/state.hpp"

namespace empbayes::posterior {
namespace {

// The sd of a normal with about the terms' entropy. Both values overstate it: the first is close
// where the terms overlap, and the second where they stand apart.
double width_of(const Expansion& post) {
  constexpr std::size_t kFewTerms = 64;
  const double sd = post.matching_normal().sd;
  if (post.terms.size() > kFewTerms) return sd;
  double roots = 0.0;
  for (const Term& term : post.terms) roots += std::sqrt(term.weight * term.sd);
  return std::min(sd, roots * roots / post.mass);
}

}  // namespace

HpdFinder::HpdFinder(double level)
    : level_(level), half_width_(-normal::quantile(0.5 * (1.0 - level))) {}

// Takes the heaviest atoms until they reach the level, and returns the mass of those left.
double HpdFinder::take_atoms(Expansion& post) {
  if (post.atoms.empty()) return 0.0;
  const double lightest = ruled_out_mass(level_, post.atoms.size());
  double taken = 0.0, left = 0.0;
  const auto leave = [&](Atom& atom) { left += std::exchange(atom.mass, 0.0); };
  heaviest_.clear();
  for (Atom& atom : post.atoms) {
    if (atom.mass > lightest) {
      heaviest_.push_back(&atom);
    } else {
      leave(atom);
    }
  }
  std::sort(heaviest_.begin(), heaviest_.end(), [](const Atom* a, const Atom* b) {
    return a->mass != b->mass ? a->mass > b->mass : a < b;
  });
  for (Atom* atom : heaviest_) {
    if (taken < level_) {
      taken += atom->mass;
    } else {
      leave(*atom);
    }
  }
  return taken < level_ ? left : 1.0;
}

std::span<const double> HpdFinder::ends_leaving(const Expansion& post, double outside) {
  const double tolerance = 1e-6 * std::min({outside, post.mass - outside, 0.05}) + 1e-15;
  // With point masses the promise is at least the level.
  if (post.beside_atoms) outside = std::max(outside - 2.0 * tolerance, 0.5 * outside);
  const double tail = 0.5 * outside / post.mass;
  if (post.terms.size() == 1) {
    const Term& term = post.terms[0];
    const double z = post.beside_atoms ? -normal::quantile(tail) : half_width_;
    normal_ends_[0] = term.mean - z * term.sd;
    normal_ends_[1] = term.mean + z * term.sd;
    return normal_ends_;
  }
  const double z = post.atoms.empty() ? half_width_ : normal::rough_quantile(tail);
  double guess = std::log(post.mass / (kernels::kRootTwoPi * width_of(post))) - 0.5 * z * z;
  landscape_.survey(post);
  const double step = landscape_.cut(guess, Landscape::kRough).step_to(outside);
  if (std::isfinite(step)) guess += std::clamp(step, -3.0, 3.0);
  solve_threshold([&](double x) { return landscape_.cut(x); }, outside, tolerance, guess);
  return landscape_.ends();
}

void HpdFinder::find(std::size_t row, Expansion& post, Pieces& pieces) {
  const double left = take_atoms(post);
  const double outside = 1.0 - level_ - left;
  const bool atoms_suffice = outside <= 0.0 || outside >= post.mass;
  pieces.set(row, post, atoms_suffice ? std::span<const double>() : ends_leaving(post, outside),
             0.0);
}

double hpd_level(const Expansion& post, double t) {
  const double own = post.mass_at(t);
  double level = 0.0;
  for (const Atom& atom : post.atoms) level += atom.mass > own ? atom.mass : 0.0;
  if (own > 0.0) return level;
  if (post.terms.empty()) return 1.0;

  const double x = post.to_frame(t);
  if (post.terms.size() == 1) {
    const Term& term = post.terms[0];
    return 1.0 - 2.0 * post.mass * normal::cdf(-std::abs(x - term.mean) / term.sd);
  }
  const double density = post.sample(x, 1.0).density;
  if (density == 0.0) return 1.0;
  Landscape landscape;
  landscape.survey(post);
  return std::clamp(1.0 - landscape.cut(std::log(density)).outside, 0.0, 1.0);
}

}  // namespace empbayes::posterior

namespace empbayes {

Sets Engine::hpd(const Block& rows, double level) const {
  using namespace posterior;
  Pieces pieces(rows.size);
  HpdFinder finder(level);
  const auto quickly = [&](std::size_t prior, const Group& group, kernels::Ends* ends) {
    kernels::lockstep().sets_of_mass(state_->priors[prior].mixture(), group.rows(), level, ends);
  };
  find_sets(state_->priors, rows, level, pieces, quickly,
            [&](std::size_t row, Expansion& post) { finder.find(row, post, pieces); });
  return pieces.finish();
}

}  // namespace empbayes
