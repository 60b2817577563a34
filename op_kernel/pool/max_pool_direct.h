// A max pool of channels-last tensors on the 950 and the CPU. The lanes are channels, so a tap is a
// plain load, and a window's maximum stays in a register until it is stored. A window costs its
// area, so wide ones that overlap are left to the passes.
#pragma once

#include "op_kernel/pool/max_pool_taps.h"

namespace ascops::maxpool {

__simd_callee__ inline void SetIndex(FloatRegister& place, uint32_t index) {
  reg::Duplicate((reg::RegTensor<uint32_t>&)place, index);
}

template <typename T>
__simd_callee__ inline void TakeTap(FloatRegister& best, FloatRegister& place, __ubuf__ T* tap,
                                    FloatRegister& its_place, reg::MaskReg& all) {
  FloatRegister value;
  LoadWidened(value, tap, all);
  KeepGreater(best, place, value, its_place, all);
}

template <typename T>
__simd_callee__ inline void StoreMaxima(__ubuf__ T* values, __ubuf__ float* places, uint32_t first,
                                        FloatRegister& best, FloatRegister& place, uint32_t& left) {
  reg::MaskReg mask = reg::UpdateMask<float>(left);
  StoreNarrowed(values + first, best, mask);
  reg::StoreAlign<float>(places + first, place, mask);
}

// Neighbouring windows along W that have the same taps. Each loop has a count, a step through the
// cells and one through their indices. With kSide, the taps are a square of that side.
// Four registers of channels at once hide the latency of a long window.
template <typename T, uint16_t kSide, uint32_t kRegisters>
__simd_vf__ inline void ScanWindows(__ubuf__ T* values, __ubuf__ float* places, __ubuf__ T* cells,
                                    uint32_t first_index, uint32_t channels, uint32_t result_step,
                                    uint16_t windows, uint32_t window_step, uint32_t window_index,
                                    uint16_t depths, uint32_t depth_step, uint32_t depth_index,
                                    uint16_t rows, uint32_t row_step, uint32_t row_index,
                                    uint16_t columns, uint32_t column_step, uint32_t column_index) {
  if constexpr (kSide != 0) depths = 1, rows = columns = kSide;
  constexpr uint32_t kAtOnce = kRegisters * kLanes;
  const auto rounds = static_cast<uint16_t>((channels + kAtOnce - 1) / kAtOnce);
  reg::MaskReg all = reg::CreateMask<float>();
  for (uint16_t window = 0; window < windows; ++window) {
    uint32_t left = channels;
    for (uint16_t i = 0; i < rounds; ++i) {
      FloatRegister best0, best1, best2, best3, place0, place1, place2, place3, its_place;
      __ubuf__ T* first = cells + i * kAtOnce;
      LoadWidened(best0, first, all);
      if constexpr (kRegisters == 4) {
        LoadWidened(best1, first + kLanes, all);
        LoadWidened(best2, first + 2 * kLanes, all);
        LoadWidened(best3, first + 3 * kLanes, all);
      }
      SetIndex(place0, first_index);
      place3 = place2 = place1 = place0;
      for (uint16_t d = 0; d < depths; ++d) {
        for (uint16_t h = 0; h < rows; ++h) {
          __ubuf__ T* tap = first + d * depth_step + h * row_step;
          uint32_t index = first_index + d * depth_index + h * row_index;
          for (uint16_t w = 0; w < columns; ++w, tap += column_step, index += column_index) {
            SetIndex(its_place, index);
            TakeTap(best0, place0, tap, its_place, all);
            if constexpr (kRegisters == 4) {
              TakeTap(best1, place1, tap + kLanes, its_place, all);
              TakeTap(best2, place2, tap + 2 * kLanes, its_place, all);
              TakeTap(best3, place3, tap + 3 * kLanes, its_place, all);
            }
          }
        }
      }
      StoreMaxima(values, places, i * kAtOnce, best0, place0, left);
      if constexpr (kRegisters == 4) {
        StoreMaxima(values, places, i * kAtOnce + kLanes, best1, place1, left);
        StoreMaxima(values, places, i * kAtOnce + 2 * kLanes, best2, place2, left);
        StoreMaxima(values, places, i * kAtOnce + 3 * kLanes, best3, place3, left);
      }
    }
    values += result_step;
    places += result_step;
    cells += window_step;
    first_index += window_index;
  }
}

class DirectMaxPoolKernel {
 public:
  __aicore__ inline DirectMaxPoolKernel(AscendC::TPipe& pipe, GM_ADDR input, GM_ADDR values,
                                        GM_ADDR indices, const DirectMaxPoolTiling& tiling)
      : tiling_(tiling),
        tiles_(tiling.tiles),
        input_(pipe, input, tiling.input, tiling.buffers),
        values_(pipe, values, tiling.values, tiling.buffers),
        indices_(pipe, indices, tiling.indices, 1),
        places_(pipe, tiling.PlaceWords()) {
    for (uint32_t i = 0; i < kPoolAxes; ++i)
      strides_[i] = tiling.input.strides[i] / (i < kSpatialAxes ? tiles_.CellStep(i) : 1);
  }

