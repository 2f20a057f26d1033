#include "counts/row_law.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <random>

namespace empbayes::counts {
namespace {

constexpr int kMostSteps = 200;
// Halley's error is about the cube of its last step, in units of the tail's own length.
constexpr double kSettled = 3e-4;

// SplitMix64.
struct Bits {
  using result_type = std::uint64_t;
  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type{0}; }

  result_type operator()() {
    result_type z = state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  }

  result_type state;
};

// In logs, since a draw at a small shape underflows.
double log_of_gamma_draw(double shape, Bits& bits) {
  const double log = std::log(std::gamma_distribution<double>(shape < 1 ? shape + 1 : shape)(bits));
  return shape < 1 ? log - std::exponential_distribution<double>()(bits) / shape : log;
}

// Within 3e-3: Abramowitz and Stegun, 26.2.22.
double rough_normal_quantile(double q) {
  const double t = std::sqrt(-2 * std::log(std::min(q, 1 - q)));
  return std::copysign(t - (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t)), q - 0.5);
}

}  // namespace

double Units::result(double u) const { return scale * ((share ? expit(u) : std::exp(u)) - origin); }

double Units::u_of(double result) const {
  const double x = std::max(result / scale + origin, 0.0);
  return share ? std::log(x / std::max(1 - x, 0.0)) : std::log(x);
}

double Units::log_stretch(double u) const {
  return std::log(scale) + (share ? -std::abs(u) - 2 * std::log1p(std::exp(-std::abs(u))) : u);
}

double Mixture::mean_of(const Part& part) const {
  return part.a / (!beta ? part.b : units.share ? part.a + part.b : part.b - 1);
}

void Mixture::moments(double& mean, double& sd) const {
  double means[kernels::kMostCountComponents], centre = 0.0, variance = 0.0;
  for (std::size_t k = 0; k < size; ++k) {
    const auto [weight, a, b] = parts[k];
    const double own = mean_of(parts[k]);
    const double spread = !beta         ? 1 / b
                          : units.share ? b / ((a + b) * (a + b + 1))
                                        : (own + 1) / (b - 2);
    means[k] = own - units.origin;
    centre += weight * means[k];
    variance += weight * own * spread;
  }
  variance += null_weight * centre * centre;
  for (std::size_t k = 0; k < size; ++k) {
    variance += parts[k].weight * (means[k] - centre) * (means[k] - centre);
  }
  mean = units.scale * centre;
  sd = units.scale * std::sqrt(variance);
}

double Mixture::draw(double uniform, double normal) const {
  Bits bits{std::bit_cast<std::uint64_t>(normal) ^
            std::rotl(std::bit_cast<std::uint64_t>(uniform), 32)};
  double left = uniform - null_weight;
  if (left < 0 || size == 0) return 0.0;
  std::size_t k = 0;
  for (; k + 1 < size && left >= parts[k].weight; ++k) left -= parts[k].weight;
  const double above = log_of_gamma_draw(parts[k].a, bits);
  return units.result(above - (beta ? log_of_gamma_draw(parts[k].b, bits) : std::log(parts[k].b)));
}

RowLaw::RowLaw(const Mixture& mixture, double negligible)
    : mixture_(mixture), units_(mixture.units), null_weight_(mixture.null_weight) {
  for (std::size_t k = 0; k < mixture.size; ++k) {
    const Mixture::Part& part = mixture.parts[k];
    if (!(part.weight > negligible)) continue;
    parts_[size_++] = {part, Component(mixture.beta, part.a, part.b)};
    weight_ += part.weight;
  }
}

double RowLaw::null_past(double t, Side side) const {
  return (side == Side::kBelow ? t > 0 : t < 0) ? null_weight_ : 0.0;
}

double RowLaw::tail_at(double u, Side side) const {
  double sum = 0.0;
  for (std::size_t k = 0; k < size_; ++k)
    sum += parts_[k].given.weight * parts_[k].law.tail(u, side);
  return sum;
}

Component::Local RowLaw::at(double u) const {
  Component::Local each[kernels::kMostCountComponents];
  double top = -HUGE_VAL, density = 0.0, slope = 0.0;
  for (std::size_t k = 0; k < size_; ++k) {
    each[k] = parts_[k].law.at(u);
    top = std::max(top, each[k].log_density);
  }
  if (std::isinf(top)) return {top, -u};
  for (std::size_t k = 0; k < size_; ++k) {
    const double term = parts_[k].given.weight * std::exp(each[k].log_density - top);
    density += term;
    slope += term > 0 ? term * each[k].slope : 0.0;
  }
  return {top + std::log(density), slope / density};
}

