// Boost.Math, in a namespace of its own, so that it stays apart from a linking program's copy.
#pragma once

#define BOOST_EXCEPTION_DISABLE  // throw the standard's exceptions, unwrapped
#define throw_exception empbayes_throw_exception
#define mpl_ empbayes_mpl

// The other methods name their headers through macros, which the renaming would change.
#include <boost/config.hpp>
#define math empbayes_math  // NOLINT(readability-identifier-naming)
#include <boost/math/tools/config.hpp>
#undef BOOST_MATH_POLY_METHOD
#undef BOOST_MATH_RATIONAL_METHOD
#define BOOST_MATH_POLY_METHOD 0
#define BOOST_MATH_RATIONAL_METHOD 0

#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <boost/math/tools/toms748_solve.hpp>
