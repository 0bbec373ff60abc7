// Convolution in one and two dimensions, in the sense of neural networks: the filters are not reversed.
#pragma once

#include "pullback/kernels/convolution.hpp"
#include "pullback/ops/tensor/pad.hpp"

namespace pullback {
namespace detail {

// The number of places for a filter along an axis.
struct WindowCount : CheckOp<trait::shape_check> {
  static constexpr const char* name = "window_count";
  static constexpr void run(auto& context, Index& y, Index size, Index window, Index stride) {
    if (stride < 1) fail<ShapeError>(context.label, "the stride %td is not positive", stride);
    if (window < 1 || window > size)
      fail<ShapeError>(context.label, "a filter of size %td does not fit in the size %td", window, size);
    y = (size - window) / stride + 1;
  }
};

// The sum of output times convolution is linear in each of the output, the images and the filters. This is its gradient
// in the wanted one, from the other two in that order, so the three ops are each other's rules.
template <Convolved wanted>
struct Convolve : KernelOp<trait::costly> {
  static constexpr const char* name = wanted == Convolved::output   ? "convolve"
                                      : wanted == Convolved::images ? "convolve_to_images"
                                                                    : "convolve_to_filters";
  template <class T, class Context>
  static void run(Context& context, View<T, 4> result, View<T, 4> a, View<T, 4> b, Index down, Index across) {
    for (View<T, 4>* x : {&a, &b}) {
      if (x->is_dense(Order::row_major)) continue;
      const View<T, 4> given = *x;
      x->data = context.template scratch<T>(x->size());
      x->make_dense(Order::row_major);
      copy_array(*x, given);
    }
    const Convolution<T> all{wanted == Convolved::output ? result : a,
                             wanted == Convolved::output   ? a
                             : wanted == Convolved::images ? result
                                                           : b,
                             wanted == Convolved::filters ? result : b, down, across};
    auto scratchpad = context.scratchpad();
    all.template run<wanted, Context::attribute != 0>(scratchpad);
  }
  static constexpr Value of(Handle auto a, Value b, const Values& strides, const Values& shape) {
    const bool guarded = a.masked || b.masked;
    return add_step<Convolve>(a.builder, a.type(), {a, b, strides[0], strides[1]}, shape, guarded).with_mask(guarded);
  }
  template <Handle V>
  static constexpr Cotangents pull(V g, V /*y*/, const Site& in) {
    using enum Convolved;
    const V a = in[0].with_mask(in.attribute != 0);
    const V b = in[1].with_mask(in.attribute != 0);
    constexpr Convolved first = wanted == output ? images : output;
    constexpr Convolved second = wanted == filters ? images : filters;
    return {{Convolve<first>::of(wanted == filters ? b : g, wanted == filters ? g : b, in.from(2), a.shape()),
             Convolve<second>::of(wanted == output ? g : a, wanted == output ? a : g, in.from(2), b.shape())}};
  }
};

// The numbers are the strides and then the paddings, one of each for every dimension.
template <int dimensions, Type type>
struct Convolving {
  static constexpr const char* name = dimensions == 1 ? "conv1d" : "conv2d";
  template <Handle V>
  static constexpr Value lower(V images, V filters, Handle auto... n) {
    const V zero = integer(images.builder, 0);
    const V one = integer(images.builder, 1);
    const Values numbers = indices_of(n...);
    const Values strides{dimensions == 1 ? one : numbers[0], numbers[dimensions - 1]};
    const Values border{zero, zero, dimensions == 1 ? zero : checked_count(V(numbers[dimensions])),
                        checked_count(V(numbers.back()))};
    const V x = amid_zeros(V(at_rank_four(images)), border, border);
    V f = at_rank_four(filters);
    f = conform(f, {f.extent(0), x.extent(1), f.extent(2), f.extent(3)});
    Values shape{x.extent(0), f.extent(0)};
    for (int k = 0; k < 2; ++k)
      shape.push(add_step<WindowCount>(x.builder, Type::i64, {x.extent(2 + k), f.extent(2 + k), strides[k]}));
    const V y = Convolve<Convolved::output>::of(x, f, strides, shape);
    return reshape_unchecked(y, shape_without(y, lacking_axes(images.rank())));
  }

 private:
  static constexpr std::int64_t lacking_axes(int rank) {
    return all_axes(dimensions + 2 - rank) | (dimensions == 1 ? 4 : 0);
  }
  template <Handle V>
  static constexpr Value at_rank_four(V x) {
    const std::int64_t added = lacking_axes(x.rank());
    Values shape;
    for (int axis = 0, own = 0; axis < 4; ++axis)
      shape.push((added >> axis & 1) != 0 ? integer(x.builder, 1) : x.extent(own++));
    return broadcast(V(converted(x, type)), shape, added);
  }
};

template <int dimensions, Operand X, Operand Filters>
constexpr auto record_convolution(const X& x, const Filters& filters, const auto&... n) {
  using F = FormOf<X>;
  constexpr int rank = FormOf<Filters>::rank;
  static_assert((F::rank == dimensions && rank == dimensions) ||
                    (rank == dimensions + 2 && (F::rank == rank || F::rank == rank - 1)),
                "pullback: a convolution takes one signal and one filter, or x[batch, in, ...] or x[in, ...] with "
                "filters[out, in, ...]; write pb::reshape to add the missing axes.");
  constexpr Type type = operand_type<Domain::real, F, FormOf<Filters>>();
  return record<Convolving<dimensions, type>, AtRank<F, F::rank, type>>(x, filters, n...);
}

}  // namespace detail

// y[n, o, p] = sum over c and i of x[n, c, p * stride + i - padding] * filters[o, c, i], with zeros outside x. The
// batch axis may be missing, or all but the last axis of both operands.
template <detail::IntegerOperand Stride = int, detail::IntegerOperand Width = int>
constexpr auto conv1d(const detail::Operand auto& x, const detail::Operand auto& filters, const Stride& stride = 1,
                      const Width& padding = 0) {
  return detail::record_convolution<1>(x, filters, stride, padding);
}

// The same over the last two axes. The stride and the padding are for both, or are pairs such as {2, 1}.
template <detail::IntegerOperand Stride = int, detail::IntegerOperand Width = int>
constexpr auto conv2d(const detail::Operand auto& x, const detail::Operand auto& filters, const Stride& stride = 1,
                      const Width& padding = 0) {
  return detail::record_convolution<2>(x, filters, stride, stride, padding, padding);
}
template <detail::IntegerOperand Stride, detail::IntegerOperand Width = int>
constexpr auto conv2d(const detail::Operand auto& x, const detail::Operand auto& filters, const Stride (&stride)[2],
                      const Width (&padding)[2] = {0, 0}) {
  return detail::record_convolution<2>(x, filters, stride[0], stride[1], padding[0], padding[1]);
}

}  // namespace pullback
