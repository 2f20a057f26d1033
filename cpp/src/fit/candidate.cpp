#include "fit/candidate.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>
#include <utility>

#include "fit/beliefs.hpp"
#include "fit/errors.hpp"
#include "support/parallel.hpp"

namespace empbayes::fitting {
namespace {

constexpr double kLogTwoPi = 1.8378770664093453;
constexpr int kMostSteps = 60;
// Stop once a step would gain less log posterior than this for each row, within these bounds.
constexpr double kTolerance = 1e-6, kLeastTolerance = 1e-4, kMostTolerance = 1e-2;
constexpr double kSteering = 25.0;  // a component much wider than this times v has no say in trends
constexpr double kGiant = 900.0;    // a squared effect, over the noise
constexpr double kLongestStep = 1.5;  // in a log, or in sd of the estimates
// A component is an outlier past this many of the bulk's variances for each of its rows, or in all.
constexpr double kFarPerRow = 60.0, kFar = 2500.0;

class KernelCall {
 public:
  KernelCall(const Problem& problem, const Candidate& candidate)
      : view_{columns_.data(),        {},
              candidate.components(), candidate.has_zeros,
              candidate.kappa,        candidate.faint_weight,
              candidate.theta.data()} {
    std::ranges::copy(candidate.first, view_.first);
    for (std::size_t which = 0; which < kPredictors; ++which) {
      for (std::size_t j = candidate.first[which]; j < candidate.first[which + 1]; ++j) {
        columns_[j] = problem.columns[which][j - candidate.first[which]].values.data();
      }
    }
  }
  KernelCall(const KernelCall&) = delete;
  const kernels::FitCandidate& view() const { return view_; }

