// Standard errors that are themselves estimates, with df degrees of freedom.
#pragma once

namespace empbayes {

// What the other rows say about a row's true standard error. The default says nothing.
struct NoisePrior {
  // Smyth's prior: the true variance is scaled inverse chi-squared on `df` degrees of freedom, with
  // scale variance * (1 + the row's df)^trend, since smaller samples give noisier estimates.
  double df = 0;
  double variance = 0;
  double trend = 0;
  // Where the bulk of the effects lies, and its variance; negative if unknown.
  double centre = 0;
  double spread = -1;
};

struct ScaledT {
  double scale;
  double df;
};

// The law of the estimate's error, given its se. An infinite df leaves se as it is.
ScaledT moderate(const NoisePrior& prior, double se, double df);

// The se that the moments see, which does not depend on the estimate: the sd of the normal with the
// same central 95% interval as that t.
double moderated_se(const NoisePrior& prior, double se, double df);

// The se that the posterior sees: moderated_se, raised where the estimate lies so far from the bulk
// that the t's tail explains it, until the normal gives that error the same tail probability.
double effective_se(const NoisePrior& prior, double estimate, double se, double df);

}  // namespace empbayes
