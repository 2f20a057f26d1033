#include "counts/component.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "counts/boost_math.hpp"

namespace empbayes::counts {
namespace {

namespace policies = boost::math::policies;
using Quiet = policies::policy<
    policies::promote_double<false>, policies::domain_error<policies::ignore_error>,
    policies::pole_error<policies::ignore_error>, policies::overflow_error<policies::ignore_error>,
    policies::evaluation_error<policies::ignore_error>>;

// From here the saddlepoint's error is under 1e-9, and continued fractions grow long.
constexpr double kMuchInformation = 3e4;
constexpr double kNearMode = 5e-6;  // where the saddlepoint's two terms cancel

// a log a - a - lgamma(a), whose terms cancel for large a.
double log_peak(double a) {
  if (a < 20) return a * std::log(a) - a - log_gamma(a);
  const double r = 1 / (a * a);
  return std::log(a / (2 * std::numbers::pi)) / 2 - (1.0 / 12 - r * (1.0 / 360 - r / 1260)) / a;
}

}  // namespace

double log_gamma(double x) { return boost::math::lgamma(x, Quiet()); }

double expit(double u) { return 1 / (1 + std::exp(-u)); }

Component::Component(bool beta, double a, double b)
    : beta_(beta),
      a_(a),
      b_(b),
      mode_(std::log(a / b)),
      information_(beta ? a * b / (a + b) : a),
      log_peak_(log_peak(a) + (beta ? log_peak(b) - log_peak(a + b) : 0.0)) {}

Component::Local Component::below_peak(double distance) const {
  if (!beta_) {
    const double grown = std::expm1(std::min(distance, 600.0));
    return {a_ * (distance - grown), -a_ * grown};
  }
  // From the side of the smaller shape, which keeps the digits.
  const double sign = a_ <= b_ ? 1.0 : -1.0, least = std::min(a_, b_), sum = a_ + b_;
  const double along = std::min(sign * distance, 600.0), grown = std::expm1(along);
  const double change = least / sum * grown, slope = -information_ * grown / (1 + change);
  const double beyond = slope * (sign * distance - along);
  return {least * along - sum * std::log1p(change) + beyond, sign * slope};
}

Component::Local Component::at(double u) const {
  const Local local = below_peak(u - mode_);
  return {log_peak_ + local.log_density, local.slope};
}

// Lugannani and Rice's formula.
double Component::saddlepoint_tail(double distance, Side side) const {
  const double root = std::sqrt(information_), skew = beta_ ? (b_ - a_) / (a_ + b_) : 1.0;
  double w = root * distance * (1 + skew * distance / 6), correction = skew / (3 * root);
  if (std::abs(distance) > kNearMode) {
    const Local local = below_peak(distance);
    w = std::copysign(std::sqrt(-2 * local.log_density), distance);
    correction = 1 / w + root / local.slope;
  }
  const double sign = side == Side::kBelow ? 1.0 : -1.0;
  const double density = std::exp(-w * w / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const double tail = std::erfc(-sign * w / std::numbers::sqrt2) / 2 + sign * density * correction;
  return std::clamp(tail, 0.0, 1.0);
}

double Component::tail(double u, Side side) const {
  const bool below = side == Side::kBelow;
  if (std::isinf(u)) return (u > 0) == below ? 1.0 : 0.0;
  if (information_ > kMuchInformation) return saddlepoint_tail(u - mode_, side);
  if (below_peak(u - mode_).log_density < -800) return (u > mode_) == below ? 1.0 : 0.0;
  if (!beta_) {
    const double x = b_ * std::exp(u);
    return below ? boost::math::gamma_p(a_, x, Quiet()) : boost::math::gamma_q(a_, x, Quiet());
  }
  const double a = u < 0 ? a_ : b_, b = u < 0 ? b_ : a_, x = expit(-std::abs(u));
  return below == (u < 0) ? boost::math::ibeta(a, b, x, Quiet())
                          : boost::math::ibetac(a, b, x, Quiet());
}

}  // namespace empbayes::counts
