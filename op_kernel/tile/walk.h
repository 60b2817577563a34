// Cuts an output into tiles, and the sources of each tile into chunks. A Map tells, for one axis,
// which sources a range of outputs needs; fold/tiling.h describes it.
#pragma once

#include "op_kernel/tile/shape.h"

namespace ascops {

template <typename Map>
struct TiledAxis {
  Map map;
  int64_t src_stride;  // In elements. A tile holds one position of an axis whose stride is 0.
  int64_t dst_stride;
  uint32_t tile;   // Outputs in a tile.
  uint32_t chunk;  // Sources in the UB at once. A tile that needs more takes several chunks.
};

// Goes through the tiles in order, and through each tile's chunks.
template <typename Map>
class TileWalk {
 public:
  // `identities` has a bit for each axis whose map is known to be one. The axes in `fastest` change
  // before the others.
  ASCOPS_SHARED TileWalk(const TiledAxis<Map>* axes, uint32_t rank, int64_t tile,
                         uint32_t identities = 0, uint32_t fastest = 0)
      : axes_(axes), rank_(rank), identities_(identities) {
    for (uint32_t axis = rank_; axis-- > 0;) {
      if ((fastest >> axis & 1) != 0) Start(axis, tile);
    }
    for (uint32_t axis = rank_; axis-- > 0;) {
      if ((fastest >> axis & 1) == 0) Start(axis, tile);
    }
  }

  ASCOPS_SHARED void NextTile() {
    for (uint32_t i = 0; i < cut_count_; ++i) {
      const uint32_t axis = cut_axes_[i];
      const bool wraps = dst_[axis].end == axes_[axis].map.dst_size;
      MoveTile(axis, wraps ? 0 : dst_[axis].end);
      if (!wraps) return;
    }
  }

  // After the last chunk, returns false and is back at the first.
  ASCOPS_SHARED bool NextChunk() {
    for (uint32_t axis = rank_; axis-- > 0;) {
      if (src_[axis].end != needed_[axis].end) {
        MoveChunk(axis, axes_[axis].map.NextSource(dst_[axis], src_[axis].end));
        return true;
      }
      if (src_[axis].begin != needed_[axis].begin) MoveChunk(axis, needed_[axis].begin);
    }
    return false;
  }

  // A bit for each axis along which the chunk has moved since this was last asked.
  ASCOPS_INLINE ASCOPS_SHARED uint32_t TakeMovedAxes() {
    const uint32_t moved = moved_;
    moved_ = 0;
    return moved;
  }

  ASCOPS_INLINE ASCOPS_SHARED bool IsIdentity(uint32_t axis) const {
    return (identities_ >> axis & 1) != 0;
  }
  ASCOPS_INLINE ASCOPS_SHARED Range dst(uint32_t axis) const { return dst_[axis]; }
  ASCOPS_INLINE ASCOPS_SHARED Range src(uint32_t axis) const { return src_[axis]; }
  ASCOPS_INLINE ASCOPS_SHARED const Range* sources() const { return src_; }

  ASCOPS_INLINE ASCOPS_SHARED int64_t SrcOffset() const { return src_offset_; }
  ASCOPS_INLINE ASCOPS_SHARED int64_t DstOffset() const { return dst_offset_; }

 private:
  ASCOPS_SHARED void Start(uint32_t axis, int64_t& tile) {
    const int64_t size = axes_[axis].tile;
    dst_[axis].begin = src_[axis].begin = 0;
    if (size >= axes_[axis].map.dst_size) return MoveTile(axis, 0);
    cut_axes_[cut_count_++] = static_cast<uint8_t>(axis);
    MoveTile(axis, TakeDigit(tile, CeilDiv(axes_[axis].map.dst_size, size)) * size);
  }
  ASCOPS_SHARED void MoveTile(uint32_t axis, int64_t begin) {
    const Map& map = axes_[axis].map;
    dst_offset_ += (begin - dst_[axis].begin) * axes_[axis].dst_stride;
    dst_[axis] = {begin, Min<int64_t>(begin + axes_[axis].tile, map.dst_size)};
    needed_[axis] = IsIdentity(axis) ? dst_[axis] : map.Sources(dst_[axis]);
    MoveChunk(axis, needed_[axis].begin);
  }
  ASCOPS_INLINE ASCOPS_SHARED void MoveChunk(uint32_t axis, int64_t begin) {
    src_offset_ += (begin - src_[axis].begin) * axes_[axis].src_stride;
    src_[axis] = {begin, Min<int64_t>(begin + axes_[axis].chunk, needed_[axis].end)};
    moved_ |= 1U << axis;
  }

  const TiledAxis<Map>* axes_;
  uint32_t rank_;
  uint32_t identities_;
  uint32_t moved_ = 0;
  int64_t src_offset_ = 0;
  int64_t dst_offset_ = 0;
  uint32_t cut_count_ = 0;
  uint8_t cut_axes_[kMostTileAxes];  // Those with several tiles, the fastest first.
  Range dst_[kMostTileAxes];
  Range needed_[kMostTileAxes];
  Range src_[kMostTileAxes];
};

}  // namespace ascops
