// Quantiles: point masses by bisection, and what lies between them by Halley's method.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "kernels/lockstep.hpp"
#include "posterior/expander.hpp"
#include "posterior/normal.hpp"
#include "posterior/state.hpp"

namespace empbayes {
namespace {

using namespace posterior;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kRounding = 1e-15;
constexpr int kMostSteps = 400;
constexpr int kTrustedSteps = 6;  // after these, every other step bisects
// Rows are solved several at a time, so that the processor overlaps their steps.
constexpr std::size_t kTogether = 8;

// Remembers the last answer, since a whole block usually asks for the same p.
template <double (*kFunction)(double)>
class Cached {
 public:
  double operator()(double p) {
    if (p != p_) x_ = kFunction(p_ = p);
    return x_;
  }

 private:
  double p_ = -1.0, x_ = 0.0;
};

// The search for x with tail(x) = p among the normal terms; `side` is as in Probe.
struct Search {
  const Expansion* post;
  double* answer;
  double side, p, x, low, high;

  // Moves on from the sample at x; true once x is the root.
  bool advance(const Sample& at, int step) {
    const double surplus = at.tail - p;
    if (std::abs(surplus) <= kRounding * p) return true;
    (side * surplus > 0.0 ? high : low) = x;
    // Far from the root the log of the tail is the straighter function.
    const bool far = std::abs(surplus) > 0.25 * p;
    const double per_density = 1.0 / at.density;
    const double newton = -side * per_density * (far ? at.tail * std::log(at.tail / p) : surplus);
    const double bend = at.slope * per_density - (far ? side * at.density / at.tail : 0.0);
    const double move = newton / std::max(1.0 + 0.5 * newton * bend, 0.5);
    // The error is about (move / sd)^3, and roughness / density is about 10 / sd^5.
    const double square = move * move;
    const bool small = square * square * std::abs(move) * at.roughness < 1e-19 * at.density;
    if (!far && small && std::abs(move) < post->narrowest) {  // a longer move could hop a spike
      x += move;
      return true;
    }
    const bool trusted = step < kTrustedSteps || step % 2 == 1;
    x = trusted && x + move > low && x + move < high ? x + move : 0.5 * (low + high);
    return !(x > low && x < high);
  }
};

class QuantileSolver {
 public:
  // Room for a row, of which up to two quantiles may then be asked.
  Expansion& next_posterior() {
    if (rows_ == kTogether) finish();
    return posteriors_[rows_++];
  }

  // Writes the quantile of the latest row to `answer`, by the end of the next finish().
  // `below` and `above` are q and 1 - q.
  void add(double below, double above, double* answer) {
    const Expansion& post = posteriors_[rows_ - 1];

    if (!post.atoms.empty() && settle_on_atom(post, below, above, *answer)) return;
    const double side = below <= above ? 1.0 : -1.0;
    const double p = std::min(below, above);
    if (p <= 0.0) {
      *answer = -side * kInfinity;
      return;
    }
    const double share = std::min(p / post.mass, 0.5);
    if (post.terms.size() == 1) {
      *answer = post.from_frame(post.terms[0].mean + side * post.terms[0].sd * quantile_(share));
      return;
    }
    // The mixture's quantile lies among those of its terms.
    const double z = side * rough_quantile_(share);
    double low = kInfinity, high = -kInfinity;
    for (const Term& term : post.terms) {
      low = std::min(low, term.mean + (z - 1e-3) * term.sd);
      high = std::max(high, term.mean + (z + 1e-3) * term.sd);
    }
    const Term like = post.matching_normal();
    const double start = std::clamp(like.mean + z * like.sd, low, high);
    searches_[count_++] = {&post, answer, side, p, start, low, high};
  }

  void finish() {
    std::array<Probe, 2 * kTogether> probes;
    std::array<Sample, 2 * kTogether> samples;
    rows_ = 0;
    for (int step = 0; count_ > 0; ++step) {
      for (std::size_t k = 0; k < count_; ++k) {
        searches_[k].post->aim(probes[k], samples[k], searches_[k].x, searches_[k].side);
      }
      kernels::posterior_terms().shape_and_tail(probes.data(), count_);
      std::size_t left = 0;
      for (std::size_t k = 0; k < count_; ++k) {
        Search& search = searches_[k];

        if (search.advance(samples[k], step) || step == kMostSteps) {
          *search.answer = search.post->from_frame(search.x);
        } else {
          if (left != k) searches_[left] = search;
          ++left;
        }
      }
      count_ = left;
    }
  }

