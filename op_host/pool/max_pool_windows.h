// A max pool with its tensors brought to the kernels' five axes.
#pragma once

#include <array>
#include <numeric>
#include <utility>

#include "op_host/common/windows.h"
#include "op_kernel/pool/max_pool_axis.h"

namespace ascops::maxpool {

struct MaxPoolWindows {
  // With no `windows`, the pool is adaptive. Channels that lie last become kOtherPlanes.
  MaxPoolWindows(Tensor input_like, Tensor output_like, Tensor chosen, size_t spatial,
                 const WindowAxes& windows)
      : cells(std::move(input_like)), values(std::move(output_like)), indices(std::move(chosen)) {
    for (Tensor* tensor : Tensors()) {
      tensor->InsertAxes(0, spatial + 2 - tensor->rank());
      tensor->InsertAxes(2, kSpatialAxes - spatial);
      for (Sizes* each : {&tensor->sizes, &tensor->strides})
        std::rotate(each->begin(), each->begin() + 2, each->end());
    }
    JoinPlanes();
    if (cells.sizes[kPlanes] > 1 && cells.strides[kPlanes] == 1 && PlaneCells() > 1) SwapPlanes();
    for (size_t axis = kSpatialAxes; axis-- > 0;) {
      const int64_t size = cells.sizes[axis];
      const int64_t count = values.sizes[axis];
      if (!windows.empty() && axis + spatial >= kSpatialAxes) {
        SetEvenAxis(axis, windows[axis + spatial - kSpatialAxes]);
      } else if (count == 0 || size % count == 0) {
        const int64_t each = std::max<int64_t>(size / std::max<int64_t>(count, 1), 1);
        axes[axis] = {size, count, {each, each, 0}, 1};
      } else {
        axes[axis] = {size, count, {CeilDiv(size + count - std::gcd(size, count), count), 0, 0}, 1};
      }
    }
  }

  void SwapPlanes() {
    for (Tensor* tensor : Tensors()) {
      std::swap(tensor->sizes[kPlanes], tensor->sizes[kOtherPlanes]);
      std::swap(tensor->strides[kPlanes], tensor->strides[kOtherPlanes]);
    }
  }

  int64_t PlaneCells() const {
    return cells.sizes[kDepth] * cells.sizes[kHeight] * cells.sizes[kWidth];
  }

  // Two windows can share a cell only if they are a multiple of this apart.
  int64_t MeetingStep(uint32_t axis) const {
    const PoolAxis& along = axes[axis];
    return along.adaptive() ? 1 : along.dilation / std::gcd(along.dilation, along.even.stride);
  }
  // The most windows that have one cell as a tap.
  int64_t Cover(uint32_t axis) const {
    const PoolAxis& along = axes[axis];
    const int64_t most = along.adaptive()
                             ? CeilDiv(along.windows, along.cells) + 1
                             : (along.even.span - 1) / along.even.stride / MeetingStep(axis) + 1;
    return std::clamp<int64_t>(CeilDiv(along.windows, MeetingStep(axis)), 1, most);
  }
  double MostTerms() const {
    return 1.0 * static_cast<double>(Cover(kDepth)) * static_cast<double>(Cover(kHeight)) *
           static_cast<double>(Cover(kWidth));
  }

  Tensor cells;   // The input, or its gradient.
  Tensor values;  // The maxima, or their gradient.
  Tensor indices;
  std::array<PoolAxis, kSpatialAxes> axes{};
  int64_t index_bias = 0;  // As in MaxPoolTiling.

 private:
  std::array<Tensor*, 3> Tensors() { return {&cells, &values, &indices}; }

  void SetEvenAxis(size_t axis, const WindowAxis& window) {
    const int64_t count = values.sizes[axis];
    // With one window the stride is never stepped, and with one tap the dilation.
    PoolAxis& along =
        axes[axis] = {cells.sizes[axis],
                      count,
                      {window.Span(), count > 1 ? window.stride : window.Span(), window.front},
                      window.kernel > 1 ? window.dilation : 1};
    // Dilation can step over every cell, but only of an axis with one window.
    if (count != 1 || !along.CellsInside(0).empty()) return;
    index_bias += along.CellsWithin(0, {0, INT64_MAX}).begin * IndexStep(axes.data(), axis);
    along = {along.cells, 1, {1, 1, 0}, 1};
  }

  // One long axis of planes tiles better than two short ones.
  void JoinPlanes() {
    for (const Tensor* tensor : Tensors()) {
      const int64_t planes = tensor->sizes[kPlanes];
      const bool follows = tensor->strides[kOtherPlanes] == tensor->strides[kPlanes] * planes;
      if (!follows && tensor->sizes[kOtherPlanes] != 1 && planes != 1) return;
    }
    if (cells.sizes[kPlanes] == 1) return SwapPlanes();
    for (Tensor* tensor : Tensors())
      tensor->sizes[kPlanes] *= std::exchange(tensor->sizes[kOtherPlanes], 1);
  }
};

}  // namespace ascops::maxpool
