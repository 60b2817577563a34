// How max pools cut their work. The result is cut into tiles, and what a tile reads into chunks. A
// step is one chunk of one tile.
#pragma once

#include "op_kernel/pool/max_pool_axis.h"

namespace ascops::maxpool {

struct MaxPoolTiles {
  PoolAxis axes[kSpatialAxes];
  int64_t planes[2];  // Along kOtherPlanes and kPlanes.
  int64_t count;
  uint32_t tile[kPoolAxes];  // Windows in the forward pass, and cells in the gradient.
  uint32_t chunk[kSpatialAxes];
  uint32_t fastest;  // The axis along which one tile follows another.

  // Along an axis where a tile has one window, the forward pass loads only that window's taps.
  ASCOPS_SHARED int64_t CellStep(uint32_t axis) const {
    return tile[axis] == 1 ? Min(axes[axis].dilation, axes[axis].cells) : 1;
  }
};

struct Box {
  int64_t begin[kPoolAxes];
  uint32_t size[kPoolAxes];

  ASCOPS_SHARED Range Along(uint32_t axis) const { return {begin[axis], begin[axis] + size[axis]}; }
  ASCOPS_SHARED bool empty() const {
    return size[kDepth] == 0 || size[kHeight] == 0 || size[kWidth] == 0;
  }
  // Tells sizes apart. No box has over 2^17 positions along an axis.
  struct Key {
    uint64_t spatial, planes;
    ASCOPS_INLINE ASCOPS_SHARED bool operator!=(const Key& other) const {
      return spatial != other.spatial || planes != other.planes;
    }
  };
  ASCOPS_INLINE ASCOPS_SHARED Key SizeKey() const {
    return {uint64_t{size[kDepth]} << 40 | uint64_t{size[kHeight]} << 20 | size[kWidth],
            uint64_t{size[kOtherPlanes]} << 32 | size[kPlanes]};
  }
  ASCOPS_INLINE ASCOPS_SHARED int64_t Offset(const int64_t* strides) const {
    return begin[0] * strides[0] + begin[1] * strides[1] + begin[2] * strides[2] +
           begin[3] * strides[3] + begin[4] * strides[4];
  }
  // Of its first cell.
  ASCOPS_SHARED int64_t Index(const PoolAxis* axes) const {
    return (begin[kDepth] * axes[kHeight].cells + begin[kHeight]) * axes[kWidth].cells +
           begin[kWidth];
  }
};

struct Step {
  Box tile;
  Box chunk;
  bool moved;  // Along a spatial axis, since the step before.
  bool first;  // Of its tile, like the next.
  bool last;
};

// Goes through the steps of some tiles.
template <bool kForward>
class StepWalk {
 public:
  ASCOPS_SHARED StepWalk(const MaxPoolTiles& tiles, Range share)
      : tiles_(tiles), left_(share.size()) {
    for (uint32_t i = 0, axis = tiles.fastest; i < kPoolAxes; ++i, axis = Slower(axis)) {
      const int64_t size = tiles.tile[axis];
      const int64_t length = Length(axis);
      MoveTile(axis, size >= length ? 0 : TakeDigit(share.begin, CeilDiv(length, size)) * size);
    }
    step_.moved = step_.first = true;
    step_.last = IsLastChunk();
  }

  ASCOPS_SHARED const Step& step() const { return step_; }

  // Returns false after the last step.
  ASCOPS_SHARED bool Next() {
    const bool whole_tile = step_.first && step_.last;
    step_.first = step_.last;
    step_.moved = false;
    if (step_.last && --left_ == 0) return false;
    for (uint32_t axis = kSpatialAxes; !whole_tile && axis-- > 0;) {
      const bool wraps = next_[axis] >= needed_[axis].end;
      if (!wraps || step_.chunk.begin[axis] != needed_[axis].begin)
        MoveChunk(axis, wraps ? needed_[axis].begin : next_[axis]);
      if (!wraps) break;
    }
    for (uint32_t axis = tiles_.fastest; step_.first; axis = Slower(axis)) {
      const Range now = step_.tile.Along(axis);
      const bool wraps = now.end == Length(axis);
      if (!wraps || now.begin != 0) MoveTile(axis, wraps ? 0 : now.end);
      if (!wraps) break;
    }
    if (step_.moved) step_.last = IsLastChunk();
    return true;
  }

