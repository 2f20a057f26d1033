#include "fit/errors.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/student.hpp"
#include "likelihood/beyond.hpp"

namespace empbayes::fitting {
namespace {

// Added to a component's chance, so that the population is at most 1 / this times the rows at hand.
constexpr double kLeastChance = 1e-4;
constexpr double kStep = 1e-3;  // of the differences, in sd or in log sd

kernels::ErrorPoints view_of(const Problem& problem) {
  const Beyond& reported = problem.freedom.reported;
  return {problem.view(),
          problem.df.empty() ? nullptr : problem.df.data(),
          problem.zero.data(),
          problem.edge.data(),
          std::isfinite(lower_edge(reported)),
          std::isfinite(upper_edge(reported))};
}

// That a typical row is reported, if its effect is normal.
double log_chance(const Problem& problem, double mean, double variance) {
  const double se = std::sqrt(problem.bulk.noise);
  const double per_sd = 1 / std::sqrt(2 * (variance + problem.bulk.noise));
  const double above = std::erfc((upper_edge(problem.freedom.reported) * se - mean) * per_sd);
  const double below = std::erfc((mean - lower_edge(problem.freedom.reported) * se) * per_sd);
  return std::log((above + below) / 2 + kLeastChance);
}

// A candidate with the population's masses, relative to that of the zeros.
class Population {
 public:
  Population(const Problem& problem, const kernels::FitCandidate& candidate)
      : problem_(problem),
        view_(candidate),
        theta_(candidate.theta,
               candidate.theta + candidate.first[kPredictors] + 3 * candidate.components) {
    const double of_zeros = log_chance(problem, 0.0, 0.0);
    for (std::size_t j = view_.first[kPredictors]; j < theta_.size(); j += 3) {
      theta_[j + 2] += of_zeros - chance_near(j, 0, 0);
    }
    view_.theta = theta_.data();
    view_.faint_weight *= kLeastChance;
  }
  Population(const Population&) = delete;

  const kernels::FitCandidate& view() const { return view_; }

  // The chain rule, from derivatives in the population's masses to those in the shares.
  void convert(double* gradient, double* hessian) const {
    const std::size_t size = theta_.size();
    for (std::size_t j = view_.first[kPredictors]; j < size; j += 3) {
      const auto at = [&](int a, int l) { return -chance_near(j, a, l); };
      const double da = kStep * sd_of(j), dl = kStep, by_mass = gradient[j + 2];
      const double slopes[] = {(at(1, 0) - at(-1, 0)) / (2 * da),
                               (at(0, 1) - at(0, -1)) / (2 * dl)};
      for (std::size_t own = j; own < j + 2; ++own) {
        const double slope = slopes[own - j];
        gradient[own] += slope * by_mass;
        for (std::size_t k = 0; k < size; ++k)
          hessian[own * size + k] += slope * hessian[(j + 2) * size + k];
        for (std::size_t k = 0; k < size; ++k)
          hessian[k * size + own] += slope * hessian[k * size + j + 2];
      }
      const double mixed = (at(1, 1) - at(1, -1) - at(-1, 1) + at(-1, -1)) / (4 * da * dl);
      hessian[j * size + j] += by_mass * (at(1, 0) - 2 * at(0, 0) + at(-1, 0)) / (da * da);
      hessian[(j + 1) * size + j + 1] +=
          by_mass * (at(0, 1) - 2 * at(0, 0) + at(0, -1)) / (dl * dl);
      hessian[j * size + j + 1] += by_mass * mixed;
      hessian[(j + 1) * size + j] += by_mass * mixed;
    }
  }

 private:
  double sd_of(std::size_t j) const {
    return std::sqrt(std::exp(2 * theta_[j + 1]) + problem_.bulk.noise);
  }

  // Of the component at j, with its location and log scale moved by so many steps.
  double chance_near(std::size_t j, int location_steps, int scale_steps) const {
    return log_chance(problem_, theta_[j] + location_steps * kStep * sd_of(j),
                      std::exp(2 * (theta_[j + 1] + scale_steps * kStep)));
  }

  const Problem& problem_;
  kernels::FitCandidate view_;
  Vector theta_;
};

}  // namespace

double ErrorKernel::value(const Problem& problem, kernels::FitCandidate candidate,
                          double* density) {
  const kernels::ErrorPoints points = view_of(problem);
  const auto& student = kernels::student();
  if (problem.zero.empty()) return student.density.value(points, candidate, density);
  const Population population(problem, candidate);
  Vector chance(problem.size());
  const double value = student.density.value(points, population.view(), density) -
                       student.chance.value(points, population.view(), chance.data());
  for (std::size_t i = 0; density != nullptr && i < chance.size(); ++i) density[i] /= chance[i];
  return value;
}

double ErrorKernel::derivatives(const Problem& problem, kernels::FitCandidate candidate,
                                double* gradient, double* hessian, double* room) {
  const kernels::ErrorPoints points = view_of(problem);
  const auto& student = kernels::student();
  if (problem.zero.empty()) {
    return student.density.derivatives(points, candidate, gradient, hessian, room);
  }
  const Population population(problem, candidate);
  const std::size_t size = candidate.first[kPredictors] + 3 * candidate.components;
  Vector slope(size), bend(size * size);
  const double value =
      student.density.derivatives(points, population.view(), gradient, hessian, room) -
      student.chance.derivatives(points, population.view(), slope.data(), bend.data(), room);
  for (std::size_t j = 0; j < size; ++j) gradient[j] -= slope[j];
  for (std::size_t j = 0; j < size * size; ++j) hessian[j] -= bend[j];
  population.convert(gradient, hessian);
  return value;
}

// Past c, z^2 - c^2 is about exponential, and its geometric mean is about the variance of z.
Bulk reported_bulk(const Points& points, const Bulk& found) {
  double total = 0.0, logs = 0.0, log_se = 0.0;
  for (const Point& point : points) {
    const double square = std::min(point.null_z * point.null_z, 1e12);
    total += point.weight;
    logs += point.weight * std::log(std::max(square - point.edge * point.edge, 0.0) + 0.5);
    log_se += point.weight * point.log_se;
  }
  const double noise = std::exp(2 * log_se / total);
  return {0.0, noise * std::exp(logs / total), noise, found.rows};
}

void restore_population(const Problem& problem, AveragePrior& prior) {
  if (problem.zero.empty()) return;
  double slab = 0.0;
  for (Normal& part : prior.shape) {
    part.weight *= std::exp(-log_chance(problem, part.mean, part.variance));
    slab += part.weight;
  }
  for (Normal& part : prior.shape) part.weight /= slab;
  const double exact = (1 - prior.near_share) * std::exp(-log_chance(problem, 0.0, 0.0));
  const double near =
      prior.near_share * std::exp(-log_chance(problem, 0.0, prior.near_scale * prior.near_scale));
  const double zeros = prior.zero_share * (exact + near);
  prior.near_share = near / (exact + near);
  prior.zero_share = std::min(zeros / (zeros + (1 - prior.zero_share) * slab), 1 - 1e-9);
}

}  // namespace empbayes::fitting