 private:
  // True if the quantile is an atom. Otherwise takes the atoms on each side out of the mass wanted
  // below and above it. Each comparison uses the smaller tail, which keeps its digits.
  bool settle_on_atom(const Expansion& post, double& below, double& above, double& answer) {
    const std::vector<Atom>& atoms = post.atoms;
    const std::size_t count = atoms.size();
    before_.assign(count + 1, 0.0);
    from_.assign(count + 1, 0.0);
    for (std::size_t k = 0; k < count; ++k) before_[k + 1] = before_[k] + atoms[k].mass;
    for (std::size_t k = count; k-- > 0;) from_[k] = from_[k + 1] + atoms[k].mass;

    const double side = below <= above ? 1.0 : -1.0;
    if (std::min(below, above) <= 0.0 && !post.terms.empty()) return false;
    std::size_t low = 0, high = count;
    while (low < high) {
      const std::size_t k = (low + high) / 2;
      const double tail =
          post.terms.empty() ? 0.0 : post.sample(post.to_frame(atoms[k].location), side).tail;
      const auto reaches = [&](std::size_t taken) {
        return side > 0.0 ? tail + before_[taken] >= below * (1.0 - kRounding)
                          : tail + from_[taken] <= above * (1.0 + kRounding);
      };
      if (!reaches(k + 1)) {
        low = k + 1;
      } else if (reaches(k)) {
        high = k;
      } else {
        answer = atoms[k].location;
        return true;
      }
    }
    below -= before_[low];
    above -= from_[low];
    if (!post.terms.empty() && below > 0.0 && above > 0.0) return false;
    answer = atoms[std::min(below <= 0.0 && low > 0 ? low - 1 : low, count - 1)].location;
    return true;
  }

  std::array<Expansion, kTogether> posteriors_;
  std::array<Search, 2 * kTogether> searches_{};
  std::size_t rows_ = 0, count_ = 0;
  std::vector<double> before_, from_;
  Cached<normal::quantile> quantile_;
  Cached<normal::rough_quantile> rough_quantile_;
};

// How far down in log weight a term can still move the quantile of a tail this small.
double depth_for(double tail) { return std::min(36.0 - std::log(tail), kFullDepth); }

// Answers up to two queries, each with one entry per row of the block, and tails of one size.
void solve_rows(const std::vector<ArrangedPrior>& priors, const Block& rows,
                std::span<const kernels::QuantileQuery> queries) {
  Expander expander;
  QuantileSolver solver;
  Cached<depth_for> depth;
  for_each_group(rows, [&](std::size_t prior, const Group& group) {
    double tails[2][kBlockRows], answers[2][kBlockRows];
    const kernels::QuantileQuery own[] = {{tails[0], answers[0]}, {tails[1], answers[1]}};
    for (std::size_t k = 0; k < queries.size(); ++k) group.gather(queries[k].tail, tails[k]);
    kernels::lockstep().quantiles(priors[prior].mixture(), group.rows(), own, queries.size());
    for (std::size_t k = 0; k < queries.size(); ++k) group.scatter(answers[k], queries[k].answer);

    expander.start(priors[prior], group.rows());
    for (std::size_t index = 0; index < group.size(); ++index) {
      bool expanded = false;
      for (std::size_t k = 0; k < queries.size(); ++k) {
        const double tail = tails[k][index], p = std::abs(tail);
        if (!std::isnan(answers[k][index]) || std::isnan(p)) continue;
        if (!std::exchange(expanded, true))
          expander.expand(index, depth(p), solver.next_posterior());
        const auto [below, above] =
            std::signbit(tail) ? std::pair(1.0 - p, p) : std::pair(p, 1.0 - p);
        solver.add(below, above, queries[k].answer + group.position(index));
      }
    }
  });
  solver.finish();
}

}  // namespace

void Engine::quantile(const Block& rows, const double* q, double* t) const {
  fill_missing(rows.size, {t});
  double tail[kBlockRows];
  for (std::size_t row = 0; row < rows.size; ++row) {
    tail[row] = q[row] <= 0.5 ? std::abs(q[row]) : -(1.0 - q[row]);
  }
  const kernels::QuantileQuery query{tail, t};
  solve_rows(state_->priors, rows, {&query, 1});
}

void Engine::interval(const Block& rows, double level, double* lower, double* upper) const {
  fill_missing(rows.size, {lower, upper});
  double below[kBlockRows], above[kBlockRows];
  std::fill_n(below, rows.size, 0.5 * (1.0 - level));
  std::fill_n(above, rows.size, -0.5 * (1.0 - level));
  const kernels::QuantileQuery queries[] = {{below, lower}, {above, upper}};
  solve_rows(state_->priors, rows, {queries + (lower ? 0 : 1), queries + (upper ? 2 : 1)});
}

}  // namespace empbayes
