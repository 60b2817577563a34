// The geometry of a convolution: which windows and taps reach a patch of its input.
#pragma once

#include "op_kernel/common/basics.h"

namespace ascops {

// One spatial axis. Window `o` takes tap `t` from cell o * stride - pad_front + t * dilation.
struct ConvAxis {
  int64_t src_size;  // Windows.
  int64_t dst_size;  // Cells.
  int64_t stride;
  int64_t pad_front;  // The padding in front.
  int64_t taps;
  int64_t dilation;
  int64_t tap_step;     // Between the taps that reach one cell.
  int64_t window_step;  // Between the windows that they come from.

  ASCOPS_SHARED int64_t Cell(int64_t window, int64_t tap) const {
    return window * stride - pad_front + tap * dilation;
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

// The input is cut into patches, one cell deep. The windows that a patch needs form a region, whose
// rows lie `pitch` apart in local memory, with zeros beyond the gradient. Each tap of a phase then
// reads the region as one flat run, and the surplus at the end of each row is not stored.
struct Patching {
  int64_t cells[2];      // Along H and W, like the next.
  int64_t tap_chunk[2];  // Taps that share one region: all of them, unless they are far apart.
  uint32_t pitch;
};

struct Patch {
  int64_t image;
  int64_t depth;
  Range cells[2];

  // Takes the digits of `number` that it needs.
  ASCOPS_SHARED Patch(const ConvShape& shape, const Patching& patching, int64_t& number) {
    for (uint32_t i = 2; i-- > 0;) {
      const int64_t size = shape.axes[1 + i].dst_size;
      const int64_t begin = TakeDigit(number, CeilDiv(size, patching.cells[i])) * patching.cells[i];
      cells[i] = {begin, Min(begin + patching.cells[i], size)};
    }
    depth = TakeDigit(number, shape.axes[0].dst_size);
    image = TakeDigit(number, shape.images);
  }
};

// Goes through the regions of a patch that hold any of the gradient.
class RegionWalk {
 public:
  ASCOPS_SHARED RegionWalk(const ConvShape& shape, const Patching& patching, const Patch& patch)
      : shape_(shape),
        patching_(patching),
        patch_(patch),
        depth_(shape.axes[0], patch.depth, {0, shape.axes[0].taps}) {}

  // Moves to the first region, or the next.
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
  // Where a window lies in the region.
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

}  // namespace ascops
