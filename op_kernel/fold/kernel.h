// The AI Core kernel of every fold: load a chunk, run the planned steps on it, store the tile.
#pragma once

#include "op_kernel/fold/ops.h"
#include "op_kernel/tile/copy.h"
#include "op_kernel/tile/math.h"
#include "op_kernel/tile/transpose.h"

namespace ascops {

template <typename Map>
class FoldKernel {
 public:
  using Op = FoldOp<VectorOp>;

  __aicore__ inline FoldKernel(AscendC::TPipe& pipe, GM_ADDR src, GM_ADDR dst,
                               const FoldProgram& program, const TiledAxis<Map>* axes)
      : program_(program),
        axes_(axes),
        src_size_(SizeOf(program.src_dtype)),
        dst_size_(SizeOf(program.dst_dtype)),
        counter_(program.buffers.levels) {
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
    stored_.rank = program.rank;
    stored_.split = program.split;
    stored_.row_alignment = program.steps[program.step_count - 1].row_alignment;
    stored_.transposed = program.stored_transposed;
    for (uint32_t axis = 0; axis < program.rank; ++axis) {
      src_strides_[axis] = axes[axis].src_stride;
      dst_strides_[axis] = axes[axis].dst_stride;
      patterns_[axis] = {INT64_MIN, 0};
      stored_.extents[axis] = 0;
    }
  }

  __aicore__ inline void Run(int64_t block, int64_t blocks) {
    const Range tiles = ShareOf(program_.tiles, block, blocks);
    TileWalk<Map> walk(axes_, program_.rank, tiles.begin, program_.identities, program_.fastest);
    // The vector unit's queue is short, so a load must be issued before the work that it overlaps.
    const bool loads_ahead = program_.buffers.queue_depth > 1;
    bool differs = Load(walk);
    for (int64_t tiles_left = tiles.size(); tiles_left > 0;) {
      if (differs) Enter(walk);
      const int64_t dst_offset = walk.DstOffset();
      last_chunk_ = program_.buffers.levels == 0 || !walk.NextChunk();
      if (last_chunk_ && --tiles_left > 0) walk.NextTile();
      At(Slot::kInput) = in_queue_.template DeQue<uint8_t>();
      if (tiles_left > 0 && loads_ahead) differs = Load(walk);
      next_lists_ = 0;
      list_ != nullptr ? Replay(list_, list_end_) : Record();
      if (last_chunk_) Store(dst_offset);
      if (tiles_left > 0 && !loads_ahead) differs = Load(walk);
    }
  }

  // For FoldLowering. A list that does not fit is run in parts.
  ASCOPS_INLINE __aicore__ void Add(const Op& op) {
    if (recorded_ == ops_ + kMostRecordedOps) {
      RunRecorded();
      recorded_ = ops_;
      list_ = nullptr;
    }
    *recorded_++ = op;
  }

  // For LevelCounter.
  __aicore__ inline void Add(uint32_t level, uint32_t from, bool accumulate) {
    const Accumulation& chunk = accumulating_->accumulation;
    const bool is_new = from == LevelCounter::kNewTerm;
    RowSum sum = RowSum::Flat(is_new ? chunk.run : chunk.level_elements, accumulate);
    if (is_new) sum.loops[RowSum::kLoops - 1] = chunk.rows;
    if (sum.Empty()) return;
    SumRows(Level(level), is_new ? Tile{At(accumulating_->src), chunk.dtype} : Level(from), sum);
  }

 private:
  ASCOPS_INLINE __aicore__ Bytes& At(Slot slot) { return slots_[static_cast<uint32_t>(slot)]; }

  // For a chunk that is unlike the last: finds its list among the planner's, if it is there.
  __aicore__ inline void Enter(const TileWalk<Map>& walk) {
    bool resized = false;
    for (uint32_t axis = 0; axis < program_.rank; ++axis) {
      chunk_.dst[axis] = walk.dst(axis);
      chunk_.src[axis] = walk.src(axis);
      const auto size = static_cast<uint32_t>(walk.dst(axis).size());
      resized |= size != stored_.extents[axis];
      stored_.extents[axis] = size;
    }
    if (resized) store_bursts_.Cut(stored_, dst_strides_, dst_size_);
    list_ = nullptr;
    if (program_.lists == 0) return;
    const ListKey key = ListKey::Of(program_, patterns_);
    list_end_ = reinterpret_cast<const Op*>(axes_ + program_.rank);
    for (uint32_t left = program_.lists; left > 0 && list_ == nullptr; --left) {
      const ListHeader& header = list_end_++->header;
      if (header.key == key) list_ = list_end_;
      list_end_ += header.ops;
    }
  }

