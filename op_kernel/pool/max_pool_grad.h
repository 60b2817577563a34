// The plan for a max-pool gradient. Each tile of the output starts at zero in the UB, takes the
// gradients of the windows whose index falls inside it, and is stored once.
#pragma once

#include "op_kernel/common/level_counter.h"
#include "op_kernel/common/windows.h"
#include "op_kernel/tile/walk.h"

namespace ascops {

// Batch and channel axes are windows of one cell.
struct MaxMap {
  int64_t src_size;
  int64_t dst_size;
  Windows windows;
  int64_t dilation;
  bool adaptive;       // The windows share the axis as evenly as they can, whatever the span says.
  int64_t index_step;  // What one cell along this axis adds to an index; 0 for batch and channel.

  ASCOPS_SHARED Range Cells(int64_t window) const {
    if (!adaptive) return windows.Cells(window);
    return {window * dst_size / src_size, CeilDiv((window + 1) * dst_size, src_size)};
  }
  // Starts on a cell that dilation does not skip.
  ASCOPS_SHARED Range CellsWithin(int64_t window, Range bounds) const {
    Range cells = Cells(window);
    if (cells.begin < bounds.begin)
      cells.begin += CeilDiv(bounds.begin - cells.begin, dilation) * dilation;
    return cells.Within(bounds);
  }
  ASCOPS_SHARED Range Sources(Range dst) const {
    if (!adaptive) return windows.Over(dst).Within({0, src_size});
    return {dst.begin * src_size / dst_size, CeilDiv(dst.end * src_size, dst_size)};
  }
  ASCOPS_SHARED int64_t NextSource(Range /*dst*/, int64_t from) const { return from; }
  ASCOPS_SHARED int64_t MostSources(int64_t cells) const {
    if (!adaptive) return Min(src_size, windows.MostOver(cells));
    return Min(src_size, CeilDiv(cells * src_size, dst_size) + 1);
  }
  // Windows this far apart share no cell.
  ASCOPS_SHARED int64_t Cover() const { return MostSources(1); }
};

constexpr uint32_t kMaxPoolAxes = 5;

// The buffers that every method has. The planner checks their sizes, and the kernel allocates them.
struct MaxPoolOutputBuffers {
  uint32_t queue_depth;
  uint32_t out_bytes;
  uint32_t sum_bytes;  // 0 if the sums are made in the output's own buffer.
  uint32_t levels;
};

// On the 950 and the CPU, SIMT threads scatter straight from GM.
struct SimtTiling {
  uint32_t threads;
  uint64_t sum_mask;  // Of a cell's place among the sums, of which a lone thread needs few.
  bool windows_meet;  // Whether a cell can take more than one gradient.
};

// On A2, a chunk of gradients and its indices share one queue buffer.
struct MaxPoolInputs {
  TileShape grads;  // The largest chunk, like the next.
  TileShape indices;
  uint32_t grad_bytes;
  uint32_t index_bytes;
};

// A2, with 64 planes as the lanes of a repeat.
struct PlaneTiling {
  MaxPoolInputs inputs;
  uint32_t window[3];  // The most cells that a window has inside a tile.
  uint32_t grad_lanes_bytes;
  uint32_t index_lanes_bytes;
  uint32_t scratch_bytes;
  uint32_t offsets_bytes;
  uint32_t matches_bytes;
};

// A2, with one row of a few planes as the lanes.
struct LineTiling {
  MaxPoolInputs inputs;
  uint8_t input_axes[2][kMaxPoolAxes];  // Each input's chunk has its own memory order.
  uint32_t widened_bytes;
  uint32_t scratch_bytes;
  uint32_t tables_bytes;
  uint32_t matches_bytes;
};

struct MaxPoolGradTiling {
  // With SIMT the axes are in the output's memory order. On A2 they are N, C, D, H, W, or for
  // lines, D and H and then the others in the output's memory order.
  TiledAxis<MaxMap> axes[kMaxPoolAxes];
  int64_t index_strides[kMaxPoolAxes];
  uint32_t spatial[3];             // Where D, H and W are among the axes.
  TileShape out;                   // The largest tile.
  uint32_t colours[kMaxPoolAxes];  // Windows this far apart share no cell.
  MaxPoolOutputBuffers buffers;
  uint32_t ub_bytes;  // With the method's own buffers.
  Dtype dtype;
  bool wide_indices;
  bool by_lines;
  int64_t tiles;
  uint64_t dst_bytes;
  union {
    SimtTiling simt;
    PlaneTiling planes;
    LineTiling lines;
  };

