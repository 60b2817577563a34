// The geometry that a convolution's three products share. The forward pass makes windows from
// cells, the input gradient makes cells from windows, and the weight gradient reads both. In each,
// the filter slides over one image, `src`, and has one place for each position of the other, `dst`.
#pragma once

#include "op_kernel/common/basics.h"

namespace ascops {

// Along one axis, position q takes tap t from src_first + q * stride + t * dilation.
struct Slide {
  int64_t count;  // Of positions. Number q is at dst_first + q * dst_step.
  int64_t dst_first;
  int64_t dst_step;
  int64_t src_size;
  int64_t src_first;
  int64_t stride;
  int64_t dilation;
  int64_t taps;  // Number t is the filter's tap_first + t * tap_step.
  int64_t tap_first;
  int64_t tap_step;

  ASCOPS_SHARED int64_t Source(int64_t position, int64_t tap) const {
    return src_first + position * stride + tap * dilation;
  }
  ASCOPS_SHARED int64_t FilterTap(int64_t tap) const { return tap_first + tap * tap_step; }
};

// One spatial axis. Window `o` takes tap `t` from cell o * stride - pad_front + t * dilation.
struct ConvAxis {
  int64_t windows;
  int64_t cells;
  int64_t stride;
  int64_t pad_front;
  int64_t taps;
  int64_t dilation;
  int64_t tap_step;     // Between the taps that reach one cell.
  int64_t window_step;  // Between the windows that they come from.

  ASCOPS_SHARED int64_t Cell(int64_t window, int64_t tap) const {
    return window * stride - pad_front + tap * dilation;
  }
  ASCOPS_SHARED int64_t SrcSize(bool to_cells) const { return to_cells ? windows : cells; }
  ASCOPS_SHARED int64_t DstSize(bool to_cells) const { return to_cells ? cells : windows; }

  // Cells a stride apart form a phase. To one phase the convolution has stride 1 and only some of
  // the taps, so nothing is ever spread with zeros. The windows are all one phase.
  ASCOPS_SHARED int64_t Phases(bool to_cells) const { return to_cells ? Min(stride, cells) : 1; }

  ASCOPS_SHARED Slide SlideOf(bool to_cells, int64_t phase) const {
    if (!to_cells) return {windows, 0, 1, cells, -pad_front, stride, dilation, taps, 0, 1};
    const int64_t tried = Min(taps, tap_step);
    int64_t tap = 0;
    while (tap < tried && (phase - Cell(0, tap)) % stride != 0) ++tap;
    const int64_t count = tap < tried ? CeilDiv(taps - tap, tap_step) : 0;
    tap += (count - 1) * tap_step;  // The last tap comes from the first window.
    const int64_t first = count > 0 ? (phase - Cell(0, tap)) / stride : 0;
    const int64_t positions = CeilDiv(cells - phase, stride);
    return {positions, phase, stride, windows, first, 1, window_step, count, tap, -tap_step};
  }

  // What some of `dst` reads of `src`, in all its phases, padding included.
  ASCOPS_SHARED Range Sources(bool to_cells, Range dst) const {
    if (!to_cells) return {Cell(dst.begin, 0), Cell(dst.end - 1, taps - 1) + 1};
    return {-FloorDiv(Cell(0, taps - 1) - dst.begin, stride),
            -FloorDiv(Cell(0, 0) - dst.end, stride)};
  }
};

struct ImageStrides {
  int64_t image;
  int64_t group;
  int64_t channel;
  int64_t cell[3];
};

struct WeightStrides {
  int64_t group;
  int64_t src_channel;
  int64_t dst_channel;
  int64_t tap[3];
};

// One product, as a kernel sees it.
struct ConvShape {
  ConvAxis axes[3];  // Depth, height and width.
  int64_t images;
  int64_t groups;
  int64_t src_channels;  // Of one group, like the next.
  int64_t dst_channels;
  ImageStrides src;
  ImageStrides dst;
  WeightStrides weights;
  int64_t part_stride;  // A long sum is cut into parts, whose results lie this far apart.
  Dtype dtype;
  Dtype result_dtype;
  bool to_cells;     // `dst` is the cells.
  bool for_weights;  // `dst` is read, and the weights are written.
  bool has_bias;
  bool hf32;

  ASCOPS_SHARED int64_t Taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
};

// Takes the next digit of `number`, as one of the pieces that cover `size`.
ASCOPS_SHARED inline Range TakePiece(int64_t& number, int64_t size, int64_t piece) {
  if (size <= piece) return {0, size};
  const int64_t begin = TakeDigit(number, CeilDiv(size, piece)) * piece;
  return {begin, Min(begin + piece, size)};
}

}  // namespace ascops
