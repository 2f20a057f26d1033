// Tails and quantiles. As in NumPy, an argument out of range gives NaN, and an overflow infinity.
#pragma once

namespace empbayes::distributions {

double normal_cdf(double x);
double normal_quantile(double p);
double t_cdf(double df, double t);
double t_quantile(double df, double p);
double chi_square_cdf(double df, double x);
double chi_square_tail(double df, double x);
double beta_tail(double a, double b, double x);

}  // namespace empbayes::distributions
