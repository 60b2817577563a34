// A fold is a linear map that acts on each axis by itself: every output position is a sum of
// source positions. Means, average pools and the gradients of those and of padding are folds, and
// differ only in their Map, which says for one axis which sources each output takes:
//
//   int64_t src_size, dst_size;
//   Range Sources(Range dst) const;                     // All that these outputs need.
//   int64_t NextSource(Range dst, int64_t from) const;  // Skips a gap that they do not need.
//   bool Copies(Range dst, Range src) const;            // Whether the outputs are these sources.
//   Pattern PatternOf(Range dst, Range src) const;
//   class Cursor { Cursor(const Map&, Range dst, Range src); bool Next(Piece&); };
//
// And for the planner alone:
//
//   static constexpr bool kHasBins;              // Whether it may regroup an axis that is summed.
//   static Map Identity(int64_t size);
//   bool IsIdentity() const;
//   int64_t MostSources(int64_t outputs) const;  // For any tile of that many outputs.
//   int64_t MostTerms() const;                   // In the sum for one output.
//   bool Accumulates() const;                    // Whether any piece does.
//
// This file holds the plan that the host makes for a fold.
#pragma once

#include "op_kernel/common/level_counter.h"
#include "op_kernel/tile/walk.h"

namespace ascops {

// `count` groups of outputs along one axis. Each group is `width` neighbours that all take the
// sum of `taps` neighbouring sources. Positions count from the start of the tile. A cursor's
// pieces write every output before any piece accumulates, and on A2 only once.
struct Piece {
  int64_t dst;
  int64_t src;
  int64_t count;
  int64_t taps;
  int64_t dst_step = 1;
  int64_t src_step = 1;
  int64_t width = 1;
  int64_t divisor = 1;
  bool accumulate = false;
  int64_t tap_step = 1;

  // Neighbouring outputs whose sums start at neighbouring sources. With no taps, they are zeros.
  ASCOPS_SHARED static Piece Sums(int64_t dst, int64_t src, int64_t count, int64_t taps) {
    return {dst, src, count, taps};
  }
  // Neighbouring outputs to which one source each is added.
  ASCOPS_SHARED static Piece Added(int64_t dst, int64_t src, int64_t count, int64_t src_step) {
    Piece piece = Sums(dst, src, count, 1);
    piece.src_step = src_step;
    piece.accumulate = true;
    return piece;
  }
};

// Chunks with equal patterns have the same pieces.
struct Pattern {
  int64_t dst;  // A position, or a size negated.
  int64_t src;

  ASCOPS_INLINE ASCOPS_SHARED bool operator==(const Pattern& other) const {
    return dst == other.dst && src == other.src;
  }
  ASCOPS_INLINE ASCOPS_SHARED static Pattern Anywhere(Range dst, Range src) {
    return {-dst.size(), -src.size()};
  }
  ASCOPS_INLINE ASCOPS_SHARED static Pattern AnyChunk(Range dst, Range src) {
    return {dst.begin, -1 - src.size()};
  }
  ASCOPS_INLINE ASCOPS_SHARED static Pattern OnlyHere(Range dst, Range src) {
    return {dst.begin, src.begin};
  }
};

enum class StepKind : uint8_t {
  kConvert,
  kFold,         // Applies one axis's map.
  kFoldRows,     // The same for an axis that is the whole row: the sums become one packed row.
  kStridedSums,  // Shortens a summed axis to Keep() interleaved partial sums, to fill the lanes.
  kBlockSums,    // Shortens a summed axis to sums of Keep() neighbours, to stay accurate.
  kTranspose,    // Makes the columns rows, so that the axes in them can be folded as rows.
  kAccumulate,   // Adds up the tile's chunks. The steps before it run for each chunk.
  kDivide,
  kMultiply,
};

struct FoldStep {
  StepKind kind;
  Dtype dtype;            // Of its result.
  uint8_t row_alignment;  // Likewise.
  uint8_t axis;
  uint8_t keep_log2;
  bool skippable;  // The next step can take this one's input, if the map only copies.

  ASCOPS_SHARED bool IsAlongAxis() const {
    return kind >= StepKind::kFold && kind <= StepKind::kBlockSums;
  }
  ASCOPS_SHARED uint32_t Keep() const { return 1U << keep_log2; }
};

constexpr uint32_t kMostFoldSteps = 20;
// A chunk that takes more instructions than these is worked out anew each time.
constexpr uint32_t kMostRecordedOps = 128;
constexpr uint32_t kKeptAddressLists = 24;
constexpr uint32_t kKeyedAxes = 3;

// Every local buffer of the fold kernel. The planner fills it in, checks TotalBytes against the
// chip, and the kernel allocates exactly this.
struct FoldBuffers {
  uint32_t queue_depth;
  uint32_t in_bytes;
  uint32_t out_bytes;
  uint32_t scratch_bytes[2];  // Steps write to each in turn.
  uint32_t levels;
  uint32_t level_bytes;

  ASCOPS_SHARED uint64_t TotalBytes() const {
    return uint64_t{queue_depth} * (in_bytes + out_bytes) + scratch_bytes[0] + scratch_bytes[1] +
           uint64_t{levels} * level_bytes;
  }
};

// All of a plan but its axes. It is kept small, since every core reads it before it starts.
struct FoldProgram {
  int64_t tiles;
  int64_t divisor;
  uint64_t src_bytes;
  uint64_t dst_bytes;
  float factor;
  FoldBuffers buffers;
  // If not 0, each chunk is this long along the last axis, so that its rows adjoin. What lies
  // beyond its sources is loaded and left unused.
  uint16_t last_pitch;
  uint16_t identities;  // A bit for each axis, like the next.
  uint16_t fastest;     // As in TileWalk.
  uint16_t payload_bytes;
  uint8_t lists;                   // In the payload.
  uint8_t keyed_axes[kKeyedAxes];  // Along the others, every chunk has the same pattern.
  uint8_t rank;
  // How the DMA lays a chunk out, as in TileShape.
  uint8_t split;
  uint8_t row_alignment;
  bool transposed;
  bool stored_transposed;
  Dtype src_dtype;
  Dtype cast_dtype;  // Each source is rounded to this before it is added.
  Dtype dst_dtype;
  uint8_t step_count;
  FoldStep steps[kMostFoldSteps];

  template <typename Map>
  ASCOPS_SHARED TileShape ChunkShape(const TiledAxis<Map>* axes, const Range* src) const {
    TileShape shape = {{}, rank, split, row_alignment, transposed};
    for (uint32_t i = 0; i < rank; ++i) {
      const auto sources = static_cast<uint32_t>(src[i].size());
      shape.extents[i] = axes[i].src_stride == 0 ? Min(sources, 1U) : sources;
    }
    if (last_pitch != 0 && shape.extents[rank - 1] != 0) shape.extents[rank - 1] = last_pitch;
    return shape;
  }
};

template <typename Map>
struct FoldTiling {
  FoldProgram program;
  TiledAxis<Map> axes[kMostTileAxes];
};

// A core reads all of a kernel's arguments before it starts, so they come in several sizes.
constexpr uint32_t kPayloadBytes[] = {160, 288, 480, 736, 1120, 1632, 2400, 3488};
constexpr uint32_t kPayloadSizes = sizeof(kPayloadBytes) / sizeof(kPayloadBytes[0]);

// What the AI Core gets. The payload has the axes, and then the planner's lists of ops.
template <uint32_t kBytes = kPayloadBytes[kPayloadSizes - 1]>
struct FoldArguments {
  FoldProgram program;
  alignas(int64_t) uint8_t payload[kBytes];
};

}  // namespace ascops
