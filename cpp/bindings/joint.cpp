// The joint model: its fit, its file and its scoring.
#include <pybind11/stl/filesystem.h>

#include <map>
#include <variant>

#include "format/files.hpp"
#include "format/format.hpp"
#include "joint/dialogue.hpp"
#include "joint/scoring.hpp"
#include "model/scoring.hpp"
#include "pickle.hpp"
#include "support/require.hpp"

namespace empbayes::bindings {
namespace {

// JointRows, with the arrays that it views.
struct JointArrays {
  Doubles estimate;
  std::optional<Doubles> se, error_correlation, error_cov;
  Doubles covariates;
  std::optional<Array<std::int32_t>> group;

  JointRows rows() const {
    return {static_cast<std::size_t>(estimate.shape(1)),
            view(estimate),
            view(se),
            view(error_correlation),
            view(error_cov),
            view(covariates),
            view(group)};
  }
};

Doubles missing_values(const std::vector<std::size_t>& shape) {
  Doubles values(shape);
  std::ranges::fill(writable(values), std::nan(""));
  return values;
}

py::dict joint_outputs(const joint::Scoring& scoring, const std::vector<std::string>& names,
                       double level) {
  static const std::map<std::string, std::span<double> JointOutputs::*> kFields = {
      {"mean", &JointOutputs::mean},   {"sd", &JointOutputs::sd},
      {"lower", &JointOutputs::lower}, {"upper", &JointOutputs::upper},
      {"lfsr", &JointOutputs::lfsr},   {"prob_positive", &JointOutputs::prob_positive},
      {"lfdr", &JointOutputs::lfdr},   {"cov", &JointOutputs::cov}};
  py::dict arrays;
  JointOutputs outputs;
  for (const std::string& name : names) {
    std::vector<std::size_t> shape(name == "cov" ? 3 : 2, scoring.columns());
    shape[0] = scoring.size();
    const Doubles array(shape);
    outputs.*kFields.at(name) = writable(array);
    arrays[name.c_str()] = read_only(array);
  }
  {
    const WithoutGil released;
    scoring.write(outputs, level);
  }
  return arrays;
}

Doubles joint_sample(const joint::Scoring& scoring, const Doubles& uniform, const Doubles& normal) {
  const std::size_t rows = scoring.size(), draws = normal.shape(1), d = scoring.columns();
  require_size("uniform", uniform.size(), rows * draws * (d + 1));
  require_size("normal", normal.size(), rows * draws * d);
  Doubles theta = missing_values({rows, draws, d});
  {
    const WithoutGil released;
    scoring.sample(draws, uniform.data(), normal.data(), writable(theta).data());
  }
  return theta;
}

// The scalar laws of weights' theta.
struct Contrast {
  using Laws = const joint::ScalarLaws&;

  const joint::Scoring& scoring;
  std::vector<double> weights;

  // (count, rows), which work(laws, the block's t, the block's outputs) writes.
  Doubles results(
      std::size_t count, std::span<const double> t,
      const std::function<void(Laws, const double*, double (*)[kBlockRows])>& work) const {
    const std::size_t size = scoring.size();
    if (t.size() > 1) require_size("t", t.size(), size);
    const Doubles all = missing_values({count, size});
    {
      const WithoutGil released;
      scoring.for_each_contrast(weights, [&](Laws laws, std::span<const std::size_t> rows) {
        double own[kBlockRows], out[3][kBlockRows];
        for (std::size_t i = 0; i < rows.size() && !t.empty(); ++i)
          own[i] = t[t.size() > 1 ? rows[i] : 0];
        work(laws, own, out);
        for (std::size_t k = 0; k < count; ++k) {
          for (std::size_t i = 0; i < rows.size(); ++i)
            writable(all)[k * size + rows[i]] = out[k][i];
        }
      });
    }
    return read_only(all);
  }

  Doubles sample(const Doubles& uniform, const Doubles& normal) const {
    const std::size_t draws = uniform.shape(1);
    require_size("uniform", uniform.size(), scoring.size() * draws);
    require_size("normal", normal.size(), uniform.size());
    Doubles theta = missing_values({scoring.size(), draws});
    {
      const WithoutGil released;
      scoring.for_each_contrast(weights, [&](Laws laws, std::span<const std::size_t> rows) {
        Block one = laws.block;
        one.size = 1;
        for (const std::size_t row : rows) {
          const std::size_t at = row * draws;
          laws.engine.sample(one, draws, uniform.data() + at, normal.data() + at,
                             writable(theta).data() + at);
          ++one.prior;
        }
      });
    }
    return theta;
  }

