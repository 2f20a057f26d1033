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

}  // namespace

constexpr Transform kIdentity{"identity", 0.0, -kInfinity, kInfinity, same, same, one};
constexpr Transform kArcsine{"arcsine", 0.0, 0.0, 1.0, to_proportion, to_angle, angle_slope};
constexpr Transform kLog{"log", 1.0, 0.0, kInfinity, to_ratio, to_log, log_slope};

const Transform& transform_named(std::string_view name) {
  for (const Transform* each : {&kIdentity, &kArcsine, &kLog}) {
    if (each->name == name) return *each;
  }
  throw std::invalid_argument(R"(transform must be "identity", "arcsine" or "log")");
}

}  // namespace empbayes
