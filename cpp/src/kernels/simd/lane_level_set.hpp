// Each lane's level set, from a profile of its density.
#pragma once

#include "kernels/lockstep.hpp"
#include "kernels/simd/lane_profile.hpp"

namespace empbayes::kernels::EMPBAYES_ISA {

// Thresholds with too much mass above them and too little, and by how much.
struct Bracket {
  Vec low, high, surplus_at_low, lack_at_high;

  void narrow(Vec threshold, Vec surplus, Mask sure) {
    const Mask under = sure & (surplus > Vec(0.0)), over = sure & (surplus < Vec(0.0));
    *this = {select(under, threshold, low), select(over, threshold, high),
             select(under, surplus, surplus_at_low), select(over, -surplus, lack_at_high)};
  }

  // Where a piece is born in between, steps from either side leap across it: interpolate instead.
  Vec next(Vec threshold, Vec move) const {
    const Vec width = high - low, aim = threshold + move;
    const Vec share = surplus_at_low / (surplus_at_low + lack_at_high);
    const Mask trusted = (aim > low) & (aim < high) &
                         (xsimd::abs(move) < xsimd::max(width * 0.5, threshold * 0.002));
    return select(trusted, aim,
                  fma(width, xsimd::min(xsimd::max(share, Vec(0.02)), Vec(0.98)), low));
  }
};

// Cuts the profile into monotone slopes, each of which crosses a threshold at most once.
class LaneLevelSet {
 public:
  LaneLevelSet(const LanePosterior& post, Vec floor)
      : post_(post), profile_(post, floor), usable_(profile_.usable) {
    slope_[0].top = Vec(0.0);
    for (std::size_t n = 0; n < profile_.count; ++n) add_slopes(n, floor);
  }

  // Seeks the threshold above which lies `mass`, by bracketed Halley steps.
  void cut_to_mass(double mass) {
    const Vec tolerance(1e-6 * (mass < 0.95 ? 0.05 : 1.0 - mass));
    Bracket bracket{Vec(LaneProfile::kLowest), Vec(kPeak) / post_.narrowest, Vec(1.0 - mass),
                    Vec(mass)};
    // A normal's threshold is about 1.17 (1 - mass) / sd.
    threshold_ = xsimd::max(Vec(1.17 * (1.0 - mass)) / effective_sd(), bracket.low);
    search([&](const Cut& cut, Mask open) {
      const Vec surplus = cut.mass - mass;
      bracket.narrow(threshold_, surplus, xsimd::abs(surplus) > cut.doubt * 0.1);
      const Vec newton = surplus / cut.rate;
      const Vec damping = fma(newton * 0.5, cut.bend / cut.rate, Vec(1.0));
      const Vec move = newton / xsimd::min(xsimd::max(damping, Vec(0.6)), Vec(2.0));
      const Mask met = xsimd::abs(surplus) < tolerance;
      threshold_ = select(open & ~met, bracket.next(threshold_, move), threshold_);
      return met;
    });
  }

  void cut_at(Vec threshold) {
    threshold_ = threshold;
    search([](const Cut&, Mask open) { return open; });
  }

  // Writes the cut of each lane that was solved, among the first `rows`.
  void write(std::size_t rows, Ends* ends) {
    for (std::size_t n = 0; n < profile_.count; ++n) {
      usable_ = usable_ & profile_.cell[n].is_plain(profile_.cell[n + 1], threshold_, split_[n]);
    }
    double found[kLanes][Ends::kMost + 1];
    int count[kLanes] = {};
    for (std::size_t k = 1; k <= count_; ++k) {
      const Mask crossed = is_crossed(k) & usable_;
      if (!xsimd::any(crossed)) continue;
      const Vec place = slope_[k].crossing + 1.0 * slope_[k].cell;
      const Lanes theta(post_.from_frame(fma(place, profile_.width, profile_.start)));
      const Lanes taken(select(crossed, Vec(1.0), Vec(0.0)));
      for (std::size_t lane = 0; lane < kLanes; ++lane) {
        found[lane][count[lane] < Ends::kMost ? count[lane] : Ends::kMost] = theta[lane];
        count[lane] += static_cast<int>(taken[lane]);
      }
    }
    const Lanes solved(select(usable_, Vec(1.0), Vec(0.0)));
    for (std::size_t lane = 0; lane < rows && lane < kLanes; ++lane) {
      if (solved[lane] == 0.0 || count[lane] > Ends::kMost) continue;
      ends[lane].count = count[lane];
      for (int k = 0; k < count[lane]; ++k) ends[lane].at[k] = found[lane][k];
    }
  }

 private:
  static constexpr int kMostSteps = 20;

  // A part of a cell, in u. It is empty in a lane that has no turn where another lane has one.
  struct Slope {
    Vec from, to;
    Vec top;                     // the density at `to`
    Vec area_before, area_upto;  // from the cell's start to `from`, and to `to`
    Vec crossing;                // the latest
    std::size_t cell;
  };

