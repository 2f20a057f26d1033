#include "posterior/pieces.hpp"

#include <algorithm>
#include <limits>

namespace empbayes::posterior {

Pieces::Pieces(std::size_t rows)
    : rows_(rows), lower_{std::numeric_limits<double>::quiet_NaN()}, upper_(lower_) {
  std::fill_n(places_.begin(), rows, kernels::Window{0, 1});
  lower_.reserve(2 * rows);
  upper_.reserve(2 * rows);
}

void Pieces::set(std::size_t row, const Expansion& post, std::span<const double> ends,
                 double lightest) {
  const std::size_t first = lower_.size();
  const auto add = [&](double lower, double upper) {
    if (lower_.size() > first && lower <= upper_.back()) {
      upper_.back() = std::max(upper_.back(), upper);
    } else {
      lower_.push_back(lower);
      upper_.push_back(upper);
    }
  };
  auto atom = post.atoms.begin();
  const auto add_atoms_below = [&](double limit) {
    for (; atom != post.atoms.end() && atom->location < limit; ++atom) {
      if (atom->mass > lightest) add(atom->location, atom->location);
    }
  };
  for (std::size_t k = 0; k < ends.size(); k += 2) {
    const double lower = post.from_frame(ends[k]);
    add_atoms_below(lower);
    add(lower, post.from_frame(ends[k + 1]));
  }
  add_atoms_below(std::numeric_limits<double>::infinity());
  places_[row] = {first, lower_.size()};
}

bool Pieces::set(std::size_t row, const kernels::Ends& ends) {
  if (ends.count == kernels::Ends::kSkipped) return false;
  const std::size_t first = lower_.size();
  for (int k = 0; k < ends.count; k += 2) {
    lower_.push_back(ends.at[k]);
    upper_.push_back(ends.at[k + 1]);
  }
  places_[row] = {first, lower_.size()};
  return true;
}

double Pieces::length(std::size_t row) const {
  double sum = 0.0;
  for (std::size_t k = places_[row].first; k < places_[row].end; ++k) sum += upper_[k] - lower_[k];
  return sum;
}

Sets Pieces::finish() const {
  Sets sets;
  sets.offsets.reserve(rows_ + 1);
  sets.lower.reserve(lower_.size());
  sets.upper.reserve(lower_.size());
  for (std::size_t row = 0; row < rows_; ++row) {
    for (std::size_t k = places_[row].first; k < places_[row].end; ++k) {
      sets.lower.push_back(lower_[k]);
      sets.upper.push_back(upper_[k]);
    }
    sets.offsets.push_back(static_cast<std::int64_t>(sets.lower.size()));
  }
  return sets;
}

}  // namespace empbayes::posterior