double RowLaw::pdf(double t) const {
  const double u = units_.u_of(t);
  return std::isinf(u) ? 0.0 : std::exp(at(u).log_density - units_.log_stretch(u));
}

double RowLaw::partial_mean(double t, Side side) const {
  const double sign = side == Side::kBelow ? 1.0 : -1.0;
  if (std::isinf(t)) return std::max(sign * t, 0.0);
  const double u = units_.u_of(t), x = t / units_.scale + units_.origin;
  double sum = 0.0;
  for (std::size_t k = 0; k < size_; ++k) {
    const auto& [given, law] = parts_[k];
    const bool odds = mixture_.beta && !units_.share;
    const Component sized(mixture_.beta, given.a + 1, odds ? given.b - 1 : given.b);
    sum += given.weight * (x * law.tail(u, side) - mixture_.mean_of(given) * sized.tail(u, side));
  }
  return std::max(sign * units_.scale * sum, 0.0) + null_past(t, side) * std::abs(t);
}

// The Cornish-Fisher quantile, from cumulants in u. Components with vast tails count for less.
double RowLaw::first_guess(double mass, Side side) const {
  double mean = 0.0, squares = 0.0, third = 0.0;
  const double origin = parts_[0].law.mode();
  for (std::size_t k = 0; k < size_; ++k) {
    const double weight = parts_[k].given.weight / weight_, a = std::max(parts_[k].given.a, 0.5);
    const double per_a = 1 / a, per_b = mixture_.beta ? 1 / std::max(parts_[k].given.b, 0.5) : 0.0;
    const double own = parts_[k].law.mode() - origin - (per_a - per_b) / 2;
    mean += weight * own;
    squares += weight * (own * own + per_a * (1 + per_a / 2) + per_b * (1 + per_b / 2));
    third += weight * (per_b * per_b - per_a * per_a);
  }
  const double variance = std::max(squares - mean * mean, 1e-30);
  const double z = (side == Side::kBelow ? 1 : -1) * rough_normal_quantile(mass / weight_);
  return origin + mean + std::sqrt(variance) * z + third / variance * (z * z - 1) / 6;
}

// Halley's method on the log of the tail, within a bracket.
double RowLaw::solve(double mass, Side side) const {
  const double sign = side == Side::kBelow ? 1.0 : -1.0;
  if (mass <= 0 || mass >= weight_) return (mass <= 0 ? -sign : sign) * HUGE_VAL;
  double low = -kFarthest, high = kFarthest, u = std::clamp(first_guess(mass, side), low, high);
  double last_move = HUGE_VAL;
  for (int step = 0; step < kMostSteps && high - low > 1e-15 * (1 + std::abs(u)); ++step) {
    const double tail = tail_at(u, side), excess = std::log(tail / mass);
    (sign * excess > 0 ? high : low) = u;
    const Component::Local local = at(u);
    const double slope = sign * std::exp(local.log_density) / tail, newton = -excess / slope;
    const double bend = newton * (local.slope - slope) / 2;
    const double move = newton / (1 + std::max(bend, -0.5));
    if (std::abs(excess) + std::abs(bend) < kSettled) return u + move;
    const bool good =
        u + move > low && u + move < high && (step < 6 || std::abs(move) < last_move / 2);
    last_move = std::abs(good ? move : (low + high) / 2 - u);
    u = good ? u + move : (low + high) / 2;
    if (high < 1 - kFarthest || low > kFarthest - 1) return u * HUGE_VAL;
  }
  return u;
}

double RowLaw::quantile(double q) const {
  if (size_ == 0) return 0.0;
  double below = q, above = 1 - q;
  if (null_weight_ > 0) {
    const double negative = tail_at(units_.u_of(0.0), Side::kBelow);
    if (q >= negative && q <= negative + null_weight_ && (q > 0 || units_.origin == 0)) return 0.0;
    (q > negative ? below : above) -= null_weight_;
  }
  return units_.result(below <= above ? solve(below, Side::kBelow) : solve(above, Side::kAbove));
}

}  // namespace empbayes::counts
