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
                         (xsimd::abs(move) < xsimd::max(width * 0.3, threshold * 0.002));
    return select(trusted, aim, fma(width, share * 0.6 + 0.2, low));
  }
};

// Cuts the profile into monotone slopes, each of which crosses a threshold at most once.
class LaneLevelSet {
 public:
  LaneLevelSet(const LanePosterior& post, Vec floor)
      : post_(post), profile_(post, floor), usable_(profile_.usable) {
    top_[0] = Vec(0.0);
    Vec area(0.0);
    for (std::size_t n = 0; n < profile_.count; ++n) {
      add_slopes(n, floor, area);
      area += profile_.cell[n].area_to(Vec(1.0));
    }
  }

  // Seeks the threshold above which lies `mass`, by bracketed Chebyshev steps, which are exact
  // for the square root by which a new piece's mass grows.
  void cut_to_mass(double mass) {
    const Vec tolerance(1e-6 * (mass < 0.95 ? 0.05 : 1.0 - mass));
    Bracket bracket{Vec(LaneProfile::kLowest), Vec(kPeak) / post_.narrowest, Vec(1.0 - mass),
                    Vec(mass)};
    // A normal's threshold is about 1.17 (1 - mass) / sd, and that of several modes is lower.
    threshold_ = xsimd::max(Vec(1.05 * (1.0 - mass)) / effective_sd(), bracket.low);
    search([&](const Cut& cut, Mask open) {
      const Vec surplus = cut.mass - mass;
      bracket.narrow(threshold_, surplus, xsimd::abs(surplus) > cut.doubt * 0.1);
      const Vec newton = surplus / cut.rate;
      const Vec factor = fma(newton * -0.5, cut.bend / cut.rate, Vec(1.0));
      const Vec move = newton * xsimd::min(xsimd::max(factor, Vec(0.5)), Vec(1.7));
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
  static constexpr int kMostSteps = 20, kMostTurnSteps = 6;
  static constexpr std::size_t kMostSlopes = 2 * LaneProfile::kMostCells + 1;

  // A part of a cell, in u. It is empty in a lane that has no turn where another lane has one.
  struct Slope {
    Vec from, to;
    Vec area_before;  // of all earlier cells
    Vec crossing;     // the latest
    std::size_t cell;
  };

  struct Cut {
    Vec mass = Vec(0.0), rate = Vec(0.0),
        bend = Vec(0.0);   // mass inside, and minus its derivatives
    Vec doubt = Vec(0.0);  // the largest error of a crossing, in u
  };

  // Lanes cross at different slopes. Those that share no lane are solved as one.
  struct Crossings {
    Mask lanes, rising;
    Vec from, to, area_before, latest;
    Cell cell;

    Crossings(const LaneLevelSet& set, std::size_t k, Mask open)
        : lanes(set.is_crossed(k) & open),
          rising(set.ends_above(k)),
          from(set.slope_[k].from),
          to(set.slope_[k].to),
          area_before(set.slope_[k].area_before),
          latest(set.slope_[k].crossing),
          cell(set.profile_.cell[set.slope_[k].cell]) {}

    bool take(const LaneLevelSet& set, std::size_t k, Mask open) {
      const Crossings other(set, k, open);
      if (xsimd::any(lanes & other.lanes)) return false;
      rising = (rising & lanes) | (other.rising & other.lanes);
      from = select(lanes, from, other.from);
      to = select(lanes, to, other.to);
      area_before = select(lanes, area_before, other.area_before);
      latest = select(lanes, latest, other.latest);
      for (int i = 0; i < 8; ++i) cell.power[i] = select(lanes, cell.power[i], other.cell.power[i]);
      lanes = lanes | other.lanes;
      return true;
    }
  };

  void add_slopes(std::size_t n, Vec floor, Vec area_before) {
    const Cell &cell = profile_.cell[n], &next = profile_.cell[n + 1];
    const Vec left = cell.power[1], right = next.power[1];
    const Mask turns =
        usable_ & differ(left > Vec(0.0), right > Vec(0.0)) & (cell.power[0] > floor * 0.5);
    Vec turn(0.0);
    split_[n] = ~turns;
    if (xsimd::any(turns)) {
      turn = left / (left - right);
      Cell::Local at{};
      Vec move(0.0);
      for (int step = 0; step < kMostTurnSteps; ++step) {
        turn = xsimd::min(xsimd::max(turn + move, Vec(0.0)), Vec(1.0));
        at = cell.at(turn);
        move = at.slope / at.half_bend * -0.5;
        split_[n] = ~turns | (xsimd::abs(move * at.slope) < at.value * 1e-7);
        if (step >= 2 && xsimd::all(split_[n])) break;
        move = select(split_[n], Vec(0.0), move);
      }
      turn = select(turns, turn, Vec(0.0));
      slope_[++count_] = {Vec(0.0), turn, area_before, turn * 0.5, n};
      top_[count_] = select(turns, at.value, cell.power[0]);
    }
    slope_[++count_] = {turn, Vec(1.0), area_before, (turn + 1.0) * 0.5, n};
    top_[count_] = next.power[0];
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

  Mask ends_above(std::size_t k) const { return top_[k] > threshold_; }
  Mask is_crossed(std::size_t k) const { return differ(ends_above(k - 1), ends_above(k)); }

  // Moves each crossing of the `open` lanes to that of the parabola there.
  Cut step(Mask open) {
    std::size_t crossed[kMostSlopes], count = 0;
    for (std::size_t k = 1; k <= count_; ++k) {
      crossed[count] = k;
      count += xsimd::any(is_crossed(k) & open) ? 1 : 0;
    }
    Cut cut;
    for (std::size_t first = 0, end = 0; first < count; first = end) {
      Crossings together(*this, crossed[first], open);
      for (end = first + 1; end < count && together.take(*this, crossed[end], open);) ++end;
      const Vec u = advance(together, cut);
      for (std::size_t index = first; index < end; ++index) {
        Vec& crossing = slope_[crossed[index]].crossing;
        crossing = select(is_crossed(crossed[index]) & open, u, crossing);
      }
    }
    const Vec width = profile_.width;
    return {cut.mass * width, cut.rate * threshold_ * width,
            (cut.rate - cut.bend * threshold_ * 2.0) * width, cut.doubt};
  }

  // Returns the new crossings, and adds their terms to `cut`.
  Vec advance(const Crossings& each, Cut& cut) const {
    const Cell::Local at = each.cell.at(each.latest);
    const Vec rise = threshold_ - at.value;
    const Vec square = fma(at.half_bend * 4.0, rise, at.slope * at.slope);
    const Vec steepness = xsimd::sqrt(xsimd::max(square, threshold_ * threshold_ * 1e-10));
    const Vec move = (rise + rise) / (at.slope + select(each.rising, steepness, -steepness));
    const Vec aim = each.latest + move, run = Vec(1.0) / steepness;
    const Mask within = (aim > each.from) & (aim < each.to);
    const Vec u =
        select(within, aim, (each.latest + select(move > Vec(0.0), each.to, each.from)) * 0.5);
    const Vec area = each.area_before + each.cell.area_to(u);
    // The third derivative in u is about the density.
    const Vec doubt = xsimd::abs(move * move * move) * xsimd::max(threshold_ * run, Vec(1.0));
    cut.mass += select(each.lanes, select(each.rising, -area, area), Vec(0.0));
    cut.rate += select(each.lanes, run, Vec(0.0));
    cut.bend += select(each.lanes, at.half_bend * run * run * run, Vec(0.0));
    cut.doubt =
        select(each.lanes, xsimd::max(cut.doubt, select(within, doubt, Vec(0.1))), cut.doubt);
    return u;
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
  Slope slope_[kMostSlopes];  // the first is all before the cells
  Vec top_[kMostSlopes];      // the density at each slope's end
};

}  // namespace empbayes::kernels::EMPBAYES_ISA
