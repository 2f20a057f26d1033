#include "npmle/gradient.hpp"

#include <array>

#include "kernels/solver.hpp"
#include "npmle/blocks.hpp"
#include "npmle/pyramid.hpp"

namespace empbayes::solver {
namespace {

constexpr std::size_t kChunk = 256;

// Up to kChunk rows, with effective nu. `f` and `shift` are filled in.
struct Chunk {
  std::size_t size;
  const double* z;
  const double* nu;
  const double* weight;
  double* f;
  double* shift;
};

class Summation {
 public:
  Summation(const Domain& domain, const Atoms& atoms, const Pyramid& pyramid, GradientSums& sums)
      : domain_(domain), atoms_(atoms), pyramid_(pyramid), sums_(sums) {
    const std::size_t candidates = domain.candidates.location.size();
    sums.values.resize(candidates > 0 ? candidates : domain.grid.size());
    scratch_.resize(3 * kernels::kMostLanes * candidates);
    candidate_weight_.resize(candidates);
    for (std::size_t j = 0; candidates > 0 && j < atoms.size(); ++j) {
      candidate_weight_[static_cast<std::size_t>(atoms.position[j])] = atoms.weight[j];
    }
  }

  // Returns the rows' shares of the weight.
  const double* add(const Chunk& rows) {
    check_interrupt();
    for (std::size_t i = 0; i < rows.size; ++i) {
      share_[i] = domain_.per_weight * (rows.weight == nullptr ? 1.0 : rows.weight[i]);
    }
    if (domain_.candidates.whole_line()) {
      add_on_line(rows);
    } else {
      const Candidates& all = domain_.candidates;
      const kernels::Columns columns{
          all.location.data(), all.scale.empty() ? nullptr : all.scale.data(), all.location.size()};
      kernels::solver_kernels().column_gradient(rows.z, rows.nu, share_.data(), rows.size, columns,
                                                candidate_weight_.data(), rows.shift, rows.f,
                                                sums_.values.data(), scratch_.data());
    }
    return share_.data();
  }

 private:
  void add_on_line(const Chunk& rows) {
    pyramid_.mixture(rows.z, rows.nu, rows.size, rows.f);
    std::array<double, kChunk> c;
    double mass = 0.0;
    for (std::size_t i = 0; i < rows.size; ++i) {
      c[i] = share_[i] / rows.f[i];
      mass += c[i];
    }
    sums_.mass += mass;
    domain_.grid.add(rows.z, rows.nu, c.data(), rows.size, sums_.values.data());
  }

  const Domain& domain_;
  const Atoms& atoms_;
  const Pyramid& pyramid_;
  GradientSums& sums_;
  std::vector<double> candidate_weight_;
  AlignedValues scratch_;
  std::array<double, kChunk> share_;
};

const double* from(Values values, std::size_t begin) {
  return values.empty() ? nullptr : values.data() + begin;
}

}  // namespace

void GradientSums::merge(const GradientSums& other, double sign) {
  values.resize(std::max(values.size(), other.values.size()));
  for (std::size_t k = 0; k < other.values.size(); ++k) values[k] += sign * other.values[k];
  mass += sign * other.mass;
  log_likelihood += sign * other.log_likelihood;
}

GradientSums exact_gradient(const Domain& domain, const Atoms& atoms, const Observations& rows,
                            double smoothing, int threads) {
  const Pyramid pyramid(atoms);
  // Each block has its own nodes, so a block has more rows than there are nodes.
  const std::size_t least_block = std::max<std::size_t>(2048, domain.grid.plane());
  return sum_blocks(rows, least_block, threads, [&](const Observations& block) {
    GradientSums sums;
    Summation summation(domain, atoms, pyramid, sums);
    std::array<double, kChunk> nu;
    std::array<double, kChunk> f;
    std::array<double, kChunk> shift{};
    for (std::size_t begin = 0; begin < block.size(); begin += kChunk) {
      const std::size_t size = std::min(kChunk, block.size() - begin);
      for (std::size_t i = 0; i < size; ++i) {
        nu[i] = effective_nu(block.z[begin + i], block.nu[begin + i], smoothing);
      }
      const double* share = summation.add({size, from(block.z, begin), nu.data(),
                                           from(block.weight, begin), f.data(), shift.data()});
      sums.log_likelihood +=
          kernels::solver_kernels().log_likelihood(f.data(), nu.data(), shift.data(), share, size);
    }
    return sums;
  });
}

void add_gradient(const Domain& domain, const Atoms& atoms, const Points& points,
                  GradientSums& sums, Likelihoods& likelihoods) {
  auto& [f, shift] = likelihoods;
  for (auto* field : {&f, &shift}) field->resize(points.size());
  const Pyramid pyramid(atoms);
  Summation summation(domain, atoms, pyramid, sums);
  for (std::size_t begin = 0; begin < points.size(); begin += kChunk) {
    summation.add({std::min(kChunk, points.size() - begin), &points.z[begin], &points.nu[begin],
                   &points.weight[begin], &f[begin], &shift[begin]});
  }
}

Gradient::Gradient(const Domain& domain, const Atoms& atoms, GradientSums& sums)
    : domain_(domain), sums_(sums) {
  if (domain.candidates.whole_line()) {
    domain.grid.sum_levels(sums.values.data());
  } else if (domain.pseudo_share() > 0.0) {
    sums.values[0] += domain.pseudo_share() / atoms.weight[0];
  }
}

double Gradient::at(double position) const {
  if (!domain_.candidates.whole_line()) return sums_.values[static_cast<std::size_t>(position)];
  return scan_value(domain_.grid, sums_.values.data(), position);
}

std::vector<Peak> Gradient::peaks(double threshold) const {
  const AlignedValues& d = sums_.values;
  if (domain_.candidates.whole_line()) return scan_peaks(domain_.grid, d.data(), threshold);
  std::vector<Peak> found;
  for (std::size_t j = 0; j < d.size(); ++j) {
    if (d[j] > threshold && (j == 0 || d[j] > d[j - 1]) &&
        (j + 1 == d.size() || d[j] >= d[j + 1])) {
      found.push_back({static_cast<double>(j), d[j]});
    }
  }
  return found;
}

double Gradient::gap() const {
  if (!std::isfinite(sums_.log_likelihood + sums_.mass)) return HUGE_VAL;
  double highest = 1.0;
  for (const Peak& peak : peaks(1.0)) highest = std::max(highest, peak.value);
  if (domain_.candidates.whole_line()) {
    highest += domain_.grid.error_bound(sums_.values.data(), sums_.mass);
  }
  return std::log(highest);
}

}  // namespace empbayes::solver
