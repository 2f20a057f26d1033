// Nested sparse grids that hold D(a) = sum_i c_i exp(-(a - z_i)^2 / (2 nu_i^2)) on the whole line.
//
// A row belongs to the level of its nu's binary exponent, whose nodes are a fixed fraction of nu
// apart, and adds its value and three derivatives to the nodes near it. Between nodes a level is
// its Hermite interpolant of degree 7. The values live in a flat array, so sums over threads,
// batches and machines are sums of arrays.
#pragma once

#include <cstdint>
#include <vector>

#include "npmle/problem.hpp"

namespace empbayes::solver {

class ScanGrid {
 public:
  // Neighbouring nodes between which no finer level has any.
  struct Run {
    double start;
    double spacing;
    std::size_t node;
    std::size_t intervals;
  };

  ScanGrid() = default;
  // Covers every row within `slack` * nu of a point of its level. Errors stay well under `tol`
  // while the sum of c is at most about `mass`.
  ScanGrid(const Points& points, double slack, double mass, double tol);

  // The array has five planes: D, three derivatives per spacing, and c (spacing / nu)^8.
  [[nodiscard]] std::size_t plane() const { return plane_; }
  [[nodiscard]] std::size_t size() const { return 5 * plane_; }
  [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }

  // Throws if a row is not covered.
  void add(const double* z, const double* nu, const double* c, std::size_t rows,
           double* nodes) const;
  // Adds each level to the next finer one, so that the runs hold all of D.
  void sum_levels(double* nodes) const;
  // A bound on |D - interpolant| anywhere, given the sum of c.
  [[nodiscard]] double error_bound(const double* nodes, double mass) const;

  void fields(auto&& visit) {
    visit(step_, radius_, least_exponent_, plane_, segments_, level_start_, runs_);
  }

 private:
  // Nodes first to last of a level, at first * spacing and so on. The end nodes get no rows.
  struct Segment {
    std::int64_t first;
    std::int64_t last;
    std::size_t node;    // where `first` is in a plane
    std::size_t parent;  // the segment of the next coarser level that contains this one
  };

  void add_level(std::vector<Segment>& wanted);
  void list_runs(std::size_t level, std::size_t segment, std::vector<std::size_t>& next);
  [[nodiscard]] std::size_t levels() const { return level_start_.size() - 1; }
  [[nodiscard]] double spacing(std::size_t level) const;
  [[nodiscard]] std::int64_t reach() const;

  double step_ = 0.0;    // the largest spacing / nu
  double radius_ = 0.0;  // in nu
  std::int64_t least_exponent_ = 0;
  std::size_t plane_ = 0;
  std::vector<Segment> segments_;  // by level, finest first, then by position
  std::vector<std::size_t> level_start_{0};
  std::vector<Run> runs_;  // by position
};

}  // namespace empbayes::solver
