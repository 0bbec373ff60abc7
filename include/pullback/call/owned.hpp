// Owning copies of plain values, and walks over their numbers, for code that works outside a program.
#pragma once

#include "pullback/call/evaluate.hpp"

namespace pullback::detail {

// Calls `visit(x)` on each float or double in a structure of owning values, in the order of memory.
constexpr void for_each_real(auto& owned, const auto& visit) {
  const auto parts = [&]<class T>(T& x) {
    if constexpr (Real<T>) {
      visit(x);
    } else {
      auto re = x.real();
      auto im = x.imag();
      visit(re), visit(im);
      x = T(re, im);
    }
  };
  for_each_leaf(owned, [&]<class T>(auto /*position*/, T& x) {
    using Form = FormOf<T>;
    if constexpr (!is_differentiable(Form::type)) {
      return;
    } else if constexpr (Number<T>) {
      parts(x);
    } else if constexpr (Scattered<T>) {
      Plain<T>::for_each(x, parts);
    } else if constexpr (requires { Plain<T>::by_element; }) {
      for (Index i = 0; i < Form::rows * Form::cols; ++i) parts(Plain<T>::element(x, i));
    } else {
      const auto all = Plain<T>::target(x);
      for (Index i = 0, size = all.size(); i < size; ++i) parts(all.data[i]);
    }
  });
}

// An owning array with what `view` shows.
template <class To, class T, int Rank>
To owned_from(const View<T, Rank>& view) {
  To copy{};
  if constexpr (requires { Plain<To>::resize(copy, view.extent); }) Plain<To>::resize(copy, view.extent);
  zip_runs(Plain<To>::target(copy), view, []<class E>(E* to, Index step, const T* from, Index stride, Index count) {
    for (Index i = 0; i < count; ++i) to[i * step] = E(from[i * stride]);
  });
  return copy;
}

// x as a `To`, which has the same structure and forms.
template <class To, class T>
constexpr To owned_as(const T& x) {
  constexpr bool is_eigen_sparse = Composite<T> && requires { x.innerNonZeroPtr(); };
  if constexpr (std::same_as<To, T> || Number<T> || is_eigen_sparse) {
    return To(x);
  } else if constexpr (Composite<T>) {
    return [&]<int... k>(std::integer_sequence<int, k...>) {
      return To{owned_as<PartOf<To, k>>(Structure<T>::template get<k>(x))...};
    }(PartsOf<T>{});
  } else if constexpr (requires { Plain<T>::by_element; }) {
    To copy{};
    for (Index k = 0; k < copy.size(); ++k) copy(k / copy.cols(), k % copy.cols()) = Plain<T>::element(x, k);
    return copy;
  } else {
    Workspace work;
    Memory memory(work);
    return owned_from<To>(Plain<T>::view(x, memory.arena()));
  }
}

}  // namespace pullback::detail
