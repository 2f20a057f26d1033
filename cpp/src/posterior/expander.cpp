#include "posterior/expander.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "empbayes/limits.hpp"
#include "posterior/node_rows.hpp"

namespace empbayes::posterior {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();
constexpr double kFrameDepth = 10.0;
constexpr double kWidestRatio = 1e40;  // of an sd to the unit, so that its sixth power is a double
constexpr std::size_t kUpdateRows = 8;

}  // namespace

void Expander::start(const ArrangedPrior& prior, const kernels::PriorRows& rows) {
  prior_ = &prior;
  rows_ = rows;
  updated_ = {0, 0};
  nodes_.count = 1;
  parts_ = prior.families().size() + (prior.null_mass() > 0.0 ? 1 : 0);
  updates_.resize((rows.df == nullptr ? kUpdateRows : kernels::kMostNodes) * parts_);
}

// A t error is a few normal ones: each is updated as a row of its own, and counts by its chance.
void Expander::update_at_nodes(std::size_t row) {
  const NodeRows copies(rows_, row, nodes_);
  kernels::posterior_terms().update(prior_->mixture(), copies.rows(), updates_.data());
  for (std::size_t node = 0; node < nodes_.count; ++node) {
    const double log_chance = std::log(nodes_.weight[node]);
    for (std::size_t part = 0; part < parts_; ++part) {
      updates_[node * parts_ + part].base += log_chance;
    }
  }
}

void Expander::lay_spans(const kernels::FamilyUpdate* updates) {
  spans_.resize(parts_ * nodes_.count);
  Span* span = spans_.data();
  for (std::size_t part = 0; part < parts_; ++part) {
    for (std::size_t node = 0; node < nodes_.count; ++node, ++span) {
      span->family = part < prior_->families().size() ? &prior_->families()[part] : nullptr;
      span->update = updates + node * parts_ + part;
    }
  }
}

const kernels::FamilyUpdate* Expander::updates_of(std::size_t row) {
  if (row < updated_.first || row >= updated_.end) {
    updated_ = {row, std::min(row + kUpdateRows, rows_.size)};
    const kernels::PriorRows some{updated_.end - row,
                                  rows_.estimate + row,
                                  rows_.se + row,
                                  rows_.m + row,
                                  rows_.s + row,
                                  rows_.extra + row,
                                  rows_.zero_odds == nullptr ? nullptr : rows_.zero_odds + row};
    kernels::posterior_terms().update(prior_->mixture(), some, updates_.data());
  }
  return updates_.data() + (row - updated_.first) * parts_;
}

// Fills the spans and their weights, and returns the factor that makes the weights sum to 1.
double Expander::weigh(double depth) {
  const kernels::PosteriorTermKernels& kernel = kernels::posterior_terms();
  double base = kNever;
  std::size_t count = 0;
  for (Span& span : spans_) {
    const kernels::FamilyUpdate& update = *span.update;
    span.window = {0, span.family == nullptr ? 1 : span.family->count};
    if (span.window.end > kernels::kSmallFamily) {
      span.window = window(*span.family, update.anchor, update.slope, update.curvature, depth);
    }
    span.offset = count;
    count += span.window.end - span.window.first;
    base = std::max(base, update.base);
  }
  if (weights_.size() < count + kernel.lanes) weights_.resize(count + kernel.lanes);

  double top = kNever;
  double* to = weights_.data();
  for (Span& span : spans_) {
    const kernels::FamilyUpdate update = *span.update;
    const double shift = update.base - base;
    double span_top = kNever;
    if (span.family == nullptr) {
      span_top = *to++ = shift + prior_->mixture().log_null;
    } else {
      for (std::size_t k = span.window.first; k < span.window.end; ++k) {
        const double d = span.family->location[k] - update.anchor;
        *to = shift + span.family->log_weight[k] + d * (update.slope - update.curvature * d);
        span_top = std::max(span_top, *to++);
      }
    }
    span.top = span_top;
    top = std::max(top, span_top);
  }
  std::fill_n(to, kernel.lanes, kNever);
  const double total = kernel.exponentiate(weights_.data(), count, top, depth);
  marginal_ = {base + top, total};
  return 1.0 / total;
}

double Expander::marginal() const { return marginal_.factor * std::exp(marginal_.log_scale); }

