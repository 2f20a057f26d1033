// What the average prior gains where the candidates are surer than the rows allow. All is in
// standard units, but for the two that hold its trends.
#pragma once

#include "fit/average.hpp"

namespace empbayes::fitting {

// Many narrow components a few se apart fit about as well as a smooth density does, and would draw
// each row to one of them. So each is as wide as a part of the gap to the next.
double least_variance(const Problem& problem, const Candidate& candidate, std::size_t k);

// Cells show nothing finer than their blur, unless the rows in them are as alike as their noise. A
// narrower component may be their lattice, and would draw precise rows to it.
void widen_to_grain(const Problem& problem, AveragePrior& prior);

// Where s is in doubt, as among the noisiest rows, it is raised to give the mean of the shares of
// signal that it may have. Three points stand for the normal law of log s.
void allow_for_doubt_in_scale(const Problem& problem, const Curve& squares, double variance,
                              AveragePrior& prior);

// Where the estimates are too alike, that is no sign of a narrower prior or of more zeros.
void hold_trends(const Curve& shortfall, double usual_log_scale, AveragePrior& prior);

// No se is exact, so the noisiest rows cannot show that theta varies less than usual.
void hold_scale_above_errors(double usual_log_scale, AveragePrior& prior);

// No candidate need reach a far row that is very noisy, or that a t error could explain. But a new
// row lies beyond all the others once in so many, so the prior gains ever wider components out to
// the last such row; and with t errors at least one.
void add_tail(const Problem& problem, double centre, AveragePrior& prior);

// It lets a row far from all the others keep its own value.
void add_faint_component(const Problem& problem, double centre, double variance,
                         AveragePrior& prior);

}  // namespace empbayes::fitting
