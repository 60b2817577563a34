// How a tile of a tensor lies in the UB.
#pragma once

#include "op_kernel/common/basics.h"

namespace ascops {

// Eight tensor axes, one for complex parts, and one that the planner may split off.
constexpr uint32_t kMostTileAxes = 10;
// TransDataTo5HD takes 16 rows at a time.
constexpr uint32_t kTransposeRows = 16;

// A tile is a matrix. The axes on one side of `split` lie packed along each row, which is what the
// DMA moves as one burst and what the vector unit works along; the others number the rows.
struct TileShape {
  uint32_t extents[kMostTileAxes];
  uint32_t rank;
  uint32_t split;
  uint32_t row_alignment;  // Rows start on multiples of this many elements; 1 packs them.
  bool transposed;         // If set, the axes before `split` are the ones along the rows.

  ASCOPS_INLINE ASCOPS_SHARED uint32_t Product(uint32_t first, uint32_t last) const {
    uint32_t product = 1;
    for (uint32_t axis = first; axis < last; ++axis) product *= extents[axis];
    return product;
  }
  ASCOPS_INLINE ASCOPS_SHARED bool InRow(uint32_t axis) const {
    return (axis < split) == transposed;
  }
  ASCOPS_INLINE ASCOPS_SHARED uint32_t Rows() const {
    return transposed ? Product(split, rank) : Product(0, split);
  }
  ASCOPS_INLINE ASCOPS_SHARED uint32_t Columns() const {
    return transposed ? Product(0, split) : Product(split, rank);
  }
  ASCOPS_SHARED uint32_t Pitch() const { return RoundUp(Columns(), row_alignment); }
  ASCOPS_SHARED uint32_t Padded() const { return Rows() * Pitch(); }
  // From the first element to the last.
  ASCOPS_SHARED uint32_t Elements() const {
    const uint32_t rows = Rows();
    return rows == 0 ? 0 : (rows - 1) * Pitch() + Columns();
  }

  // The number of positions of the axes before this one, on its own side of the split.
  ASCOPS_SHARED uint32_t Before(uint32_t axis) const {
    return Product(axis < split ? 0 : split, axis);
  }
  ASCOPS_SHARED uint32_t After(uint32_t axis) const {
    return Product(axis + 1, axis < split ? split : rank);
  }
  ASCOPS_SHARED uint32_t Stride(uint32_t axis) const {
    return After(axis) * (InRow(axis) ? 1 : Pitch());
  }
};

}  // namespace ascops
