#include "npmle/solver.hpp"

#include <numbers>
#include <numeric>
#include <stdexcept>

#include "npmle/exchange.hpp"
#include "npmle/interior_point.hpp"
#include "npmle/start.hpp"

namespace empbayes::solver {
namespace {

constexpr double kFirstTol = 1e-3;      // for the points alone, before any correction
constexpr double kGain = 1e4;           // what one correction can take off the gap
constexpr double kTightestTol = 1e-11;  // rounding in D allows no less
constexpr std::size_t kManyAtoms = 2000;
constexpr int kMostCorrections = 8;      // more means that the cells are too coarse
constexpr std::size_t kDenseStart = 64;  // the most atoms given to the interior-point method
constexpr double kLargestCorrectable =
    0.5;  // a larger gap could make the corrected problem unbounded

// 1e-6, or Chen's kappa_n = (2 / n) log(n / (sqrt(2 pi) e)) where that is positive and smaller.
double default_tol(double rows) {
  const double kappa = 2.0 / rows * (std::log(rows / std::sqrt(2.0 * std::numbers::pi)) - 1.0);
  return kappa > 0.0 ? std::min(kappa, 1e-6) : 1e-6;
}

// The more rows a point stands for, the more steps on the points are worth a pass that they save.
double first_tol(double rows, std::size_t points) {
  const double share = 3.0 * static_cast<double>(points) / rows;
  return kFirstTol * std::clamp(share * share, 0.005, 1.0);
}

}  // namespace

PassSums Pass::run(const Observations& rows, int threads) const {
  if (kind == Kind::kCompress) return {compress(rows, shape, threads), {}};
  if (kind == Kind::kNone || rows.size() == 0) return {};
  return {{}, exact_gradient(domain, atoms, rows, shape.smoothing, threads)};
}

Solver::Solver(Problem problem, double rows)
    : tol_(problem.tol > 0.0 ? problem.tol : default_tol(rows)),
      rows_(rows),
      max_passes_(problem.max_passes) {
  pass_.kind = Pass::Kind::kCompress;
  pass_.shape = CellShape::for_rows(rows, problem.smoothing);
  pass_.domain.candidates = std::move(problem.candidates);
}

void Solver::absorb(const PassSums& sums) {
  if (pass_.kind == Pass::Kind::kCompress) {
    start(sums.cells);
  } else if (pass_.kind == Pass::Kind::kGradient) {
    correct(sums.gradient);
  }
}

void Solver::start(const Cells& cells) {
  points_ = cells.points();
  if (points_.size() == 0) throw std::invalid_argument("there are no rows to fit");
  Domain& domain = pass_.domain;
  Atoms& atoms = pass_.atoms;
  const double weight = std::accumulate(points_.weight.begin(), points_.weight.end(), 0.0);
  domain.per_weight = 1.0 / (weight + domain.candidates.pseudo_count);
  atoms = covering_atoms(points_, domain.candidates);

  // With this many atoms the points cost more than the passes that finer cells would save.
  const CellShape coarse = CellShape::for_rows(0, pass_.shape.smoothing);
  if (atoms.size() > kManyAtoms && best_.passes == 0 && pass_.shape.bands > coarse.bands) {
    pass_.shape = coarse;
    return;
  }
  if (domain.candidates.whole_line()) {
    // Each atom serves rows whose c sums to at most about max D / exp(-1/2).
    const double mass = 2.0 * static_cast<double>(atoms.size());
    domain.grid = ScanGrid(points_, pass_.shape.width, mass, std::max(tol_, kTightestTol));
  }
  if (atoms.size() <= kDenseStart || !domain.candidates.scale.empty()) {
    interior_point(domain, points_, kFirstTol, atoms);
  }
  exchange(domain, points_, nullptr, std::max(first_tol(rows_, points_.size()), tol_ / 2), atoms);
  pass_.kind = Pass::Kind::kGradient;
  corrections_ = 0;
}

void Solver::correct(const GradientSums& exact) {
  const Domain& domain = pass_.domain;
  if (exact.values.empty()) throw std::invalid_argument("the rows ran out between two passes");
  GradientSums summed = exact;
  const double gap = Gradient(domain, pass_.atoms, summed).gap();
  const int passes = best_.passes + 1;
  if (gap <= best_.gap) {
    const double log_likelihood = exact.log_likelihood / (1.0 - domain.pseudo_share()) -
                                  0.5 * std::log(2.0 * std::numbers::pi);
    best_ = {pass_.atoms, log_likelihood, gap, gap <= tol_};
  }
  best_.passes = passes;

  const double tol = std::max(tol_, kTightestTol);
  if (gap <= tol || passes >= max_passes_) {
    pass_ = {};
    points_ = {};
  } else if (gap > kLargestCorrectable || ++corrections_ > kMostCorrections) {
    refine_cells();
  } else {
    exchange(domain, points_, &exact, std::max(tol / 2, std::min(gap, 0.01) / kGain), pass_.atoms);
  }
}

void Solver::refine_cells() {
  pass_.kind = Pass::Kind::kCompress;
  pass_.shape.bands = std::min(2 * pass_.shape.bands, 1 << 10);
  pass_.shape.width = std::max(pass_.shape.width / 3, 1e-6);
}

Solution solve(Problem problem, const Observations& rows, int threads) {
  Solver solver(std::move(problem), static_cast<double>(rows.size()));
  while (!solver.done()) solver.absorb(solver.pass().run(rows, threads));
  return solver.solution();
}

}  // namespace empbayes::solver
