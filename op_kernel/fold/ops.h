// The vector unit's work on one chunk, as a list that can be run again.
//
// Working a step out costs the scalar unit far more than issuing its instructions, and most chunks
// are like the last. So lists are made once: by the planner where a fold has only a few, and
// otherwise by each core.
#pragma once

#include "op_kernel/fold/step_sums.h"
#include "op_kernel/tile/transpose_lowering.h"

namespace ascops {

// The local tensors that steps read and write.
enum class Slot : uint8_t { kInput, kOutput, kScratch0, kScratch1, kTotal };
constexpr uint32_t kSlots = 5;

enum class OpKind : uint8_t {
  kVector,
  kTranspose,
  kFreeInput,
  kTakeOutput,
  kDivide,
  kAccumulate,
  kHeader,  // Stands before each of the planner's lists.
};

// The patterns of a chunk along FoldProgram::keyed_axes.
struct ListKey {
  int32_t words[2 * kKeyedAxes];

  ASCOPS_SHARED static ListKey Of(const FoldProgram& program, const Pattern* patterns) {
    ListKey key;
    for (uint32_t i = 0; i < kKeyedAxes; ++i) {
      key.words[i] = static_cast<int32_t>(patterns[program.keyed_axes[i]].dst);
      key.words[kKeyedAxes + i] = static_cast<int32_t>(patterns[program.keyed_axes[i]].src);
    }
    return key;
  }
  ASCOPS_INLINE ASCOPS_SHARED bool operator==(const ListKey& other) const {
    for (uint32_t i = 0; i < 2 * kKeyedAxes; ++i) {
      if (words[i] != other.words[i]) return false;
    }
    return true;
  }
};

struct ListHeader {
  ListKey key;
  uint32_t ops;
};

// Takes a chunk's result to the lowest level.
struct Accumulation {
  Loop rows;
  uint32_t run;
  uint32_t level_elements;
  Dtype dtype;
};

template <typename VectorOp>
struct FoldOp {
  OpKind kind;
  bool waits;  // For the ops before it.
  Slot dst;
  Slot src;
  union {
    VectorOp vector;
    TransposeOp transpose;
    Accumulation accumulation;
    ListHeader header;
    uint32_t count;
  };
};

// Where a chunk lies along each axis.
struct ChunkRanges {
  Range dst[kMostTileAxes];
  Range src[kMostTileAxes];
};

// Calls list.Add(op) for each op of a chunk.
template <typename Map, typename VectorOp, typename List>
class FoldLowering {
 public:
  ASCOPS_SHARED static void Lower(const FoldProgram& program, const TiledAxis<Map>* axes,
                                  const ChunkRanges& chunk, List& list) {
    FoldLowering lowering(program, axes, chunk, list);
    for (uint32_t i = 0; i < program.step_count; ++i) {
      const FoldStep& step = program.steps[i];
      lowering.AddStep(step, axes[step.axis], chunk.dst[step.axis], chunk.src[step.axis],
                       i + 1 == program.step_count);
    }
  }

  // For VectorOp::Lower and LowerTranspose.
  ASCOPS_INLINE ASCOPS_SHARED void Take(const VectorOp& op, bool waits) {
    next_.vector = op;
    next_.waits |= waits;
    Add(OpKind::kVector);
  }
  ASCOPS_INLINE ASCOPS_SHARED void Take(const TransposeOp& op) {
    next_.transpose = op;
    Add(OpKind::kTranspose);
  }

 private:
  ASCOPS_SHARED FoldLowering(const FoldProgram& program, const TiledAxis<Map>* axes,
                             const ChunkRanges& chunk, List& list)
      : list_(list),
        shape_(program.ChunkShape(axes, chunk.src)),
        dtype_(program.src_dtype),
        factor_(program.factor) {
    next_.dst = Slot::kInput;
  }

  ASCOPS_SHARED void AddStep(const FoldStep& step, const TiledAxis<Map>& axis, Range dst, Range src,
                             bool last) {
    if (step.skippable && axis.map.Copies(dst, src)) return;
    const Dtype from = dtype_;
    dtype_ = step.dtype;
    next_.src = next_.dst;
    next_.dst =
        last ? Slot::kOutput : (next_.src == Slot::kScratch0 ? Slot::kScratch1 : Slot::kScratch0);
    if (last) Add(OpKind::kTakeOutput);
    next_.waits = true;
    if (step.IsAlongAxis()) {
      StepSums<Map> sums(step, axis, dst, src, shape_);
      for (RowSum sum; sums.Next(sum);) VectorOp::Lower(sum, dtype_, from, *this);
    } else if (step.kind == StepKind::kTranspose) {
      LowerTranspose(shape_.Rows(), shape_.Columns(), *this);
      Reshape(shape_, step, 0);
    } else if (step.kind == StepKind::kDivide) {
      next_.count = shape_.Elements();
      Add(OpKind::kDivide);
    } else {
      RowSum copy = CopyOf(shape_, step.row_alignment);
      shape_.row_alignment = step.row_alignment;
      if (step.kind == StepKind::kAccumulate) {
        next_.dst = Slot::kTotal;
        next_.accumulation = {copy.loops[RowSum::kLoops - 1], copy.run, shape_.Elements(), from};
        return Add(OpKind::kAccumulate);
      }
      if (step.kind == StepKind::kMultiply) copy.factor = factor_;
      if (!copy.Empty()) VectorOp::Lower(copy, dtype_, from, *this);
    }
    if (next_.src == Slot::kInput) Add(OpKind::kFreeInput);
  }

  ASCOPS_INLINE ASCOPS_SHARED void Add(OpKind kind) {
    next_.kind = kind;
    list_.Add(next_);
    next_.waits = false;
  }

  List& list_;
  TileShape shape_;
  Dtype dtype_;  // Of the latest step's result.
  float factor_;
  FoldOp<VectorOp> next_{};
};

}  // namespace ascops
