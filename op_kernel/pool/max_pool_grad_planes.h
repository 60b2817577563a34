// Adds a chunk of max-pool gradients into a tile on A2, which has no Scatter. With 64 planes as
// the lanes, one Compare finds each plane's cell within a window, and one Select puts its gradient
// there.
#pragma once

#include "op_kernel/pool/max_pool_grad.h"
#include "op_kernel/tile/copy.h"
#include "op_kernel/tile/math.h"
#include "op_kernel/tile/transpose.h"

namespace ascops {

class PlaneScatter {
 public:
  __aicore__ inline PlaneScatter(AscendC::TPipe& pipe, GM_ADDR grads, GM_ADDR indices,
                                 const MaxPoolGradTiling& tiling)
      : tiling_(tiling) {
    const PlaneTiling& buffers = tiling.planes;
    pipe.InitBuffer(queue_, static_cast<uint8_t>(tiling.buffers.queue_depth),
                    buffers.inputs.grad_bytes + buffers.inputs.index_bytes);
    pipe.InitBuffer(grad_lanes_, buffers.grad_lanes_bytes);
    pipe.InitBuffer(index_lanes_, buffers.index_lanes_bytes);
    pipe.InitBuffer(scratch_, buffers.scratch_bytes);
    pipe.InitBuffer(offsets_, buffers.offsets_bytes);
    pipe.InitBuffer(matches_, buffers.matches_bytes);
    grads_.SetGlobalBuffer(grads);
    indices_.SetGlobalBuffer(indices);
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) grad_strides_[i] = tiling.axes[i].src_stride;
    WriteOffsets();
  }

  static constexpr bool kWritesOutput = false;

  __aicore__ inline uint32_t SumElements(const TileShape& shape) const {
    return LaneLayout::Cells(shape) * kRepeatFloats;
  }

  __aicore__ inline Tile InStoreOrder(const Tile& sums, const TileShape& shape) {
    if (shape.transposed) return sums;
    Transpose(scratch_.Get<float>(), sums.As<float>(), LaneLayout::Cells(shape), kRepeatFloats);
    return {scratch_.Get<uint8_t>(), Dtype::kFloat32};
  }

  __aicore__ inline void Add(const Tile& sums, const Tile& /*out*/, const TileShape& shape,
                             const TileWalk<MaxMap>& walk) {
    const TileShape grads = walk.ChunkShape(tiling_.planes.inputs.grads);
    const TileShape indices = walk.ChunkShape(tiling_.planes.inputs.indices);
    if (grads.Elements() == 0) return;
    Load(walk, grads, indices);
    Place at[4] = {};
    for (int64_t d = 0; d < walk.src(2).size(); ++d) {
      if (!Enter(at, 0, d, walk, shape, grads, indices)) continue;
      for (int64_t h = 0; h < walk.src(3).size(); ++h) {
        if (!Enter(at, 1, h, walk, shape, grads, indices)) continue;
        for (int64_t w = 0; w < walk.src(4).size(); ++w) {
          if (Enter(at, 2, w, walk, shape, grads, indices)) AddWindow(sums, at);
        }
      }
    }
  }

 private:
  using Integers = AscendC::LocalTensor<int32_t>;

  // Where a window is, summed over the axes entered so far, and its cells along the latest.
  struct Place {
    uint32_t grad;
    uint32_t index;
    int32_t sum;
    int32_t first_index;
    uint32_t cells;
    int32_t cell_step;
  };

