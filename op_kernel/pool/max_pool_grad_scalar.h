// A2's max-pool gradient for windows that are few, or that overlap widely. The scalar unit scatters
// them one by one, at a cost that does not depend on their area.
#pragma once

#include "op_kernel/pool/max_pool_grad_compare.h"

namespace ascops::maxpool {

class ScalarScatter {
 public:
  static constexpr bool kAddsToSums = true;

  __aicore__ inline ScalarScatter(AscendC::TPipe& /*pipe*/, const MemBaseGradTiling& tiling,
                                  const GradBuffers& buffers)
      : tiling_(tiling), axes_(tiling.tiles.axes), buffers_(buffers) {}

  __aicore__ inline void UpdateTables(const Step& /*step*/) {}

  __aicore__ inline void Sum(const Box& tile, const Box& chunk) {
    AscendC::SetFlag<AscendC::HardEvent::V_S>(0);
    AscendC::WaitFlag<AscendC::HardEvent::V_S>(0);
    const uint32_t* size = chunk.size;
    const uint32_t* grad = tiling_.grads.pitches;
    const uint32_t* index = tiling_.indices.pitches;
    const uint32_t* out = tiling_.out.pitches;
    const auto width = static_cast<uint32_t>(axes_[kWidth].cells);
    const auto slice = static_cast<uint32_t>(IndexStep(axes_, kDepth));
    const Extent extent = {
        static_cast<uint32_t>(tile.Index(axes_)),
        (tile.size[kDepth] - 1) * slice + (tile.size[kHeight] - 1) * width + tile.size[kWidth],
        slice, width, tiling_.compensates ? tiling_.SumWords() / 2 : 0};
    for (uint32_t row = 0; row < size[kDepth] * size[kHeight] * size[kOtherPlanes]; ++row) {
      const uint32_t other = row % size[kOtherPlanes];
      const uint32_t h = row / size[kOtherPlanes] % size[kHeight];
      const uint32_t d = row / size[kOtherPlanes] / size[kHeight];
      const uint32_t grad_row = d * grad[kDepth] + h * grad[kHeight] + other * grad[kOtherPlanes];
      const uint32_t index_row =
          d * index[kDepth] + h * index[kHeight] + other * index[kOtherPlanes];
      for (uint32_t plane = 0; plane < size[kPlanes]; ++plane) {
        AddRow(tile, extent, buffers_.sums[plane * out[kPlanes] + other * out[kOtherPlanes]],
               grad_row + plane * grad[kPlanes], index_row + plane * index[kPlanes], size[kWidth]);
      }
    }
    AscendC::SetFlag<AscendC::HardEvent::S_V>(0);
    AscendC::WaitFlag<AscendC::HardEvent::S_V>(0);
  }

 private:
  // A tile's extent within a plane.
  struct Extent {
    uint32_t first_index, span, slice, width, lost;
  };

  ASCOPS_INLINE __aicore__ void AddRow(const Box& tile, const Extent& extent, const Floats& sums,
                                       uint32_t grad, uint32_t index, uint32_t windows) const {
    const auto [first_index, span, slice, width, lost] = extent;
    const Integers indices = AsIntegers(buffers_.indices);
    const Floats grads = buffers_.grads;
    const uint32_t* out = tiling_.out.pitches;
    const uint32_t grad_step = tiling_.grads.pitches[kWidth];
    const uint32_t index_step = tiling_.indices.pitches[kWidth];
    for (; windows > 0; --windows, grad += grad_step, index += index_step) {
      const uint32_t cell = indices.GetValue(index) - first_index;
      if (cell >= span) continue;
      uint32_t place = cell * out[kWidth];
      if (!tiling_.linear) {
        const uint32_t y = cell % slice / width;
        const uint32_t x = cell % slice % width;
        if (y >= tile.size[kHeight] || x >= tile.size[kWidth]) continue;
        place = cell / slice * out[kDepth] + y * out[kHeight] + x * out[kWidth];
      }
      AddToCell(sums, place, lost, grads.GetValue(grad));
    }
  }

  // Long sums are Kahan's. What each has lost so far lies `lost` words further on.
  ASCOPS_INLINE __aicore__ static void AddToCell(const Floats& sums, uint32_t place, uint32_t lost,
                                                 float grad) {
    const float before = sums.GetValue(place);
    if (lost == 0) return sums.SetValue(place, before + grad);
    lost += place;
    const float term = grad + sums.GetValue(lost);
    const float sum = before + term;
    sums.SetValue(place, sum);
    sums.SetValue(lost, sum * 0.0F == 0.0F ? term - (sum - before) : 0.0F);
  }

  const MemBaseGradTiling& tiling_;
  const PoolAxis* axes_;
  const GradBuffers& buffers_;
};

}  // namespace ascops::maxpool
