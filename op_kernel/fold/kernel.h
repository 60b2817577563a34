// The AI Core kernel of every fold: load a chunk, run the planned steps on it, store the tile.
#pragma once

#include "op_kernel/fold/recording.h"
#include "op_kernel/tile/copy.h"

namespace ascops {

template <typename Map>
class FoldKernel {
 public:
  template <uint32_t kAxes>
  __aicore__ inline FoldKernel(AscendC::TPipe& pipe, GM_ADDR src, GM_ADDR dst,
                               const FoldTiling<Map, kAxes>& tiling)
      : FoldKernel(pipe, src, dst, tiling.program, tiling.axes) {}

  __aicore__ inline FoldKernel(AscendC::TPipe& pipe, GM_ADDR src, GM_ADDR dst,
                               const FoldProgram& program, const TiledAxis<Map>* axes)
      : program_(program),
        axes_(axes),
        src_size_(SizeOf(program.src_dtype)),
        dst_size_(SizeOf(program.dst_dtype)),
        counter_(program.buffers.levels),
        recording_(program, axes, *this) {
    const FoldBuffers& buffers = program.buffers;
    pipe.InitBuffer(in_queue_, static_cast<uint8_t>(buffers.queue_depth), buffers.in_bytes);
    pipe.InitBuffer(out_queue_, static_cast<uint8_t>(buffers.queue_depth), buffers.out_bytes);
    const uint32_t levels = buffers.scratch_bytes[0] + buffers.scratch_bytes[1];
    const uint32_t total = levels + (Max(buffers.levels, 1U) - 1) * buffers.level_bytes;
    pipe.InitBuffer(scratch_, total + buffers.level_bytes);
    const Bytes scratch = scratch_.template Get<uint8_t>();
    At(Slot::kScratch0) = scratch;
    if (buffers.scratch_bytes[1] > 0) At(Slot::kScratch1) = scratch[buffers.scratch_bytes[0]];
    if (buffers.levels > 0) {
      levels_ = scratch[levels];
      At(Slot::kTotal) = scratch[total];
    }
    src_.SetGlobalBuffer(src, program.src_bytes);
    dst_.SetGlobalBuffer(dst, program.dst_bytes);
    for (uint32_t axis = 0; axis < program.rank; ++axis) {
      src_strides_[axis] = axes[axis].src_stride;
      dst_strides_[axis] = axes[axis].dst_stride;
      patterns_[axis] = {INT64_MIN, 0};
    }
  }

  __aicore__ inline void Run(int64_t block, int64_t blocks) {
    const Range tiles = ShareOf(program_.tiles, block, blocks);
    TileWalk<Map> walk(axes_, program_.rank, tiles.begin, program_.identities);
    // The vector unit's queue is short, so a load must be issued before the work that it overlaps.
    const bool loads_ahead = program_.buffers.queue_depth > 1;
    bool differs = Load(walk);
    for (int64_t tiles_left = tiles.size(); tiles_left > 0;) {
      if (differs || !recording_.replays()) recording_.Start(walk, loaded_);
      const bool stores_differ = !recording_.IsFinished();
      const int64_t dst_offset = walk.DstOffset();
      last_chunk_ = program_.buffers.levels == 0 || !walk.NextChunk();
      if (last_chunk_ && --tiles_left > 0) walk.NextTile();
      At(Slot::kInput) = in_queue_.template DeQue<uint8_t>();
      if (tiles_left > 0 && loads_ahead) differs = Load(walk);
      recording_.Run();
      if (last_chunk_) Store(dst_offset, stores_differ);
      if (tiles_left > 0 && !loads_ahead) differs = Load(walk);
    }
  }

  // For FoldRecording.
  ASCOPS_INLINE __aicore__ bool Run(const FoldOp& op) {
    if (op.waits) AscendC::PipeBarrier<PIPE_V>();
    if (op.kind == FoldOp::Kind::kVector) {
      Issue(At(op.dst), At(op.src), op.vector);
    } else if (op.kind == FoldOp::Kind::kTranspose) {
      recording_.lists(op.lists).Issue(At(op.dst), At(op.src), op.transpose);
    } else if (op.kind == FoldOp::Kind::kTakeOutput) {
      At(Slot::kOutput) = out_queue_.template AllocTensor<uint8_t>();
    } else if (op.kind == FoldOp::Kind::kFreeInput) {
      in_queue_.FreeTensor(At(Slot::kInput));
    } else if (op.kind == FoldOp::Kind::kDivide) {
      Divide({At(op.dst), op.dst_dtype}, {At(op.src), op.src_dtype}, op.count,
             static_cast<float>(program_.divisor));
    } else {
      chunk_ = {At(op.src), op.src_dtype};
      counter_.Add(*this, last_chunk_);
      if (op.src == Slot::kInput) in_queue_.FreeTensor(At(Slot::kInput));
      return last_chunk_;
    }
    return true;
  }
  __attribute__((noinline)) __aicore__ bool RunOnce(const FoldOp& op) { return Run(op); }

