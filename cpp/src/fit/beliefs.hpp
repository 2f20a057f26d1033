// The default's prior on priors: the values that were chosen on the study's tuning designs.
// docs/internals/default.md gives the model that they enter.
#pragma once

namespace empbayes::fitting {

// v is the bulk's generous variance, and a trend's sd is per sd of its input.
struct Beliefs {
  double unseen_variance = 3.0;  // v gains this times the noise, over the root of the rows

  // Which candidates there are.
  double next_component = 0.45;  // the odds of one more, with the K! equal modes counted
  double zeros_chance = 0.7;
  double all_zero_chance = 0.25;  // given zeros
  double coincidences = 10.0;     // parameters that must all be small for effects to pass for zeros
  double giants_alone = 0.1;  // the odds of zeros fall by this if all else is far beyond the noise
  double discount_rows = 12.0;  // with this many, log odds of zeros are drawn halfway back
  double discount_from = 2.0;   // up to this,
  double discount_reach = 4.0;  // from about this far below it

  // A component.
  double location_variance = 0.6;    // over v plus its own variance
  double scale_offset = 0.3;         // its log scale lies this far over log(v) / 2,
  double scale_per_component = 0.4;  // less this times log K
  double scale_sd = 0.8;
  double weight_count = 1.0;  // Dirichlet, without zeros
  double slab_count = 0.7;    // and beside them

  // Zeros.
  double zero_count = 2.4;
  double slab_noise = 6.4;          // beside zeros, v gains this times the noise
  double near_zero_odds = 0.14;     // over exact zeros,
  double few_rows_odds = 0.7;       // plus this over the root of
  double near_zero_rows = 20.0;     // the rows plus this
  double near_zero_variance = 9.0;  // times the noise, over that root for the zeros;
  double near_zero_excess = 3.5;    // plus this times the variance that the fit leaves over,
  double excess_rows = 1000.0;      // or half of that with this many rows
  double near_zero_signs = 0.5;     // they lend signs, so zeros gain odds: this times their share
  double inexact_rows = 2.45;       // exact zeros leave this share, over the root of
  double inexact_offset = 7.0;      // the rows plus this
  double bias_sd = 0.17;            // in se
  double slight_bias = 0.07;        // one half as large again
  double shared_effect_chance = 0.12;  // is a real effect with at least this chance
  double bias_drift_chance = 0.8;
  double bias_drift = 0.05;
  double bias_bend = 0.1;
  double zero_slope_chance = 0.15;
  double zero_slope = 1.0;  // in log odds
  double zero_index_sd = 6.0;

  // Zeros past a threshold.
  double reported_exact_share = 0.55;   // the most of the rows that are exact zeros
  double reported_near_variance = 0.2;  // the most for those near 0, over the noise

  // Trends.
  double mean_slope_chance = 0.55;
  double mean_slope = 0.45;  // in sd of theta
  double mean_bend = 0.4;
  double scale_slope_chance = 0.55;
  double scale_slope = 0.17;                // in log s
  double proportional_scale_chance = 0.03;  // that s is in proportion to se,
  double spread_scale_chance = 0.4;         // and that where the sd of log se
  double usual_sd_of_log_se = 0.6;          // is twice this
  double scale_bend = 0.1;
  double scale_index_sd = 0.25;  // per unit of the covariates' part of a log rate or logit
  double bend_alone = 0.1;       // the chance of bends without a slope
  double bend_with_slope = 0.45;
  double even_bend_chance = 0.45;     // that they are alike in size,
  double proportional_chance = 0.02;  // or in proportion to se;
  double bend_growth = 0.8;           // otherwise their log size changes by this,
  double largest_growth = 1.2;        // up to this
  // A trend's error has heavy tails, so its variance counts this many times in each row's prior.
  double mean_doubt = 2.5;
  double error_in_noise = 0.03;      // the share of its variance by which a real se may be off
  double slight_scale_doubt = 0.03;  // is taken off the variance of log s

  // Effects that match the se of the noisier rows.
  double matching_rate = 5.0;     // at which they start, in log se,
  double matching_from = 0.5;     // from this far above the typical one,
  double matching_gap = 2.0;      // unless a gap this wide lies between
  double slight_matching = 0.15;  // a chance of them that intervals may leave out

  // For counts.
  double largest_scale_trend = 100.0;  // over its usual size

  // The average.
  double compact_loss = 0.03;   // in log density over all the rows, for each component saved
  double tail_rows = 0.5;       // a wide component weighs as much as so many rows
  double tail_variance = 64.0;  // over that of the estimates, or of the last such

  // Estimates that are too alike.
  double refuting_score = 9.0;  // the squared score at even odds
  double pile_weight = 4.0;     // the shortfall over the share of rows on a bound
  double bound_weight = 2.0;    // and over the share within their se of a link's bound
  double refuted_width = 2.5;   // the least sd of a component, over the shortfall times se
  // Where covariates could have taken the missing noise, a shortfall from the first of these to the
  // second comes to count as the third.
  double faint_sharing = 0.04, plain_sharing = 0.12, shared_shortfall = 0.8;
};

inline constexpr Beliefs kBeliefs;

}  // namespace empbayes::fitting
