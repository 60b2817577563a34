// Transposes a float32 tile.
#pragma once

#include "op_kernel/tile/shape.h"
#include "op_kernel/tile/tile.h"

namespace ascops {

// Both buffers hold whole 16 x 16 squares; what lies beyond the tile is moved along unread.
__aicore__ inline void Transpose(const Floats& dst, const Floats& src, uint32_t rows,
                                 uint32_t columns) {
  const uint32_t src_pitch = RoundUp(columns, kTransposeRows);
  const uint32_t dst_pitch = RoundUp(rows, kTransposeRows);
  const uint32_t row_groups = dst_pitch / kTransposeRows;
  const uint32_t column_groups = CeilDiv(columns, kBlockFloats);
  // The instruction repeats along whichever side has more groups.
  const bool across = column_groups >= row_groups;
  const uint32_t repeats = across ? column_groups : row_groups;
  const uint32_t passes = across ? row_groups : column_groups;
  const auto src_step = static_cast<uint16_t>(across ? 1 : 2 * src_pitch);
  const auto dst_step = static_cast<uint16_t>(across ? dst_pitch : 2);
  const auto src_address = (uint64_t)src.GetPhyAddr();
  const auto dst_address = (uint64_t)dst.GetPhyAddr();
  for (uint32_t pass = 0; pass < passes; ++pass) {
    for (uint32_t done = 0; done < repeats; done += kMostRepeats) {
      const uint64_t row = (across ? pass : done) * kTransposeRows;
      const uint64_t column = (across ? done : pass) * kBlockFloats;
      uint64_t from[kTransposeRows];
      uint64_t to[kTransposeRows];
      from[0] = src_address + (row * src_pitch + column) * sizeof(float);
      to[0] = dst_address + (column * dst_pitch + row) * sizeof(float);
      for (uint64_t i = 1; i < kTransposeRows; ++i) {
        from[i] = from[0] + i * src_pitch * sizeof(float);
        to[i] = to[0] + i / 2 * dst_pitch * sizeof(float) + i % 2 * kBlockBytes;
      }
      const auto count = static_cast<uint8_t>(Min(repeats - done, kMostRepeats));
      // With one repeat, the chip adds the strides before it starts.
      const uint16_t zero = 0;
      AscendC::TransDataTo5HD<float>(
          to, from,
          AscendC::TransDataTo5HDParams{false, false, count, count == 1 ? zero : dst_step,
                                        count == 1 ? zero : src_step});
    }
  }
  AscendC::PipeBarrier<PIPE_V>();
}

}  // namespace ascops
