// Any bytes are either refused with std::invalid_argument, or give a model, joint or not, that
// scores rows and survives a round trip.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <empbayes/empbayes.hpp>
#include <optional>
#include <random>
#include <stdexcept>

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace {

using Vector = std::vector<double>;

// Rows in the first group and the last, with ordinary covariates and with new levels.
template <class Score>
void for_each_design(const empbayes::Model& model, const Score& score) {
  const auto last = std::max(static_cast<std::int32_t>(model.group_labels().size()) - 1, 0);
  const std::size_t groups = model.group_labels().empty() ? 0 : 1;
  const std::array<std::int32_t, 2> codes{0, last};
  score(Vector(model.covariate_names().size(), 0.0), std::span(codes).first(groups));
  score(Vector(model.covariate_names().size(), empbayes::kNewLevel), std::span(codes).last(groups));
}

void score_some_rows(const empbayes::Model& model) {
  using enum empbayes::Likelihood;
  for_each_design(model, [&](const Vector& covariates, std::span<const std::int32_t> group) {
    const auto score = [&](empbayes::Rows row) {
      row.covariates = covariates;
      row.group = group;
      double mean[1], lower[1], lfsr[1];
      const empbayes::Outputs outputs{.mean = mean, .lower = lower, .lfsr = lfsr};
      if (model.score(row, outputs, {.threads = 1}) == 0) model.posterior(row, 1).hpd();
    };
    if (model.likelihood() == kNormal) {
      for (const double se : {0.0, 0.5, HUGE_VAL}) {
        score({.estimate = Vector{1.0}, .se = {&se, 1}});
        score({.estimate = Vector{-3.0}, .se = {&se, 1}, .df = Vector{4.0}});
      }
      return;
    }
    const bool one_arm = model.likelihood() == kBinomial || model.likelihood() == kPoisson;
    for (const Vector& counts : {Vector{0, 0, 0, 0}, {0, 5, 2, 2}, {300, 1e4, 200, 1e4}}) {
      score({.counts = std::span(counts).first(one_arm ? 2 : 4)});
    }
  });
}

void score_some_rows(const empbayes::JointModel& model) {
  const std::size_t d = model.names().size();
  Vector estimate(d, 1.0), se(d, 0.5), identity(d * d), mean(d), lower(d), lfsr(d), cov(d * d);
  for (std::size_t j = 0; j < d; ++j) identity[j * d + j] = 1;
  for_each_design(model.layout(), [&](Vector covariates, std::span<const std::int32_t> group) {
    std::ranges::fill(covariates, 0.0);  // a bad row would be an error
    for (const double first_se : {0.0, 0.5, HUGE_VAL}) {
      se[0] = first_se;
      model.score({d, estimate, se, identity, {}, covariates, group},
                  {.mean = mean, .lower = lower, .lfsr = lfsr, .cov = cov}, {.threads = 1});
    }
  });
  model.correlation();
}

template <class Kind>
void check(std::string_view text) {
  std::optional<Kind> model;
  try {
    model = Kind::from_json(text);
  } catch (const std::invalid_argument&) {
    return;
  }
  score_some_rows(*model);
  const std::string saved = model->to_json();
  if (Kind::from_json(saved).to_json() != saved) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  check<empbayes::Model>(text);
  check<empbayes::JointModel>(text);
  return 0;
}

// Changed bytes seldom leave valid JSON, so most changes put an awkward number in a number's place.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned int seed) {
  constexpr std::array kNumbers{"0",      "1",       "-1",       "2",       "-3",
                                "0.5",    "64",      "1e9",      "-1e9",    "1e-9",
                                "1e59",   "1e149",   "1e-149",   "1e308",   "-1e308",
                                "5e-324", "\"inf\"", "\"-inf\"", "\"nan\"", "0,0"};
  std::minstd_rand random(seed);
  std::string text(data, data + size);
  const std::size_t start = text.find_first_of(":[,", random() % (size + 1)) + 1;
  const std::size_t end = std::min(text.find_first_not_of("0123456789.e+-", start), size);
  if (end == start || random() % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  text.replace(start, end - start, kNumbers[random() % kNumbers.size()]);
  text.resize(std::min(text.size(), most));
  std::ranges::copy(text, data);
  return text.size();
}
