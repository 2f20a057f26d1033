// Binds a plain struct as an immutable Python class, one line to a field. Python makes one from its
// fields, by position or by name, and reads arrays as views of the struct's own memory.
#pragma once

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "bindings.hpp"
#include "model/description.hpp"
#include "model/transform.hpp"

namespace empbayes::bindings {

template <class T>
py::object view_of(const std::vector<T>& values, const py::handle& owner,
                   const std::vector<std::size_t>& shape) {
  return read_only(Array<T>(shape, values.data(), owner));
}

template <class T>
py::object to_python(const T& value, const py::handle& owner) {
  return py::cast(value, py::return_value_policy::reference_internal, owner);
}

template <class T>
  requires std::is_arithmetic_v<T>
py::object to_python(const std::vector<T>& values, const py::handle& owner) {
  if constexpr (std::is_unsigned_v<T>) {  // copied: flags are packed, and NumPy counts with signs
    using Signed = std::conditional_t<std::is_same_v<T, bool>, bool, std::int64_t>;
    Array<Signed> copy(static_cast<py::ssize_t>(values.size()));
    std::copy(values.begin(), values.end(), copy.mutable_data());
    return read_only(std::move(copy));
  } else {
    return view_of(values, owner, {values.size()});
  }
}

inline py::object to_python(const Transform* transform, const py::handle& /*owner*/) {
  return py::cast(transform->name);
}

inline void assign(const Transform*& transform, const py::handle& given) {
  transform = &transform_named(given.cast<std::string>());
}

inline py::object to_python(Likelihood likelihood, const py::handle& /*owner*/) {
  return py::cast(name_of(likelihood));
}

inline void assign(Likelihood& likelihood, const py::handle& given) {
  likelihood = likelihood_named(given.cast<std::string>());
}

// Text that is not Unicode raises UnicodeEncodeError.
inline void assign(std::string& text, const py::handle& given) { text = py::str(given); }

inline void assign(Label& label, const py::handle& given) {
  try {
    if (py::isinstance<py::str>(given)) {
      label = std::string(py::str(given));
    } else if (py::isinstance<py::bool_>(given)) {
      label = given.cast<bool>();
    } else if (py::isinstance<py::float_>(given)) {
      label = given.cast<double>();
    } else {
      label = given < py::int_(0) ? Label(given.cast<std::int64_t>()) : given.cast<std::uint64_t>();
    }
  } catch (const py::cast_error&) {
    throw std::invalid_argument("an integer label must fit in 64 bits to be saved; got " +
                                std::string(py::str(given)) + ": make the labels text");
  }
}

template <class T>
void assign(T& value, const py::handle& given) {
  value = given.cast<T>();
}

// An array of any shape is taken flat.
template <class T>
void assign(std::vector<T>& values, const py::handle& given) {
  if constexpr (std::is_arithmetic_v<T>) {
    values = to_vector(given.cast<Array<T>>());
  } else {
    values.clear();
    for (const py::handle each : given) assign(values.emplace_back(), each);
  }
}

template <class T>
void assign(std::optional<T>& value, const py::handle& given) {
  value.reset();
  if (!given.is_none()) assign(value.emplace(), given);
}

template <class T>
class Record {
 public:
  using Get = std::function<py::object(const T&, const py::handle& owner)>;
  using Set = std::function<void(T&, const py::handle& given)>;

  Record(py::module_& module, const char* name) : class_(module, name) {
    class_.def(py::init([](const py::args& first, const py::kwargs& named) {
      if (first.size() > setters().size()) throw py::type_error("too many fields");
      T value;
      for (std::size_t k = 0; k < first.size(); ++k) setters()[k].second(value, first[k]);
      set(value, named);
      return value;
    }));
    class_.def("replace", [](const py::object& self, const py::kwargs& changes) {
      py::object copy = py::type::of(self)();  // a subclass stays itself
      set(copy.cast<T&>() = self.cast<const T&>(), changes);
      return copy;
    });
    class_.def("fields", &fields);
    class_.def("__reduce__", [](const py::object& self) {
      return py::make_tuple(py::type::of(self), fields(self));
    });
  }

  template <class Field>
  Record& field(const char* name, Field T::* member) {
    return field(
        name,
        [member](const T& value, py::handle owner) { return to_python(value.*member, owner); },
        [member](T& value, py::handle given) { assign(value.*member, given); });
  }

  Record& field(const char* name, const Get& get, Set set) {
    setters().emplace_back(name, std::move(set));
    class_.def_property_readonly(
        name, [get](const py::object& self) { return get(self.cast<const T&>(), self); });
    return *this;
  }

  // For methods, once the fields are bound.
  py::class_<T>& python_class() { return class_; }

 private:
  static std::vector<std::pair<std::string, Set>>& setters() {
    static std::vector<std::pair<std::string, Set>> in_order;
    return in_order;
  }

  static void set(T& value, const py::kwargs& named) {
    for (const auto& [key, given] : named) {
      const std::string name = py::str(key);
      const auto found = std::ranges::find(setters(), name, &std::pair<std::string, Set>::first);
      if (found == setters().end()) throw py::type_error("there is no field '" + name + "'");
      found->second(value, given);
    }
  }

  static py::tuple fields(const py::object& self) {
    py::list values;
    for (const auto& setter : setters()) values.append(self.attr(setter.first.c_str()));
    return {values};
  }

  py::class_<T> class_;
};

}  // namespace empbayes::bindings
