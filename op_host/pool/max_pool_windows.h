// A max-pool gradient with its tensors brought to the axes N, C, D, H, W, and a map for each.
#pragma once

#include <array>
#include <numeric>
#include <utility>

#include "op_host/common/windows.h"
#include "op_kernel/pool/max_pool_grad.h"

namespace ascops {

struct MaxPoolWindows {
  // With no `windows`, the pool is adaptive.
  MaxPoolWindows(Tensor grad_output, Tensor chosen, Tensor result, size_t axes,
                 const WindowAxes& windows)
      : grads(std::move(grad_output)), indices(std::move(chosen)), out(std::move(result)) {
    for (Tensor* tensor : {&grads, &indices, &out}) {
      tensor->InsertAxes(0, axes + 2 - tensor->rank());
      tensor->InsertAxes(2, 3 - axes);
    }
    JoinPlanes({&grads, &indices, &out});
    int64_t index_step = 1;
    for (size_t axis = kMaxPoolAxes; axis-- > 2; index_step *= out.sizes[axis]) {
      const int64_t count = grads.sizes[axis];
      const int64_t size = out.sizes[axis];
      if (!windows.empty()) {
        const WindowAxis& window = windows[axis - 2];
        maps[axis] = {count,           size,  {window.Span(), window.stride, window.front},
                      window.dilation, false, index_step};
        // Dilation can step over every cell, but only of an axis with one window. Then no window
        // has a maximum, and its index means nothing.
        if (count == 1 && maps[axis].CellsWithin(0, {0, size}).empty())
          maps[axis].src_size = grads.sizes[axis] = indices.sizes[axis] = 0;
      } else if (count == 0 || size % count == 0) {
        const int64_t each = std::max<int64_t>(size / std::max<int64_t>(count, 1), 1);
        maps[axis] = {count, size, {each, each, 0}, 1, false, index_step};
      } else {
        const int64_t longest = CeilDiv(size + count - std::gcd(size, count), count);
        maps[axis] = {count, size, {longest, 1, 0}, 1, true, index_step};
      }
    }
    for (size_t axis = 0; axis < 2; ++axis)
      maps[axis] = {out.sizes[axis], out.sizes[axis], {1, 1, 0}, 1, false, 0};
  }

  Tensor grads;
  Tensor indices;
  Tensor out;
  std::array<MaxMap, kMaxPoolAxes> maps{};

 private:
  // One long axis of planes tiles better than two short ones.
  static void JoinPlanes(const std::array<Layout*, 3>& tensors) {
    for (const Layout* tensor : tensors) {
      const bool follows = tensor->strides[0] == tensor->strides[1] * tensor->sizes[1];
      if (!follows && tensor->sizes[0] != 1 && tensor->sizes[1] != 1) return;
    }
    for (Layout* tensor : tensors) {
      if (tensor->sizes[1] == 1) tensor->strides[1] = tensor->strides[0];
      tensor->sizes[1] *= std::exchange(tensor->sizes[0], 1);
    }
  }
};

}  // namespace ascops
