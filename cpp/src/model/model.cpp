#include "empbayes/model.hpp"

#include <map>
#include <utility>

#include "model/definition.hpp"
#include "model/scoring.hpp"
#include "support/require.hpp"

namespace empbayes {
namespace {

// Labels as text, and the way back to their codes.
struct Dictionary {
  explicit Dictionary(const std::optional<std::vector<Label>>& labels) {
    if (!labels) return;
    for (const Label& label : *labels) {
      texts.push_back(label_text(label));
      const auto code = static_cast<std::int32_t>(texts.size() - 1);
      const auto [place, is_new] = codes.emplace(texts.back(), code);
      // Where "1" and 1 are both labels, the text is the one that was text.
      if (!is_new && std::holds_alternative<std::string>(label)) place->second = code;
    }
  }

  std::int32_t find(std::string_view text) const {
    const auto found = codes.find(text);
    return found == codes.end() ? kUnseenGroup : found->second;
  }

  std::int32_t require_group(std::string_view text, std::size_t row) const {
    const std::int32_t code = find(text);
    if (code != kUnseenGroup) return code;
    throw std::invalid_argument("group must be one that the model was fitted on; row " +
                                std::to_string(row) + " is '" + std::string(text) + "'");
  }

  std::vector<std::string> texts;
  std::map<std::string, std::int32_t, std::less<>> codes;
};

Definition define_known(const Prior& prior) {
  Definition definition{{}, known_prior(prior)};
  definition.description.method = "known prior";
  return definition;
}

}  // namespace

struct Model::State {
  explicit State(Definition definition)
      : description(std::move(definition.description)),
        preparer(std::make_shared<RowPreparer>(std::move(definition.parameters))),
        groups(description.groups) {
    for (const Covariate& covariate : description.covariates) {
      covariate_names.push_back(covariate.name);
      categories.emplace(covariate.name, Dictionary(covariate.levels));
    }
  }

  const Dictionary& categories_of(std::string_view covariate) const {
    const auto found = categories.find(covariate);
    if (found != categories.end()) return found->second;
    throw std::invalid_argument("covariate must be one of the model's; got '" +
                                std::string(covariate) + "'");
  }

  Description description;
  std::shared_ptr<const RowPreparer> preparer;
  Dictionary groups;
  std::vector<std::string> covariate_names;
  std::map<std::string, Dictionary, std::less<>> categories;
};

Model::Model() : Model(Prior{}) {}
Model::Model(const Prior& prior) : Model(define_known(prior)) {}

Model::Model(Definition definition) {
  definition.count_labels();
  state_ = std::make_shared<State>(std::move(definition));
}

const Description& Model::description() const noexcept { return state_->description; }
const RowPreparer& Model::preparer() const noexcept { return *state_->preparer; }

const std::string& Model::method() const noexcept { return state_->description.method; }

Likelihood Model::likelihood() const noexcept { return state_->preparer->parameters().likelihood; }

bool Model::is_for_proportions() const noexcept {
  return state_->preparer->parameters().transform == &kArcsine;
}
bool Model::is_for_ratios() const noexcept {
  return state_->preparer->parameters().transform == &kLog;
}

const std::vector<std::string>& Model::covariate_names() const noexcept {
  return state_->covariate_names;
}

const std::vector<std::string>& Model::group_labels() const noexcept {
  return state_->groups.texts;
}

const std::vector<std::string>& Model::category_labels(std::string_view covariate) const {
  return state_->categories_of(covariate).texts;
}

std::int32_t Model::group_code(std::string_view label) const noexcept {
  return state_->groups.find(label);
}

double Model::category_code(std::string_view covariate, std::string_view label) const {
  const Dictionary& categories = state_->categories_of(covariate);
  if (categories.texts.empty()) {
    throw std::invalid_argument("covariate '" + std::string(covariate) + "' is not a category");
  }
  return categories.find(label);
}

RowPosterior Model::posterior(double estimate, double se,
                              std::span<const double> covariates) const {
  return {state_->preparer, {{&estimate, 1}, {&se, 1}, covariates}};
}

RowPosterior Model::posterior(double estimate, double se, std::span<const double> covariates,
                              std::string_view group, double df) const {
  const bool ungrouped = group.empty() && group_labels().empty();
  const std::int32_t code = ungrouped ? 0 : state_->groups.require_group(group, 0);
  return posterior(estimate, se, covariates, code, df);
}

RowPosterior Model::posterior(double estimate, double se, std::span<const double> covariates,
                              std::int32_t group, double df) const {
  Rows row{{&estimate, 1}, {&se, 1}, covariates};
  if (group != 0 || !group_labels().empty()) row.group = {&group, 1};
  if (df != kKnownSe) row.df = {&df, 1};
  return {state_->preparer, row};
}

RowPosterior Model::posterior_of_counts(std::span<const double> counts,
                                        std::span<const double> covariates,
                                        std::string_view group) const {
  const bool ungrouped = group.empty() && group_labels().empty();
  const std::int32_t code = ungrouped ? 0 : state_->groups.require_group(group, 0);
  const Rows row{.covariates = covariates, .group = {&code, ungrouped ? 0U : 1U}, .counts = counts};
  const CompletedRows whole(likelihood(), row, true);
  require_size("counts", counts.size(), std::max<std::size_t>(counts_in_a_row(likelihood()), 1));
  return {state_->preparer, whole.rows};
}

Posterior Model::posterior(std::span<const double> estimate, std::span<const double> se,
                           std::span<const double> covariates,
                           std::span<const std::int32_t> group) const {
  return posterior(Rows{estimate, se, covariates, group});
}

Posterior Model::posterior(std::span<const double> estimate, std::span<const double> se,
                           std::span<const double> covariates,
                           std::span<const std::string> group) const {
  std::vector<std::int32_t> codes(group.size());
  for (std::size_t row = 0; row < group.size(); ++row) {
    codes[row] = state_->groups.require_group(group[row], row);
  }
  return posterior(Rows{estimate, se, covariates, codes});
}

Posterior Model::posterior(const Rows& rows, int threads) const {
  return {state_->preparer, CompletedRows(likelihood(), rows, true).rows, threads};
}

std::size_t Model::score(const Rows& rows, const Outputs& outputs,
                         const ScoreOptions& options) const {
  const CompletedRows whole(likelihood(), rows, false);
  return Scoring(*state_->preparer, whole.rows, options.threads).write(outputs, options.level);
}

}  // namespace empbayes
