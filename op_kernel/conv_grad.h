// The plans for the gradients of a convolution. The kernels take every image with its channels
// contiguous, and the weights as [tap][group][input channel][output channel].
#pragma once

#include "op_kernel/reduce_mean.h"
#include "op_kernel/windows.h"

namespace ascops {

// One spatial axis. Window `o` takes tap `t` from cell o * stride - lead + t * dilation.
struct ConvAxis : Windows {
  int64_t taps;
  int64_t dilation;

  ASCOPS_SHARED int64_t Cell(int64_t window, int64_t tap) const {
    return window * stride - lead + tap * dilation;
  }
  // The windows whose tap lands on one of these cells.
  ASCOPS_SHARED Range Reaching(Range cells, int64_t tap) const {
    const int64_t first = Cell(0, tap);
    return Range{-FloorDiv(first - cells.begin, stride), -FloorDiv(first - cells.end, stride)}
        .Within({0, src_size});
  }
};

// The taps that reach the cells first, first + stride, and so on. To those cells the convolution
// has stride 1: cell number q takes the i-th tap from window q + `window` - i * `window_step`.
struct Phase {
  int64_t tap = 0;
  int64_t taps = 0;
  int64_t window = 0;

  ASCOPS_SHARED Phase(const ConvAxis& axis, int64_t first, int64_t tap_step) {
    const int64_t tried = Min(axis.taps, tap_step);
    while (tap < tried && (first - axis.Cell(0, tap)) % axis.stride != 0) ++tap;
    if (tap == tried) return;
    taps = CeilDiv(axis.taps - tap, tap_step);
    window = (first - axis.Cell(0, tap)) / axis.stride;
  }
};

struct ImageStrides {
  int64_t image;
  int64_t cell[3];
};

struct ConvShape {
  ConvAxis axes[3];
  int64_t images;
  int64_t groups;
  int64_t in_channels;  // Of one group, like the next.
  int64_t out_channels;
  ImageStrides grad;
  ImageStrides cells;  // Of the input, or of its gradient.
  Dtype dtype;
  Dtype result_dtype;

  ASCOPS_SHARED int64_t Taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
};

constexpr uint32_t kFractalRows = 16;

// The largest product, and with it every buffer of a cube kernel. All are multiples of 16.
struct CubeTile {
  uint32_t m;
  uint32_t n;
  uint32_t k;
  uint32_t staged_rows;  // Of A in L1: m, and the halo that the taps need.
  uint32_t queue_depth;

  ASCOPS_SHARED uint32_t StagedABytes(uint32_t size) const { return staged_rows * k * size; }
  ASCOPS_SHARED uint32_t ABytes(uint32_t size) const { return m * k * size; }
  ASCOPS_SHARED uint32_t BBytes(uint32_t size) const { return n * k * size; }  // In L1 and in L0B.
  ASCOPS_SHARED uint32_t SumBytes() const { return m * n * sizeof(float); }
};

struct ConvInputTiling {
  ConvShape shape;
  CubeTile tile;
  int64_t tap_step[3];     // Between the taps of a phase.
  int64_t window_step[3];  // Between the windows that they come from.
  // For H and W:
  uint32_t cells[2];      // Cells of one phase in a tile.
  uint32_t tap_chunk[2];  // Taps that share one load of the gradient.
  int64_t phases[2];
  int64_t cell_tiles[2];
  // Very many output channels are summed in parts, each into its own set of images.
  int64_t part_channels;
  int64_t tiles;

  ASCOPS_SHARED uint32_t Halo(uint32_t i) const { return (tap_chunk[i] - 1) * window_step[1 + i]; }
};

// Each part sums a share of the windows, into floats laid out [part][tap][group][out][in].
struct ConvWeightTiling {
  ConvShape shape;
  CubeTile tile;
  int64_t parts;
  int64_t tiles;
};

// One input and one output channel in each group, on the vector unit with channels as lanes.
struct DepthwiseTiling {
  ConvShape shape;
  TiledAxis<Windows> axes[4];  // Images, D, H, W.
  uint32_t channels;           // In a slice, a multiple of 16.
  int64_t tiles;               // For each slice.
  int64_t parts;
  uint32_t queue_depth;
  bool for_weights;

  ASCOPS_SHARED uint32_t Bytes(uint32_t cells, Dtype dtype = Dtype::kFloat32) const {
    return cells * channels * SizeOf(dtype) + kRepeatBytes;
  }
  ASCOPS_SHARED uint32_t TileCells() const { return axes[2].tile * axes[3].tile; }
  ASCOPS_SHARED uint32_t ChunkCells() const { return axes[2].chunk * axes[3].chunk; }
  ASCOPS_SHARED uint32_t Taps() const { return static_cast<uint32_t>(shape.Taps()); }
  ASCOPS_SHARED uint32_t InBytes() const {
    return Bytes(Max(ChunkCells(), for_weights ? TileCells() : Taps()), shape.dtype);
  }
  ASCOPS_SHARED uint32_t OutBytes() const {
    return Bytes(for_weights ? Taps() : TileCells(), shape.result_dtype);
  }
  ASCOPS_SHARED uint64_t TotalBytes() const {
    return queue_depth * (InBytes() + OutBytes()) + Bytes(ChunkCells()) + 2 * Bytes(TileCells()) +
           Bytes(Taps()) + Bytes(1);
  }
};

// Two copies in one launch, each on its own cores.
struct RepackTiling {
  ReduceMeanTiling copies[2];
  uint32_t first_blocks;
};

}  // namespace ascops
