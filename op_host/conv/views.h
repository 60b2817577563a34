// Other ways to see a tensor, and layouts for its copies.
#pragma once

#include <algorithm>

#include "op_host/common/tensor.h"

namespace ascops {

// Views one axis as two, of which the outer has `outer` positions.
inline Tensor SplitAxis(Tensor tensor, size_t axis, int64_t outer) {
  const int64_t inner = tensor.sizes[axis] /= outer;
  tensor.InsertAxes(axis);
  tensor.sizes[axis] = outer;
  tensor.strides[axis] = tensor.strides[axis + 1] * inner;
  return tensor;
}

// Adds an axis along which the tensor repeats.
inline Tensor Repeated(Tensor tensor, size_t axis, int64_t count) {
  tensor.InsertAxes(axis);
  tensor.sizes[axis] = count;
  tensor.strides[axis] = 0;
  return tensor;
}

inline Tensor Narrowed(Tensor tensor, size_t axis, Range kept) {
  tensor.offset += kept.begin * tensor.strides[axis] * SizeOf(tensor.dtype);
  tensor.sizes[axis] = kept.size();
  return tensor;
}

// Lists the axes from the outermost in memory.
using Order = std::vector<size_t>;

inline Layout Dense(const Sizes& sizes, Dtype dtype, const Order& order) {
  Layout layout = {{dtype}, sizes, Sizes(sizes.size())};
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    layout.strides[*axis] = stride;
    stride *= std::max<int64_t>(sizes[*axis], 1);
  }
  return layout;
}

inline bool IsDense(const Layout& tensor, const Order& order) {
  const Layout dense = Dense(tensor.sizes, tensor.dtype, order);
  return std::all_of(order.begin(), order.end(), [&](size_t axis) {
    return tensor.sizes[axis] == 1 || tensor.strides[axis] == dense.strides[axis];
  });
}

inline bool IsContiguous(const Layout& tensor, size_t axis) {
  return tensor.sizes[axis] == 1 || tensor.strides[axis] == 1;
}

}  // namespace ascops
