// A fold is a linear map that acts on each axis by itself: every output position is a sum of
// source positions. Means and the gradients of padding and average pooling are all folds, and
// differ only in their Map, which says for one axis which sources each output takes:
//
//   int64_t src_size, dst_size;
//   Range Sources(Range dst) const;                     // All that these outputs need.
//   int64_t NextSource(Range dst, int64_t from) const;  // Skips a gap that they do not need.
//   bool Copies(Range dst, Range src) const;            // Whether the outputs are these sources.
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
// This file holds the plan that the host makes for a fold, and the geometry that both sides share.
#pragma once

#include "op_kernel/common/level_counter.h"
#include "op_kernel/tile/row_sum.h"
#include "op_kernel/tile/walk.h"

namespace ascops {

// `count` groups of outputs along one axis. Each group is `width` neighbours that all take the
// sum of `taps` neighbouring sources. Positions count from the start of the tile. A cursor's
// pieces write every output once before any piece accumulates.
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

enum class StepKind : uint8_t {
  kConvert,
  kFold,         // Applies one axis's map.
  kFoldRows,     // The same for an axis that is the whole row: the sums become one packed row.
  kStridedSums,  // Shortens a summed axis to `keep` interleaved partial sums, to fill the lanes.
  kBlockSums,    // Shortens a summed axis to sums of `keep` neighbours, to stay accurate.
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
  bool skippable;  // The next step can take this one's input, if the map only copies.
  uint32_t keep;
};

constexpr uint32_t kMostFoldSteps = 2 * kMostTileAxes + 10;

// Every local buffer of the fold kernel. The planner fills it in, checks TotalBytes against the
// chip, and the kernel allocates exactly this.
struct FoldBuffers {
  uint32_t queue_depth;
  uint32_t in_bytes;
  uint32_t out_bytes;
  uint32_t scratch_count;
  uint32_t scratch_bytes;
  uint32_t levels;
  uint32_t level_bytes;

  ASCOPS_SHARED uint64_t TotalBytes() const {
    return uint64_t{queue_depth} * (in_bytes + out_bytes) +
           uint64_t{scratch_count} * scratch_bytes + uint64_t{levels} * level_bytes;
  }
};

template <typename Map>
struct FoldTiling {
  TiledAxis<Map> axes[kMostTileAxes];
  FoldStep steps[kMostFoldSteps];
  uint32_t step_count;
  TileShape loaded;        // The largest chunk, as the DMA brings it.
  uint32_t row_alignment;  // Of the tiles in between.
  FoldBuffers buffers;
  Dtype src_dtype;
  Dtype cast_dtype;  // Each source is rounded to this before it is added.
  Dtype dst_dtype;
  int64_t divisor;
  float factor;
  int64_t tiles;
  uint64_t src_bytes;
  uint64_t dst_bytes;
};

// Whether a step has nothing to do for this chunk.
template <typename Map>
ASCOPS_SHARED bool Skips(const FoldTiling<Map>& tiling, const FoldStep& step,
                         const TileWalk<Map>& walk) {
  return step.skippable &&
         tiling.axes[step.axis].map.Copies(walk.dst(step.axis), walk.src(step.axis));
}

// Changes a tile's shape as a step does. `outputs` is the tile's size along the step's axis.
ASCOPS_SHARED inline void Reshape(TileShape& shape, const FoldStep& step, uint32_t outputs) {
  uint32_t& extent = shape.extents[step.axis];
  shape.row_alignment = step.row_alignment;
  if (step.kind == StepKind::kFold || step.kind == StepKind::kFoldRows) extent = outputs;
  if (step.kind == StepKind::kStridedSums) extent = Min(extent, step.keep);
  if (step.kind == StepKind::kBlockSums) extent = CeilDiv(extent, step.keep);
  if (step.kind == StepKind::kFoldRows || step.kind == StepKind::kTranspose) {
    shape.transposed = !shape.transposed;
  }
}

// The row sum that copies a tile to one with another row_alignment, or adds it to one.
ASCOPS_SHARED inline RowSum CopyOf(const TileShape& from, uint32_t row_alignment,
                                   bool accumulate = false) {
  const uint32_t pitch = RoundUp(from.Columns(), row_alignment);
  if (pitch == from.Pitch()) return RowSum::Flat(from.Elements(), accumulate);
  RowSum sum = RowSum::Flat(from.Columns(), accumulate);
  sum.loops[RowSum::kLoops - 1] = {from.Rows(), static_cast<int32_t>(from.Pitch()),
                                   static_cast<int32_t>(pitch)};
  return sum;
}

// The row sums that carry out one step along an axis on one chunk.
template <typename Map>
class StepSums {
 public:
  // Leaves `shape` as the step will.
  ASCOPS_SHARED StepSums(const FoldTiling<Map>& tiling, const FoldStep& step,
                         const TileWalk<Map>& walk, TileShape& shape)
      : cursor_(tiling.axes[step.axis].map, walk.dst(step.axis), walk.src(step.axis)),
        step_(step),
        sources_(shape.extents[step.axis]) {
    const uint32_t axis = step.axis;
    const bool in_row = shape.InRow(axis);
    const uint32_t after = shape.After(axis);
    const uint32_t before = shape.Before(axis);
    const uint32_t rows = shape.Rows();
    const auto src_pitch = static_cast<int32_t>(shape.Pitch());
    Reshape(shape, step, static_cast<uint32_t>(walk.dst(axis).size()));
    outputs_ = shape.extents[axis];
    const auto dst_pitch =
        step.kind == StepKind::kFoldRows ? 1 : static_cast<int32_t>(shape.Pitch());
    const auto src_cell = static_cast<int32_t>(after) * (in_row ? 1 : src_pitch);
    src_cell_ = tiling.axes[axis].src_stride == 0 ? 0 : src_cell;
    dst_cell_ = static_cast<int32_t>(after) * (in_row ? 1 : dst_pitch);
    const Loop outer = {before, static_cast<int32_t>(sources_) * src_cell,
                        static_cast<int32_t>(outputs_) * dst_cell_};
    common_.width_step = dst_cell_;
    if (in_row) {
      common_.loops[0] = {rows, src_pitch, dst_pitch};
      common_.loops[1] = outer;
      common_.run = after;
    } else if (src_pitch == dst_pitch && shape.Rows() > 1) {
      common_.loops[1] = outer;
      common_.run = dst_cell_;  // Through the rows' padding, for longer runs.
    } else {
      common_.loops[0] = outer;
      common_.loops[2] = {after, src_pitch, dst_pitch};
      common_.run = shape.Columns();
      groups_ = 1;
    }
  }

