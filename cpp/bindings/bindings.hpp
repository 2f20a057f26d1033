// What every binding file shares: array conversion and releasing the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <span>
#include <vector>

#include "without_gil.hpp"

namespace empbayes::bindings {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Doubles = Array<double>;

template <class T>
std::span<const T> view(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

// For an array made here, or one that is known not to be a converted copy.
template <class T, int kFlags>
std::span<T> writable(const py::array_t<T, kFlags>& array) {
  return {const_cast<T*>(array.data()), static_cast<std::size_t>(array.size())};
}

// None is the empty span.
template <class T>
std::span<const T> view(const std::optional<Array<T>>& array) {
  return array ? view(*array) : std::span<const T>{};
}

template <class T>
std::vector<T> to_vector(const Array<T>& array) {
  return std::vector<T>(array.data(), array.data() + array.size());
}

template <class T>
Array<T> to_array(const std::vector<T>& values) {
  return Array<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

template <class T>
Array<T> read_only(Array<T> array) {
  array.attr("setflags")(false);
  return array;
}

void register_definition(py::module_ module);
void register_distributions(py::module_ module);
void register_effects(py::module_ module);
void register_fit(py::module_ module);
void register_joint(py::module_ module);
void register_least_squares(py::module_ module);
void register_local_linear(py::module_ module);
void register_model(py::module_ module);
void register_noise(py::module_ module);
void register_rows(py::module_ module);
void register_solver(py::module_ module);
void register_sorting(py::module_ module);

}  // namespace empbayes::bindings
