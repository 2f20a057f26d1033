// The NPMLE problem: maximise sum_i w_i log f_i over mixtures, where the w_i sum to 1.
//
// With k_i(a) the likelihood of row i at a, the gradient towards a point mass at a is
// D(a) = sum_i w_i k_i(a) / f_i, and the shortfall from the maximum is at most log max D.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace empbayes::solver {

using Values = std::span<const double>;

// Finite z, positive finite nu.
struct Observations {
  Values z;
  Values nu;
  Values weight;  // positive; empty for all ones

  [[nodiscard]] std::size_t size() const { return z.size(); }

  [[nodiscard]] Observations slice(std::size_t begin, std::size_t end) const {
    const auto part = [&](Values all) {
      return all.empty() ? all : all.subspan(begin, end - begin);
    };
    return {part(z), part(nu), part(weight)};
  }
};

// A few weighted rows that stand in for many, ordered by band of nu and then by z.
struct Points {
  std::vector<double> z;
  std::vector<double> nu;
  std::vector<double> weight;

  [[nodiscard]] std::size_t size() const { return z.size(); }
  [[nodiscard]] Observations rows() const { return {z, nu, weight}; }
};

// The components that may get weight, distinct and in order of location, then scale. None at all
// means point masses anywhere on the line.
struct Candidates {
  std::vector<double> location;
  std::vector<double> scale;  // empty for all zeros
  double pseudo_count = 0.0;  // times the log of the first one's weight, added to the likelihood

  [[nodiscard]] bool whole_line() const { return location.empty(); }
  void fields(auto&& visit) { visit(location, scale, pseudo_count); }
};

// A mixture. Positions increase: they are locations on the whole line, else candidates' indexes.
struct Atoms {
  std::vector<double> position;
  std::vector<double> weight;

  [[nodiscard]] std::size_t size() const { return position.size(); }
  void fields(auto&& visit) { visit(position, weight); }

  void add(double at, double mass) {
    position.push_back(at);
    weight.push_back(mass);
  }

  [[nodiscard]] double total() const {
    double sum = 0.0;
    for (const double mass : weight) sum += mass;
    return sum;
  }

  void normalise() {
    const double sum = total();
    for (double& mass : weight) mass /= sum;
  }
};

struct Problem {
  Candidates candidates;
  double smoothing = 0.0;  // the sd of a normal that every component is convolved with
  double tol = 0.0;        // stop once the gap is at most this; 0 for the default
  int max_passes = 40;
};

// Smoothing the prior by N(0, c^2) is the same as solving at sqrt(nu^2 + c^2). An atom cannot be
// placed more finely than doubles are spaced at z, so nu is held well above that spacing.
inline double effective_nu(double z, double nu, double smoothing) {
  if (smoothing > 0.0) nu = std::sqrt(nu * nu + smoothing * smoothing);
  return std::max(nu, std::abs(z) * 0x1p-38);
}

}  // namespace empbayes::solver