  __attribute__((noinline)) __aicore__ void Record() {
    list_ = recorded_ = ops_;
    goes_on_ = true;
    FoldLowering<Map, VectorOp, FoldKernel>::Lower(program_, axes_, chunk_, *this);
    list_end_ = recorded_;
    RunRecorded();
  }
  __aicore__ inline void RunRecorded() {
    if (goes_on_) Replay(ops_, recorded_);
  }

  __attribute__((noinline)) __aicore__ void Replay(const Op* op, const Op* end) {
    for (; op != end; ++op) {
      if (op->waits) AscendC::PipeBarrier<PIPE_V>();
      if (op->kind == OpKind::kVector) {
        Issue(At(op->dst), At(op->src), op->vector);
      } else if (op->kind == OpKind::kTranspose) {
        if (next_lists_ == kKeptAddressLists) next_lists_ = 0;
        if (next_lists_ == used_lists_) lists_[used_lists_++].Forget();
        lists_[next_lists_++].Issue(At(op->dst), At(op->src), op->transpose);
      } else if (op->kind == OpKind::kFreeInput) {
        in_queue_.FreeTensor(At(Slot::kInput));
      } else if (op->kind == OpKind::kTakeOutput) {
        At(Slot::kOutput) = out_queue_.template AllocTensor<uint8_t>();
      } else if (op->kind == OpKind::kDivide) {
        Divide({At(op->dst), Dtype::kFloat32}, {At(op->src), Dtype::kFloat32}, op->count,
               static_cast<float>(program_.divisor));
      } else if (!Accumulate(*op)) {
        return;
      }
    }
  }

  // Returns false if the rest of the list must wait for the tile's last chunk.
  __aicore__ inline bool Accumulate(const Op& op) {
    accumulating_ = &op;
    counter_.Add(*this, last_chunk_);
    if (op.src == Slot::kInput) in_queue_.FreeTensor(At(Slot::kInput));
    return goes_on_ = last_chunk_;
  }

  // Returns whether the chunk needs other instructions than the last one.
  __aicore__ inline bool Load(TileWalk<Map>& walk) {
    bool differs = false;
    for (uint32_t axis = 0, moved = walk.TakeMovedAxes(); moved != 0; ++axis, moved >>= 1) {
      if ((moved & 1) == 0) continue;
      const Range dst = walk.dst(axis);
      const Range src = walk.src(axis);
      const Pattern pattern =
          walk.IsIdentity(axis) ? Pattern::Anywhere(dst, src) : axes_[axis].map.PatternOf(dst, src);
      if (pattern == patterns_[axis]) continue;
      patterns_[axis] = pattern;
      differs = true;
    }
    if (differs) {
      load_bursts_.Cut(program_.ChunkShape(axes_, walk.sources()), src_strides_, src_size_);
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

  __aicore__ inline void Store(int64_t offset) {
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
  const Op* accumulating_ = nullptr;
  // Of the latest load.
  Pattern patterns_[kMostTileAxes];
  TileBursts load_bursts_;
  // Of the chunk at hand.
  ChunkRanges chunk_;
  TileShape stored_;
  TileBursts store_bursts_;
  const Op* list_ = nullptr;  // Null if it must be recorded.
  const Op* list_end_ = nullptr;
  bool last_chunk_ = false;
  bool goes_on_ = true;
  Op* recorded_ = nullptr;  // The end of what is in ops_.
  uint32_t next_lists_ = 0;
  uint32_t used_lists_ = 0;
  Op ops_[kMostRecordedOps];
  AddressLists lists_[kKeptAddressLists];
};

// Each size of arguments has its own entry point, and they share this.
template <typename Map>
__attribute__((noinline)) __aicore__ void RunFold(GM_ADDR src, GM_ADDR dst,
                                                  const FoldProgram& program,
                                                  const uint8_t* payload) {
  AscendC::TPipe pipe;
  const KeepNonFinite keep;
  FoldKernel<Map>(pipe, src, dst, program, reinterpret_cast<const TiledAxis<Map>*>(payload))
      .Run(AscendC::GetBlockIdx(), AscendC::GetBlockNum());
}

}  // namespace ascops
