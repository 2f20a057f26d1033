// One gamma or beta component's marginal likelihood, as kernels/counts.hpp gives it.
#pragma once

#include "kernels/simd/candidate_sums.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {

// log(1 + x) for x >= 0. The second term restores what rounding 1 + x loses.
[[gnu::always_inline]] inline Vec log_one_plus(Vec x) {
  const Vec sum = Vec(1.0) + x;
  return xsimd::log(sum) + (x - (sum - Vec(1.0))) / sum;
}

// P(a, k) = lgamma(a + k) - lgamma(a) without branches: four steps of the recurrence, and then
// Stirling's series, whose error is under 5e-10.
class Rising {
 public:
  [[gnu::always_inline]] Rising(Vec a, Vec k)
      : a_(a), k_(k), start_(a), end_(a + k), growth_(log_one_plus(k * start_.per_shifted)) {}

  [[gnu::always_inline]] Vec value() const {
    return fma(a_ + Vec(3.5), growth_, k_ * (xsimd::log(end_.x + Vec(4.0)) - Vec(1.0))) +
           (end_.stirling() - start_.stirling()) + xsimd::log(start_.product * end_.per_product);
  }

  // In log a.
  [[gnu::always_inline]] void derivatives(Vec& first, Vec& second) const {
    const Vec leading = k_ * start_.per_shifted * end_.per_shifted;
    first = a_ * (growth_ + (end_.digamma() - start_.digamma()));
    second = fma(a_ * a_, (end_.trigamma() - start_.trigamma()) - leading, first);
  }

 private:
  // The parts of each function at x that are left once the leading term in x + 4 is taken out.
  struct Argument {
    [[gnu::always_inline]] explicit Argument(Vec at) : x(at), pair(x * (x + Vec(3.0))) {
      product = pair * (pair + Vec(2.0));
      const Vec shifted = x + Vec(4.0), per_both = Vec(1.0) / (product * shifted);
      per_shifted = per_both * product;
      per_product = per_both * shifted;
    }

    template <class... Rest>
    [[gnu::always_inline]] Vec series(double first, Rest... rest) const {
      if constexpr (sizeof...(rest) == 0) {
        return Vec(first);
      } else {
        return fma(series(rest...), per_shifted * per_shifted, Vec(first));
      }
    }
    [[gnu::always_inline]] Vec reciprocals() const {  // of x, x + 1, x + 2 and x + 3
      return fma(Vec(4.0), x, Vec(6.0)) * (pair + Vec(1.0)) * per_product;
    }
    [[gnu::always_inline]] Vec stirling() const {
      return per_shifted * series(1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188);
    }
    [[gnu::always_inline]] Vec digamma() const {
      const Vec tail = series(1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240);
      return -fma(per_shifted, fma(per_shifted, tail, Vec(0.5)), reciprocals());
    }
    [[gnu::always_inline]] Vec trigamma() const {
      const Vec tail = fma(per_shifted, series(1.0 / 6, -1.0 / 30, 1.0 / 42), Vec(0.5));
      const Vec squares =
          fnma(fma(Vec(12.0), pair, Vec(22.0)), per_product, reciprocals() * reciprocals());
      return fma(per_shifted * per_shifted, tail, squares);
    }

    Vec x, pair, product, per_shifted, per_product;
  };

  Vec a_, k_;
  Argument start_, end_;
  Vec growth_;
};

// Of the log marginal, in the location m and the log concentration c.
struct LogDerivatives {
  Vec m, c, mm, mc, cc;
};

class GammaPoisson {
 public:
  static constexpr double kFarthestLocation = 90.0;

  [[gnu::always_inline]] GammaPoisson(Vec k, Vec n, Vec location, Vec concentration)
      : k_(k),
        n_(n),
        a_(concentration),
        b_(a_ * exp_clamped(-location)),
        rising_(a_, k),
        ratio_(n / b_),
        growth_(log_one_plus(ratio_)) {}

  [[gnu::always_inline]] Vec log_marginal() const {
    return fnma(k_, xsimd::log(b_ + n_), fnma(a_, growth_, rising_.value()));
  }
  Vec posterior_a() const { return a_ + k_; }
  Vec posterior_b() const { return b_ + n_; }

  [[gnu::always_inline]] LogDerivatives derivatives() const {
    Vec first, second;
    rising_.derivatives(first, second);
    const Vec prior = Vec(1.0) / (Vec(1.0) + ratio_), own = ratio_ * prior;
    const Vec score = fnma(a_, own, k_ * prior), information = (a_ + k_) * own * prior;
    const Vec lost = a_ * growth_, gained = a_ * own;
    return {score, first - lost - score, -information, information - gained,
            second - lost + gained + gained - information};
  }

 private:
  Vec k_, n_, a_, b_;
  Rising rising_;
  Vec ratio_, growth_;
};

class BetaBinomial {
 public:
  static constexpr double kFarthestLocation = 45.0;

  [[gnu::always_inline]] BetaBinomial(Vec k, Vec n, Vec location, Vec concentration)
      : k_(k),
        failures_(n - k),
        odds_(exp_clamped(location)),
        a_(fma(concentration, odds_, concentration)),
        b_(a_ / odds_),
        of_a_(a_, k),
        of_b_(b_, failures_),
        of_sum_(a_ + b_, n) {}

  [[gnu::always_inline]] Vec log_marginal() const {
    return of_a_.value() + (of_b_.value() - of_sum_.value());
  }
  Vec posterior_a() const { return a_ + k_; }
  Vec posterior_b() const { return b_ + failures_; }

  // log a, log b and log(a + b) rise with the location at p, -q and p - q.
  [[gnu::always_inline]] LogDerivatives derivatives() const {
    Vec a1, a2, b1, b2, sum1, sum2;
    of_a_.derivatives(a1, a2);
    of_b_.derivatives(b1, b2);
    of_sum_.derivatives(sum1, sum2);
    const Vec q = Vec(1.0) / (Vec(1.0) + odds_), p = odds_ * q, gap = p - q;
    const Vec by_c = a1 + (b1 - sum1);
    return {p * a1 - q * b1 - gap * sum1, by_c,
            p * p * a2 + q * q * b2 - gap * gap * sum2 + p * q * (by_c - sum1),
            p * a2 - q * b2 - gap * sum2, a2 + (b2 - sum2)};
  }

 private:
  Vec k_, failures_, odds_, a_, b_;
  Rising of_a_, of_b_, of_sum_;
};

}  // namespace empbayes::kernels::EMPBAYES_ISA
