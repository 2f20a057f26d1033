#include "fit/notes.hpp"

#include <algorithm>
#include <cmath>

namespace empbayes::fitting {
namespace {

constexpr std::size_t kNamesInANote = 10;

std::string in_groups(std::size_t count, std::size_t groups) {
  return groups == 1
             ? ""
             : " (in " + std::to_string(count) + " of " + std::to_string(groups) + " groups)";
}

std::string dropped_columns(const FitRecord& record, std::span<const std::size_t> levels) {
  const std::size_t width = record.slope_names.size(), groups = record.shortfall.size();
  std::string names;
  std::size_t found = 0;
  for (std::size_t k = 0, j = 0; k < levels.size(); j += std::max<std::size_t>(levels[k++], 1)) {
    if (levels[k] > 0) continue;
    std::size_t count = 0;
    for (std::size_t g = 0; g < groups; ++g)
      count += std::isnan(record.slopes[g * width + j]) ? 1 : 0;
    if (count == 0 || ++found > kNamesInANote) continue;
    names.append(found > 1 ? ", " : "")
        .append(record.slope_names[j])
        .append(in_groups(count, groups));
  }
  if (found > kNamesInANote) names += ", and " + std::to_string(found - kNamesInANote) + " more";
  return names;
}

}  // namespace

std::vector<std::string> notes_on(const FitRecord& record, std::span<const std::size_t> levels) {
  std::vector<std::string> notes;
  if (const std::string names = dropped_columns(record, levels); !names.empty()) {
    notes.push_back("Dropped as constant or collinear: " + names);
  }
  return notes;
}

}  // namespace empbayes::fitting
