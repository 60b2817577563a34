// Lays a box of a tensor out in the UB, so that the DMA moves it in few and long bursts.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "op_host/common/tensor.h"
#include "op_kernel/pool/max_pool_tiles.h"
#include "op_kernel/tile/bursts.h"

namespace ascops::maxpool {

using Extents = std::array<uint32_t, kPoolAxes>;

// How the vector unit, or the scalar code, needs a box.
enum class BoxForm : uint8_t {
  kAsStored,      // Scalar code takes any order of axes.
  kSideBySide,    // Planes innermost, in whole blocks.
  kOnePlane,      // D, H, W and kOtherPlanes, in that order.
  kOnePlaneRows,  // Likewise, and each row starts on a block.
};

class BoxArranger {
 public:
  // `twin` is an output that must get the same pitches.
  BoxArranger(const Tensor& tensor, bool is_output, BoxForm form, const Tensor* twin = nullptr)
      : tensor_(tensor),
        twin_(twin != nullptr ? *twin : tensor),
        is_output_(is_output),
        form_(form) {
    transposes_ = form == BoxForm::kSideBySide &&
                  (tensor.strides[kPlanes] != 1 || twin_.strides[kPlanes] != 1);
    if (form == BoxForm::kSideBySide && !transposes_)
      std::rotate(order_.begin(), order_.end() - 1, order_.end());
    const auto stride = [&](uint32_t i) { return tensor.strides[i]; };
    if (form == BoxForm::kAsStored) {
      std::stable_sort(order_.begin(), order_.end(),
                       [&](uint32_t a, uint32_t b) { return stride(a) < stride(b); });
    }
    span_bytes_ = tensor.SpanBytes();
  }

  // For boxes of up to `size`, whose positions are `steps` apart. `whole` says along which axes
  // every box has just that size.
  std::optional<BoxLayout> Arrange(const Extents& size, const std::array<bool, kPoolAxes>& whole,
                                   const std::array<int64_t, kSpatialAxes>& steps = {1, 1,
                                                                                     1}) const {
    BoxLayout box{};
    box.dtype = tensor_.dtype;
    box.element_bytes = SizeOf(tensor_.dtype);
    box.tensor_bytes = span_bytes_;
    box.has_slack = form_ != BoxForm::kAsStored;
    const uint32_t block = kBlockBytes / std::min(SizeOf(tensor_.dtype), SizeOf(twin_.dtype));
    int64_t span = 1;
    bool in_burst = true;
    bool inner_whole = true;
    for (const uint32_t axis : order_) {
      const int64_t stride = box.strides[axis] =
          tensor_.strides[axis] * (axis < kSpatialAxes ? steps[axis] : 1);
      const uint32_t multiple = PitchMultiple(axis);
      if (size[axis] == 1 || (stride == 0 && form_ == BoxForm::kAsStored)) {
        box.pitches[axis] = size[axis] == 1 ? RoundUp(span, multiple) : 0;
        // Only an output's burst must not run through the padding.
        inner_whole = inner_whole && (size[axis] > 1 || box.pitches[axis] == span);
        if (size[axis] == 1) span = box.pitches[axis];
        continue;
      }
      // A load may run through a short gap.
      const int64_t most_gap =
          span * box.element_bytes < kShortBytes ? std::max<int64_t>(span, 3) : span / 8;
      const bool adjoins = is_output_
                               ? stride == span && stride == twin_.strides[axis] && inner_whole
                               : stride >= span && stride <= span + most_gap;
      in_burst = in_burst && adjoins && stride % multiple == 0;
      box.pitches[axis] = in_burst ? stride : RoundUp(span, std::max(multiple, block));
      if (!in_burst) box.outside_burst |= 1U << axis;
      span = int64_t{box.pitches[axis]} * size[axis];
      inner_whole = inner_whole && whole[axis];
      if (span > kMostElements) return std::nullopt;
    }
    box.elements = span;
    box.transposed_planes = transposes_ ? size[kPlanes] : 0;
    if (transposes_ &&
        std::max(size[kPlanes], box.pitches[kPlanes] / 2) > kMostRepeats * kBlockFloats)
      return std::nullopt;
    ChooseBursts(box, size, whole);
    return box;
  }

  // The layout of the twin.
  BoxLayout ForTwin(BoxLayout box) const {
    std::copy_n(twin_.strides.begin(), kPoolAxes, box.strides);
    box.dtype = twin_.dtype;
    box.element_bytes = SizeOf(twin_.dtype);
    box.tensor_bytes = twin_.SpanBytes();
    return box;
  }

 private:
  static constexpr int64_t kShortBytes = 128;
  static constexpr int64_t kMostElements = 1 << 23;

  uint32_t PitchMultiple(uint32_t axis) const {
    if (transposes_) return axis == kPlanes ? kTransposeRows : 1;
    if (form_ == BoxForm::kSideBySide) return axis == kPlanes ? 1 : kBlockFloats;
    return form_ == BoxForm::kOnePlaneRows && axis <= kHeight ? kBlockFloats : 1;
  }

  // Of the axes outside a burst, the run with the most positions goes into the DMA instruction.
  void ChooseBursts(BoxLayout& box, const Extents& size,
                    const std::array<bool, kPoolAxes>& whole) const {
    int64_t length = 1;
    for (uint32_t i = 0; i < kPoolAxes; ++i)
      length += !box.IsAcrossCopies(i) ? (size[i] - 1) * box.pitches[i] : 0;
    const auto fits = [&](int64_t stride) {
      return stride >= length && stride <= UINT32_MAX / static_cast<int64_t>(sizeof(int64_t));
    };
    uint64_t most = 1;
    uint32_t chosen = 0;
    for (auto first = order_.begin(); first != order_.end(); ++first) {
      if (!box.IsAcrossCopies(*first) || !fits(box.strides[*first]) ||
          (is_output_ && !fits(twin_.strides[*first])))
        continue;
      uint64_t count = 1;
      uint32_t axes = 0;
      for (auto axis = first; axis != order_.end() && count * size[*axis] <= kMostBursts; ++axis) {
        if (!box.IsAcrossCopies(*axis)) continue;
        const auto follows = [&](const auto& steps) {
          return static_cast<uint64_t>(steps[*axis]) == steps[*first] * count;
        };
        if (!follows(box.strides) || !follows(box.pitches) ||
            (is_output_ && !follows(twin_.strides)))
          break;
        count *= size[*axis];
        axes |= 1U << *axis;
        if (!whole[*axis]) break;
      }
      if (count <= most) continue;
      most = count;
      chosen = axes;
      box.burst_axis = *first;
    }
    box.across_bursts = chosen;
  }

  const Tensor& tensor_;
  const Tensor& twin_;
  bool is_output_;
  BoxForm form_;
  bool transposes_;
  uint64_t span_bytes_;
  Extents order_ = {kOtherPlanes, kWidth, kHeight, kDepth, kPlanes};  // From the innermost.
};

}  // namespace ascops::maxpool
