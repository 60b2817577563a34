// The AI Core kernel of every fold: load a chunk, run the planned steps on it, store the tile.
#pragma once

#include "op_kernel/fold/tiling.h"
#include "op_kernel/tile/copy.h"
#include "op_kernel/tile/math.h"
#include "op_kernel/tile/transpose.h"

namespace ascops {

template <typename Map>
class FoldKernel {
 public:
  __aicore__ inline FoldKernel(AscendC::TPipe& pipe, GM_ADDR src, GM_ADDR dst,
                               const FoldTiling<Map>& tiling)
      : tiling_(tiling), counter_(tiling.buffers.levels) {
    const FoldBuffers& buffers = tiling.buffers;
    pipe.InitBuffer(in_queue_, static_cast<uint8_t>(buffers.queue_depth), buffers.in_bytes);
    pipe.InitBuffer(out_queue_, static_cast<uint8_t>(buffers.queue_depth), buffers.out_bytes);
    for (uint32_t i = 0; i < buffers.scratch_count; ++i) {
      pipe.InitBuffer(scratch_[i], buffers.scratch_bytes);
    }
    if (buffers.levels > 0) pipe.InitBuffer(levels_, buffers.levels * buffers.level_bytes);
    src_.SetGlobalBuffer(src, tiling.src_bytes);
    dst_.SetGlobalBuffer(dst, tiling.dst_bytes);
    for (uint32_t axis = 0; axis < tiling.loaded.rank; ++axis) {
      src_strides_[axis] = tiling.axes[axis].src_stride;
      dst_strides_[axis] = tiling.axes[axis].dst_stride;
    }
  }

  __aicore__ inline void Run(int64_t block, int64_t blocks) {
    const Range tiles = ShareOf(tiling_.tiles, block, blocks);
    TileWalk<Map> walk(tiling_.axes, tiling_.loaded.rank, tiles.begin);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile, walk.NextTile()) {
      Load(walk);
      for (bool first = true; !RunSteps(walk, first); first = false) Load(walk);
      Store(walk);
    }
  }

  // For LevelCounter.
  __aicore__ inline void Add(uint32_t level, uint32_t from, bool accumulate) {
    Copy(Level(level), from == LevelCounter::kNewTerm ? data_ : Level(from), tiling_.row_alignment,
         accumulate);
  }

 private:
  __aicore__ inline void Load(const TileWalk<Map>& walk) {
    const uint32_t element_bytes = SizeOf(tiling_.src_dtype);
    shape_ = walk.ChunkShape(tiling_.loaded);
    input_ = in_queue_.template AllocTensor<uint8_t>();
    CopyTile<true>(input_, src_[walk.SrcOffset() * element_bytes], shape_, src_strides_,
                   element_bytes);
    in_queue_.EnQue(input_);
    input_ = in_queue_.template DeQue<uint8_t>();
    data_ = {input_, tiling_.src_dtype};
  }

  // Returns false if the tile needs another chunk.
  __aicore__ inline bool RunSteps(TileWalk<Map>& walk, bool first_chunk) {
    bool holds_input = true;
    uint32_t scratch = 0;
    for (uint32_t i = 0; i < tiling_.step_count; ++i) {
      const FoldStep& step = tiling_.steps[i];
      if (Skips(tiling_, step, walk)) continue;
      bool more_chunks = false;
      if (step.kind == StepKind::kAccumulate) {
        more_chunks = walk.NextChunk();
        // A lone chunk is its own total, but only a level has the whole squares that a transpose
        // reads.
        if (first_chunk && !more_chunks && !holds_input &&
            tiling_.steps[i + 1].kind != StepKind::kTranspose)
          continue;
        counter_.Add(*this, !more_chunks);
        data_ = Level(tiling_.buffers.levels - 1);
      } else {
        const bool last = i + 1 == tiling_.step_count;
        const Tile result = {last ? out_queue_.template AllocTensor<uint8_t>()
                                  : scratch_[scratch++ % 2].template Get<uint8_t>(),
                             step.dtype};
        RunStep(step, walk, result);
        data_ = result;
      }
      if (holds_input) in_queue_.FreeTensor(input_);
      holds_input = false;
      if (more_chunks) return false;
    }
    return true;
  }

  __aicore__ inline void RunStep(const FoldStep& step, const TileWalk<Map>& walk,
                                 const Tile& result) {
    if (step.kind == StepKind::kConvert) {
      Copy(result, data_, step.row_alignment, false);
    } else if (step.kind == StepKind::kDivide) {
      Divide(result, data_, shape_.Elements(), static_cast<float>(tiling_.divisor));
    } else if (step.kind == StepKind::kMultiply) {
      RowSum product = CopyOf(shape_, step.row_alignment);
      product.factor = tiling_.factor;
      SumRows(result, data_, product);
      shape_.row_alignment = step.row_alignment;
    } else if (step.kind == StepKind::kTranspose) {
      Transpose(result.As<float>(), data_.As<float>(), shape_.Rows(), shape_.Columns());
      Reshape(shape_, step, 0);
    } else {
      StepSums<Map> sums(tiling_, step, walk, shape_);
      for (RowSum sum; sums.Next(sum);) SumRows(result, data_, sum);
    }
  }

  __aicore__ inline void Store(const TileWalk<Map>& walk) {
    const uint32_t element_bytes = SizeOf(tiling_.dst_dtype);
    out_queue_.EnQue(data_.bytes);
    Bytes output = out_queue_.template DeQue<uint8_t>();
    CopyTile<false>(output, dst_[walk.DstOffset() * element_bytes], shape_, dst_strides_,
                    element_bytes);
    out_queue_.FreeTensor(output);
  }

  __aicore__ inline void Copy(const Tile& dst, const Tile& src, uint32_t row_alignment,
                              bool accumulate) {
    const RowSum copy = CopyOf(shape_, row_alignment, accumulate);
    if (!copy.Empty()) SumRows(dst, src, copy);
    shape_.row_alignment = row_alignment;
  }

  __aicore__ inline Tile Level(uint32_t level) {
    return {levels_.template Get<uint8_t>()[level * tiling_.buffers.level_bytes], Dtype::kFloat32};
  }

  const FoldTiling<Map>& tiling_;
  AscendC::TQue<AscendC::TPosition::VECIN, 1> in_queue_;
  AscendC::TQue<AscendC::TPosition::VECOUT, 1> out_queue_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> scratch_[2];
  AscendC::TBuf<AscendC::TPosition::VECCALC> levels_;
  GlobalBytes src_;
  GlobalBytes dst_;
  int64_t src_strides_[kMostTileAxes];
  int64_t dst_strides_[kMostTileAxes];
  LevelCounter counter_;
  Bytes input_;
  Tile data_;  // The result of the latest step.
  TileShape shape_;
};

template <typename Map>
__aicore__ inline void RunFold(GM_ADDR src, GM_ADDR dst, const FoldTiling<Map>& tiling) {
  AscendC::TPipe pipe;
  const KeepNonFinite keep;
  FoldKernel<Map>(pipe, src, dst, tiling).Run(AscendC::GetBlockIdx(), AscendC::GetBlockNum());
}

}  // namespace ascops
