#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/posterior_moments.hpp"
#include "posterior/groups.hpp"
#include "posterior/state.hpp"

namespace empbayes {
namespace {

using namespace posterior;

double error_sd(const kernels::PriorRows& rows, std::size_t row) {
  return rows.se[row] / (rows.df == nullptr ? 1.0 : std::sqrt(std::max(1 - 2 / rows.df[row], 0.0)));
}

// The flat prior has density 1, so the estimate's marginal density is 1 too.
void flat_moments(const kernels::PriorRows& rows, double* mean, double* sd, double* log_marginal) {
  for (std::size_t row = 0; row < rows.size; ++row) {
    const double estimate = rows.estimate[row];
    const bool missing = std::isnan(estimate);
    if (mean != nullptr) mean[row] = estimate;
    if (sd != nullptr) sd[row] = missing ? estimate : error_sd(rows, row);
    if (log_marginal != nullptr) log_marginal[row] = missing ? estimate : 0.0;
  }
}

void moments_under(const ArrangedPrior& prior, const kernels::PriorRows& rows, double* mean,
                   double* sd, double* log_marginal) {
  if (prior.flat()) return flat_moments(rows, mean, sd, log_marginal);
  kernels::posterior_moments().moments(prior.mixture(), rows, mean, sd, log_marginal);
}

void mixed_moments(const std::vector<ArrangedPrior>& priors, const Block& rows, double* mean,
                   double* sd, double* log_marginal) {
  fill_missing(rows.size, {mean, sd, log_marginal});
  for_each_group(rows, [&](std::size_t prior, const Group& group) {
    std::array<double, kBlockRows> means, sds, logs;
    moments_under(priors[prior], group.rows(), means.data(), sds.data(),
                  log_marginal == nullptr ? nullptr : logs.data());
    group.scatter(means.data(), mean);
    group.scatter(sds.data(), sd);
    group.scatter(logs.data(), log_marginal);
  });
}

}  // namespace

void Engine::moments(const Block& rows, double* mean, double* sd, double* log_marginal) const {
  if (rows.size == 0) return;
  const auto& priors = state_->priors;
  const std::int32_t index = priors.size() == 1 ? 0 : rows.prior[0];
  const bool shared =
      priors.size() == 1 || std::all_of(rows.prior, rows.prior + rows.size,
                                        [&](std::int32_t prior) { return prior == index; });
  if (!shared || rows.df != nullptr || static_cast<std::size_t>(index) >= priors.size()) {
    return mixed_moments(priors, rows, mean, sd, log_marginal);
  }
  moments_under(priors[index],
                {rows.size, rows.estimate, rows.se, rows.m, rows.s, rows.extra, rows.zero_odds},
                mean, sd, log_marginal);
}

}  // namespace empbayes
