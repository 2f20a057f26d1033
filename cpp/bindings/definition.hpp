// A model's numbers and names, between the dataclasses of empbayes.definition and the core's
// structs.
#pragma once

#include "bindings.hpp"
#include "format/format.hpp"

namespace empbayes::bindings {

Moments moments_from(const py::handle& moments);
Parameters parameters_from(const py::handle& definition);
Description description_from(const py::handle& definition);

// Nested dicts, keyed by the dataclasses' fields.
py::dict to_python(const Definition& definition);

}  // namespace empbayes::bindings
