// The weighted points that stand in for a group's rows, and their bulk.
#pragma once

#include <vector>

namespace empbayes::fitting {

struct Point {
  double weight;
  double y;                             // the estimate, less the covariates' part
  double log_se;                        // of its noise
  double blur;                          // further variance, which hides the grain of a wide cell
  double null_z;                        // the z-score if theta is 0
  double x;                             // what the moments depend on: log se, or a column
  double mean_index;                    // the covariates' part of the estimate
  double zero_index;                    // their prediction of whether theta is 0
  double per_df = 0.0;                  // 1 / df, for a t error whose sd is the se above
  double edge = 0.0;                    // the |null_z| that it had to pass to be reported
  double moved_x = 0.0, moved_y = 0.0;  // to where the components see it
  double null_factor = 1.0;  // on its density if theta is 0, where y is a rescaled estimate

  // For counts the kernel reads these, and y, log_se and null_z only steer the search.
  struct Count {
    double events, trials;
    double offset;       // added to the prior's location: the covariates' part, and the null's
    double null_offset;  // the log odds of two arms' trials
  } count{};
};

using Points = std::vector<Point>;

// Each point shares its weight with its negative. Two arms change places.
void add_mirror_images(Points& points);

// The centre and variance of the effects with bounded influence, so that large ones do not count.
struct Bulk {
  double centre = 0.0;
  double variance = 0.0;
  double noise = 0.0;   // the typical se^2 among the rows that inform the variance
  double rows = 0.0;    // how many equally precise rows they are worth
  double fitted = 1.0;  // parameters in the centre

  // The variance, plus what fitting the centre took and what so few rows cannot rule out.
  double generous_variance() const;
};

struct Observation {
  double weight, y, noise;
};

Bulk bulk_of(std::vector<Observation> rows);

}  // namespace empbayes::fitting
