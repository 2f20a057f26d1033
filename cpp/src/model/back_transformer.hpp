// The engine's results in the caller's units: for theta itself, a proportion or a ratio.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "counts/engine.hpp"
#include "model/transform.hpp"
#include "posterior/engine.hpp"

namespace empbayes {

// A summary that takes one number per row and gives one.
enum class Summary : std::uint8_t {
  kCdf,          // P(theta <= t)
  kSf,           // P(theta > t)
  kPointMass,    // P(theta = t)
  kSmallerSide,  // min(P(theta <= t), P(theta >= t))
  kPdf,
  kQuantile,
  kRegionLevel,
};

enum class SetKind : std::uint8_t { kHpd, kRegion };

// The calls mirror Engine's. A row whose argument is NaN gets NaN. For proportions the mean and sd
// are those of sin^2(theta); all else holds theta within [0, pi/2] first, so the map is monotone.
// For ratios the mean is geometric, the sd is that times theta's, and partial means are theta's:
// E exp(theta) would be ruled by the prior's widest component, however faint.
// Counts have an engine of their own, and no regions: their hpd sets stand in.
class BackTransformer {
 public:
  BackTransformer(const std::vector<Prior>& priors, const Transform& transform,
                  Likelihood likelihood)
      : engine_(priors), transform_(&transform) {
    if (likelihood != Likelihood::kNormal) counts_.emplace(priors, likelihood);
  }

  // The result where theta is 0, about which signs are taken.
  const double& null() const { return transform_->null; }

  void moments(const Block& rows, double* mean, double* sd, double* log_marginal) const;
  void evaluate(Summary summary, const Block& rows, const double* argument, double* out) const;
  void tails(const Block& rows, const double* t, double* below, double* at, double* above) const;
  void interval(const Block& rows, double level, double* lower, double* upper) const;
  void partial_means(const Block& rows, const double* t, double* shortfall, double* excess) const;
  void sample(const Block& rows, std::size_t draws, const double* uniform, const double* normal,
              double* theta) const;
  Sets level_sets(SetKind kind, const Block& rows, double level) const;
  // On the scale of the estimates, whatever the transform.
  void expected_region_length(const Block& rows, double level, double* length) const;

 private:
  bool transformed() const { return transform_ != &kIdentity; }
  void to_results(double* values, std::size_t size) const;
  void probability(Summary summary, const Block& rows, const double* t, double* out) const;
  void pdf(const Block& rows, const double* t, double* density) const;
  void quantile(const Block& rows, const double* q, double* t) const;
  void region_level(const Block& rows, const double* t, double* level) const;
  void integrate_partial_means(const Block& rows, const double* t, double* shortfall,
                               double* excess) const;

  Engine engine_;
  std::optional<CountEngine> counts_;
  const Transform* transform_;
};

// Throws std::invalid_argument unless 0 < level < 1.
void require_level(double level);

}  // namespace empbayes
