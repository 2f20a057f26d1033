# The C++ library, for Cython: `from empbayes.cpp cimport Model`.
# Nothing here needs the GIL. Build with empbayes.embedding.extension_options().

from libc.stdint cimport int32_t, uint8_t
from libcpp.string cimport string
from libcpp.vector cimport vector

# Each is made from a pointer and a length.
cdef extern from "<span>" nogil:
    cdef cppclass InDoubles "std::span<const double>":
        InDoubles()
        InDoubles(const double*, size_t)

    cdef cppclass InCodes "std::span<const std::int32_t>":
        InCodes()
        InCodes(const int32_t*, size_t)

    cdef cppclass OutDoubles "std::span<double>":
        OutDoubles()
        OutDoubles(double*, size_t)

cdef extern from "<empbayes/empbayes.hpp>" namespace "empbayes" nogil:
    cdef enum class Status(uint8_t):
        kOk
        kMissing
        kBadEstimate
        kBadSe
        kBadCovariate
        kBadGroup
        kBadDf

    cdef cppclass OutStatuses "std::span<empbayes::Status>":
        OutStatuses()
        OutStatuses(Status*, size_t)

    cdef cppclass Rows:
        InDoubles estimate
        InDoubles se
        InDoubles covariates
        InCodes group
        InDoubles df

    cdef cppclass Outputs:
        OutDoubles mean
        OutDoubles sd
        OutDoubles log_marginal
        OutDoubles lower
        OutDoubles upper
        OutDoubles prob_positive
        OutDoubles lfsr
        OutStatuses status

    cdef cppclass ScoreOptions:
        int threads
        double level

    cdef struct Interval:
        double lower
        double upper

    cdef cppclass RowPosterior:
        RowPosterior()
        double mean()
        double sd()
        double log_marginal() except +
        double cdf(double t) except +
        double sf(double t) except +
        double pdf(double t) except +
        double quantile(double q) except +
        double lfsr() except +
        double lfdr() except +
        Interval interval(double level) except +
        vector[Interval] hpd(double level) except +
        vector[Interval] region(double level) except +

    cdef cppclass Model:
        Model() except +
        @staticmethod
        Model load(string path) except +
        @staticmethod
        Model from_json(string text) except +
        string to_json() except +
        const vector[string]& covariate_names()
        const vector[string]& group_labels()
        int32_t group_code(string label)
        double category_code(string covariate, string label) except +
        RowPosterior posterior(double estimate, double se) except +
        RowPosterior posterior(double estimate, double se, InDoubles covariates) except +
        RowPosterior posterior(
            double estimate, double se, InDoubles covariates, int32_t group) except +
        RowPosterior posterior(
            double estimate, double se, InDoubles covariates, int32_t group, double df) except +
        size_t score(const Rows& rows, const Outputs& outputs) except +
        size_t score(const Rows& rows, const Outputs& outputs, const ScoreOptions& options) except +

cdef extern from "<optional>" nogil:
    cdef cppclass MaybeFlag "std::optional<bool>":
        MaybeFlag()
        MaybeFlag(bint)

cdef extern from "<empbayes/empbayes.hpp>" namespace "empbayes" nogil:
    cdef cppclass FitCovariate:
        string name
        vector[string] labels

    cdef cppclass FitOptions:
        InDoubles weights
        vector[FitCovariate] covariates
        vector[string] group_labels
        MaybeFlag se_from_estimate
        int threads

    Model fit(const Rows& rows) except +
    Model fit(const Rows& rows, const FitOptions& options) except +