 private:
  ASCOPS_SHARED static uint32_t Slower(uint32_t axis) { return axis == 0 ? kPlanes : axis - 1; }
  ASCOPS_INLINE ASCOPS_SHARED int64_t Length(uint32_t axis) const {
    if (axis >= kSpatialAxes) return tiles_.planes[axis - kSpatialAxes];
    return kForward ? tiles_.axes[axis].windows : tiles_.axes[axis].cells;
  }
  ASCOPS_SHARED bool IsLastChunk() const {
    return next_[kDepth] >= needed_[kDepth].end && next_[kHeight] >= needed_[kHeight].end &&
           next_[kWidth] >= needed_[kWidth].end;
  }

  ASCOPS_INLINE ASCOPS_SHARED void MoveTile(uint32_t axis, int64_t begin) {
    const int64_t size = Min<int64_t>(tiles_.tile[axis], Length(axis) - begin);
    step_.tile.begin[axis] = step_.chunk.begin[axis] = begin;
    step_.tile.size[axis] = step_.chunk.size[axis] = static_cast<uint32_t>(size);
    if (axis < kSpatialAxes) FindNeeded(axis, begin, size);
  }

  ASCOPS_SHARED void FindNeeded(uint32_t axis, int64_t begin, int64_t size) {
    const PoolAxis& along = tiles_.axes[axis];
    if (!kForward) {
      needed_[axis] =
          size == along.cells ? Range{0, along.windows} : along.WindowsOver({begin, begin + size});
    } else if (tiles_.tile[axis] == 1) {
      needed_[axis] = along.CellsInside(begin);
    } else {
      const Range cells = {along.Cells(begin).begin, along.Cells(begin + size - 1).end};
      needed_[axis] = cells.Within({0, along.cells});
    }
    MoveChunk(axis, needed_[axis].begin);
  }

  ASCOPS_SHARED void MoveChunk(uint32_t axis, int64_t begin) {
    const int64_t step = kForward ? tiles_.CellStep(axis) : 1;
    const int64_t size = Min<int64_t>(tiles_.chunk[axis], CeilDiv(needed_[axis].end - begin, step));
    step_.moved = true;
    step_.chunk.begin[axis] = begin;
    step_.chunk.size[axis] = static_cast<uint32_t>(size);
    next_[axis] = begin + size * step;
    const PoolAxis& along = tiles_.axes[axis];
    if (kForward || along.dilation == 1 || next_[axis] >= needed_[axis].end) return;
    // Skips the windows whose taps all miss the tile.
    const Range cells = step_.tile.Along(axis);
    const int64_t tap = along.CellsWithin(next_[axis], {cells.begin, INT64_MAX}).begin;
    if (tap >= cells.end)
      next_[axis] += CeilDiv(cells.begin - (tap - along.dilation), along.even.stride);
  }

  const MaxPoolTiles& tiles_;
  int64_t left_;
  Step step_;
  Range needed_[kSpatialAxes];  // All that the tile reads.
  int64_t next_[kSpatialAxes];  // Where the next chunk begins.
};

// How a box of a tensor moves between GM and the UB. Its pitches are those of the largest box, so
// that tables of offsets serve every tile.
struct BoxLayout {
  int64_t strides[kPoolAxes];  // In GM. These and the pitches count elements.
  uint64_t tensor_bytes;
  uint32_t pitches[kPoolAxes];
  uint32_t elements;  // With padding.
  // If not 0, the DMA sees this many planes one after another, and the vector unit has them side by
  // side, transposed.
  uint16_t transposed_planes;
  // A bit for each axis that does not lie in a burst, and for those of them that one instruction
  // covers. The others take an instruction for each position.
  uint8_t outside_burst;
  uint8_t across_bursts;
  uint8_t burst_axis;  // The innermost axis across bursts.
  Dtype dtype;
  uint8_t element_bytes;
  bool has_slack;  // For a register load that reads past the box.

  ASCOPS_INLINE ASCOPS_SHARED bool IsAcrossCopies(uint32_t axis) const {
    return ((outside_burst ^ across_bursts) >> axis & 1) != 0;
  }
  // As the vector unit sees the box.
  ASCOPS_INLINE ASCOPS_SHARED uint32_t VectorPitch(uint32_t axis) const {
    if (transposed_planes == 0) return pitches[axis];
    return axis == kPlanes ? 1 : pitches[axis] * transposed_planes;
  }
  ASCOPS_INLINE ASCOPS_SHARED uint32_t RowOffset(uint32_t depth, uint32_t row) const {
    return depth * VectorPitch(kDepth) + row * VectorPitch(kHeight);
  }
  ASCOPS_SHARED uint32_t BufferBytes() const {
    return elements * element_bytes + (has_slack ? kRepeatBytes : 0);
  }
};

}  // namespace ascops::maxpool
