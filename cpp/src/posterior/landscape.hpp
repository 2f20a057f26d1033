// Where a row's posterior density crosses a threshold.
#pragma once

#include <vector>

#include "posterior/expansion.hpp"
#include "posterior/threshold.hpp"

namespace empbayes::posterior {

// Knots cut the line into cells, each with bounds on the density and on its slope. A cell is halved
// until it is monotone or its bounds exclude the threshold; then each crossing is alone in its cell
// and a bracketed search finds it. What is learnt at one threshold serves the next.
class Landscape {
 public:
  Landscape();

  // `post` has normal terms, and outlives the cuts. All is in its frame.
  void survey(const Expansion& post);
  // How far, in sd, an end may lie from the last sample that placed it. The relative error in its
  // density, and in the mass, is about a sixth of the cube of this.
  static constexpr double kRough = 0.3, kFair = 0.03, kFine = 0.004;
  Cut cut(double log_threshold, double reach = kFine);
  // Finds the ends alone.
  void cross(double log_threshold);
  // Of the last cut, in increasing order: each piece's lower end, then its upper end.
  const std::vector<double>& ends() const { return ends_; }

 private:
  // A knot, and the cell from it to the next.
  struct Knot {
    Sample at;
    double least = 1.0,
           most = 0.0;  // the density's bounds; an empty range where the cell needs no halving
    int crossing = -1;  // the cell's entry in crossings_, or -1
  };

  // The latest sample in the search for a cell's crossing.
  struct Crossing {
    Sample at;
    double log_density, log_slope, log_curvature;
    bool has_tail;

    void take_logs();
  };

  // One crossing's search within a cut.
  struct Search {
    int crossing;
    double side;         // 1 where the density rises
    double left, right;  // the cell
    double low, high;    // the bracket
    double move;         // from the latest sample to the crossing, once settled
    bool settled;
  };

  static void bound(Knot& left, const Knot& right);
  void aim(Sample& at, double x, double side) { post_->aim(probes_.emplace_back(), at, x, side); }
  void place_knots();
  void isolate(double threshold);
  void begin_searches(double threshold);
  void settle(double log_threshold, double threshold, double reach, bool with_tails);
  void find_ends(double log_threshold, double threshold, double reach, bool with_tails);

  const Expansion* post_ = nullptr;
  std::vector<Knot> knots_;
  std::vector<Crossing> crossings_;
  std::vector<Search> searches_;
  std::vector<Probe> probes_;
  std::vector<Term> by_mean_;
  std::vector<std::size_t> middles_;
  std::vector<double> ends_;
};

}  // namespace empbayes::posterior