void Expander::add_atoms(const Span& span, std::size_t row, double scale, Expansion& post) const {
  post.beside_atoms = true;
  const double* weight = weights_.data() + span.offset;
  for (std::size_t k = span.window.first; k < span.window.end; ++k, ++weight) {
    if (*weight == 0.0) continue;
    const double location =
        span.family == nullptr ? 0.0 : rows_.m[row] + rows_.s[row] * span.family->location[k];
    post.atoms.push_back({location, *weight * scale});
  }
}

void Expander::add_terms(const Span& span, double scale, Expansion& post) const {
  const kernels::FamilyUpdate& update = *span.update;
  const double per_unit = 1.0 / post.unit;
  const double mean = (update.mean - post.origin) * per_unit;
  const double stretch = update.stretch * per_unit;
  const double* location = span.family->location;
  // No narrower than doubles can resolve at its place.
  const double place =
      std::abs(mean) + stretch * std::abs(location[span.window.first] - update.anchor);
  const double sd = std::max({update.sd * per_unit, 1e-14 * place, 1.0 / kWidestRatio});
  const double* weight = weights_.data() + span.offset;
  double mass = 0.0;
  for (std::size_t k = span.window.first; k < span.window.end; ++k, ++weight) {
    if (*weight == 0.0) continue;
    post.terms.push_back({*weight * scale, mean + stretch * (location[k] - update.anchor), sd});
    mass += *weight;
  }
  post.mass += mass * scale;
  if (mass > 0.0) post.narrowest = std::min(post.narrowest, sd);
}

// The family with most components goes last; returns where it starts.
std::size_t Expander::add_densities(double scale, Expansion& post) const {
  // Families come by increasing scale, and the null mass after them.
  const auto end = spans_.begin() + prior_->families().size() * nodes_.count;
  const auto begin =
      std::find_if(spans_.begin(), end, [](const Span& span) { return span.update->sd > 0.0; });
  if (begin == end) return 0;
  double top = kNever;
  auto largest = begin;
  for (auto span = begin; span != end; ++span) {
    top = std::max(top, span->top);
    if (span->family->count > largest->family->count) largest = span;
  }
  // The origin is with the narrowest family that counts, which needs its digits most.
  const auto counts = [&](const Span& span) { return span.top >= top - kFrameDepth; };
  post.origin = std::find_if(begin, end - 1, counts)->update->mean;
  const double widest = end[-1].update->sd;
  post.unit = std::max(std::sqrt(begin->update->sd * widest), widest / kWidestRatio);
  for (auto span = begin; span != end; ++span) {
    if (span != largest) add_terms(*span, scale, post);
  }
  const std::size_t first_sorted = post.terms.size();
  add_terms(*largest, scale, post);
  return first_sorted;
}

// The posterior is the error's law about the estimate.
void Expander::add_flat(std::size_t row, Expansion& post) const {
  post.mass = 1.0;
  post.origin = rows_.estimate[row];
  post.unit = rows_.se[row];
  if (rows_.df == nullptr) return post.terms.push_back({1.0, 0.0, 1.0});
  for (std::size_t node = 0; node < nodes_.count; ++node) {
    post.terms.push_back({nodes_.weight[node], 0.0, nodes_.se[node] / post.unit});
  }
  post.narrowest = post.terms[0].sd;
}

void Expander::expand(std::size_t row, double depth, Expansion& post) {
  post.atoms.clear();
  post.terms.clear();
  post.terms.reserve(spans_.size());
  post.mass = 0.0;
  post.narrowest = std::numeric_limits<double>::infinity();
  post.beside_atoms = false;
  std::size_t first_sorted = 0;
  if (rows_.df != nullptr) kernels::student().nodes(rows_, row, nodes_);
  if (rows_.se[row] < kSmallestSe) {
    post.atoms.push_back({rows_.estimate[row], 1.0});
  } else if (prior_->flat()) {
    add_flat(row, post);
    first_sorted = post.terms.size();
  } else {
    if (rows_.df != nullptr) update_at_nodes(row);
    lay_spans(rows_.df == nullptr ? updates_of(row) : updates_.data());
    const double scale = weigh(depth);
    for (const Span& span : spans_) {
      if (span.update->sd == 0.0) add_atoms(span, row, scale, post);
    }
    merge_equal_atoms(post.atoms);
    first_sorted = add_densities(scale, post);
  }
  post.pack(first_sorted, depth);
}

}  // namespace empbayes::posterior
