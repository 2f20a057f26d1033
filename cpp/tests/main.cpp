#define BOOST_TEST_MODULE empbayes
#include <boost/test/included/unit_test.hpp>
