// The plans for the gradients of a convolution.
#pragma once

#include "op_kernel/reduce_mean.h"
#include "op_kernel/windows.h"

namespace ascops {

// One spatial axis. Window `o` takes tap `t` from cell o * stride - lead + t * dilation.
struct ConvAxis : Windows {
  int64_t taps;
  int64_t dilation;
  int64_t tap_step;     // Between the taps that reach one cell.
  int64_t window_step;  // Between the windows that they come from.

  ASCOPS_SHARED int64_t Cell(int64_t window, int64_t tap) const {
    return window * stride - lead + tap * dilation;
  }
  // The windows with one of these taps on one of these cells, if the gradient had no end.
  ASCOPS_SHARED Range Wanted(Range cells, Range some) const {
    return {-FloorDiv(Cell(0, some.end - 1) - cells.begin, stride),
            -FloorDiv(Cell(0, some.begin) - cells.end, stride)};
  }
  ASCOPS_SHARED Range Reaching(Range cells, int64_t tap) const {
    return Wanted(cells, {tap, tap + 1}).Within({0, src_size});
  }
};

// Those of some taps that reach the cells first, first + stride, and so on. To these cells the
// convolution has stride 1: cell number q takes the i-th tap from window q + `window` - i * step.
struct Phase {
  int64_t tap;
  int64_t taps = 0;
  int64_t window = 0;

  ASCOPS_SHARED Phase(const ConvAxis& axis, int64_t first, Range some) : tap(some.begin) {
    const int64_t tried = Min(some.end, some.begin + axis.tap_step);
    while (tap < tried && (first - axis.Cell(0, tap)) % axis.stride != 0) ++tap;
    if (tap == tried) return;
    taps = CeilDiv(some.end - tap, axis.tap_step);
    window = (first - axis.Cell(0, tap)) / axis.stride;
  }
};

struct ImageStrides {
  int64_t image;
  int64_t channel;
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

// The input is cut into patches, one slice deep. The windows that a patch needs form a box, whose
// rows lie `pitch` apart in local memory, with zeros beyond the gradient. Each tap of a phase then
// reads the box as one flat run, and the surplus at the end of each row is not stored.
struct Patching {
  int64_t cells[2];      // Along H and W, like the next.
  int64_t tap_chunk[2];  // Taps that share one box: all of them, unless they are far apart.
  uint32_t pitch;
};

struct Patch {
  int64_t image;
  int64_t slice;
  Range cells[2];

  // Takes the digits of `number` that it needs.
  ASCOPS_SHARED Patch(const ConvShape& shape, const Patching& patching, int64_t& number) {
    for (uint32_t i = 2; i-- > 0;) {
      const int64_t size = shape.axes[1 + i].dst_size;
      const int64_t begin = TakeDigit(number, CeilDiv(size, patching.cells[i])) * patching.cells[i];
      cells[i] = {begin, Min(begin + patching.cells[i], size)};
    }
    slice = TakeDigit(number, shape.axes[0].dst_size);
    image = TakeDigit(number, shape.images);
  }
};

// Goes through the boxes of a patch that hold any of the gradient.
class BoxWalk {
 public:
  ASCOPS_SHARED BoxWalk(const ConvShape& shape, const Patching& patching, const Patch& patch)
      : shape_(shape),
        patching_(patching),
        patch_(patch),
        depth_(shape.axes[0], patch.slice, {0, shape.axes[0].taps}) {}

  // Moves to the first box, or the next.
  ASCOPS_SHARED bool Next() {
    for (; next_[0] < depth_.taps; Advance()) {
      window_ = depth_.window - next_[0] * shape_.axes[0].window_step;
      if (window_ < 0 || window_ >= shape_.axes[0].src_size || !Enter(0) || !Enter(1)) continue;
      depth_tap_ = depth_.tap + next_[0] * shape_.axes[0].tap_step;
      Advance();
      return true;
    }
    return false;
  }

  // Side 0 is H, and side 1 is W.
  ASCOPS_SHARED Range taps(uint32_t side) const { return taps_[side]; }
  ASCOPS_SHARED Range present(uint32_t side) const { return present_[side]; }
  ASCOPS_SHARED bool IsPadded() const {
    return present_[0].size() < wanted_[0].size() || present_[1].size() < wanted_[1].size();
  }
  ASCOPS_SHARED int64_t Tap(int64_t row, int64_t column) const {
    return (depth_tap_ * shape_.axes[1].taps + row) * shape_.axes[2].taps + column;
  }
  // Where a window lies in the box.
  ASCOPS_SHARED uint32_t Place(int64_t row, int64_t column) const {
    return static_cast<uint32_t>((row - wanted_[0].begin) * patching_.pitch + column -
                                 wanted_[1].begin);
  }
  ASCOPS_SHARED uint32_t Size() const { return Place(wanted_[0].end - 1, wanted_[1].end); }
  // Of the first window present, in the gradient.
  ASCOPS_SHARED int64_t Offset() const {
    const ImageStrides& strides = shape_.grad;
    return patch_.image * strides.image + window_ * strides.cell[0] +
           present_[0].begin * strides.cell[1] + present_[1].begin * strides.cell[2];
  }

