#include <algorithm>
#include <numeric>
#include <set>

#include "joint/scoring.hpp"
#include "model/definition.hpp"
#include "support/require.hpp"

namespace empbayes {
namespace joint {
namespace {

constexpr double kLargest = 1e150;
constexpr std::size_t kMostComponents = 1000;

void validate(const Mixture& mixture, std::size_t d) {
  const std::size_t size = mixture.size(),
                    sparse = mixture.slabs.empty() ? 0 : kernels::kSparseParts;
  require(size > 0 && size <= kMostComponents, "a joint prior must have 1 to 1,000 components");
  require_size("a joint prior's weights", mixture.weights.size(), size + sparse);
  require_size("a joint prior's means", mixture.means.size(), size * d);
  require_size("a joint prior's covariances", mixture.covariances.size(), size * d * d);
  require_size("a joint prior's slabs", mixture.slabs.size(), sparse > 0 ? kernels::kSlabs * d : 0);
  require_within("a joint prior's weights", mixture.weights, 0.0, 1.0);
  require_within("a joint prior's means", mixture.means, -kLargestValue, kLargestValue);
  require_within("a joint prior's covariances", mixture.covariances, -kLargest, kLargest);
  require_within("a joint prior's slabs", mixture.slabs, 0.0, kLargest);
  const double total = std::accumulate(mixture.weights.begin(), mixture.weights.end(), 0.0);
  require(std::abs(total - 1) <= 1e-6,
          "a joint prior's weights must sum to 1; got " + number_text(total));
  for (std::size_t k = 0; k < size; ++k) {
    const double* u = mixture.covariance(k);
    require(is_definite(u, d, 1e-9 * std::max(1.0, *std::max_element(u, u + d * d))),
            "a joint prior's covariances must be symmetric and positive semidefinite; number " +
                std::to_string(k) + " is not");
  }
}

void validate(const GroupPrior& prior, std::size_t d, const Parameters& layout) {
  validate(prior.mixture, d);
  require_size("the frames", prior.frames.size(), d);
  for (const Frame& f : prior.frames) {
    require_within("a frame's locations",
                   std::array{f.centre, f.shift, f.se_level, f.se_slope, f.origin}, -kLargest,
                   kLargest);
    require_within("a frame's scales",
                   std::array{f.variance, f.floor, f.typical_se, f.window, f.reach}, 1 / kLargest,
                   kLargest);
    require_within(
        "a frame's variances",
        std::array{f.extra, f.doubt, f.mean_variance, f.unseen, f.near_zero, f.echo, f.se_reach},
        0.0, kLargest);
  }
  require_within("the trend", {&prior.trend, 1}, 0.0, prior.columns.empty() ? 0.0 : 1.0);
  require_within("the power", std::array{prior.power.value_or(0)}, -10.0, 10.0);
  require(!prior.proportional || prior.power, "a proportional joint prior must have a power");
  if (!prior.columns.empty()) require_size("the columns' models", prior.columns.size(), d);
  for (const Model& column : prior.columns) {
    const Parameters& own = column.preparer().parameters();
    require(own.levels == layout.levels && own.group_labels == 0 && own.priors.size() == 1 &&
                !own.priors[0].weights.empty(),
            "a column's model must have one prior, and the joint model's covariates");
  }
  if (!prior.scales.empty()) require_size("the scales", prior.scales.size(), d);
  require_size("the shares alone", prior.alone.size(), prior.columns.size());
  require_within("the shares alone", prior.alone, 0.0, 1.0);
  if (!prior.error_correlation.empty()) require_correlation(prior.error_correlation, d);
  require_size("the effects' covariance", prior.covariance.size(), d * d);
  require_within("the effects' covariance", prior.covariance, -kLargest, kLargest);
}

// Each column's unit is its sd.
Definition define_known(const JointPrior& known, std::vector<std::string> names) {
  require(!known.weights.empty(), "a joint prior must have 1 to 1,000 components");
  const std::size_t size = known.weights.size(), d = known.means.size() / size;
  names = column_names(std::move(names), d);
  GroupPrior prior;
  Mixture& mixture = prior.mixture = {d, known.weights, known.means, known.covariances};
  validate(mixture, d);
  prior.frames.resize(d);
  prior.covariance.resize(d * d);
  Vector centre(d);
  for (std::size_t c = 0; c < size * d; ++c) centre[c % d] += known.weights[c / d] * known.means[c];
  for (std::size_t c = 0; c < size * d * d; ++c) {
    const std::size_t k = c / (d * d), j = c / d % d, l = c % d;
    const double between =
        (known.means[k * d + j] - centre[j]) * (known.means[k * d + l] - centre[l]);
    prior.covariance[j * d + l] += known.weights[k] * (known.covariances[c] + between);
  }
  Vector unit(d, 1.0);
  for (std::size_t j = 0; j < d; ++j) {
    // A power of 2 changes no digit.
    if (const double variance = prior.covariance[j * d + j]; variance > 0) {
      unit[j] = std::ldexp(1.0, std::ilogb(variance) / 2);
    }
    prior.frames[j].variance = unit[j] * unit[j];
  }
  for (std::size_t c = 0; c < size * d; ++c) mixture.means[c] /= unit[c % d];
  for (std::size_t c = 0; c < size * d * d; ++c) {
    mixture.covariances[c] /= unit[c / d % d] * unit[c % d];
  }
  return {std::move(names), Model(), {std::move(prior)}};
}

const GroupPrior& group_of(const Definition& model, std::size_t group) {
  require(group < model.groups.size(), "group must be one that the model was fitted on");
  return model.groups[group];
}

}  // namespace

Vector GroupPrior::pooled_variances() const {
  Vector variances;
  double log_multiple = 0;
  for (const Frame& f : frames) {
    variances.push_back(power && trend == 1 ? std::max(f.mean_variance, f.floor) : f.variance);
    log_multiple += (std::log(f.variance) - 2 * std::log(f.typical_se)) / frames.size();
  }
  for (std::size_t j = 0; proportional && j < frames.size(); ++j) {
    variances[j] = std::exp(log_multiple + 2 * std::log(frames[j].typical_se));
  }
  return variances;
}

std::vector<std::string> column_names(std::vector<std::string> names, std::size_t d) {
  require(d >= 2 && d <= kMostJointColumns,
          "estimate must have from 2 to 100 columns; got " + std::to_string(d));
  for (std::size_t j = 0, given = names.size(); given == 0 && j < d; ++j) {
    names.push_back(std::string("y").append(std::to_string(j)));
  }
  require_size("names", names.size(), d);
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    require(seen.insert(name).second, "estimate has more than one column named '" + name + "'");
  }
  return names;
}

Model make_layout(Description description) {
  description.method = "naive";
  empbayes::Definition layout{std::move(description), known_prior({})};
  layout.count_labels();
  empbayes::validate(layout.description, layout.parameters);
  return Model(std::move(layout));
}

}  // namespace joint

