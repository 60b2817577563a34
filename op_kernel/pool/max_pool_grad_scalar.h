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
    const auto first_index = static_cast<uint32_t>(tile.Index(axes_));
    const auto width = static_cast<uint32_t>(axes_[kWidth].cells);
    const auto slice = static_cast<uint32_t>(IndexStep(axes_, kDepth));
    const Integers indices = AsIntegers(buffers_.indices);
    for (uint32_t row = 0; row < size[kDepth] * size[kHeight] * size[kOtherPlanes]; ++row) {
      const uint32_t other = row % size[kOtherPlanes];
      const uint32_t h = row / size[kOtherPlanes] % size[kHeight];
      const uint32_t d = row / size[kOtherPlanes] / size[kHeight];
      const uint32_t grad_row = d * grad[kDepth] + h * grad[kHeight] + other * grad[kOtherPlanes];
      const uint32_t index_row =
          d * index[kDepth] + h * index[kHeight] + other * index[kOtherPlanes];
      for (uint32_t plane = 0; plane < size[kPlanes]; ++plane) {
        const Floats sums = buffers_.sums[plane * out[kPlanes] + other * out[kOtherPlanes]];
        for (uint32_t w = 0; w < size[kWidth]; ++w) {
          const uint32_t cell =
              indices.GetValue(index_row + plane * index[kPlanes] + w * index[kWidth]) -
              first_index;
          const uint32_t z = cell / slice;
          const uint32_t y = cell % slice / width;
          const uint32_t x = cell % slice % width;
          if (z >= tile.size[kDepth] || y >= tile.size[kHeight] || x >= tile.size[kWidth]) continue;
          AddToCell(sums, z * out[kDepth] + y * out[kHeight] + x * out[kWidth],
                    buffers_.grads.GetValue(grad_row + plane * grad[kPlanes] + w * grad[kWidth]));
        }
      }
    }
    AscendC::SetFlag<AscendC::HardEvent::S_V>(0);
    AscendC::WaitFlag<AscendC::HardEvent::S_V>(0);
  }

 private:
  // Long sums are Kahan's. What each has lost so far lies in the second half of the buffer.
  ASCOPS_INLINE __aicore__ void AddToCell(const Floats& sums, uint32_t place, float grad) const {
    const float before = sums.GetValue(place);
    if (!tiling_.compensates) return sums.SetValue(place, before + grad);
    const uint32_t lost = place + tiling_.SumWords() / 2;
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
