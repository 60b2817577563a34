// What a fold's steps do to a chunk. The kernels follow this and the planner prices it.
#pragma once

#include "op_kernel/fold/tiling.h"
#include "op_kernel/tile/row_sum.h"

namespace ascops {

// Changes a tile's shape as a step does. `outputs` is the tile's size along the step's axis.
ASCOPS_SHARED inline void Reshape(TileShape& shape, const FoldStep& step, uint32_t outputs) {
  uint32_t& extent = shape.extents[step.axis];
  shape.row_alignment = step.row_alignment;
  if (step.kind == StepKind::kFold || step.kind == StepKind::kFoldRows) extent = outputs;
  if (step.kind == StepKind::kStridedSums) extent = Min(extent, step.Keep());
  if (step.kind == StepKind::kBlockSums) extent = CeilDiv(extent, step.Keep());
  if (step.kind == StepKind::kFoldRows || step.kind == StepKind::kTranspose) {
    shape.transposed = !shape.transposed;
  }
}

// The row sum that copies a tile to one with another row_alignment, or adds it to one.
ASCOPS_SHARED inline RowSum CopyOf(const TileShape& from, uint32_t row_alignment) {
  const uint32_t pitch = RoundUp(from.Columns(), row_alignment);
  if (pitch == from.Pitch()) return RowSum::Flat(from.Elements());
  RowSum sum = RowSum::Flat(from.Columns());
  sum.loops[RowSum::kLoops - 1] = {from.Rows(), static_cast<int32_t>(from.Pitch()),
                                   static_cast<int32_t>(pitch)};
  return sum;
}

// The row sums that carry out one step along an axis on one chunk.
template <typename Map>
class StepSums {
 public:
  // Leaves `shape` as the step will.
  ASCOPS_SHARED StepSums(const FoldStep& step, const TiledAxis<Map>& tiled, Range dst, Range src,
                         TileShape& shape)
      : cursor_(tiled.map, dst, src), step_(step), sources_(shape.extents[step.axis]) {
    const uint32_t axis = step.axis;
    const bool in_row = shape.InRow(axis);
    const uint32_t after = shape.After(axis);
    const uint32_t before = shape.Before(axis);
    const uint32_t rows = shape.Rows();
    const auto src_pitch = static_cast<int32_t>(shape.Pitch());
    Reshape(shape, step, static_cast<uint32_t>(dst.size()));
    outputs_ = shape.extents[axis];
    const auto dst_pitch =
        step.kind == StepKind::kFoldRows ? 1 : static_cast<int32_t>(shape.Pitch());
    const auto src_cell = static_cast<int32_t>(after) * (in_row ? 1 : src_pitch);
    src_cell_ = tiled.src_stride == 0 ? 0 : src_cell;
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
      if (!(step_.keep_log2 != 0 ? NextPartialSums(piece) : cursor_.Next(piece))) return false;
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
    const int64_t unit = step_.kind == StepKind::kStridedSums ? outputs_ : step_.Keep();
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
