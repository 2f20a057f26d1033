#include "smoothers/local_polynomial.hpp"

#include <limits>

namespace empbayes::smoothers {
namespace {

constexpr double kWidening = 1.25;  // gives the farthest point needed a fair weight
constexpr double kWidest = 1e20;    // the kernel is flat by then, and powers of u do not underflow

// How many points, from the first, satisfy `before`.
template <class Predicate>
std::size_t count_while(Points points, const Predicate& before) {
  return std::partition_point(points.begin(), points.end(), before) - points.begin();
}

}  // namespace

double radius_holding(Points points, double centre, double rows, int distinct) {
  constexpr double kFar = std::numeric_limits<double>::infinity();
  std::size_t first = count_while(points, [&](const Point& p) { return p.x < centre; });
  std::size_t last = first;
  double radius = 0;
  for (; (rows > 0 || distinct > 0) && last - first < points.size(); --distinct) {
    const double below = first > 0 ? centre - points[first - 1].x : kFar;
    const double above = last < points.size() ? points[last].x - centre : kFar;
    rows -= below < above ? points[--first].rows : points[last++].rows;
    radius = std::min(below, above);
  }
  return radius;
}

Window::Window(Points points, Kernel kernel, double centre, double bandwidth, int order)
    : kernel(kernel), centre(centre) {
  const double needed = radius_holding(points, centre, 0, order + 1);
  if (bandwidth <= needed * (1 + 1e-6)) bandwidth = needed > 0 ? kWidening * needed : 1;
  bandwidth = std::min(bandwidth, kWidest);
  this->bandwidth = bandwidth;

  // Only the uniform kernel gives weight to a point on the edge.
  const double reach = bandwidth * (kernel == Kernel::uniform ? 1 + 1e-12 : 1 - 1e-12);
  first = count_while(points, [&](const Point& p) { return centre - p.x > reach; });
  last = count_while(points, [&](const Point& p) { return p.x - centre <= reach; });
}

}  // namespace empbayes::smoothers