 private:
  ASCOPS_SHARED bool Enter(uint32_t side) {
    const ConvAxis& axis = shape_.axes[1 + side];
    taps_[side] = {next_[1 + side], Min(next_[1 + side] + patching_.tap_chunk[side], axis.taps)};
    wanted_[side] = axis.Wanted(patch_.cells[side], taps_[side]);
    present_[side] = wanted_[side].Within({0, axis.src_size});
    return !present_[side].empty();
  }

  ASCOPS_SHARED void Advance() {
    for (uint32_t side = 2; side-- > 0;) {
      next_[1 + side] += patching_.tap_chunk[side];
      if (next_[1 + side] < shape_.axes[1 + side].taps) return;
      next_[1 + side] = 0;
    }
    ++next_[0];
  }

  const ConvShape& shape_;
  const Patching& patching_;
  const Patch& patch_;
  Phase depth_;
  int64_t next_[3] = {};  // Counts the depth's taps, and the first taps along H and W.
  int64_t depth_tap_ = 0;
  int64_t window_ = 0;
  Range taps_[2] = {};
  Range wanted_[2] = {};
  Range present_[2] = {};
};

constexpr uint32_t kFractalRows = 16;

// The largest product, and with it the buffers in L0. All are multiples of 16.
struct CubeTile {
  uint32_t m;
  uint32_t n;
  uint32_t k;
  uint32_t queue_depth;

  ASCOPS_SHARED uint32_t ABytes(uint32_t size) const { return m * k * size; }
  ASCOPS_SHARED uint32_t BBytes(uint32_t size) const { return n * k * size; }
  ASCOPS_SHARED uint32_t SumBytes() const { return m * n * sizeof(float); }
  ASCOPS_SHARED uint32_t ZeroBytes() const { return Max(m, n) * kBlockBytes; }  // In L1.
};

// How the cube kernel reads a gradient.
enum class GradOrder : uint8_t {
  kChannelsLast,
  kTurnedByCopy,  // Channels first, and the 950's DMA transposes it.
  kTurnedByLoad,  // Channels first, with one tap: the load into L0 transposes it.
};

// The weights come as [tap][group][input channel][output channel].
struct ConvInputTiling {
  ConvShape shape;
  Patching patching;
  CubeTile tile;
  GradOrder grad_order;
  bool cells_along_n;  // The product is transposed, and so leaves channels first.
  bool keeps_weights;  // All those of a slice stay in L1.
  uint32_t slice;      // Input channels that share a box.
  uint32_t box_size;
  uint32_t box_channels;
  // Very many output channels are summed in parts, each into its own set of images.
  int64_t part_channels;
  int64_t parts;
  int64_t tiles;

  ASCOPS_SHARED uint32_t Channels() const { return cells_along_n ? tile.m : tile.n; }
  ASCOPS_SHARED uint32_t Cells() const { return cells_along_n ? tile.n : tile.m; }
  ASCOPS_SHARED uint32_t BoxBytes() const { return box_size * box_channels * SizeOf(shape.dtype); }
  ASCOPS_SHARED int64_t KeptDepth() const {
    return CeilDiv<int64_t>(part_channels, kFractalRows) * kFractalRows;
  }
  ASCOPS_SHARED uint32_t WeightBuffers() const { return keeps_weights ? 1 : tile.queue_depth; }
  ASCOPS_SHARED int64_t WeightBytes() const {
    return SizeOf(shape.dtype) *
           (keeps_weights ? slice * shape.Taps() * KeptDepth() : int64_t{Channels()} * tile.k);
  }
  ASCOPS_SHARED int64_t L1Bytes() const {
    return int64_t{tile.queue_depth} * BoxBytes() + WeightBuffers() * WeightBytes() +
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
  uint32_t box;
  uint32_t sums;
  uint32_t cells;
  uint32_t taps;

  ASCOPS_SHARED uint64_t TotalBytes() const {
    return uint64_t{queue_depth} * (in + out) + box + sums + cells + taps;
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
  bool one_pass;  // Each cell takes all its taps from one box, and has at least one.
  bool direct;    // So the sums go straight to the output's buffer.
  bool by_rows;  // Each row of a phase is summed into its place, not all as one run and then moved.

  // A vector holds several cells of a narrow slice, so each weight is repeated to fill one.
  ASCOPS_SHARED static uint32_t Period(uint32_t lanes) {
    return 2 * lanes > kRepeatFloats ? lanes : kRepeatFloats;
  }
};

// Two copies in one launch, each on its own cores.
struct RepackTiling {
  ReduceMeanTiling copies[2];
  uint32_t first_blocks;
};

}  // namespace ascops
