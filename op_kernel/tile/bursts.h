// Cuts a tile into DMA bursts. The kernel follows this and the planner prices it.
#pragma once

#include "op_kernel/tile/shape.h"

namespace ascops {

constexpr uint32_t kMostBursts = 4095;

struct BurstLoop {
  uint32_t count;
  uint32_t local_step;  // In bytes, like the next.
  int64_t global_step;
};

// The tile's rows must be contiguous in GM. One loop over them goes into the DMA instruction, and
// the caller runs the inner one of the rest. Next steps through the others, and back to the start.
class TileBursts {
 public:
  ASCOPS_SHARED TileBursts() {}  // NOLINT(modernize-use-equals-default): leaves the loops unset.
  ASCOPS_SHARED TileBursts(const TileShape& shape, const int64_t* strides, uint32_t element_bytes) {
    Cut(shape, strides, element_bytes);
  }

  ASCOPS_SHARED void Cut(const TileShape& shape, const int64_t* strides, uint32_t element_bytes) {
    const uint32_t columns = shape.Columns();
    bytes_ = columns * element_bytes;
    loop_count_ = 0;
    uint32_t local_step = RoundUp(columns, shape.row_alignment) * element_bytes;
    for (uint32_t axis = shape.rank; axis-- > 0;) {
      if (shape.InRow(axis) || shape.extents[axis] == 1) continue;
      Append({shape.extents[axis], local_step, strides[axis] * element_bytes});
      local_step *= shape.extents[axis];
    }
    if (local_step == 0) bytes_ = loop_count_ = 0;  // The tile is empty.
    along_ = {1, RoundUp(bytes_, kBlockBytes), bytes_};
    uint32_t chosen = loop_count_;
    for (uint32_t i = 0; i < loop_count_; ++i) {
      const int64_t gap = loops_[i].global_step - bytes_;
      if (gap < 0 || gap > UINT32_MAX || loops_[i].count <= along_.count) continue;
      along_ = loops_[chosen = i];
    }
    if (chosen < loop_count_) {
      for (--loop_count_; chosen < loop_count_; ++chosen) loops_[chosen] = loops_[chosen + 1];
    }
    if (loop_count_ == 0) loops_[0] = {1, 0, 0};
    Trim(0);
  }

  // Leaves out the end of each burst.
  ASCOPS_SHARED void Trim(int64_t bytes) {
    bytes_ -= Min(static_cast<uint32_t>(bytes), bytes_);
    global_gap_ = static_cast<uint32_t>(along_.global_step - bytes_);
    local_gap_ = (along_.local_step - RoundUp(bytes_, kBlockBytes)) / kBlockBytes;
    single_ = bytes_ > 0 && loop_count_ == 0 && along_.count <= kMostBursts;
  }

  ASCOPS_INLINE ASCOPS_SHARED uint32_t bytes() const { return bytes_; }
  ASCOPS_INLINE ASCOPS_SHARED bool single() const { return single_; }  // One instruction does it.
  ASCOPS_INLINE ASCOPS_SHARED uint32_t global_gap() const { return global_gap_; }
  ASCOPS_INLINE ASCOPS_SHARED uint32_t local_gap() const { return local_gap_; }  // In blocks.
  ASCOPS_INLINE ASCOPS_SHARED BurstLoop along() const { return along_; }
  ASCOPS_INLINE ASCOPS_SHARED BurstLoop inner() const { return loops_[0]; }
  ASCOPS_INLINE ASCOPS_SHARED uint32_t local_offset() const { return local_offset_; }
  ASCOPS_INLINE ASCOPS_SHARED int64_t global_offset() const { return global_offset_; }

  ASCOPS_SHARED uint32_t Passes() const {
    uint32_t passes = 1;
    for (uint32_t i = 0; i < loop_count_; ++i) passes *= loops_[i].count;
    return passes;
  }

  ASCOPS_INLINE ASCOPS_SHARED bool Next() {
    for (uint32_t i = 1; i < loop_count_; ++i) {
      const BurstLoop& loop = loops_[i];
      local_offset_ += loop.local_step;
      global_offset_ += loop.global_step;
      if (++positions_[i] < loop.count) return true;
      positions_[i] = 0;
      local_offset_ -= loop.count * loop.local_step;
      global_offset_ -= loop.count * loop.global_step;
    }
    return false;
  }

 private:
  // Rows that follow one another on both sides join into a longer burst or a longer loop.
  ASCOPS_SHARED void Append(const BurstLoop& loop) {
    if (loop_count_ == 0 && loop.local_step == bytes_ && loop.global_step == bytes_) {
      bytes_ *= loop.count;
    } else if (loop_count_ > 0 && loop.global_step == loops_[loop_count_ - 1].count *
                                                          loops_[loop_count_ - 1].global_step) {
      loops_[loop_count_ - 1].count *= loop.count;
    } else {
      positions_[loop_count_] = 0;
      loops_[loop_count_++] = loop;
    }
  }

  uint32_t bytes_;
  uint32_t global_gap_;
  uint32_t local_gap_;
  bool single_;
  BurstLoop along_;
  BurstLoop loops_[kMostTileAxes];  // Innermost first.
  uint32_t positions_[kMostTileAxes];
  uint32_t loop_count_ = 0;
  uint32_t local_offset_ = 0;
  int64_t global_offset_ = 0;
};

}  // namespace ascops
