#include "bindings.hpp"
#include "empbayes/npmle.hpp"
#include "npmle/groups.hpp"
#include "pickle.hpp"

namespace empbayes::bindings {
namespace {

using namespace solver;
using Indexes = Array<std::int64_t>;
using MaybeDoubles = std::optional<Doubles>;

py::tuple fit_npmle(const Doubles& z, const Doubles& nu, const MaybeDoubles& weights,
                    const MaybeDoubles& grid, double smoothing, double tol, int max_passes,
                    int threads) {
  const NpmleOptions options{view(weights), view(grid), smoothing, tol, max_passes, threads};
  const NpmleFit fit = [&] {
    const WithoutGil released;
    return npmle(view(z), view(nu), options);
  }();
  return py::make_tuple(to_array(fit.prior.weights), to_array(fit.prior.locations),
                        fit.log_likelihood, fit.gap, fit.converged, fit.passes, fit.rows);
}

void append(std::vector<double>& to, const std::vector<double>& values) {
  to.insert(to.end(), values.begin(), values.end());
}

// Group g's candidates are location[offsets[g]:offsets[g + 1]], and its scales alike.
GroupSolver make_solver(const Doubles& rows, const Doubles& smoothing, const Indexes& offsets,
                        const Doubles& location, const MaybeDoubles& scale, double pseudo_count,
                        double tol, int max_passes) {
  GroupSolver all;
  all.groups.reserve(rows.size());
  for (py::ssize_t g = 0; g < rows.size(); ++g) {
    const auto own = [&](Values values) {
      if (values.empty()) return std::vector<double>();
      return std::vector<double>(values.begin() + offsets.at(g),
                                 values.begin() + offsets.at(g + 1));
    };
    const Candidates candidates{own(view(location)), own(view(scale)), pseudo_count};
    all.groups.emplace_back(Problem{candidates, smoothing.at(g), tol, max_passes}, rows.at(g));
  }
  return all;
}

py::tuple solutions(const GroupSolver& all) {
  std::vector<std::int64_t> offsets{0};
  std::vector<double> weight, position, log_likelihood, gap;
  Array<bool> converged(static_cast<py::ssize_t>(all.groups.size()));
  for (const Solver& each : all.groups) {
    const Solution& solution = each.solution();
    converged.mutable_at(gap.size()) = solution.converged;
    append(weight, solution.atoms.weight);
    append(position, solution.atoms.position);
    offsets.push_back(static_cast<std::int64_t>(weight.size()));
    log_likelihood.push_back(solution.log_likelihood);
    gap.push_back(solution.gap);
  }
  return py::make_tuple(to_array(offsets), to_array(weight), to_array(position),
                        to_array(log_likelihood), to_array(gap), converged);
}

GroupPass compression(const Doubles& rows, const Doubles& smoothing) {
  GroupPass all{std::vector<Pass>(rows.size())};
  for (py::ssize_t g = 0; g < rows.size(); ++g) {
    all.groups[g].kind = Pass::Kind::kCompress;
    all.groups[g].shape = CellShape::standing_in_for(rows.at(g), smoothing.at(g));
  }
  return all;
}

py::tuple points(const GroupSums& sums) {
  std::vector<std::int64_t> offsets{0};
  solver::Points all;
  for (const PassSums& group : sums.groups) {
    const solver::Points own = group.cells.points();
    append(all.z, own.z);
    append(all.nu, own.nu);
    append(all.weight, own.weight);
    offsets.push_back(static_cast<std::int64_t>(all.size()));
  }
  return py::make_tuple(to_array(offsets), to_array(all.z), to_array(all.nu), to_array(all.weight));
}

GroupSums run_pass(const GroupPass& pass, const Indexes& offsets, const Doubles& z,
                   const Doubles& nu, const MaybeDoubles& weights, int threads) {
  const GroupedRows rows{{view(z), view(nu), view(weights)}, view(offsets)};
  const WithoutGil released;
  return pass.run(rows, threads);
}

}  // namespace

void register_solver(py::module_ module) {
  module.attr("MOST_GRID_NODES") = kMostGridNodes;
  module.def("npmle", &fit_npmle);
  module.def("compression", &compression);
  py::class_<GroupSums>(module, "Sums")
      .def("merge", &GroupSums::merge)
      .def("points", &points)
      .def(pickle_fields<GroupSums>());
  py::class_<GroupPass>(module, "Pass").def("run", &run_pass).def(pickle_fields<GroupPass>());
  py::class_<GroupSolver>(module, "Solver")
      .def(py::init(&make_solver))
      .def("done", &GroupSolver::done)
      .def("next_pass", &GroupSolver::pass)
      .def("absorb",
           [](GroupSolver& all, const GroupSums& sums, int threads) {
             const WithoutGil released;
             all.absorb(sums, threads);
           })
      .def("solutions", &solutions);
}

}  // namespace empbayes::bindings
