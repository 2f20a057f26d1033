#include "posterior/arranged_prior.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

namespace empbayes::posterior {
namespace {

constexpr std::size_t kPadding = 7;  // a vector load may start at a family's last atom

struct Component {
  double variance, location, weight;
  bool near_null = false;
};

bool same_family(const Component& a, const Component& b) {
  return a.variance == b.variance && a.near_null == b.near_null;
}

std::vector<Component> distinct_components(const Prior& prior) {
  std::vector<Component> all;
  all.reserve(prior.weights.size());
  for (std::size_t k = 0; k < prior.weights.size(); ++k) {
    const double weight = prior.weights[k] * (1.0 - prior.null_mass);
    if (weight > 0.0)
      all.push_back({prior.scales[k] * prior.scales[k], prior.locations[k], weight});
  }
  std::sort(all.begin(), all.end(), [](const Component& a, const Component& b) {
    return std::tie(a.variance, a.location, a.weight) < std::tie(b.variance, b.location, b.weight);
  });
  std::vector<Component> distinct;
  distinct.reserve(all.size() + 1);
  for (const Component& next : all) {
    if (!distinct.empty() && distinct.back().variance == next.variance &&
        distinct.back().location == next.location) {
      distinct.back().weight += next.weight;
    } else {
      distinct.push_back(next);
    }
  }
  const Component near{prior.near_null_scale * prior.near_null_scale, 0.0,
                       prior.null_mass * prior.near_null_share, true};
  if (near.weight > 0.0) {
    distinct.insert(std::ranges::upper_bound(distinct, near.variance, {}, &Component::variance),
                    near);
  }
  return distinct;
}

}  // namespace

ArrangedPrior::ArrangedPrior(const Prior& prior)
    : null_mass_(prior.weights.empty() ? 0.0 : prior.null_mass * (1.0 - prior.near_null_share)) {
  constexpr double kNever = -std::numeric_limits<double>::infinity();
  const std::vector<Component> components = distinct_components(prior);
  std::vector<std::size_t> starts;
  starts.reserve(components.size());
  families_.reserve(components.size());
  locations_.reserve(components.size());
  log_weights_.reserve(components.size());
  for (std::size_t k = 0; k < components.size(); ++k) {
    const Component& component = components[k];
    if (k == 0 || !same_family(components[k - 1], component)) {
      starts.push_back(locations_.size());
      families_.push_back({component.variance, nullptr, nullptr, 0, kNever, component.near_null});
    }
    kernels::Family& family = families_.back();
    locations_.push_back(component.location);
    log_weights_.push_back(std::log(component.weight));
    family.top_log_weight = std::max(family.top_log_weight, log_weights_.back());
    ++family.count;
    const bool last = k + 1 == components.size() || !same_family(components[k + 1], component);
    if (last && family.count > 1) {
      locations_.insert(locations_.end(), kPadding, component.location);
      log_weights_.insert(log_weights_.end(), kPadding, kNever);
    }
  }
  for (std::size_t index = 0; index < families_.size(); ++index) {
    families_[index].location = locations_.data() + starts[index];
    families_[index].log_weight = log_weights_.data() + starts[index];
  }
  mixture_ = {families_.data(), families_.size(), null_mass_ > 0.0, std::log(null_mass_),
              prior.null_mass};
}

Prior ArrangedPrior::with_zero_odds(double shift) const {
  Prior prior;
  const double share = zero_share(), raised = share * std::exp(shift);
  prior.null_mass = std::min(raised / (raised + 1.0 - share), 1.0 - 1e-12);
  for (const kernels::Family& family : families_) {
    if (family.near_null) {
      prior.near_null_share = 1.0 - null_mass_ / share;
      prior.near_null_scale = std::sqrt(family.variance);
      continue;
    }
    for (std::size_t k = 0; k < family.count; ++k) {
      prior.weights.push_back(std::exp(family.log_weight[k]) / (1.0 - share));
      prior.locations.push_back(family.location[k]);
      prior.scales.push_back(std::sqrt(family.variance));
    }
  }
  return prior;
}

}  // namespace empbayes::posterior
