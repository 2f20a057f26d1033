// Usage: fit MODEL.json < rows
//
// Reads lines of `estimate se`, fits the default method to them, saves the model, and prints each
// row's `mean sd`.
#include <empbayes/empbayes.hpp>
#include <iostream>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: fit MODEL.json < lines of 'estimate se'\n";
    return 2;
  }
  try {
    std::vector<double> estimate, se;
    while (std::cin >> std::ws && !std::cin.eof()) {
      if (!(std::cin >> estimate.emplace_back() >> se.emplace_back())) {
        throw std::invalid_argument("row " + std::to_string(se.size()) + " is not two numbers");
      }
    }
    const empbayes::Rows rows{.estimate = estimate, .se = se};
    const empbayes::Model model = empbayes::fit(rows);
    model.save(argv[1]);

    std::vector<double> mean(se.size()), sd(se.size());
    model.score(rows, {.mean = mean, .sd = sd});
    std::cout.precision(std::numeric_limits<double>::max_digits10);
    for (std::size_t row = 0; row < se.size(); ++row)
      std::cout << mean[row] << ' ' << sd[row] << '\n';
  } catch (const std::exception& error) {
    std::cerr << "fit: " << error.what() << '\n';
    return 2;
  }
  return std::cout.flush() ? 0 : 1;
}
