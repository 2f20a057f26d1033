#include "model/transform.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <stdexcept>

namespace empbayes {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double same(double value) { return value; }
double one(double /*value*/) { return 1.0; }

double to_proportion(double angle) {
  const double sine = std::sin(std::clamp(angle, 0.0, std::numbers::pi / 2));
  return sine * sine;
}
double to_angle(double p) { return std::asin(std::sqrt(std::clamp(p, 0.0, 1.0))); }
double angle_slope(double p) { return 0.5 / std::sqrt(p * (1 - p)); }

double to_ratio(double theta) { return std::exp(theta); }
double to_log(double ratio) { return std::log(std::max(ratio, 0.0)); }
double log_slope(double ratio) { return 1 / ratio; }

double to_rate(double root) { return std::max(root, 0.0) * std::max(root, 0.0); }
double to_root(double rate) { return std::sqrt(std::max(rate, 0.0)); }
double root_slope(double rate) { return 0.5 / std::sqrt(rate); }

double to_lift(double theta) { return std::expm1(theta); }
double to_log_lift(double lift) { return std::log1p(std::max(lift, -1.0)); }
double log_lift_slope(double lift) { return 1 / (1 + lift); }

}  // namespace

constexpr Transform kIdentity{"identity", 0.0, -kInfinity, kInfinity, same, same, one};
constexpr Transform kArcsine{"arcsine", 0.0, 0.0, 1.0, to_proportion, to_angle, angle_slope};
constexpr Transform kLog{"log", 1.0, 0.0, kInfinity, to_ratio, to_log, log_slope};
constexpr Transform kRoot{"root", 0.0, 0.0, kInfinity, to_rate, to_root, root_slope};
constexpr Transform kLogLift{"log1p", 0.0, -1.0, kInfinity, to_lift, to_log_lift, log_lift_slope};

const Transform& transform_named(std::string_view name) {
  for (const Transform* each : {&kIdentity, &kArcsine, &kLog, &kRoot, &kLogLift}) {
    if (each->name == name) return *each;
  }
  throw std::invalid_argument(
      R"(transform must be "identity", "arcsine", "log", "root" or "log1p")");
}

}  // namespace empbayes
