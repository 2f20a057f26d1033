// A model's names and the record of its fit: all that a file holds besides the parameters.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/parameters.hpp"

namespace empbayes {

using Label = std::variant<bool, std::int64_t, std::uint64_t, double, std::string>;

struct Covariate {
  std::string name;
  std::optional<std::vector<Label>> levels;  // a category's labels, in the order of their codes
  bool auxiliary = false;
};

struct FitRecord {
  std::size_t total = 0;  // rows given, and those left out for each cause
  std::size_t missing = 0;
  std::size_t exact = 0;
  std::size_t uninformative = 0;
  std::vector<std::size_t> rows;  // used, per fitted group
  std::vector<std::string> slope_names;
  std::vector<double> slopes;  // (fitted groups, names)
  std::vector<double> slope_errors;
  std::vector<double> log_likelihood;  // these three: one per prior, or none without a certificate
  std::vector<double> gap;
  std::vector<bool> converged;
  std::vector<std::string> notes;
  // Per fitted group, from the default method alone.
  std::vector<double> se_from_estimate;  // the chance that se was computed from the estimate
  std::vector<double> shortfall;         // from 0 to 1: how much less they vary than their se allow
  std::vector<double> slope_freedom;  // the degrees of freedom that slopes and levels took, if any
  std::vector<double> level_sds;      // (fitted groups, categories): the sd of each one's levels
  // Empty unless some group holds only rows past a threshold: the fields of each one's Beyond.
  std::vector<double> reported_z;
  std::vector<std::size_t> reported_sides;
};

struct Description {
  std::string method;
  std::vector<Covariate> covariates;
  std::optional<std::string> by;
  std::optional<std::vector<Label>> groups;
  std::optional<FitRecord> fit;  // none for a known prior
};

// The text by which C++ callers name a label.
std::string label_text(const Label& label);

// Throws std::invalid_argument unless it is sound and agrees with `parameters`, which are valid.
void validate(const Description& description, const Parameters& parameters);

}  // namespace empbayes