  struct Cut {
    Vec mass = Vec(0.0), rate = Vec(0.0),
        bend = Vec(0.0);   // mass inside, and minus its derivatives
    Vec doubt = Vec(0.0);  // the largest error of a crossing, in u
  };

  void add_slopes(std::size_t n, Vec floor) {
    const Cell &cell = profile_.cell[n], &next = profile_.cell[n + 1];
    const Vec area = cell.area_to(Vec(1.0));
    const Vec left = cell.power[1], right = next.power[1];
    const Mask turns =
        usable_ & ((left > Vec(0.0)) ^ (right > Vec(0.0))) & (cell.power[0] > floor * 0.5);
    Vec turn(0.0), area_before(0.0);
    split_[n] = ~turns;
    if (xsimd::any(turns)) {
      turn = left / (left - right);
      Cell::Local at{};
      Vec move(0.0);
      for (int step = 0; step < 3; ++step) {
        turn = xsimd::min(xsimd::max(turn + move, Vec(0.0)), Vec(1.0));
        at = cell.at(turn);
        move = at.slope / at.half_bend * -0.5;
      }
      split_[n] = split_[n] | (xsimd::abs(move * at.slope) < at.value * 1e-7);
      turn = select(turns, turn, Vec(0.0));
      area_before = cell.area_to(turn);
      const Vec top = select(turns, at.value, cell.power[0]);
      slope_[++count_] = {Vec(0.0), turn, top, Vec(0.0), area_before, turn * 0.5, n};
    }
    slope_[++count_] = {turn, Vec(1.0), next.power[0], area_before, area, (turn + 1.0) * 0.5, n};
  }

  // For a normal, the squared integral of the density's root is 5 sd.
  Vec effective_sd() const {
    Vec sum(0.0);
    for (std::size_t n = 0; n < profile_.count; ++n) {
      const Vec density = profile_.cell[n].power[0];
      sum += select(density > Vec(LaneProfile::kLowest), xsimd::sqrt(density), Vec(0.0));
    }
    sum *= profile_.width;
    return sum * sum * 0.2;
  }

  Mask ends_above(std::size_t k) const { return slope_[k].top > threshold_; }
  Mask is_crossed(std::size_t k) const { return ends_above(k - 1) ^ ends_above(k); }

  // Moves each crossing of the `open` lanes to that of the parabola there.
  Cut step(Mask open) {
    Cut cut;
    for (std::size_t k = 1; k <= count_; ++k) {
      Slope& slope = slope_[k];
      const Mask rising = ends_above(k), crossed = is_crossed(k) & open;
      cut.mass += select(rising, slope.area_upto, Vec(0.0)) -
                  select(ends_above(k - 1), slope.area_before, Vec(0.0));
      if (!xsimd::any(crossed)) continue;
      const Cell& cell = profile_.cell[slope.cell];
      const Cell::Local at = cell.at(slope.crossing);
      const Vec rise = threshold_ - at.value;
      const Vec square = fma(at.half_bend * 4.0, rise, at.slope * at.slope);
      const Vec steepness = xsimd::sqrt(xsimd::max(square, threshold_ * threshold_ * 1e-10));
      const Vec move = (rise + rise) / (at.slope + select(rising, steepness, -steepness));
      const Vec aim = slope.crossing + move, run = Vec(1.0) / steepness;
      const Mask within = (aim > slope.from) & (aim < slope.to);
      const Vec u = select(within, aim,
                           (slope.crossing + select(move > Vec(0.0), slope.to, slope.from)) * 0.5);
      const Vec area = cell.area_to(u);
      // The third derivative in u is about the density.
      const Vec doubt = xsimd::abs(move * move * move) * xsimd::max(threshold_ * run, Vec(1.0));
      slope.crossing = select(crossed, u, slope.crossing);
      cut.mass += select(crossed, select(rising, -area, area), Vec(0.0));
      cut.rate += select(crossed, run, Vec(0.0));
      cut.bend += select(crossed, at.half_bend * run * run * run, Vec(0.0));
      cut.doubt =
          select(crossed, xsimd::max(cut.doubt, select(within, doubt, Vec(0.1))), cut.doubt);
    }
    const Vec width = profile_.width;
    return {cut.mass * width, cut.rate * threshold_ * width,
            (cut.rate - cut.bend * threshold_ * 2.0) * width, cut.doubt};
  }

  // adjust(cut, open) may move the open lanes' thresholds, and returns those that are right.
  template <class Adjust>
  void search(const Adjust& adjust) {
    Mask open = usable_;
    for (int round = 0; round < kMostSteps && xsimd::any(open); ++round) {
      const Cut cut = step(open);
      open = open & ~(adjust(cut, open) & (cut.doubt < Vec(1e-7)));
    }
    usable_ = usable_ & ~open;
  }

  const LanePosterior& post_;
  LaneProfile profile_;
  Mask usable_;
  Vec threshold_;
  Mask split_[LaneProfile::kMostCells];  // whether a cell's turn, if any, was found
  std::size_t count_ = 0;
  Slope slope_[2 * LaneProfile::kMostCells + 1];  // the first is all before the cells
};

}  // namespace empbayes::kernels::EMPBAYES_ISA
