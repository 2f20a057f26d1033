// The posterior of one row, term by term: point masses, and a mixture of normals.
#pragma once

#include <vector>

#include "kernels/posterior_terms.hpp"

namespace empbayes::posterior {

using kernels::Probe;
using kernels::Sample;

struct Atom {
  double location, mass;
};

// Sorts atoms by location, and joins those at one place.
void merge_equal_atoms(std::vector<Atom>& atoms);

struct Term {
  double weight, mean, sd;
};

// The normals live in a frame of their own, x = (theta - origin) / unit, so that neither a far
// shift nor a tiny scale costs digits. Their weights and the atoms' masses sum to 1.
class Expansion {
 public:
  std::vector<Atom> atoms;    // by increasing location, in the caller's units
  std::vector<Term> terms;    // each family by increasing mean
  double mass = 0.0;          // of the terms
  bool beside_atoms = false;  // whether the prior has point masses, though all were dropped
  double narrowest = 0.0;     // the least sd of the terms
  double origin = 0.0;
  double unit = 1.0;

  double mass_at(double theta) const;
  double to_frame(double theta) const;
  double from_frame(double x) const { return x == 0.0 ? origin : origin + unit * x; }

  // The one normal with the terms' mass, mean and sd.
  Term matching_normal() const;

  // Readies the terms for probes, which ignore what is `depth` below a term's peak in log density.
  // Those from `first_sorted` on share an sd, so a probe sums only the ones near it.
  void pack(std::size_t first_sorted, double depth);

  // Sets up `probe` to have a kernel fill in `at` at x. It writes in place, since copying a struct
  // that was just written field by field stalls the processor.
  void aim(Probe& probe, Sample& at, double x, double side) const {
    at.t = x;
    probe.terms = &view_;
    probe.window = {0, 0};
    probe.side = side;
    probe.beyond = 0.0;
    probe.sample = &at;
    if (sorted_count_ > 0) narrow(probe, x);
  }
  // The normals' density and tail at x, in the frame.
  Sample sample(double x, double side) const;

 private:
  void narrow(Probe& probe, double x) const;

  std::vector<double> packed_;
  kernels::Terms view_{};
  std::size_t sorted_count_ = 0;
  double window_reach_ = 0.0;
  const double* mass_before_ = nullptr;  // each sorted term
  const double* mass_from_ = nullptr;
};

}  // namespace empbayes::posterior
