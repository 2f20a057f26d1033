// Rows and their scores as text: NAME.scores holds what the model NAME.json must give. After a
// header, each line is estimate, se, df, the group's code, the covariates, and then the scores.
// A model of counts reads them in place of the first three, after the covariates.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "empbayes/empbayes.hpp"

inline constexpr std::array kScoreNames{"mean",          "sd",  "log_marginal", "lower", "upper",
                                        "prob_positive", "lfsr"};
inline constexpr std::size_t kLeadingColumns = 4;

inline std::size_t count_columns(const empbayes::Model& model) {
  using enum empbayes::Likelihood;
  if (model.likelihood() == kNormal) return 0;
  return model.likelihood() == kLifts || model.likelihood() == kDifferences ? 4 : 2;
}

// `inputs` is a line without its scores.
inline std::vector<double> score_line(const empbayes::Model& model,
                                      const std::vector<double>& inputs) {
  const std::span<const double> line(inputs);
  const std::array group{static_cast<std::int32_t>(line[3])};
  empbayes::Rows row{.estimate = line.subspan(0, 1),
                     .se = line.subspan(1, 1),
                     .covariates = line.subspan(kLeadingColumns, model.covariate_names().size())};
  if (line[2] != empbayes::Model::kKnownSe) row.df = line.subspan(2, 1);
  if (count_columns(model) > 0) {
    row = {.covariates = row.covariates, .counts = line.last(count_columns(model))};
  }
  if (!model.group_labels().empty()) row.group = group;

  std::vector<double> scores(kScoreNames.size());
  const auto place = [&](std::size_t k) { return std::span(scores).subspan(k, 1); };
  model.score(row, {.mean = place(0),
                    .sd = place(1),
                    .log_marginal = place(2),
                    .lower = place(3),
                    .upper = place(4),
                    .prob_positive = place(5),
                    .lfsr = place(6)});
  return scores;
}
