// Cuts an output into tiles, and the sources of each tile into chunks. A Map tells, for one axis,
// which sources a range of outputs needs; fold_tiling.h describes it.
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
  ASCOPS_SHARED TileWalk(const TiledAxis<Map>* axes, uint32_t rank, int64_t tile)
      : axes_(axes), rank_(rank) {
    for (uint32_t axis = rank_; axis-- > 0;) {
      const int64_t size = axes[axis].tile;
      const int64_t tiles = CeilDiv(axes[axis].map.dst_size, size);
      MoveTile(axis, tile % tiles * size);
      tile /= tiles;
    }
  }

  ASCOPS_SHARED void NextTile() {
    for (uint32_t axis = rank_; axis-- > 0;) {
      const bool wraps = dst_[axis].end == axes_[axis].map.dst_size;
      if (!wraps || dst_[axis].begin != 0) MoveTile(axis, wraps ? 0 : dst_[axis].end);
      if (!wraps) return;
    }
  }

  // After the last chunk, returns false and is back at the first.
  ASCOPS_SHARED bool NextChunk() {
    for (uint32_t axis = rank_; axis-- > 0;) {
      const bool wraps = src_[axis].end == needed_[axis].end;
      MoveChunk(axis, wraps ? needed_[axis].begin
                            : axes_[axis].map.NextSource(dst_[axis], src_[axis].end));
      if (!wraps) return true;
    }
    return false;
  }

  ASCOPS_SHARED Range dst(uint32_t axis) const { return dst_[axis]; }
  ASCOPS_SHARED Range src(uint32_t axis) const { return src_[axis]; }

  ASCOPS_SHARED int64_t SrcOffset() const {
    int64_t offset = 0;
    for (uint32_t i = 0; i < rank_; ++i) offset += src_[i].begin * axes_[i].src_stride;
    return offset;
  }
  ASCOPS_SHARED int64_t DstOffset() const {
    int64_t offset = 0;
    for (uint32_t i = 0; i < rank_; ++i) offset += dst_[i].begin * axes_[i].dst_stride;
    return offset;
  }

  ASCOPS_SHARED TileShape ChunkShape() const {
    TileShape shape{{}, rank_, 0, 1, false};
    for (uint32_t i = 0; i < rank_; ++i) shape.extents[i] = static_cast<uint32_t>(src_[i].size());
    return shape;
  }
  // Cuts the shape of the largest chunk down to this one's.
  ASCOPS_SHARED TileShape ChunkShape(TileShape shape) const {
    for (uint32_t i = 0; i < rank_; ++i) {
      shape.extents[i] = Min(shape.extents[i], static_cast<uint32_t>(src_[i].size()));
    }
    return shape;
  }

 private:
  ASCOPS_SHARED void MoveTile(uint32_t axis, int64_t begin) {
    const Map& map = axes_[axis].map;
    dst_[axis] = {begin, Min<int64_t>(begin + axes_[axis].tile, map.dst_size)};
    needed_[axis] = map.Sources(dst_[axis]);
    MoveChunk(axis, needed_[axis].begin);
  }
  ASCOPS_SHARED void MoveChunk(uint32_t axis, int64_t begin) {
    src_[axis] = {begin, Min<int64_t>(begin + axes_[axis].chunk, needed_[axis].end)};
  }

  const TiledAxis<Map>* axes_;
  uint32_t rank_;
  Range dst_[kMostTileAxes];
  Range needed_[kMostTileAxes];
  Range src_[kMostTileAxes];
};

}  // namespace ascops
