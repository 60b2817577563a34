// The plan for copies that change the order of a tensor's axes, and may add some of them up.
#pragma once

#include "op_kernel/common/basics.h"

namespace ascops {

constexpr uint32_t kMostRepackAxes = 8;
constexpr uint32_t kMostRepacks = 3;  // In one launch.

// The arrays of two are for the source and then the result.
struct RepackAxis {
  int64_t size;
  int64_t strides[2];  // A summed axis has 0 in the result, and lies whole in each tile.
  uint32_t tile;
  uint16_t local[2];  // Its strides in the UB.
};

// How a tile moves between GM and the UB. An axis is named by its bit.
struct RepackMove {
  uint8_t burst;  // The axes that lie packed in GM.
  uint8_t along;  // The one that an instruction repeats along, if any.
  uint8_t loops;  // Those that take an instruction for each position.
};

enum class Reordering : uint8_t { kNone, kTranspose, kGather };

struct Repack {
  RepackAxis axes[kMostRepackAxes];  // In the result's order in the UB, from the outermost.
  int64_t tiles;
  uint32_t elements[2];  // Of one term of a tile, with its padding.
  uint32_t terms;        // They follow one another in the UB. Without any, the result is zeros.
  uint32_t blocks;
  RepackMove moves[2];
  Dtype dtypes[2];
  uint8_t rank;
  Reordering reordering;
  // To transpose, the source's tile is matrices of this size. Both are multiples of 16.
  uint16_t rows;
  uint16_t columns;

  // A register load may run past the end of what it converts.
  ASCOPS_SHARED uint32_t QueueBytes(uint32_t side) const {
    return (side == 0 ? terms : 1) * elements[side] * SizeOf(dtypes[side]) + kRepeatBytes;
  }
  ASCOPS_SHARED uint32_t WideBytes() const {
    return 4 * Max(terms * elements[0], elements[1]) + kRepeatBytes;
  }
  ASCOPS_SHARED uint32_t ReorderedBytes() const { return 4 * elements[1] + kRepeatBytes; }
  ASCOPS_SHARED uint32_t TableBytes() const {
    return reordering == Reordering::kGather ? ReorderedBytes() : kBlockBytes;
  }
  ASCOPS_SHARED uint32_t TotalBytes() const {
    return 2 * (QueueBytes(0) + QueueBytes(1)) + WideBytes() + ReorderedBytes() + TableBytes();
  }
};

// Each copy has its own cores.
struct RepackTiling {
  Repack copies[kMostRepacks];
};

}  // namespace ascops
