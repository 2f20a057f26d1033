// The true standard errors that rows with t errors may have, given their estimates.
#pragma once

#include <cstdint>
#include <vector>

#include "model/row_preparer.hpp"

namespace empbayes {

// Row by row. A row with a normal error has one, its own.
struct TrueErrors {
  std::vector<std::int64_t> row;
  std::vector<double> se, chance;
};

// Those with a chance under 1 in 1,000 are left out.
TrueErrors true_errors(const RowPreparer& preparer, const Rows& rows);

}  // namespace empbayes