 private:
  std::array<const double*, kernels::kMostColumns> columns_{};
  kernels::FitCandidate view_;
};

// Returns run(the kernel of the problem's likelihood, the points as it reads them).
double with_kernel(const Problem& problem, const auto& run) {
  if (!has_plain_errors(problem)) return run(ErrorKernel{}, problem);
  if (problem.counts) return run(problem.counts->family(), problem.counts->view(problem));
  return run(kernels::likelihood(), problem.view());
}

// Gamma masses, which make the shares Dirichlet.
void add_mass_prior(double count, std::size_t j, double log_mass, Surface& to) {
  const double mass = std::exp(log_mass);
  to.value += count * log_mass - mass - std::log(std::tgamma(count));
  to.gradient[j] += count - mass;
  to.curvature[j][j] += mass;
}

// Normal below the centre and t on 3 degrees of freedom above it.
void add_scale_prior(double centre, std::size_t j, double log_scale, Surface& to) {
  const double sd = kBeliefs.scale_sd, t = (log_scale - centre) / sd;
  const double spread = t > 0 ? 1 + t * t / 4 : 1.0;
  to.value -= (t > 0 ? 2 * std::log(spread) : t * t / 2) + std::log(2.82 * sd);
  to.gradient[j] -= t / spread / sd;
  to.curvature[j][j] += (2 - spread) / (spread * spread * sd * sd);
}

// A t on 2 degrees of freedom with squared scale w / 2, which grows with the component's own
// variance: w / (2 (w + a^2)^1.5). So a far component is wide unless its rows say otherwise.
void add_location_prior(const Bulk& bulk, double variance, std::size_t j, const Component& part,
                        Surface& to) {
  const double a = part.location - bulk.centre;
  const double own = 2 * kBeliefs.location_variance * std::exp(2 * part.log_scale);
  const double w = 2 * kBeliefs.location_variance * variance + own, total = w + a * a;
  const double near = own / w, far = own / total, pull = a / total;
  to.value += std::log(w / 2) - 1.5 * std::log(total);
  to.gradient[j] -= 3 * pull;
  to.gradient[j + 1] += 2 * near - 3 * far;
  to.curvature[j][j] += 3 / total - 6 * pull * pull;
  to.curvature[j][j + 1] -= 6 * pull * far;
  to.curvature[j + 1][j] -= 6 * pull * far;
  to.curvature[j + 1][j + 1] += 6 * far * (1 - far) - 4 * near * (1 - near);
}

// Fitting a mean takes a degree of freedom from the scale. The width of the means' posterior gives
// it back, as in restricted maximum likelihood. It moves the mode, and is no part of the evidence.
void add_volume(double means, double noise, std::size_t j, double log_scale, Surface& to) {
  const double variance = std::exp(2 * log_scale), signal = variance / (variance + noise);
  to.volume += means * std::log(variance + noise) / 2;
  to.value += means * std::log(variance + noise) / 2;
  to.gradient[j] += means * signal;
  to.curvature[j][j] -= 2 * means * signal * (1 - signal);
}

// The variance that a component is expected to span. Beside zeros it should be visibly not zero,
// by its width unless the signals lie on one side.
double expected_variance(const Problem& problem, const Candidate& candidate) {
  const double visible = candidate.has_zeros ? problem.beliefs.slab_noise * problem.bulk.noise /
                                                   (1 + std::pow(problem.signal_z / 2, 2))
                                             : 0.0;
  return problem.bulk.generous_variance() + visible;
}

bool is_zero_level(const Candidate& candidate, std::size_t j) {
  return j == candidate.first[kZeroOdds] && j < candidate.first[kBias];
}

void add_prior(const Problem& problem, const Candidate& candidate, Surface& to) {
  for (std::size_t j = 0; j < candidate.columns(); ++j) {
    const double value = candidate.theta[j], variance = candidate.trend_variance[j];
    if (is_zero_level(candidate, j)) {
      add_mass_prior(problem.beliefs.zero_count, j, value, to);
      continue;
    }
    to.value -= (value * value / variance + std::log(variance) + kLogTwoPi) / 2;
    to.gradient[j] -= value / variance;
    to.curvature[j][j] += 1 / variance;
  }
  const double variance = expected_variance(problem, candidate);
  const std::size_t count = candidate.components();
  const double trend_means = (problem.bulk.fitted - 1) / std::max<std::size_t>(count, 1);
  const double centre = std::log(variance) / 2 + kBeliefs.scale_offset -
                        kBeliefs.scale_per_component * std::log(std::max<std::size_t>(count, 1));
  for (std::size_t k = 0; k < count; ++k) {
    const std::size_t j = candidate.place_of(k);
    const Component part = candidate.component(k);
    add_location_prior(problem.bulk, variance, j, part, to);
    add_scale_prior(centre, j + 1, part.log_scale, to);
    add_volume(1 + trend_means, problem.bulk.noise, j + 1, part.log_scale, to);
    if (has_two_arms(problem.freedom.likelihood)) {  // a beta widens only so far
      add_volume(-1 - trend_means, problem.bulk.noise + widest_variance(problem), j + 1,
                 part.log_scale, to);
    } else {
      add_volume(-trend_means, kSteering * (variance + problem.bulk.noise), j + 1, part.log_scale,
                 to);
    }
    add_mass_prior(candidate.has_zeros ? problem.beliefs.slab_count : kBeliefs.weight_count, j + 2,
                   part.log_mass, to);
  }
}

// The chance of so many components, with zeros or none, times the K! equal modes.
// Cells of counts are a little off, and in a large table components would gain evidence by fitting
// that. A light one in a tail could not, so they count by the perplexity of their weights.
double gain_from_cells(const Problem& problem, const Candidate& candidate) {
  constexpr double kPerRow = 3e-4, kHarmlessRows = 20'000;
  if (!problem.counts || problem.rows < kHarmlessRows) return 0.0;
  double entropy = 0.0;
  for (std::size_t k = 0; k < candidate.components(); ++k) {
    const double log_share = candidate.component(k).log_mass - std::log(candidate.slab_mass());
    entropy -= std::exp(log_share) * log_share;
  }
  return kPerRow * (problem.rows - kHarmlessRows) * std::expm1(entropy);
}

double log_chance(const Problem& problem, const Candidate& candidate) {
  const Bulk& bulk = problem.bulk;
  const std::size_t count = candidate.components();
  double chance =
      candidate.has_zeros ? problem.beliefs.zeros_chance : 1 - problem.beliefs.zeros_chance;
  if (candidate.has_zeros) {
    chance *= count == 0 ? problem.beliefs.all_zero_chance : 1 - problem.beliefs.all_zero_chance;
  }
  for (std::size_t k = 2; k <= count; ++k) chance *= kBeliefs.next_component;
  double nearest = HUGE_VAL;
  for (std::size_t k = 0; k < count; ++k) {
    const Component part = candidate.component(k);
    nearest =
        std::min(nearest, std::pow(part.location - bulk.centre, 2) + std::exp(2 * part.log_scale));
  }
  if (candidate.has_zeros && count > 0) {
    chance *= std::pow(kBeliefs.giants_alone, 1 / (1 + kGiant * bulk.noise / nearest));
  }
  // The other candidates' priors narrow with v, as if effects far below se were to be expected.
  const double unseen = std::max(bulk.noise / bulk.generous_variance() / 4, 1.0);
  return std::log(chance) - gain_from_cells(problem, candidate) +
         (count == 0 ? problem.beliefs.coincidences * std::log(unseen) / 2 : 0.0);
}

class Climber {
 public:
  // `known` is the likelihood at the candidate's theta, or empty.
  Climber(const Problem& problem, Candidate& candidate, Surface known)
      : problem_(problem),
        candidate_(candidate),
        size_(candidate.theta.size()),
        likelihood_(std::move(known)) {
    if (likelihood_.gradient.size() != size_ || size_ == 0) evaluate(likelihood_);
    here_ = likelihood_;
    add_prior(problem_, candidate_, here_);
  }

