// Turns the transpose of a float32 tile into instructions.
#pragma once

#include "op_kernel/tile/shape.h"

namespace ascops {

// One TransDataTo5HD. Offsets and pitches count bytes, and steps count blocks.
struct TransposeOp {
  uint32_t src;
  uint32_t dst;
  uint32_t src_pitch;
  uint32_t dst_pitch;
  uint16_t src_step;
  uint16_t dst_step;
  uint8_t repeats;
};

// Calls sink.Take(op) for each instruction. Both buffers hold whole 16 x 16 squares; what lies
// beyond the tile is moved along unread.
template <typename Sink>
ASCOPS_SHARED void LowerTranspose(uint32_t rows, uint32_t columns, Sink& sink) {
  constexpr uint32_t kSize = sizeof(float);
  const uint32_t src_pitch = RoundUp(columns, kTransposeRows);
  const uint32_t dst_pitch = RoundUp(rows, kTransposeRows);
  const uint32_t row_groups = dst_pitch / kTransposeRows;
  const uint32_t column_groups = CeilDiv(columns, kBlockFloats);
  // The instruction repeats along whichever side has more groups.
  const bool across = column_groups >= row_groups;
  const uint32_t repeats = across ? column_groups : row_groups;
  TransposeOp op = {0, 0, src_pitch * kSize, dst_pitch * kSize, 0, 0, 0};
  for (uint32_t done = 0; done < repeats; done += kMostRepeats) {
    op.repeats = static_cast<uint8_t>(Min(repeats - done, kMostRepeats));
    // With one repeat, the chip adds the strides before it starts.
    op.src_step = static_cast<uint16_t>(op.repeats == 1 ? 0 : (across ? 1 : 2 * src_pitch));
    op.dst_step = static_cast<uint16_t>(op.repeats == 1 ? 0 : (across ? dst_pitch : 2));
    for (uint32_t pass = 0; pass < (across ? row_groups : column_groups); ++pass) {
      const uint32_t row = (across ? pass : done) * kTransposeRows;
      const uint32_t column = (across ? done : pass) * kBlockFloats;
      op.src = row * op.src_pitch + column * kSize;
      op.dst = column * op.dst_pitch + row * kSize;
      sink.Take(op);
    }
  }
}

}  // namespace ascops
