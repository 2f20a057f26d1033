// Every summary of a rate, a lift or a difference given its counts.
#pragma once

#include <vector>

#include "likelihood/counts.hpp"
#include "posterior/engine.hpp"

namespace empbayes {

namespace counts {
struct Mixture;  // NOLINT(bugprone-forward-declaration-namespace)
}

// The calls mirror Engine's, in the units of the results. Of a block's estimate and se it reads
// only whether the row is missing, or unobserved. A row whose argument is NaN gets NaN.
//
// Component j of the prior has the location m + s a_j and the variance (s c_j)^2 + extra, on the
// log or logit scale: see kernels/counts.hpp. The flat prior is Jeffreys's.
class CountEngine {
 public:
  CountEngine(std::vector<Prior> priors, Likelihood likelihood);

  // Allocates nothing. log_marginal is the log chance of the count; for two arms, given their sum.
  void moments(const Block& rows, double* mean, double* sd, double* log_marginal) const;
  void tails(const Block& rows, const double* t, double* below, double* at, double* above) const;
  void pdf(const Block& rows, const double* t, double* density) const;
  void quantile(const Block& rows, const double* q, double* t) const;
  void interval(const Block& rows, double level, double* lower, double* upper) const;
  void partial_means(const Block& rows, const double* t, double* shortfall, double* excess) const;
  void sample(const Block& rows, std::size_t draws, const double* uniform, const double* normal,
              double* theta) const;
  Sets hpd(const Block& rows, double level) const;
  // The least level at which the row's hpd set holds t.
  void hpd_level(const Block& rows, const double* t, double* level) const;
  void hpd_length(const Block& rows, double level, double* length) const;

 private:
  template <class Work>
  void for_each(const Block& rows, const double* argument, const Work& work) const;
  double held(double result) const;

  std::vector<Prior> priors_;
  Likelihood likelihood_;
};

}  // namespace empbayes
