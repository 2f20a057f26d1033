// Which columns have an se that is computed from the estimate, and how.
#pragma once

#include "joint/sample.hpp"

namespace empbayes::joint {

// A link for each column: a usual formula that the rows bear out, or else what it showed alone.
// `correlation` is that of the errors, or empty.
std::vector<SeLink> links_of(const JointRows& rows, std::span<const Model> columns,
                             const Vector& correlation);

}  // namespace empbayes::joint
