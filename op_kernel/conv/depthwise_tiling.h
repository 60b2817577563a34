// The plan for one product on the vector unit, whose lanes are groups. `dst` is cut into patches,
// one plane deep, and the groups into slices. The part of `src` that a patch reads is its box.
#pragma once

#include "op_kernel/conv/geometry.h"
#include "op_kernel/tile/shape.h"

namespace ascops {

// The most products that are added one after another.
constexpr uint32_t kTermsAtOnce = 128;

// How a rectangle of pixels moves, for a slice of the groups.
enum class SliceOrder : uint8_t {
  kChannelsLast,
  kRows,    // Channels first, a burst for each row.
  kPlanes,  // The same, where the rectangle's rows adjoin.
};

struct Rectangle {
  ASCOPS_SHARED Rectangle(SliceOrder order, const ImageStrides& image, uint32_t groups,
                          int64_t row_count, int64_t column_count)
      : rows(static_cast<uint32_t>(row_count)),
        columns(static_cast<uint32_t>(column_count)),
        pitch(order == SliceOrder::kRows ? RoundUp(columns, kTransposeRows) : columns),
        channels_first(order != SliceOrder::kChannelsLast),
        shape{{channels_first ? groups : 1, rows, columns, channels_first ? 1 : groups},
              4,
              order == SliceOrder::kPlanes ? 1U : (channels_first ? 2U : 3U),
              kTransposeRows,
              false},
        strides{image.group, image.cell[1], image.cell[2], 1} {}

  ASCOPS_SHARED uint32_t Pixels() const {
    return RoundUp(rows * pitch, channels_first ? kTransposeRows : 1);
  }

  uint32_t rows;
  uint32_t columns;
  uint32_t pitch;  // Pixels from one row to the next, in the UB.
  bool channels_first;
  TileShape shape;
  int64_t strides[4];
};

// Every local buffer, in bytes.
struct DepthwiseBuffers {
  uint32_t queue_depth;
  uint32_t in;
  uint32_t out;
  uint32_t box;
  uint32_t scratch;
  uint32_t patch;    // One for each destination channel of a group.
  uint32_t weights;  // And then the bias.

  ASCOPS_SHARED uint64_t TotalBytes() const {
    return uint64_t{queue_depth} * (in + out) + box + scratch + patch + weights;
  }
};

// A group's weights are dense, and so is its bias. The weight gradient leaves as floats laid out
// [part][weight of a group][group].
struct DepthwiseTiling {
  ConvShape shape;
  int64_t patch[2];  // Along H and W. Whole strides of the cells, unless it covers the axis.
  int64_t patches;
  int64_t parts;  // Shares of the patches, for each slice.
  uint64_t src_bytes;
  uint64_t result_bytes;
  DepthwiseBuffers buffers;
  uint32_t slice;  // A multiple of 16.
  uint32_t box_pitch;
  SliceOrder src_order;
  SliceOrder dst_order;
  bool direct;  // The patch is summed in the output's buffer.

  ASCOPS_SHARED uint32_t GroupWeights() const {
    return static_cast<uint32_t>(shape.src_channels * shape.dst_channels * shape.Taps());
  }
};

}  // namespace ascops
