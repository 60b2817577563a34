// The plans for the gradients of a convolution.
#pragma once

#include "op_kernel/conv/patch.h"
#include "op_kernel/fold/bin_map.h"
#include "op_kernel/tile/cube_shape.h"

namespace ascops {

// How the cube kernel reads a gradient.
enum class GradOrder : uint8_t {
  kChannelsLast,
  kTransposedByCopy,  // Channels first, and the 950's DMA transposes it.
  kTransposedByLoad,  // Channels first, with one tap: the load into L0 transposes it.
};

// The weights come as [tap][group][input channel][output channel].
struct ConvInputTiling {
  ConvShape shape;
  Patching patching;
  CubeTile tile;
  GradOrder grad_order;
  bool cells_along_n;     // The product is transposed, and so leaves channels first.
  bool resident_weights;  // All those of a slice stay in L1.
  uint32_t slice;         // Input channels that share a region.
  uint32_t region_size;
  uint32_t region_channels;
  // Very many output channels are summed in parts, each into its own set of images.
  int64_t part_channels;
  int64_t parts;
  int64_t tiles;

  ASCOPS_SHARED uint32_t Channels() const { return cells_along_n ? tile.m : tile.n; }
  ASCOPS_SHARED uint32_t Cells() const { return cells_along_n ? tile.n : tile.m; }
  ASCOPS_SHARED uint32_t RegionBytes() const {
    return region_size * region_channels * SizeOf(shape.dtype);
  }
  ASCOPS_SHARED int64_t ResidentK() const {
    return CeilDiv<int64_t>(part_channels, kFractalRows) * kFractalRows;
  }
  ASCOPS_SHARED uint32_t WeightBuffers() const { return resident_weights ? 1 : tile.queue_depth; }
  ASCOPS_SHARED int64_t WeightBytes() const {
    return SizeOf(shape.dtype) *
           (resident_weights ? slice * shape.Taps() * ResidentK() : int64_t{Channels()} * tile.k);
  }
  ASCOPS_SHARED int64_t L1Bytes() const {
    return int64_t{tile.queue_depth} * RegionBytes() + WeightBuffers() * WeightBytes() +
           tile.ZeroBytes();
  }
};

// Both images have contiguous channels. Each part sums a share of the windows, into floats laid out
// [part][tap][group][out][in].
struct ConvWeightTiling {
  ConvShape shape;
  CubeTile tile;
  int64_t parts;
  int64_t tiles;
};

// How the depthwise kernel moves a rectangle of cells, for a slice of the channels.
enum class SliceOrder : uint8_t {
  kChannelsLast,
  kRows,    // Channels first, a burst for each row.
  kPlanes,  // The same, where the rectangle's rows adjoin.
};

struct Rectangle {
  ASCOPS_SHARED Rectangle(SliceOrder order, const ImageStrides& image, uint32_t channels,
                          int64_t row_count, int64_t column_count)
      : rows(static_cast<uint32_t>(row_count)),
        columns(static_cast<uint32_t>(column_count)),
        pitch(order == SliceOrder::kRows ? RoundUp(columns, kTransposeRows) : columns),
        channels_first(order != SliceOrder::kChannelsLast),
        shape{{channels_first ? channels : 1, rows, columns, channels_first ? 1 : channels},
              4,
              order == SliceOrder::kPlanes ? 1U : (channels_first ? 2U : 3U),
              kTransposeRows,
              false},
        strides{image.channel, image.cell[1], image.cell[2], 1} {}

  ASCOPS_SHARED uint32_t Cells() const {
    return RoundUp(rows * pitch, channels_first ? kTransposeRows : 1);
  }

  // The vector unit wants channels as lanes, unless it works on one plane.
  ASCOPS_SHARED bool NeedsTranspose(uint32_t lanes) const { return channels_first && lanes > 1; }

  uint32_t rows;
  uint32_t columns;
  uint32_t pitch;  // Cells from one row to the next, in the UB.
  bool channels_first;
  TileShape shape;
  int64_t strides[4];
};

// Every local buffer of the depthwise kernel, in bytes.
struct DepthwiseBuffers {
  uint32_t queue_depth;
  uint32_t in;
  uint32_t out;
  uint32_t region;
  uint32_t sums;
  uint32_t cells;
  uint32_t taps;

  ASCOPS_SHARED uint64_t TotalBytes() const {
    return uint64_t{queue_depth} * (in + out) + region + sums + cells + taps;
  }
};

// One input and one output channel in each group, on the vector unit with channels as lanes. The
// weights come as [group][tap], and their gradient leaves as floats laid out [part][tap][group].
struct DepthwiseTiling {
  ConvShape shape;
  Patching patching;
  SliceOrder grad_order;
  SliceOrder cell_order;
  uint32_t slice;  // Channels: a multiple of 16, or 1 to work on a plane as it lies.
  int64_t tiles;   // For each slice.
  int64_t parts;
  DepthwiseBuffers buffers;
  uint64_t grad_bytes;
  uint64_t dst_bytes;
  bool for_weights;
  bool one_pass;  // Each cell takes all its taps from one region, and has at least one.
  bool direct;    // So the sums go straight to the output's buffer.
  bool by_rows;  // Each row of a phase is summed into its place, not all as one run and then moved.

  // A vector holds several cells of a narrow slice, so each weight is repeated to fill one.
  ASCOPS_SHARED static uint32_t Period(uint32_t lanes) {
    return 2 * lanes > kRepeatFloats ? lanes : kRepeatFloats;
  }
};

// Two copies in one launch, each on its own cores.
struct RepackTiling {
  FoldTiling<BinMap> copies[2];
  uint32_t first_blocks;
};

}  // namespace ascops
