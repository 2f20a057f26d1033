#include "support/distributions.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "counts/boost_math.hpp"

namespace empbayes::distributions {
namespace {

namespace math = boost::math;
namespace policies = math::policies;

using Policy = policies::policy<policies::domain_error<policies::ignore_error>,
                                policies::overflow_error<policies::ignore_error>,
                                policies::evaluation_error<policies::ignore_error>,
                                policies::promote_double<false>>;

constexpr double kNormalDf = 1e17;  // beyond this a t is a normal to rounding

}  // namespace

double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

double normal_quantile(double p) {
  return std::isnan(p) ? p : -std::numbers::sqrt2 * math::erfc_inv(2 * p, Policy());
}

// With x = df / (df + t²), P(|T| > |t|) = I_x(df / 2, 1 / 2). The smaller of x and 1 − x is used.
double t_cdf(double df, double t) {
  if (std::isnan(df)) return df;
  if (df > kNormalDf || !std::isfinite(t)) return normal_cdf(t);
  const double outside = t * t > df ? math::ibeta(df / 2, 0.5, df / (df + t * t), Policy())
                                    : math::ibetac(0.5, df / 2, t * t / (df + t * t), Policy());
  return t < 0 ? outside / 2 : 1 - outside / 2;
}

double t_quantile(double df, double p) {
  if (std::isnan(df)) return df;
  if (df > kNormalDf || std::isnan(p)) return normal_quantile(p);
  double rest = 0;
  const double x = math::ibeta_inv(df / 2, 0.5, 2 * std::min(p, 1 - p), &rest, Policy());
  return std::copysign(std::sqrt(df * rest / x), p - 0.5);
}

double chi_square_cdf(double df, double x) {
  return std::isfinite(x) ? math::gamma_p(df / 2, x / 2, Policy()) : normal_cdf(x);
}

double chi_square_tail(double df, double x) {
  return std::isfinite(x) ? math::gamma_q(df / 2, x / 2, Policy()) : normal_cdf(-x);
}

double beta_tail(double a, double b, double x) {
  return std::isnan(x) ? x : math::ibetac(a, b, x, Policy());
}

}  // namespace empbayes::distributions
