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
};

std::vector<Component> distinct_components(const Prior& prior) {
  std::vector<Component> all;
  for (std::size_t k = 0; k < prior.weights.size(); ++k) {
    const double weight = prior.weights[k] * (1.0 - prior.null_mass);
    if (weight > 0.0)
      all.push_back({prior.scales[k] * prior.scales[k], prior.locations[k], weight});
  }
  std::sort(all.begin(), all.end(), [](const Component& a, const Component& b) {
    return std::tie(a.variance, a.location, a.weight) < std::tie(b.variance, b.location, b.weight);
  });
  std::vector<Component> distinct;
  for (const Component& next : all) {
    if (!distinct.empty() && distinct.back().variance == next.variance &&
        distinct.back().location == next.location) {
      distinct.back().weight += next.weight;
    } else {
      distinct.push_back(next);
    }
  }
  return distinct;
}

}  // namespace

ArrangedPrior::ArrangedPrior(const Prior& prior)
    : null_mass_(prior.weights.empty() ? 0.0 : prior.null_mass) {
  constexpr double kNever = -std::numeric_limits<double>::infinity();
  const std::vector<Component> components = distinct_components(prior);
  std::vector<std::size_t> starts;
  for (std::size_t k = 0; k < components.size(); ++k) {
    const Component& component = components[k];
    if (k == 0 || components[k - 1].variance != component.variance) {
      starts.push_back(locations_.size());
      families_.push_back({component.variance, nullptr, nullptr, 0, kNever});
    }
    kernels::Family& family = families_.back();
    locations_.push_back(component.location);
    log_weights_.push_back(std::log(component.weight));
    family.top_log_weight = std::max(family.top_log_weight, log_weights_.back());
    ++family.count;
    const bool last =
        k + 1 == components.size() || components[k + 1].variance != component.variance;
    if (last && family.count > 1) {
      locations_.insert(locations_.end(), kPadding, component.location);
      log_weights_.insert(log_weights_.end(), kPadding, kNever);
    }
  }
  for (std::size_t index = 0; index < families_.size(); ++index) {
    families_[index].location = locations_.data() + starts[index];
    families_[index].log_weight = log_weights_.data() + starts[index];
  }
  mixture_ = {families_.data(), families_.size(), null_mass_ > 0.0, std::log(null_mass_)};
}

}  // namespace empbayes::posterior