JointModel::JointModel(const JointPrior& prior, std::vector<std::string> names)
    : JointModel(joint::define_known(prior, std::move(names))) {}

JointModel::JointModel(joint::Definition definition) {
  const std::size_t d = joint::column_names(definition.names, definition.names.size()).size();
  const Parameters& layout = definition.layout.preparer().parameters();
  require_size("the groups", definition.groups.size(),
               std::max<std::size_t>(layout.group_labels, 1));
  for (const joint::GroupPrior& prior : definition.groups) joint::validate(prior, d, layout);
  definition_ = std::make_shared<joint::Definition>(std::move(definition));
}

const std::vector<std::string>& JointModel::names() const noexcept { return definition_->names; }
const Model& JointModel::layout() const noexcept { return definition_->layout; }

std::vector<double> JointModel::correlation(std::size_t group) const {
  const std::vector<double>& covariance = joint::group_of(*definition_, group).covariance;
  const std::size_t d = names().size();
  std::vector<double> matrix(d * d, 1.0);
  for (std::size_t j = 0; j < d; ++j) {
    for (std::size_t l = 0; l < j; ++l) {
      const double scale = std::sqrt(covariance[j * d + j]) * std::sqrt(covariance[l * d + l]);
      matrix[j * d + l] = matrix[l * d + j] = std::clamp(covariance[j * d + l] / scale, -1.0, 1.0);
    }
  }
  return matrix;
}

const std::vector<double>& JointModel::error_correlation(std::size_t group) const {
  return joint::group_of(*definition_, group).error_correlation;
}

void JointModel::score(const JointRows& rows, const JointOutputs& outputs,
                       const ScoreOptions& options) const {
  joint::Scoring(*definition_, rows, options.threads).write(outputs, options.level);
}

}  // namespace empbayes