  ASCOPS_SHARED TileShape OutShape(const TileWalk<MaxMap>& walk) const {
    TileShape shape = out;
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) {
      shape.extents[i] = static_cast<uint32_t>(walk.dst(i).size());
    }
    return shape;
  }

  // The index of a tile's first cell.
  ASCOPS_SHARED int64_t FirstIndex(const TileWalk<MaxMap>& walk) const {
    int64_t index = 0;
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) index += walk.dst(i).begin * axes[i].map.index_step;
    return index;
  }

  ASCOPS_SHARED int64_t IndexOffset(const TileWalk<MaxMap>& walk) const {
    int64_t offset = 0;
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) offset += walk.src(i).begin * index_strides[i];
    return offset;
  }

  // Whether a cell's place in the tile is a multiple of its index, so that no division is needed.
  ASCOPS_SHARED bool IsLinear(const TileShape& shape) const {
    const int64_t step = shape.Stride(spatial[2]);
    int64_t cells = 1;
    for (uint32_t i = 3; i-- > 0;) {
      const uint32_t axis = spatial[i];
      if (shape.extents[axis] == 1) continue;
      if (axes[axis].map.index_step != cells || shape.Stride(axis) != cells * step) return false;
      cells *= shape.extents[axis];
    }
    return true;
  }
};

// A2 keeps each cell's planes side by side, as the lanes of one repeat. A tile that the DMA moves
// with planes as rows is transposed to and from that form.
struct LaneLayout {
  static constexpr uint32_t kPlaneAxis = 1;

  // In floats, between neighbouring cells along an axis.
  ASCOPS_SHARED static uint32_t Step(const TileShape& shape, uint32_t axis) {
    return shape.Stride(axis) * (shape.transposed ? 1 : kRepeatFloats);
  }
  ASCOPS_SHARED static uint32_t Cells(const TileShape& shape) {
    return shape.transposed ? shape.Rows() : shape.Stride(kPlaneAxis);
  }
};

// A line is all of a tile's cells at one depth and height.
struct LineLayout {
  static constexpr uint32_t kTables = 3;
  static constexpr uint32_t kScratchLines = 4;
  static constexpr uint32_t kLongest = 4096;

  ASCOPS_SHARED static uint32_t Length(const TileShape& shape) { return shape.Stride(1); }
  ASCOPS_SHARED static uint32_t Slot(const TileShape& shape) {
    return RoundUp(Length(shape), kRepeatFloats);
  }

  // The last window that starts at or before a cell is (cell * factor + term) / divisor.
  struct LastWindow {
    ASCOPS_SHARED explicit LastWindow(const MaxMap& map)
        : factor(map.adaptive ? map.src_size : 1),
          term(map.adaptive ? map.src_size - 1 : map.windows.pad_front),
          divisor(map.adaptive ? map.dst_size : map.windows.stride) {}

    // Whether float32 gets it right, over this many cells.
    ASCOPS_SHARED bool IsExact(int64_t cells) const {
      return cells * Min<int64_t>(factor, kExact) + divisor < kExact;
    }

    static constexpr int64_t kExact = 1 << 21;
    int64_t factor;
    int64_t term;
    int64_t divisor;
  };
};

}  // namespace ascops