  // Levenberg and Marquardt's damping makes the curvature definite, and the step good.
  void run() {
    const double tolerance =
        std::clamp(kTolerance * problem_.rows, kLeastTolerance, kMostTolerance);
    double damping = 0.0;
    for (int step = 0; step < kMostSteps; ++step) {
      const Cholesky system = factor(damping);
      Vector move = system.solve(here_.gradient);
      if (!(dot(move, here_.gradient) > 2 * tolerance)) return;
      shorten(move);
      const bool gained = try_move(move);
      damping = gained ? damping / 4 * (damping > 0.2) : std::max(4 * damping, 1.0);
    }
  }

  // A floor under the curvature keeps a mode that is about to split from counting without bound.
  Laplace approximation() && {
    double damping = 0.1;
    const Cholesky system = factor(damping);
    Laplace laplace{likelihood_.value, 0.0, candidate_.theta, Square(), Vector(size_)};
    laplace.log_evidence = here_.value - here_.volume +
                           (size_ * kLogTwoPi - system.log_determinant()) / 2 +
                           log_chance(problem_, candidate_);
    laplace.covariance = system.inverse();
    for (std::size_t j = 0; j < size_; ++j) {
      laplace.precision[j] = std::max(here_.curvature[j][j], 0.0) + damping * stiffness(j);
    }
    for (std::size_t j = candidate_.columns(); j < size_; j += 3) {
      laplace.level_precision += damping * stiffness(j);
      for (std::size_t k = candidate_.columns(); k < size_; k += 3) {
        laplace.level_precision += here_.curvature[j][k];
      }
    }
    if (candidate_.components() > 0) {
      laplace.level_precision =
          std::max(damping * stiffness(candidate_.columns()), laplace.level_precision);
    }
    laplace.likelihood = std::move(likelihood_);
    return laplace;
  }

 private:
  void evaluate(Surface& to) {
    check_interrupt();
    if (!room_) room_.reset(new double[kernels::room_for(size_)]);  // the kernel sets it
    if (to.gradient.size() != size_) to = Surface(size_);
    const KernelCall call(problem_, candidate_);
    const auto run = [&](const auto& kernel, const auto& points) {
      return kernel.derivatives(points, call.view(), to.gradient.data(), to.curvature[0],
                                room_.get());
    };
    to.value = with_kernel(problem_, run);
    for (std::size_t j = 0; j < size_ * size_; ++j) to.curvature[0][j] = -to.curvature[0][j];
  }

  // One over the square of a large change in the parameter.
  double stiffness(std::size_t j) const {
    if (j < candidate_.columns()) return 1 / candidate_.trend_variance[j];
    if ((j - candidate_.columns()) % 3 != 0) return 1.0;
    return 1 / (std::exp(2 * candidate_.theta[j + 1]) + problem_.bulk.generous_variance());
  }

  Cholesky factor(double& damping) const {
    for (;; damping = std::max(3 * damping, 0.3)) {
      Square matrix = here_.curvature;
      for (std::size_t j = 0; j < size_; ++j) {
        matrix[j][j] +=
            damping * stiffness(j) + (damping > 0.1) * damping * 1e-4 * std::abs(matrix[j][j]);
      }
      Cholesky system(std::move(matrix));
      if (system.definite() || damping > 1e12) return system;
    }
  }

