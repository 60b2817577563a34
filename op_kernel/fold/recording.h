// The vector unit's work on one chunk, as a list that can be run again.
//
// Working a step out costs the scalar unit far more than issuing its instructions, and most chunks
// are like the last. So the instructions are recorded as they are issued, and then replayed.
#pragma once

#include "op_kernel/fold/step_sums.h"
#include "op_kernel/tile/math.h"
#include "op_kernel/tile/transpose.h"

namespace ascops {

// The local tensors that steps read and write.
enum class Slot : uint8_t { kInput, kOutput, kScratch0, kScratch1, kTotal };
constexpr uint32_t kSlots = 5;

struct FoldOp {
  enum class Kind : uint8_t { kVector, kTranspose, kDivide, kAccumulate, kFreeInput, kTakeOutput };

  Kind kind;
  bool waits;  // For the steps before its own.
  Slot dst;
  Slot src;
  Dtype dst_dtype;
  Dtype src_dtype;
  uint8_t lists;  // Which address lists a transpose has.
  union {
    VectorOp vector;
    TransposeOp transpose;
    uint32_t count;
  };

  __aicore__ inline FoldOp() {}  // NOLINT(modernize-use-equals-default): leaves it unset.
};

// Runner has Run(const FoldOp&), which returns false if the rest must wait for the tile's last
// chunk, and RunOnce, which is the same but not inlined.
template <typename Map, typename Runner>
class FoldRecording {
 public:
  __aicore__ inline FoldRecording(const FoldProgram& program, const TiledAxis<Map>* axes,
                                  Runner& runner)
      : program_(program), axes_(axes), runner_(runner) {}

  // Whether the list is whole, as far as it has come.
  __aicore__ inline bool replays() const { return replays_; }
  __aicore__ inline bool IsFinished() const { return step_ == program_.step_count; }
  __aicore__ inline const TileShape& shape() const { return shape_; }  // After the steps so far.
  __aicore__ inline const RowSum& chunk_sum() const { return chunk_sum_; }
  __aicore__ inline uint32_t level_elements() const { return level_elements_; }
  __aicore__ inline AddressLists& lists(uint32_t index) { return lists_[index]; }

  __aicore__ inline void Start(const TileWalk<Map>& walk, const TileShape& loaded) {
    for (uint32_t axis = 0; axis < program_.rank; ++axis) {
      dst_ranges_[axis] = walk.dst(axis);
      src_ranges_[axis] = walk.src(axis);
    }
    shape_ = loaded;
    step_ = op_count_ = list_count_ = 0;
    replays_ = true;
    next_.dst = Slot::kInput;
    next_.dst_dtype = program_.src_dtype;
  }

  // Replays what there is, and works out the steps that remain.
  ASCOPS_INLINE __aicore__ void Run() {
    for (const FoldOp *op = ops_, *end = ops_ + op_count_; op != end; ++op) {
      if (!runner_.Run(*op)) return;
    }
    while (!IsFinished() && AddStep(program_.steps[step_++])) {
    }
  }

  // For LowerSum and LowerTranspose.
  __aicore__ inline void Take(const VectorOp& op) {
    next_.vector = op;
    Add(FoldOp::Kind::kVector);
  }
  __aicore__ inline void Take(const TransposeOp& op) {
    if (list_count_ == kMostRecordedTransposes) {
      replays_ = false;
      list_count_ = 0;
    }
    next_.transpose = op;
    lists_[next_.lists = static_cast<uint8_t>(list_count_++)].Forget();
    Add(FoldOp::Kind::kTranspose);
  }

 private:
  __aicore__ inline bool AddStep(const FoldStep& step) {
    const Range dst = dst_ranges_[step.axis];
    const Range src = src_ranges_[step.axis];
    if (step.skippable && axes_[step.axis].map.Copies(dst, src)) return true;
    next_.src = next_.dst;
    next_.src_dtype = next_.dst_dtype;
    next_.dst = IsFinished() ? Slot::kOutput
                             : (next_.src == Slot::kScratch0 ? Slot::kScratch1 : Slot::kScratch0);
    next_.dst_dtype = step.dtype;
    next_.waits = false;
    if (IsFinished()) Add(FoldOp::Kind::kTakeOutput);
    next_.waits = true;
    if (step.kind == StepKind::kAccumulate) {
      chunk_sum_ = CopyOf(shape_, step.row_alignment);
      shape_.row_alignment = step.row_alignment;
      level_elements_ = shape_.Elements();
      next_.dst = Slot::kTotal;
      return Add(FoldOp::Kind::kAccumulate);
    }
    if (step.IsAlongAxis()) {
      StepSums<Map> sums(step, axes_[step.axis], dst, src, shape_);
      for (RowSum sum; sums.Next(sum);) LowerSum(sum, next_.dst_dtype, next_.src_dtype, *this);
    } else if (step.kind == StepKind::kTranspose) {
      LowerTranspose(shape_.Rows(), shape_.Columns(), *this);
      Reshape(shape_, step, 0);
    } else if (step.kind == StepKind::kDivide) {
      next_.count = shape_.Elements();
      Add(FoldOp::Kind::kDivide);
    } else {
      RowSum copy = CopyOf(shape_, step.row_alignment);
      if (step.kind == StepKind::kMultiply) copy.factor = program_.factor;
      shape_.row_alignment = step.row_alignment;
      if (!copy.Empty()) LowerSum(copy, next_.dst_dtype, next_.src_dtype, *this);
    }
    if (next_.src == Slot::kInput) Add(FoldOp::Kind::kFreeInput);
    return true;
  }

  __aicore__ inline bool Add(FoldOp::Kind kind) {
    next_.kind = kind;
    if (op_count_ == kMostRecordedOps) {
      replays_ = false;
    } else {
      ops_[op_count_++] = next_;
    }
    const bool goes_on = runner_.RunOnce(next_);
    next_.waits = false;
    return goes_on;
  }

  const FoldProgram& program_;
  const TiledAxis<Map>* axes_;
  Runner& runner_;
  uint32_t step_ = 0;
  uint32_t op_count_ = 0;
  uint32_t list_count_ = 0;
  uint32_t level_elements_ = 0;
  bool replays_ = false;
  FoldOp next_;
  TileShape shape_;
  RowSum chunk_sum_;  // Takes a chunk's result to the lowest level.
  Range dst_ranges_[kMostTileAxes];
  Range src_ranges_[kMostTileAxes];
  FoldOp ops_[kMostRecordedOps];
  AddressLists lists_[kMostRecordedTransposes];
};

}  // namespace ascops