  __aicore__ inline void Run() {
    StepWalk<true> walk(tiles_, OwnTiles(tiles_));
    Load(walk.step().chunk);
    for (bool more = true; more;) {
      const Step step = walk.step();
      more = walk.Next();
      if (more && tiling_.buffers > 1) Load(walk.step().chunk);
      const Tile cells = input_.Take();
      const Tile values = values_.Allocate();
      if (cells.dtype == Dtype::kFloat32) Scan<float>(values, cells, step);
      if (cells.dtype == Dtype::kFloat16) Scan<half>(values, cells, step);
      if (cells.dtype == Dtype::kBfloat16) Scan<bfloat16_t>(values, cells, step);
      AscendC::PipeBarrier<PIPE_V>();
      values_.Store(values, step.tile);
      input_.Free();
      indices_.Store(indices_.From(places_, places_, step.tile), step.tile);
      if (more && tiling_.buffers == 1) Load(walk.step().chunk);
    }
  }

 private:
  // A window's taps inside the input, along one axis.
  struct Taps {
    uint32_t first, first_index, step, index_step;
    uint16_t count;
  };

  ASCOPS_INLINE __aicore__ void Load(const Box& chunk) {
    input_.Load(chunk, chunk.Offset(strides_));
  }

  __aicore__ inline Taps TapsOf(const Step& step, uint32_t axis, uint32_t window) const {
    const PoolAxis& along = tiles_.axes[axis];
    const Range cells = along.CellsInside(step.tile.begin[axis] + window);
    const int64_t pitch = tiling_.input.pitches[axis];
    const int64_t index = IndexStep(tiles_.axes, axis);
    return {static_cast<uint32_t>((cells.begin - step.chunk.begin[axis]) * pitch),
            static_cast<uint32_t>(cells.begin * index),
            static_cast<uint32_t>(Min(along.dilation, along.cells) / tiles_.CellStep(axis) * pitch),
            static_cast<uint32_t>(Min(along.dilation, along.cells) * index),
            static_cast<uint16_t>(CeilDiv(cells.size(), along.dilation))};
  }

  template <typename T>
  __aicore__ inline void Scan(const Tile& values, const Tile& cells, const Step& step) {
    const uint32_t* size = step.tile.size;
    const uint32_t* pitches = tiling_.values.pitches;
    const PoolAxis& width = tiles_.axes[kWidth];
    const Range tile = step.tile.Along(kWidth);
    const Range alike =
        width.adaptive() ? Range{0, 0} : width.even.Inside({0, width.cells}).Within(tile);
    for (uint32_t w = 0, count = 0; w < size[kWidth]; w += count) {
      count = tile.begin + w == alike.begin ? Max(static_cast<uint32_t>(alike.size()), 1U) : 1;
      const auto stride = static_cast<uint32_t>(count > 1 ? width.even.stride : 0);
      const Taps x = TapsOf(step, kWidth, w);
      for (uint32_t d = 0; d < size[kDepth]; ++d) {
        const Taps z = TapsOf(step, kDepth, d);
        for (uint32_t h = 0; h < size[kHeight]; ++h) {
          const Taps y = TapsOf(step, kHeight, h);
          const uint32_t to = d * pitches[kDepth] + h * pitches[kHeight] + w * pitches[kWidth];
          const uint32_t side = z.count == 1 && y.count == x.count ? x.count : 0;
#define ASCOPS_SCAN(kSide, kRegisters)                                                       \
  asc_vf_call<ScanWindows<T, kSide, kRegisters>>(                                            \
      AddressOf<T>(values) + to, (__ubuf__ float*)places_.GetPhyAddr() + to,                 \
      AddressOf<T>(cells) + (z.first + y.first + x.first),                                   \
      z.first_index + y.first_index + x.first_index, size[kPlanes], pitches[kWidth],         \
      static_cast<uint16_t>(count), stride * tiling_.input.pitches[kWidth], stride, z.count, \
      z.step, z.index_step, y.count, y.step, y.index_step, x.count, x.step, x.index_step)
          if (side == 2 || side == 3) {
            side == 2 ? ASCOPS_SCAN(2, 1) : ASCOPS_SCAN(3, 1);
          } else {
            CeilDiv(size[kPlanes], kLanes) % 4 == 0 ? ASCOPS_SCAN(0, 4) : ASCOPS_SCAN(0, 1);
          }
#undef ASCOPS_SCAN
        }
      }
    }
  }

  const DirectMaxPoolTiling& tiling_;
  const MaxPoolTiles& tiles_;
  BoxInput input_;
  BoxOutput values_, indices_;
  Words places_;
  int64_t strides_[kPoolAxes];  // As in MaxPoolKernel.
};

}  // namespace ascops::maxpool
