// The plan for one product on the cube unit. `dst` is cut into patches and its channels into
// slices. The filter is cut into chunks: some source channels and some taps. One patch, slice and
// chunk make a job, and the part of `src` that it reads is its box.
#pragma once

#include "op_kernel/conv/geometry.h"
#include "op_kernel/tile/cube_shape.h"

namespace ascops {

// How an image gets from GM into L1, or from L0C to GM.
enum class ImageOrder : uint8_t {
  kChannelsLast,
  kTransposedByCopy,  // Channels first, and the 950's DMA transposes it.
  kChannelRows,       // Channels first, and it stays so: a matrix with a row for each channel.
};

// How one axis is cut. Along the depth, a chunk has one tap, and a box stacks its planes.
struct Cut {
  int32_t patch;
  int32_t taps;
  int32_t stride;  // In the box, like the next.
  int32_t dilation;
  int64_t step;  // The box holds every step-th position of `src`.

  ASCOPS_SHARED int64_t BoxLength(int64_t positions, int64_t some_taps) const {
    return (positions - 1) * stride + (some_taps - 1) * dilation + 1;
  }
};

struct CubeTiling {
  ConvShape shape;
  Cut cuts[3];
  CubeTile tile;
  int64_t parts;
  uint32_t slice;
  uint32_t chunk_channels;
  uint32_t plane_rows;    // Rows of a patch from one plane to the next. The surplus is not stored.
  uint32_t box_bytes;     // A job's buffer holds its box, and then the next.
  uint32_t second_bytes;  // Its weights and bias, or its patch of `dst`.
  uint32_t block_bytes;   // Of the weights for one product and one chunk.
  uint32_t kept_bytes;    // If not 0, all the weights of a slice stay in L1 instead.
  ImageOrder src_order;
  ImageOrder dst_order;
  bool im2col;  // Otherwise a box is a plain matrix: one tap and no padding.

  ASCOPS_SHARED bool PixelsAlongN() const { return dst_order == ImageOrder::kChannelRows; }
  // Of one product that makes an image.
  ASCOPS_SHARED uint32_t Channels() const { return PixelsAlongN() ? tile.m : tile.n; }
  ASCOPS_SHARED uint32_t Pixels() const { return PixelsAlongN() ? tile.n : tile.m; }
  ASCOPS_SHARED uint32_t BiasBytes() const {
    return shape.has_bias ? slice * kFractalRows * SizeOf(shape.dtype) : 0;
  }
  ASCOPS_SHARED uint32_t JobBytes() const { return box_bytes + second_bytes; }
  ASCOPS_SHARED uint32_t L1Bytes() const {
    return 2 * JobBytes() + kept_bytes + tile.ConstantBytes();
  }
};

// Both gradients in one launch, each on its own cores.
struct GradientsTiling {
  CubeTiling weight;
  CubeTiling input;
  uint32_t weight_blocks;
};

}  // namespace ascops