  void shorten(Vector& move) const {
    double longest = 0.0;
    for (std::size_t j = candidate_.first[kLogScale]; j < size_; ++j) {
      const bool location = j >= candidate_.columns() && (j - candidate_.columns()) % 3 == 0;
      const double unit =
          location ? std::sqrt(std::exp(2 * candidate_.theta[j + 1]) + problem_.bulk.noise) : 1.0;
      longest = std::max(longest, std::abs(move[j]) / unit);
    }
    for (double& each : move) each /= std::max(longest / kLongestStep, 1.0);
  }

  bool try_move(const Vector& move) {
    Vector before = candidate_.theta;
    for (std::size_t j = 0; j < size_; ++j) candidate_.theta[j] += move[j];
    evaluate(trial_likelihood_);
    trial_ = trial_likelihood_;
    add_prior(problem_, candidate_, trial_);
    if (!(trial_.value > here_.value)) {
      candidate_.theta = std::move(before);
      return false;
    }
    std::swap(likelihood_, trial_likelihood_);
    std::swap(here_, trial_);
    return true;
  }

  const Problem& problem_;
  Candidate& candidate_;
  std::size_t size_;
  std::unique_ptr<double[]> room_;
  Surface likelihood_, trial_likelihood_;
  Surface here_, trial_;  // with the prior
};

}  // namespace

Candidate::Candidate(const Problem& problem, bool zeros, bool zeros_alone) : has_zeros(zeros) {
  for (std::size_t which = 0; which < kPredictors; ++which) {
    std::size_t count = problem.columns[which].size();
    if (zeros_alone ? which != kBias : !zeros && which >= kZeroOdds) count = 0;
    first[which + 1] = first[which] + count;
  }
  theta.assign(columns(), 0.0);
  trend_variance.assign(columns(), 1.0);
}

Component Candidate::component(std::size_t k) const {
  const double* own = theta.data() + place_of(k);
  return {own[0], own[1], own[2]};
}

void Candidate::set(std::size_t k, const Component& component) {
  double* own = theta.data() + place_of(k);
  own[0] = component.location;
  own[1] = component.log_scale;
  own[2] = component.log_mass;
}

void Candidate::add(const Component& component) {
  theta.insert(theta.end(), {component.location, component.log_scale, component.log_mass});
}

double Candidate::slab_mass() const {
  double mass = 0.0;
  for (std::size_t k = 0; k < components(); ++k) mass += std::exp(component(k).log_mass);
  return mass;
}

double Candidate::zero_mass() const {
  if (!has_zeros) return 0.0;
  return components() == 0 ? 1.0 : std::exp(theta[first[kZeroOdds]]);
}

Bulk Candidate::slab(const Problem& problem) const {
  const double rows_per_mass = problem.rows / (slab_mass() + zero_mass());
  double total = 1e-300, sum = 0.0, squares = 0.0;
  for (std::size_t k = 0; k < components(); ++k) {
    const Component part = component(k);
    const double a = part.location - problem.bulk.centre;
    const double square = a * a + std::exp(2 * part.log_scale);
    const double mass = std::exp(part.log_mass);
    const double reach = std::min(kFarPerRow * std::max(mass * rows_per_mass, 1.0), kFar) *
                         (problem.bulk.variance + problem.bulk.noise);
    const double weight = mass / (1 + std::pow(square / reach, 4));
    total += weight;
    sum += weight * a;
    squares += weight * square;
  }
  const double mean = sum / total;
  return {problem.bulk.centre + mean, std::max(squares / total - mean * mean, 0.0),
          problem.bulk.noise, problem.bulk.rows};
}

double log_likelihood(const Problem& problem, const Candidate& candidate, double* density) {
  const KernelCall call(problem, candidate);
  return with_kernel(problem, [&](const auto& kernel, const auto& points) {
    return kernel.value(points, call.view(), density);
  });
}

double log_prior(const Problem& problem, const Candidate& candidate) {
  Surface surface(candidate.theta.size());
  add_prior(problem, candidate, surface);
  return surface.value;
}

Laplace climb(const Problem& problem, Candidate& candidate, Surface known) {
  Climber climber(problem, candidate, std::move(known));
  climber.run();
  return std::move(climber).approximation();
}

}  // namespace empbayes::fitting
