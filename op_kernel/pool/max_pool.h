// The plan for a max pool with indices. A chunk is reduced one axis at a time, W first, which keeps
// PyTorch's order among ties. Each pass gathers its windows' taps by a table of offsets. The table
// repeats a window's last tap in the place of those that it lacks, so padding, dilation and
// adaptive windows need no code of their own.
#pragma once

#include "op_kernel/pool/max_pool_tiles.h"

namespace ascops::maxpool {

struct MaxPoolPass {
  uint32_t count;        // Of results, with padding. Words() is whole vectors.
  uint32_t depth_pitch;  // Of the results. Their other pitches are the output's.
  uint32_t table;        // Where its table starts, in words.
  // The taps are cut into groups, which go side by side so that instructions are long. There are
  // `taps` in each, and a power of two of them.
  uint16_t taps;
  uint16_t groups;
  uint8_t axis;
  uint8_t unit;  // Words that one offset gathers: one, or a block.

  ASCOPS_SHARED uint32_t Words() const { return groups * count; }
  ASCOPS_SHARED uint32_t Offsets() const { return Words() / unit; }  // For each tap.
};

struct MaxPoolTiling {
  static constexpr uint32_t kTableScratch = 4;  // Lists of a pass's Offsets().

  MaxPoolTiles tiles;
  BoxLayout input;
  BoxLayout values;
  BoxLayout indices;
  // Dilation can step over every cell of an axis. PyTorch then gives minus infinity, and the index
  // of a tap beyond the axis's end. This is what that adds to an index, or else 0.
  int64_t index_bias;
  MaxPoolPass passes[kSpatialAxes];
  uint32_t table_words;
  // The first pass reads each tap's place from here. If this is 0, a place is the tap's offset,
  // and becomes an index only once it has won. A short table is cheaper to convert beforehand.
  uint32_t index_table;
  uint32_t work_words[2];  // Each pass reads one of these buffers, and writes the other.
  uint32_t best_words;     // Of values and of indices, where a tile has several chunks.
  uint32_t bit_words;      // Of each of A2's two comparisons.
  uint16_t planes_beside;  // In the innermost axis of a chunk.
  uint8_t pass_count;
  uint8_t input_buffers;
  uint8_t index_axes;  // A bit for each axis at which a chunk's indices jump.
  bool long_indices;   // They need over 31 bits.
};

// For max_pool_direct.h. A tile has one chunk, and one position along kOtherPlanes.
struct DirectMaxPoolTiling {
  MaxPoolTiles tiles;
  BoxLayout input;
  BoxLayout values;
  BoxLayout indices;
  uint8_t buffers;  // For the input, and for the values.

  ASCOPS_SHARED uint32_t PlaceWords() const { return values.elements + kRepeatFloats; }
};

}  // namespace ascops::maxpool
