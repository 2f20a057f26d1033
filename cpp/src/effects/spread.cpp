#include "effects/spread.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace empbayes::effects {
namespace {

constexpr double kBinWidth = 0.2;
constexpr double kLargest = 1e30;  // in typical se; a fourth power must not overflow
constexpr double kLeastSd = 0.1;   // of log se; below it trends fade
constexpr double kFarthest = 3.5;  // in those sd
// The evidence for no trend in the mean grows as the root of the rows even where a slight one
// matters to the interval. Past a few rows, this power of them is taken back.
constexpr double kScepticism = 0.25, kFewRows = 20;
constexpr double kWeightsError = 0.06;  // lengthens the mean's interval, as the weights were fitted
constexpr double kVarianceTrend = 0.55;  // its size in the effects' variance, beside the mean's
constexpr double kVarianceBySe = 0.15;
// The part in proportion stops at this times that quantile of the noise.
constexpr double kNoisiest = 9, kUsual = 0.9;
constexpr double kWideGap = 100;    // in the noise: past it lie placeholders, such as se 9999
constexpr double kPooledRows = 50;  // what the other bins' noise is worth to one whose se is noisy
constexpr double kFarFromPool = 1e4;   // a factor in the noise
constexpr double kUnseenKurtosis = 9;  // over the root of the rows: what so few would not show
constexpr double kKurtosisMargin = 1;  // in its standard errors
constexpr double kLowerMargin = 0.3;   // the power of the upper end's margin that the lower gets
// Skew lengthens one side of the mean's interval by this share, times skew and z, up to the most.
// Cornish and Fisher's term for t has 1/3, but the rows understate their skew.
constexpr double kLean = 0.5, kMostLean = 1.5;
constexpr double kMostOfChi = 3;  // in sd of the variance's draws
constexpr double kBelowOneSd = 0.1587;

double square(double x) { return x * x; }

struct Bin {
  double rows = 0, squared_weights = 0, log_se = 0, mean = 0;
  double stated = 0, noise = 0;  // the mean of se^2, and what is expected of that
  double squares = 0;            // about `mean`, per row
  Basis of_mean{}, of_variance{};
  double total = 0, fitted = 0;  // the present fit of an estimate's variance and mean

  double weight() const { return rows / square(total); }  // in the estimate of a variance
};
using Bins = std::vector<Bin>;

double sum(const Bins& bins, const auto& term) {
  double total = 0;
  for (const Bin& bin : bins) total += std::invoke(term, bin);
  return total;
}

double weighted_mean(const Bins& bins, const auto& term) {
  return sum(bins, [&](const Bin& bin) { return bin.weight() * std::invoke(term, bin); }) /
         sum(bins, &Bin::weight);
}

double effective_rows(const Bins& bins) {
  return square(sum(bins, &Bin::weight)) /
         sum(bins, [](const Bin& bin) { return square(bin.weight()) / bin.rows; });
}

double quantile(Vector values, double share) {
  const auto at = values.begin() + static_cast<std::ptrdiff_t>(share * values.size());
  std::ranges::nth_element(values, at);
  return *at;
}

double median(const Vector& values) {
  return std::midpoint(quantile(values, 0.5), quantile(values, 0.5 - 0.5 / values.size()));
}

// The rows in units of the typical se, from the most precise estimate.
struct Standard {
  Standard(const SpreadRows& given, std::span<std::uint8_t> bins) : rows(given), codes(bins) {
    const auto [least, most] = std::ranges::minmax_element(rows.log_se);
    const auto [low, high] = std::ranges::minmax(rows.estimate);
    const double typical = std::reduce(rows.log_se.begin(), rows.log_se.end()) / codes.size();
    unit = std::max(std::exp(typical), (high - low) / std::sqrt(kLargest));
    origin = rows.estimate[least - rows.log_se.begin()];
    const double width = std::max(kBinWidth, (*most - *least) / (kMostBins - 1));
    std::array<std::uint8_t, kMostBins> numbers{};  // of the bins that hold a row
    for (std::size_t i = 0; i < codes.size(); ++i) {
      codes[i] = static_cast<std::uint8_t>((rows.log_se[i] - *least) / width);
      numbers[codes[i]] = 1;
    }
    std::partial_sum(numbers.begin(), numbers.end(), numbers.begin());
    for (std::uint8_t& code : codes) code = numbers[code] - 1;
    size = numbers.back();
  }

  // Calls visit(row, bin, weight, estimate).
  void for_each(const auto& visit) const {
    const double per_unit = 1 / unit;
    for (std::size_t i = 0; i < codes.size(); ++i) {
      const double weight = rows.weights.empty() ? 1.0 : rows.weights[i];
      visit(i, codes[i], weight, (rows.estimate[i] - origin) * per_unit);
    }
  }

