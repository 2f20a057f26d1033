// The whole public interface. It needs only the standard library.
#pragma once

#include "empbayes/fit.hpp"
#include "empbayes/joint.hpp"
#include "empbayes/limits.hpp"
#include "empbayes/model.hpp"
#include "empbayes/npmle.hpp"
#include "empbayes/posterior.hpp"
#include "empbayes/prior.hpp"
#include "empbayes/rows.hpp"
#include "empbayes/sets.hpp"