  py::tuple hpd(double level) const {
    std::vector<std::vector<Interval>> pieces(scoring.size());
    {
      const WithoutGil released;
      scoring.for_each_contrast(weights, [&](Laws laws, std::span<const std::size_t> rows) {
        const Sets sets = laws.engine.hpd(laws.block, level);
        for (std::size_t i = 0; i < rows.size(); ++i) {
          for (auto k = sets.offsets[i]; k < sets.offsets[i + 1]; ++k) {
            pieces[rows[i]].push_back({sets.lower[k], sets.upper[k]});
          }
        }
      });
    }
    Sets all;
    for (std::vector<Interval>& row : pieces) {
      if (row.empty()) row.push_back({std::nan(""), std::nan("")});
      for (const Interval& piece : row) {
        all.lower.push_back(piece.lower);
        all.upper.push_back(piece.upper);
      }
      all.offsets.push_back(static_cast<std::int64_t>(all.lower.size()));
    }
    return py::make_tuple(to_array(all.offsets), to_array(all.lower), to_array(all.upper));
  }
};

void register_contrast(py::module_& module) {
  using Self = const Contrast&;
  using Laws = Contrast::Laws;
  using In = const double*;
  using Out = double (*)[kBlockRows];
  py::class_<Contrast>(module, "Contrast")
      .def(py::init<const joint::Scoring&, std::vector<double>>(), py::keep_alive<1, 2>())
      .def("estimate_and_se",
           [](Self self) {
             Doubles both = missing_values({2, self.scoring.size()});
             double* first = writable(both).data();
             self.scoring.combine(self.weights, first, first + self.scoring.size());
             return both;
           })
      .def("mean_and_sd",
           [](Self self) {
             return self.results(
                 2, {}, [](Laws l, In, Out o) { l.engine.moments(l.block, o[0], o[1], nullptr); });
           })
      .def("interval",
           [](Self self, double level) {
             return self.results(
                 2, {}, [=](Laws l, In, Out o) { l.engine.interval(l.block, level, o[0], o[1]); });
           })
      .def("tails",
           [](Self self, const Doubles& t) {
             return self.results(3, view(t), [](Laws l, In x, Out o) {
               l.engine.tails(l.block, x, o[0], o[1], o[2]);
             });
           })
      .def("pdf",
           [](Self self, const Doubles& t) {
             return self.results(1, view(t),
                                 [](Laws l, In x, Out o) { l.engine.pdf(l.block, x, o[0]); });
           })
      .def("quantile",
           [](Self self, const Doubles& q) {
             require_probabilities(view(q));
             return self.results(1, view(q),
                                 [](Laws l, In x, Out o) { l.engine.quantile(l.block, x, o[0]); });
           })
      .def("partial_means",
           [](Self self, const Doubles& t) {
             return self.results(2, view(t), [](Laws l, In x, Out o) {
               l.engine.partial_means(l.block, x, o[0], o[1]);
             });
           })
      .def("sample", &Contrast::sample)
      .def("hpd", &Contrast::hpd);
  module.def("svalues", [](const Doubles& lfsr) {
    const Doubles out(lfsr.size());
    svalues(view(lfsr), writable(out).data());
    return read_only(out);
  });
}

std::variant<Model, JointModel> load_either(const std::filesystem::path& path) {
  try {
    const std::string text = read_file(path, kLargestFile);
    if (joint::is_joint_file(text)) return JointModel(joint::parse_model(text));
    return Model(parse_model(text));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument("cannot load the model in " + path.string() + ": " + error.what());
  }
}

void register_joint_model(py::module_& module) {
  using Released = py::call_guard<WithoutGil>;
  using Values = std::vector<double>;
  py::class_<JointModel>(module, "JointModel")
      .def(py::init(
          [](Values weights, Values means, Values covariances, std::vector<std::string> names) {
            return JointModel({std::move(weights), std::move(means), std::move(covariances)},
                              std::move(names));
          }))
      .def_static("from_json", &JointModel::from_json, Released())
      .def("save", &JointModel::save, Released())
      .def("to_json", &JointModel::to_json, Released())
      .def_property_readonly("names", &JointModel::names)
      .def_property_readonly("layout", &JointModel::layout)
      .def("correlation", &JointModel::correlation)
      .def("error_correlation", &JointModel::error_correlation)
      .def("outline", [](const JointModel& model, std::size_t group) {
        const joint::GroupPrior& prior = model.definition().groups.at(group);
        return py::make_tuple(prior.mixture.size(), !prior.mixture.slabs.empty(), prior.alone,
                              prior.covariance);
      });
  module.def("load", &load_either, Released());
}

}  // namespace

void register_joint(py::module_ module) {
  using Maybe = std::optional<Doubles>;
  using Released = py::call_guard<WithoutGil>;
  register_joint_model(module);
  py::class_<JointArrays>(module, "Rows")
      .def(py::init<Doubles, Maybe, Maybe, Maybe, Doubles, std::optional<Array<std::int32_t>>>());
  py::class_<joint::Sums>(module, "Sums")
      .def("merge", &joint::Sums::merge)
      .def(pickle_fields<joint::Sums>());
  py::class_<joint::Pass>(module, "Pass")
      .def("run",
           [](const joint::Pass& pass, const JointArrays& arrays, int threads) {
             const JointRows rows = arrays.rows();
             const WithoutGil released;
             return pass.run(rows, threads);
           })
      .def(pickle_fields<joint::Pass>());
  py::class_<joint::Dialogue>(module, "Dialogue")
      .def(py::init<std::vector<std::string>, Description, std::vector<double>>())
      .def("require_good", [](const joint::Dialogue& dialogue,
                              const JointArrays& arrays) { dialogue.require_good(arrays.rows()); })
      .def("done", &joint::Dialogue::done)
      .def("next_pass", &joint::Dialogue::pass)
      .def("absorb", &joint::Dialogue::absorb, Released())
      .def("finish", &joint::Dialogue::finish, Released());
  py::class_<joint::Scoring>(module, "Scoring")
      .def(py::init([](const JointModel& model, const JointArrays& arrays, int threads) {
             return joint::Scoring(model.definition(), arrays.rows(), threads);
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("outputs", &joint_outputs)
      .def("sample", &joint_sample);
  register_contrast(module);
}

}  // namespace empbayes::bindings