  double noise(std::size_t row) const {
    return square(std::clamp(rows.se[row] / unit, 1 / kLargest, kLargest));
  }

  const SpreadRows& rows;
  std::span<std::uint8_t> codes;
  double origin, unit;
  std::size_t size;
};

// A bin that holds a skewed sample's outlier has both a high mean and a high se. Weights that
// followed its se would bias the mean, so they follow a blend with what the other bins predict.
// Bins far from the rest stay out of it: they hold a placeholder, or a df that is no sample's size.
void pool_noise(Bins& bins) {
  const auto ratio = [&](const Bin& bin) {
    return bin.stated * std::exp(2 * (bins[0].log_se - bin.log_se));
  };
  Vector ratios(bins.size());
  std::ranges::transform(bins, ratios.begin(), ratio);
  const double usual = quantile(ratios, 0.5);
  const auto rows_in = [&](const Bin& bin) {
    return std::abs(std::log(ratio(bin) / usual)) < std::log(kFarFromPool) ? bin.rows : 0.0;
  };
  const double pooled =
      sum(bins, [&](const Bin& bin) { return rows_in(bin) * ratio(bin); }) / sum(bins, rows_in);
  for (Bin& bin : bins) {
    if (rows_in(bin) == 0) continue;
    bin.noise *= std::lerp(pooled / ratio(bin), 1.0, bin.rows / (bin.rows + kPooledRows));
  }
}

void set_bases(Bins& bins) {
  const double rows = sum(bins, &Bin::rows);
  const double centre = sum(bins, [](const Bin& b) { return b.rows * b.log_se; }) / rows;
  const double spread = sum(bins, [&](const Bin& b) { return b.rows * square(b.log_se - centre); });
  const double sd = std::max(std::sqrt(spread / rows), kLeastSd);
  double below = 0, usual = 0;
  for (const Bin& bin : bins) {
    if (below < kUsual * rows) usual = bin.noise;
    below += bin.rows;
  }
  double reach = usual;  // the noisiest bin that no wide gap parts from the usual ones
  for (const Bin& bin : bins) {
    if (bin.noise < kWideGap * reach) reach = std::max(reach, bin.noise);
  }
  for (Bin& bin : bins) {
    const double x = std::clamp((bin.log_se - centre) / sd, -kFarthest, kFarthest);
    const double rising = std::min(bin.noise, kNoisiest * usual);
    const double scaling = std::min(bin.noise, reach);
    bin.of_mean = basis_at(x, std::sqrt(rising), std::sqrt(scaling));
    bin.of_variance = basis_at(x, kVarianceBySe * rising, scaling);
  }
}

Bins gather(const Standard& standard) {
  Bins bins(standard.size);
  standard.for_each([&](std::size_t i, std::size_t b, double weight, double y) {
    bins[b].rows += weight;
    bins[b].squared_weights += weight * weight;
    bins[b].stated += weight * standard.noise(i);
    bins[b].log_se += weight * standard.rows.log_se[i];
    bins[b].mean += weight * y;
  });
  for (Bin& bin : bins) {
    for (double* each : {&bin.stated, &bin.log_se, &bin.mean}) *each /= bin.rows;
    bin.noise = bin.stated;
  }
  standard.for_each([&](std::size_t, std::size_t b, double weight, double y) {
    bins[b].squares += weight * square(y - bins[b].mean);
  });
  for (Bin& bin : bins) bin.squares /= bin.rows;
  if (standard.rows.skewed) pool_noise(bins);
  set_bases(bins);
  return bins;
}

double precision_of_mean(const Bins& bins) {
  return sum(bins, [](const Bin& bin) { return bin.rows / bin.total; });
}

// Sets the totals by REML's iteration. Returns its variance plus what the rows cannot rule out.
double fit_without_trends(Bins& bins) {
  double variance = 1;  // the typical noise
  for (int step = 0;; ++step) {
    for (Bin& bin : bins) bin.total = variance + bin.noise;
    if (step == 4) return variance + std::sqrt(2 / sum(bins, &Bin::weight));
    const double error = 1 / precision_of_mean(bins);
    const double mean = error * sum(bins, [](const Bin& b) { return b.rows / b.total * b.mean; });
    const auto excess = [&](const Bin& b) { return b.squares + square(b.mean - mean) - b.stated; };
    variance = std::max(weighted_mean(bins, excess) + error, 0.0);
  }
}

// Rows that miss a heavy tail understate both the variance and its error, so upper ends need a
// margin. If the tail is on one side they understate the mean and its error too.
struct Tails {
  double usual;   // the variance of a squared residual, over its bin's total^2
  double margin;  // the factor by which its root may be greater
  double skew;    // of the rows' mean, if their noise is skewed
};

Tails tails_of(const Standard& standard, const Bins& bins) {
  const double size = weighted_mean(bins, [](const Bin& bin) {
    return (bin.squares + square(bin.mean - bin.fitted)) / bin.total;
  });
  const double all = sum(bins, &Bin::weight), rows = effective_rows(bins);
  Vector per_total, share;
  for (const Bin& bin : bins) {
    per_total.push_back(1 / (bin.total * std::max(size, 1.0)));
    share.push_back(bin.weight() / bin.rows / all);
  }
  double seen = 0, second = 0, pull_squares = 0, pull_cubes = 0;
  standard.for_each([&](std::size_t i, std::size_t b, double weight, double y) {
    const double gap = y - bins[b].fitted, pull = weight * gap / bins[b].total;
    pull_squares += pull * pull;
    pull_cubes += pull * pull * pull;
    // An outlier that the row's own se accounts for adds nothing to the variance, or to its error.
    const double term = square((gap * gap - standard.noise(i) + bins[b].noise) * per_total[b] - 1);
    seen += weight * share[b] * term;
    second += weight * share[b] * term * term;
  });
  const double error = std::sqrt(std::max(second - seen * seen, 0.0) / rows);
  const double usual = std::max(seen, 2 - rows / (rows + 200));
  const double signal =
      weighted_mean(bins, [](const Bin& b) { return square(1 - b.noise / b.total); });
  const double most = std::max(seen + kKurtosisMargin * error, usual) +
                      kUnseenKurtosis * signal / std::sqrt(rows + 100);
  const double skew = pull_cubes / std::max(std::pow(pull_squares, 1.5), 1e-300);
  return {usual, std::sqrt(most / usual), standard.rows.skewed ? skew : 0.0};
}

struct Fit {
  Trend mean, variance;
  Tails tails;
};

// Both trends at the bins' present totals, which then follow them.
Fit fit_trends(const Standard& standard, Bins& bins, double generous) {
  std::vector<Observed> seen;
  for (const Bin& bin : bins) seen.push_back({bin.of_mean, bin.mean, bin.rows / bin.total});
  const double odds = std::pow(std::max(sum(bins, &Bin::rows) / kFewRows, 1.0), kScepticism);
  Trend mean(seen, std::sqrt(generous), odds);
  seen.clear();
  for (Bin& bin : bins) {
    const auto [fitted, error] = mean.at(bin.of_mean);
    bin.fitted = fitted;
    const double excess = bin.squares + square(bin.mean - fitted) + error - bin.stated;
    seen.push_back({bin.of_variance, excess, bin.weight()});
  }
  const Tails tails = tails_of(standard, bins);
  for (Observed& each : seen) each.precision /= tails.usual;
  Trend variance(seen, kVarianceTrend * generous, 1.0);
  const auto within = [&](const Bin& bin) { return variance.at(bin.of_variance).mean; };
  const double typical = std::max(weighted_mean(bins, within), 0.0);
  for (Bin& bin : bins) bin.total = std::max(within(bin), typical / 3) + bin.noise;
  return {std::move(mean), std::move(variance), tails};
}

// Draws of the effects' mean and of their variance between and within the bins.
struct Draws {
  Draws(const Bins& bins, const Fit& fit, const double* normals, std::size_t count)
      : centre(count), between(count), within(count), at_own_shares(count) {
    const std::vector<Basis> means = fit.mean.draws(normals + kOfMean * count, count);
    const std::vector<Basis> variances = fit.variance.draws(normals + kOfVariance * count, count);
    const double rows = sum(bins, &Bin::rows);
    Vector total(count);
    for (std::size_t b = 0; b < bins.size(); ++b) {
      const Bin& bin = bins[b];
      // Other units would fall in the bins in other shares, which are lognormal.
      const double sd = std::sqrt(std::log1p(1 / bin.rows));
      const double typical = bin.rows / rows / std::sqrt(1 + 1 / bin.rows);
      for (std::size_t i = 0; i < count; ++i) {
        const double share = typical * std::exp(sd * normals[(kOfShares + b) * count + i]);
        const double mean = fitting::dot(bin.of_mean, means[i]), gap = mean - centre[i];
        const double step = share / (total[i] += share);
        centre[i] += step * gap;
        between[i] = (1 - step) * (between[i] + step * gap * gap);
        within[i] += step * (fitting::dot(bin.of_variance, variances[i]) - within[i]);
        at_own_shares[i] += bin.rows / rows * mean;
      }
    }
  }

