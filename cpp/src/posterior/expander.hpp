// From a prior and a row to the row's posterior.
#pragma once

#include <vector>

#include "kernels/student.hpp"
#include "posterior/arranged_prior.hpp"
#include "posterior/expansion.hpp"
#include "posterior/groups.hpp"

namespace empbayes::posterior {

// The most that a summary can use: weights below exp(-kFullDepth) are not normal doubles.
inline constexpr double kFullDepth = 699.0;

// Builds the posteriors of rows that share a prior, reusing its memory.
class Expander {
 public:
  void start(const ArrangedPrior& prior, const kernels::PriorRows& rows);
  // Drops the terms that are more than `depth` below the heaviest in log weight.
  void expand(std::size_t row, double depth, Expansion& post);
  // The marginal density of the estimate last expanded.
  double marginal() const;

 private:
  // The components of one family that the row visits, at one of its standard errors.
  struct Span {
    const kernels::Family* family;  // null for the null mass
    const kernels::FamilyUpdate* update;
    kernels::Window window;
    std::size_t offset;  // in weights_
    double top;          // the largest log weight
  };

  const kernels::FamilyUpdate* updates_of(std::size_t row);
  void update_at_nodes(std::size_t row);
  void lay_spans(const kernels::FamilyUpdate* updates);
  double weigh(double depth);
  void add_flat(std::size_t row, Expansion& post) const;
  void add_atoms(const Span& span, std::size_t row, double scale, Expansion& post) const;
  void add_terms(const Span& span, double scale, Expansion& post) const;

  std::size_t add_densities(double scale, Expansion& post) const;

  const ArrangedPrior* prior_ = nullptr;
  kernels::PriorRows rows_{};
  kernels::Window updated_{};  // the rows in updates_
  std::vector<kernels::FamilyUpdate> updates_;
  kernels::ErrorNodes nodes_{1, {}, {1.0}};  // a normal error has one
  std::size_t parts_ = 0;                    // the families, and the null mass
  std::vector<Span> spans_;                  // by part, then by node
  std::vector<double> weights_;
  struct {
    double log_scale, factor;
  } marginal_{};
};

// Calls visit(row, posterior) for each row of the block that is not missing.
template <class Visit>
void for_each_posterior(const std::vector<ArrangedPrior>& priors, const Block& block, double depth,
                        const Visit& visit) {
  Expander expander;
  Expansion post;
  for_each_group(block, [&](std::size_t prior, const Group& group) {
    expander.start(priors[prior], group.rows());
    for (std::size_t index = 0; index < group.size(); ++index) {
      expander.expand(index, depth, post);
      visit(group.position(index), post);
    }
  });
}

}  // namespace empbayes::posterior
