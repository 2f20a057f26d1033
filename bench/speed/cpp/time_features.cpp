// Usage: time_features MODEL.json ROWS, where ROWS holds the estimates and then the standard errors
// as raw doubles. Prints each feature's name and seconds.
#include <empbayes/empbayes.hpp>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <vector>

#include "timing.hpp"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const auto model = empbayes::Model::load(argv[1]);
  const auto bytes = static_cast<std::streamsize>(std::filesystem::file_size(argv[2]));
  std::vector<double> values(bytes / sizeof(double));
  std::ifstream(argv[2], std::ios::binary).read(reinterpret_cast<char*>(values.data()), bytes);
  const auto estimate = std::span<const double>(values).first(values.size() / 2);
  const auto se = std::span<const double>(values).last(values.size() / 2);

  const auto report = [](const char* name, const auto& work) {
    std::cout << name << ' ' << best_time(work) << '\n';
  };
  report("npmle", [&] { empbayes::npmle(estimate, se); });
  report("mean", [&] { model.posterior(estimate, se).mean(); });
  report("svalue", [&] { model.posterior(estimate, se).svalue(); });
  report("interval", [&] { model.posterior(estimate, se).interval(); });
  report("hpd", [&] { model.posterior(estimate, se).hpd(); });
  report("region", [&] { model.posterior(estimate, se).region(); });
}