  // One block for each cell of a window: what the cell adds to the index of the window's first.
  __aicore__ inline void WriteOffsets() {
    const uint32_t* window = tiling_.planes.window;
    for (uint32_t cell = 0; cell < window[0] * window[1] * window[2]; ++cell) {
      int64_t offset = 0;
      for (uint32_t i = 3, rest = cell; i-- > 0; rest /= window[i]) {
        const MaxMap& map = tiling_.axes[2 + i].map;
        offset += rest % window[i] * map.dilation * map.index_step;
      }
      AscendC::Duplicate(offsets_.Get<int32_t>()[cell * kBlockFloats], static_cast<int32_t>(offset),
                         static_cast<int32_t>(kBlockFloats));
    }
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline void Load(const TileWalk<MaxMap>& walk, const TileShape& grads,
                              const TileShape& indices) {
    const uint32_t grad_size = SizeOf(tiling_.dtype);
    const uint32_t index_size = tiling_.wide_indices ? sizeof(int64_t) : sizeof(int32_t);
    Bytes input = queue_.AllocTensor<uint8_t>();
    CopyTile<true>(input, grads_[walk.SrcOffset() * grad_size], grads, grad_strides_, grad_size);
    CopyTile<true>(input[tiling_.planes.inputs.grad_bytes],
                   indices_[tiling_.IndexOffset(walk) * index_size], indices, tiling_.index_strides,
                   index_size);
    queue_.EnQue(input);
    input = queue_.DeQue<uint8_t>();

    const Tile widened = {(grads.transposed ? grad_lanes_ : scratch_).Get<uint8_t>(),
                          Dtype::kFloat32};
    SumRows(widened, {input, tiling_.dtype}, RowSum::Flat(grads.Elements()));
    if (!grads.transposed) {
      Transpose(grad_lanes_.Get<float>(), widened.As<float>(), kRepeatFloats,
                LaneLayout::Cells(grads));
    }
    // A plane on A2 has fewer than 2^31 cells, so no valid index loses a bit here.
    const Tile loaded = {input[tiling_.planes.inputs.grad_bytes], Dtype::kInt32};
    const Tile narrowed = {(indices.transposed ? index_lanes_ : scratch_).Get<uint8_t>(),
                           Dtype::kInt32};
    if (tiling_.wide_indices) {
      AscendC::Cast(narrowed.As<int32_t>(), loaded.As<int64_t>(), AscendC::RoundMode::CAST_NONE,
                    indices.Elements());
    } else {
      AscendC::Adds(narrowed.As<int32_t>(), loaded.As<int32_t>(), 0,
                    static_cast<int32_t>(indices.Elements()));
    }
    AscendC::PipeBarrier<PIPE_V>();
    if (!indices.transposed) {
      Transpose(index_lanes_.Get<float>(), narrowed.As<float>(), kRepeatFloats,
                LaneLayout::Cells(indices));
    }
    queue_.FreeTensor(input);
  }

  // Moves to one window along spatial axis `i`. Returns false if it has no cell in the tile.
  __aicore__ inline bool Enter(Place* at, uint32_t i, int64_t window, const TileWalk<MaxMap>& walk,
                               const TileShape& sums, const TileShape& grads,
                               const TileShape& indices) const {
    const uint32_t axis = 2 + i;
    const MaxMap& map = tiling_.axes[axis].map;
    const Range cells = map.CellsWithin(walk.src(axis).begin + window, walk.dst(axis));
    if (cells.empty()) return false;
    const auto count = static_cast<uint32_t>(CeilDiv(cells.size(), map.dilation));
    const int64_t step = LaneLayout::Step(sums, axis);
    // A broadcast axis holds one position.
    const auto grad = Min(static_cast<uint32_t>(window), grads.extents[axis] - 1);
    const auto index = Min(static_cast<uint32_t>(window), indices.extents[axis] - 1);
    at[i + 1] = {at[i].grad + grad * LaneLayout::Step(grads, axis),
                 at[i].index + index * LaneLayout::Step(indices, axis),
                 at[i].sum + static_cast<int32_t>((cells.begin - walk.dst(axis).begin) * step),
                 at[i].first_index + static_cast<int32_t>(cells.begin * map.index_step),
                 count,
                 static_cast<int32_t>(count > 1 ? map.dilation * step : 0)};
    return true;
  }

  __aicore__ inline void AddWindow(const Tile& sums, const Place* at) {
    const Place& here = at[3];
    const auto row = static_cast<int32_t>(tiling_.planes.window[2]);
    const auto depth = static_cast<int32_t>(tiling_.planes.window[1]) * row;
    const auto repeats =
        static_cast<uint8_t>((at[1].cells - 1) * depth + (at[2].cells - 1) * row + here.cells);
    const Integers offsets = offsets_.Get<int32_t>();
    const Integers relative = matches_.Get<int32_t>();
    const Bytes matches = matches_.Get<uint8_t>()[kRepeatBytes];
    const Tile chosen = {scratch_.Get<uint8_t>(), Dtype::kFloat32};
    constexpr uint64_t kLanes = kRepeatFloats;
    constexpr uint8_t kDense = kRepeatBytes / kBlockBytes;

    AscendC::Adds(relative, index_lanes_.Get<int32_t>()[here.index], -here.first_index,
                  static_cast<int32_t>(kLanes));
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Compare(matches, relative, offsets, AscendC::CMPMODE::EQ, kLanes, repeats,
                     AscendC::BinaryRepeatParams{1, 1, 0, kDense, 0, 1});
    AscendC::PipeBarrier<PIPE_V>();
    // Selecting, where multiplying by 0 or 1 would spread a NaN over the window.
    AscendC::Select(chosen.As<float>(), matches, grad_lanes_.Get<float>()[here.grad], 0.0F,
                    AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, kLanes, repeats,
                    AscendC::BinaryRepeatParams{1, 1, 1, kDense, 0, 0});
    AscendC::PipeBarrier<PIPE_V>();

    RowSum sum = RowSum::Flat(kRepeatFloats, true);
    constexpr auto kCell = static_cast<int32_t>(kRepeatFloats);
    sum.dst = here.sum;
    sum.loops[0] = {at[1].cells, depth * kCell, at[1].cell_step};
    sum.loops[1] = {at[2].cells, row * kCell, at[2].cell_step};
    sum.loops[2] = {here.cells, kCell, here.cell_step};
    sum.Simplify();
    SumRows(sums, chosen, sum);
  }

  const MaxPoolGradTiling& tiling_;
  AscendC::TQue<AscendC::TPosition::VECIN, 1> queue_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> grad_lanes_, index_lanes_, scratch_, offsets_,
      matches_;
  GlobalBytes grads_;
  GlobalBytes indices_;
  int64_t grad_strides_[kMaxPoolAxes];
};

}  // namespace ascops
