// Dense symmetric systems that may lack full rank.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace empbayes::fitting {

using Vector = std::vector<double>;

class Square {
 public:
  explicit Square(std::size_t size = 0) : size_(size), values_(size * size) {}
  std::size_t size() const { return size_; }
  double* operator[](std::size_t row) { return values_.data() + row * size_; }
  const double* operator[](std::size_t row) const { return values_.data() + row * size_; }

 private:
  std::size_t size_;
  Vector values_;
};

// A = R'R, from A's upper triangle. A column is dropped if those before it leave under 1e-11 of its
// diagonal, or less than nothing: its coefficient is then 0.
class Cholesky {
 public:
  explicit Cholesky(Square matrix);

  bool kept(std::size_t column) const { return root_[column][column] > 0.0; }
  bool definite() const { return dropped_ == 0; }
  double log_determinant() const;
  const Square& root() const { return root_; }

  // Solves R'x = b in place; then |x|^2 is b'A^-1 b.
  void forward(std::span<double> b) const;
  // Solves Rx = b in place.
  void backward(std::span<double> b) const;
  Vector solve(Vector b) const;
  Square inverse() const;

 private:
  Square root_;
  std::size_t dropped_ = 0;
};

double dot(std::span<const double> a, std::span<const double> b);

}  // namespace empbayes::fitting
