// The one posterior engine: every summary of theta given its estimate, for every method.
//
//   estimate = theta + se * N(0, 1), or se * t on df degrees of freedom
//   theta    = 0 with chance null_mass, else m + s * tau + N(0, extra), with tau ~ G
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "empbayes/prior.hpp"
#include "empbayes/rows.hpp"
#include "empbayes/sets.hpp"

namespace empbayes {

inline constexpr std::size_t kBlockRows = 256;

// Up to kBlockRows rows; every pointer is valid for `size` values. A NaN estimate marks a missing
// row, whose outputs are NaN and whose other fields mean nothing. Otherwise all is finite but se,
// which may be 0 (theta is the estimate) or infinite (the posterior is the prior); s may be 0.
struct Block {
  std::size_t size = 0;
  const double* estimate = nullptr;
  const double* se = nullptr;
  const double* m = nullptr;
  const double* s = nullptr;
  const double* extra = nullptr;
  const std::int32_t* prior = nullptr;
  const double* zero_odds = nullptr;         // added to the log odds of null_mass; null for none
  const detail::CountRow* counts = nullptr;  // for CountEngine alone
  const double* df = nullptr;  // infinite for a normal error, as where se is 0 or infinite; or null
};

// Each call works on one block, on the calling thread, and is safe beside any other. Arguments and
// outputs hold one value per row; a null output is skipped. A row's bits depend on that row alone.
class Engine {
 public:
  explicit Engine(const std::vector<Prior>& priors);
  ~Engine();

  // Allocates nothing. log_marginal is the log density of the estimate.
  void moments(const Block& rows, double* mean, double* sd, double* log_marginal) const;
  // P(theta < t), P(theta = t) and P(theta > t), each summed directly so small ones keep their
  // digits.
  void tails(const Block& rows, const double* t, double* below, double* at, double* above) const;
  // The density of the part that has one.
  void pdf(const Block& rows, const double* t, double* density) const;
  // The least t with P(theta <= t) >= q.
  void quantile(const Block& rows, const double* q, double* t) const;
  // The quantiles of (1 - level) / 2 and (1 + level) / 2, for less than two calls cost.
  void interval(const Block& rows, double level, double* lower, double* upper) const;
  // E max(t - theta, 0) and E max(theta - t, 0).
  void partial_means(const Block& rows, const double* t, double* shortfall, double* excess) const;
  // The mean and sd of sin^2(theta), in closed form.
  void squared_sine_moments(const Block& rows, double* mean, double* sd) const;
  // `draws` values per row, row by row: a uniform picks the component and a normal places the draw.
  void sample(const Block& rows, std::size_t draws, const double* uniform, const double* normal,
              double* theta) const;

  // Level sets of the posterior density. hpd has mass `level` in each row; region has it on average
  // over estimates with the row's se (Law, Bühlmann and Ritov, equation 3). With a t error the two
  // are one.
  Sets hpd(const Block& rows, double level) const;
  Sets region(const Block& rows, double level) const;
  // The least level at which the row's region holds t.
  void region_level(const Block& rows, const double* t, double* level) const;
  // The region's length on average over estimates with the row's se.
  void expected_region_length(const Block& rows, double level, double* length) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace empbayes