  ASCOPS_SHARED bool Next(RowSum& sum) {
    Piece piece{};
    do {
      if (!(step_.keep != 0 ? NextPartialSums(piece) : cursor_.Next(piece))) return false;
      // Partial sums before this step leave fewer sources than the map counts on.
      if (src_cell_ != 0) piece.taps = Min<int64_t>(piece.taps, sources_);
      sum = common_;
      sum.src = static_cast<int32_t>(piece.src) * src_cell_;
      sum.dst = static_cast<int32_t>(piece.dst) * dst_cell_;
      const int32_t steps = piece.count > 1 ? 1 : 0;  // A lone group's step may be huge.
      sum.loops[groups_] = {static_cast<uint32_t>(piece.count),
                            static_cast<int32_t>(steps * piece.src_step) * src_cell_,
                            static_cast<int32_t>(steps * piece.dst_step) * dst_cell_};
      sum.taps = static_cast<uint32_t>(piece.taps);
      sum.tap_step = static_cast<int32_t>(piece.tap_step) * src_cell_;
      sum.width = static_cast<uint32_t>(piece.width);
      sum.divisor = piece.divisor;
      sum.accumulate = piece.accumulate;
    } while (sum.Empty());
    sum.Simplify();
    return true;
  }

 private:
  // First the whole rounds of strided sums, or the whole blocks; then the remainder.
  ASCOPS_SHARED bool NextPartialSums(Piece& piece) {
    if (outputs_ == 0 || stage_ == 2) return false;
    const bool rest = stage_++ == 1;
    const int64_t unit = step_.kind == StepKind::kStridedSums ? outputs_ : step_.keep;
    const int64_t whole = sources_ / unit;
    const int64_t left = sources_ % unit;
    if (step_.kind == StepKind::kStridedSums) {
      piece = rest ? Piece::Sums(0, whole * unit, left, 1) : Piece::Sums(0, 0, unit, whole);
      piece.accumulate = rest;
      piece.tap_step = unit;
    } else {
      piece = rest ? Piece::Sums(whole, whole * unit, outputs_ - whole, left)
                   : Piece::Sums(0, 0, whole, unit);
      piece.src_step = unit;
    }
    return true;
  }

  typename Map::Cursor cursor_;
  FoldStep step_;
  uint32_t stage_ = 0;
  uint32_t sources_;
  uint32_t outputs_;
  int32_t src_cell_;  // Between neighbours along the axis.
  int32_t dst_cell_;
  RowSum common_;
  uint32_t groups_ = 2;  // Which loop goes over a piece's groups.
};

}  // namespace ascops