  // For LevelCounter.
  __aicore__ inline void Add(uint32_t level, uint32_t from, bool accumulate) {
    const bool is_new = from == LevelCounter::kNewTerm;
    RowSum sum = is_new ? recording_.chunk_sum() : RowSum::Flat(recording_.level_elements());
    sum.accumulate = accumulate;
    if (!sum.Empty()) SumRows(Level(level), is_new ? chunk_ : Level(from), sum);
  }

 private:
  ASCOPS_INLINE __aicore__ Bytes& At(Slot slot) { return slots_[static_cast<uint32_t>(slot)]; }

  // Returns whether the chunk needs other instructions than the last one.
  __aicore__ inline bool Load(TileWalk<Map>& walk) {
    bool differs = false;
    for (uint32_t axis = 0, moved = walk.TakeMovedAxes(); moved != 0; ++axis, moved >>= 1) {
      if ((moved & 1) == 0) continue;
      const Range dst = walk.dst(axis);
      const Range src = walk.src(axis);
      const Pattern pattern =
          walk.IsIdentity(axis) ? Pattern::Anywhere(dst, src) : axes_[axis].map.PatternOf(dst, src);
      if (pattern.dst == patterns_[axis].dst && pattern.src == patterns_[axis].src) continue;
      patterns_[axis] = pattern;
      differs = true;
    }
    if (differs) {
      loaded_ = program_.ChunkShape(axes_, walk);
      load_bursts_.Cut(loaded_, src_strides_, src_size_);
      // The last row's gap may lie outside the tensor.
      const uint32_t last = program_.rank - 1;
      if (program_.last_pitch != 0)
        load_bursts_.Trim((program_.last_pitch - walk.src(last).size()) * src_size_);
    }
    const Bytes input = in_queue_.template AllocTensor<uint8_t>();
    CopyTile<true>(input, src_[walk.SrcOffset() * src_size_], load_bursts_);
    in_queue_.EnQue(input);
    return differs;
  }

  __aicore__ inline void Store(int64_t offset, bool differs) {
    if (differs) store_bursts_.Cut(recording_.shape(), dst_strides_, dst_size_);
    out_queue_.EnQue(At(Slot::kOutput));
    Bytes output = out_queue_.template DeQue<uint8_t>();
    CopyTile<false>(output, dst_[offset * dst_size_], store_bursts_);
    out_queue_.FreeTensor(output);
  }

  __aicore__ inline Tile Level(uint32_t level) {
    return {levels_[level * program_.buffers.level_bytes], Dtype::kFloat32};
  }

  const FoldProgram& program_;
  const TiledAxis<Map>* axes_;
  uint32_t src_size_;  // Of an element.
  uint32_t dst_size_;
  AscendC::TQue<AscendC::TPosition::VECIN, 1> in_queue_;
  AscendC::TQue<AscendC::TPosition::VECOUT, 1> out_queue_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> scratch_;
  Bytes slots_[kSlots];
  Bytes levels_;
  GlobalBytes src_;
  GlobalBytes dst_;
  int64_t src_strides_[kMostTileAxes];
  int64_t dst_strides_[kMostTileAxes];
  LevelCounter counter_;
  Tile chunk_;  // What goes into the lowest level.
  bool last_chunk_ = false;
  // Of the latest load.
  Pattern patterns_[kMostTileAxes];
  TileShape loaded_;
  TileBursts load_bursts_;
  TileBursts store_bursts_;
  FoldRecording<Map, FoldKernel> recording_;
};

template <typename Map>
__aicore__ inline void RunFold(GM_ADDR src, GM_ADDR dst, const FoldProgram& program,
                               const TiledAxis<Map>* axes) {
  AscendC::TPipe pipe;
  const KeepNonFinite keep;
  FoldKernel<Map>(pipe, src, dst, program, axes)
      .Run(AscendC::GetBlockIdx(), AscendC::GetBlockNum());
}

}  // namespace ascops
