// The plans for a max-pool gradient. Each tile of the output starts at zero in the UB, takes the
// gradients of the windows whose index falls inside it, and is stored once.
#pragma once

#include "op_kernel/pool/max_pool_tiles.h"

namespace ascops::maxpool {

// Chains of additions no longer than this meet the accuracy rule. Longer ones are compensated.
constexpr int64_t kMostPlainTerms = 225;

// On the 950 and the CPU, SIMT threads scatter the gradients.
struct SimtScatterTiling {
  enum class Summing : uint8_t {
    kNone,         // No two windows share a cell.
    kInOutput,     // Of float32.
    kRoundedOnce,  // Float32 sums, converted when the tile is done.
    kRoundedEach,  // For few windows: each new sum is converted at once.
    kCompensated,
  };

  MaxPoolTiles tiles;
  BoxLayout grads;
  BoxLayout indices;
  BoxLayout out;
  // Windows this far apart share no cell, so each colour is a round of its own. With 0, one thread
  // takes all the windows along the axis, in order.
  uint32_t colours[kSpatialAxes];
  uint32_t ub_bytes;
  uint32_t sum_words;
  uint32_t sum_mask;  // For kRoundedEach. A lone thread uses the same sums for plane after plane.
  uint16_t threads;
  uint8_t buffers;  // In each queue.
  Summing summing;
  bool linear;  // A cell's place in the tile is a multiple of its index.
};

// Colour c of the cell x is the window (x * factor + term - c * shift) / divisor.
struct Colouring {
  ASCOPS_INLINE ASCOPS_SHARED explicit Colouring(const PoolAxis& axis)
      : factor(axis.adaptive() ? axis.windows : 1),
        term(axis.adaptive() ? axis.windows - 1 : axis.even.pad_front),
        divisor(axis.adaptive() ? axis.cells : axis.even.stride),
        shift(Max(divisor, axis.dilation)) {}

  int64_t factor, term, divisor, shift;
};

// Behind a chunk on A2 lies a block of windows that match no cell.
ASCOPS_INLINE ASCOPS_SHARED uint32_t ChunkWords(const BoxLayout& layout) {
  return RoundUp(layout.elements, kBlockFloats);
}

constexpr uint32_t kMostRows = 64;  // Of windows over a piece, and of their taps inside it.

// For A2's methods that compare.
struct CompareTiling {
  uint32_t list_words;  // Of one offer, in whole repeats.
  uint32_t offsets;     // In each table.
  uint8_t colours[kSpatialAxes];
  uint8_t unit;  // Words that one offset gathers: one, or a block.
  uint8_t
      sources;  // With tables of their own: one, if gradients and indices have the same pitches.

  ASCOPS_SHARED uint32_t Colours() const {
    return colours[kDepth] * colours[kHeight] * colours[kWidth];
  }
  ASCOPS_SHARED uint32_t TableWords() const { return sources * Colours() * offsets; }
  ASCOPS_SHARED uint32_t BitWords() const { return list_words / 32; }
};

struct MemBaseGradTiling {
  enum class Method : uint8_t { kCells, kLines, kScalar };

  MaxPoolTiles tiles;
  BoxLayout grads;
  BoxLayout indices;
  BoxLayout out;
  uint32_t piece[2];  // The depths and rows of a tile that are summed and stored at once.
  uint32_t scratch_words;
  CompareTiling compare;
  Method method;
  uint8_t out_buffers;
  bool compensates;
  bool linear;  // As in SimtScatterTiling.

  ASCOPS_SHARED uint32_t Line() const { return out.VectorPitch(kHeight); }
  // Rows that lie evenly apart can be added in strips: one repeat of each in an instruction.
  // Returns how many a line has, or kMostRows if that cannot be done.
  ASCOPS_SHARED uint32_t Strips() const {
    const int64_t stride = tiles.axes[kHeight].even.stride;
    const bool can = stride > 1 && stride <= UINT8_MAX * kBlockFloats / Line();
    return can ? CeilDiv(Line(), kRepeatFloats) : kMostRows;
  }
  ASCOPS_SHARED uint32_t SumWords() const {
    return RoundUp(out.elements, kRepeatFloats) * (compensates ? 2 : 1);
  }
};

}  // namespace ascops::maxpool