  Vector centre, between, within, at_own_shares;
};

// Wilson and Hilferty's cube root of a chi-square over its degrees of freedom is normal.
double held_cube(double root) { return square(std::max(root, 0.1)) * std::max(root, 0.1); }

Spread draw(const Bins& bins, const Fit& fit, const double* normals, std::size_t count) {
  const Draws draws(bins, fit, normals, count);
  const double noise = weighted_mean(bins, &Bin::noise), excess = quantile(draws.within, 0.5);
  const double sd =
      (quantile(draws.within, 1 - kBelowOneSd) - quantile(draws.within, kBelowOneSd)) / 2;
  const double held = std::max(excess, 0.0) + noise;
  const double upper = fit.tails.margin, lower = std::pow(upper, kLowerMargin);
  // Student's factor, to a lesser power where much of the variance is known noise.
  const double free = std::max(effective_rows(bins) - 1, 1.0), skew = 2 / (9 * free);
  const double power = -0.5 * (1 - noise / (held + noise));
  const double longer = 1 + kWeightsError * free / (free + 2 * kFewRows);
  Spread spread;
  spread.mean = median(draws.at_own_shares);
  spread.variance = std::max(excess + median(draws.between), 0.0);
  spread.mean_error = 1 / precision_of_mean(bins);
  for (std::size_t i = 0; i < count; ++i) {
    const double t =
        std::pow(held_cube(1 - skew + normals[kOfT * count + i] * std::sqrt(skew)), power);
    const double gap = (draws.centre[i] - spread.mean) * t * longer;
    const double lean = kLean * fit.tails.skew * gap / std::sqrt(spread.mean_error);
    spread.mean_draws.push_back(spread.mean + gap * (1 + std::clamp(lean, 0.0, kMostLean)));
    // The excess plus the noise is a multiple of a chi-square. Draws far out come from a trend
    // instead, which the cube would blow up.
    const double error = (draws.within[i] - excess) * (draws.within[i] > excess ? upper : lower);
    const double of_chi = std::min(error, kMostOfChi * sd * upper);
    const double cube = held_cube(1 - (of_chi / 3 + sd * sd / held / 9) / held);
    const double within = (std::max(excess, -sd / 2) + noise) / cube - noise + error - of_chi;
    spread.variance_draws.push_back(std::max(within + draws.between[i], 0.0));
  }
  return spread;
}

// Each effect's root mean square distance from their median, signed, under linear shrinkage.
Vector gaps_of(const Standard& standard, const Bins& bins) {
  Vector gaps(standard.codes.size());
  const auto reliability = [&](std::size_t b) { return 1 - bins[b].noise / bins[b].total; };
  standard.for_each([&](std::size_t i, std::size_t b, double, double y) {
    gaps[i] = bins[b].fitted + reliability(b) * (y - bins[b].fitted);
  });
  const double middle = median(gaps), error = 1 / precision_of_mean(bins);
  standard.for_each([&](std::size_t i, std::size_t b, double, double) {
    const double gap = gaps[i] - middle, doubt = reliability(b) * standard.noise(i) + error;
    gaps[i] = standard.unit * std::copysign(std::sqrt(gap * gap + doubt), gap);
  });
  return gaps;
}

}  // namespace

Spread spread_of(const SpreadRows& rows, const double* normals, std::size_t draws,
                 std::span<std::uint8_t> codes) {
  const Standard standard(rows, codes);
  Bins bins = gather(standard);
  const double generous = fit_without_trends(bins);
  fit_trends(standard, bins, generous);
  const Fit fit = fit_trends(standard, bins, generous);
  Spread spread = draw(bins, fit, normals, draws);
  spread.gaps = gaps_of(standard, bins);
  const double unit = standard.unit;
  spread.mean = standard.origin + unit * spread.mean;
  spread.variance *= unit * unit;
  spread.mean_error *= unit * unit;
  for (double& each : spread.mean_draws) each = standard.origin + unit * each;
  for (double& each : spread.variance_draws) each *= unit * unit;
  for (const Bin& bin : bins) {
    const double worth = square(bin.rows) / std::max(bin.squared_weights, 1e-300);  // in equal rows
    spread.free.push_back(std::max(worth - 1, 0.0));
    spread.ratios.push_back(bin.squares / bin.stated * worth / std::max(worth - 1, 1e-9));
  }
  return spread;
}

}  // namespace empbayes::effects
