// Both gradients of a depthwise convolution on the vector unit, with channels as lanes. A tensor
// that has its channels first is transposed inside the UB. For the input gradient, each phase of a
// patch is one weighted sum of the region; for the weight gradient, each tap adds up windows x
// cells.
#pragma once

#include "op_kernel/conv/products.h"
#include "op_kernel/conv/tiling.h"
#include "op_kernel/tile/copy.h"
#include "op_kernel/tile/math.h"
#include "op_kernel/tile/transpose.h"

namespace ascops {

class DepthwiseKernel {
 public:
  // `other` is the weights, or for the weight gradient the input.
  __aicore__ inline DepthwiseKernel(AscendC::TPipe& pipe, GM_ADDR grads, GM_ADDR other, GM_ADDR dst,
                                    const DepthwiseTiling& tiling)
      : tiling_(tiling), shape_(tiling.shape) {
    const DepthwiseBuffers& buffers = tiling.buffers;
    pipe.InitBuffer(in_queue_, static_cast<uint8_t>(buffers.queue_depth), buffers.in);
    pipe.InitBuffer(out_queue_, static_cast<uint8_t>(buffers.queue_depth), buffers.out);
    pipe.InitBuffer(region_, buffers.region);
    pipe.InitBuffer(sums_, buffers.sums);
    pipe.InitBuffer(cells_, buffers.cells);
    pipe.InitBuffer(taps_, buffers.taps);
    grads_.SetGlobalBuffer(grads, tiling.grad_bytes);
    other_.SetGlobalBuffer(other);
    dst_.SetGlobalBuffer(dst, tiling.dst_bytes);
  }

  __aicore__ inline void Run() {
    const int64_t slices = CeilDiv<int64_t>(shape_.groups, tiling_.slice);
    const Range items =
        ShareOf(slices * tiling_.parts, AscendC::GetBlockIdx(), AscendC::GetBlockNum());
    for (int64_t item = items.begin; item < items.end; ++item) {
      channel_ = item % slices * tiling_.slice;
      channels_ = static_cast<uint32_t>(Min<int64_t>(shape_.groups - channel_, tiling_.slice));
      lanes_ = tiling_.slice == 1 ? 1 : RoundUp(channels_, kTransposeRows);
      tiling_.for_weights ? RunWeightPart(item / slices) : RunInputPart(item / slices);
    }
  }

 private:
  using Buffer = AscendC::TBuf<AscendC::TPosition::VECCALC>;

  __aicore__ inline void RunInputPart(int64_t part) {
    const int64_t taps = shape_.Taps();
    const uint32_t period = DepthwiseTiling::Period(lanes_);
    RowSum repeat = RowSum::Flat(lanes_);
    repeat.loops[2] = {static_cast<uint32_t>(taps), Span(1), static_cast<int32_t>(period)};
    repeat.width = period / lanes_;
    repeat.width_step = Span(1);
    const Rectangle weights(SliceOrder::kPlanes, {0, taps, {0, 0, 1}}, channels_, 1, taps);
    Load(taps_, repeat, other_, 0, weights, 0);

    const Range tiles = ShareOf(tiling_.tiles, part, tiling_.parts);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      int64_t number = tile;
      RunInputPatch(Patch(shape_, tiling_.patching, number));
    }
  }

  __aicore__ inline void RunInputPatch(const Patch& patch) {
    const Rectangle cells = CellsOf(patch);
    RegionWalk region(shape_, tiling_.patching, patch);
    bool more = NextRegion(region);
    const Tile out = {out_queue_.AllocTensor<uint8_t>(), shape_.result_dtype};
    const Tile result = tiling_.direct ? out : Use(cells_);
    if (!more || !tiling_.one_pass)
      Zero(result, tiling_.direct ? cells.shape.Elements() : Span(cells.Cells()));
    const ConvAxis& h = shape_.axes[1];
    const ConvAxis& w = shape_.axes[2];
    for (; more; more = NextRegion(region)) {
      for (int64_t row = 0; row < Min<int64_t>(h.stride, cells.rows); ++row) {
        for (int64_t column = 0; column < Min<int64_t>(w.stride, cells.columns); ++column) {
          const Phase down(h, patch.cells[0].begin + row, region.taps(0));
          const Phase across(w, patch.cells[1].begin + column, region.taps(1));
          if (down.taps == 0 || across.taps == 0) continue;
          RowSum place = RowSum::Flat(lanes_, !tiling_.one_pass);
          place.dst = Span(row * cells.pitch + column);
          place.loops[1] = Steps(CeilDiv(cells.rows - row, h.stride), tiling_.patching.pitch,
                                 h.stride * cells.pitch);
          place.loops[2] = Steps(CeilDiv(cells.columns - column, w.stride), 1, w.stride);
          AddPhase(result, region, down, across, place);
        }
      }
    }
    Store(out, result, OffsetOf(patch), cells);
  }

  // `place` says where in the result the phase's rows and columns go.
  __aicore__ inline void AddPhase(const Tile& result, const RegionWalk& region, const Phase& down,
                                  const Phase& across, RowSum place) {
    const ConvAxis& h = shape_.axes[1];
    const ConvAxis& w = shape_.axes[2];
    const uint32_t pitch = tiling_.patching.pitch;
    const uint32_t period = DepthwiseTiling::Period(lanes_);
    const Loop rows = place.loops[1];
    const Loop columns = place.loops[2];
    ProductSum sum = {Span(region.Place(down.window, across.window)),
                      static_cast<int32_t>(region.Tap(down.tap, across.tap) * period),
                      {columns.count, Span(1), 0},
                      {Taps(down, h.window_step * pitch, h.tap_step * w.taps),
                       Taps(across, w.window_step, w.tap_step)},
                      lanes_,
                      place.dst,
                      columns.dst_step};
    if (tiling_.by_rows) {
      for (uint32_t i = 0; i < rows.count;
           ++i, sum.first += rows.src_step, sum.dst += rows.dst_step) {
        SumProducts(result, Use(region_), Use(taps_), sum);
      }
      return;
    }
    sum.run = period;
    sum.dst = 0;
    sum.dst_step = static_cast<int32_t>(period);
    sum.repeats = {CeilDiv(((rows.count - 1) * pitch + columns.count) * lanes_, period),
                   sum.dst_step, 0};
    SumProducts(Use(sums_), Use(region_), Use(taps_), sum);
    place.Simplify();
    SumRows(result, Use(sums_), place);
  }

  // Goes back through the windows and on through the weights.
  __aicore__ inline Loop Taps(const Phase& phase, int64_t windows, int64_t weights) const {
    if (phase.taps == 1) return {1, 0, 0};
    return {static_cast<uint32_t>(phase.taps), -Span(windows),
            static_cast<int32_t>(weights * DepthwiseTiling::Period(lanes_))};
  }

  __aicore__ inline void RunWeightPart(int64_t part) {
    const int64_t taps = shape_.Taps();
    Zero(Use(taps_), Span(taps));
    const Range tiles = ShareOf(tiling_.tiles, part, tiling_.parts);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      int64_t number = tile;
      const Patch patch(shape_, tiling_.patching, number);
      const Rectangle cells = CellsOf(patch);
      Load(cells_, RowSum::Flat(Span(cells.Cells())), other_, OffsetOf(patch), cells, 0);
      for (RegionWalk region(shape_, tiling_.patching, patch); NextRegion(region);) {
        for (int64_t i = region.taps(0).begin; i < region.taps(0).end; ++i) {
          for (int64_t j = region.taps(1).begin; j < region.taps(1).end; ++j) {
            AddToWeight(patch, cells.pitch, region, i, j);
          }
        }
      }
    }
    Store({out_queue_.AllocTensor<uint8_t>(), shape_.result_dtype}, Use(taps_),
          part * taps * shape_.groups,
          Rectangle(SliceOrder::kChannelsLast, {0, 1, {0, 0, shape_.groups}}, channels_, 1, taps));
  }

  // Sums down the columns and then across them, which keeps each chain of additions short.
  __aicore__ inline void AddToWeight(const Patch& patch, uint32_t pitch, const RegionWalk& region,
                                     int64_t row_tap, int64_t column_tap) {
    const ConvAxis& h = shape_.axes[1];
    const ConvAxis& w = shape_.axes[2];
    const Range rows = h.Reaching(patch.cells[0], row_tap);
    const Range columns = w.Reaching(patch.cells[1], column_tap);
    if (rows.empty() || columns.empty()) return;
    const int64_t cell = (h.Cell(rows.begin, row_tap) - patch.cells[0].begin) * pitch +
                         w.Cell(columns.begin, column_tap) - patch.cells[1].begin;
    const Tile partial = {sums_.Get<uint8_t>()[Span(1) * sizeof(float)], Dtype::kFloat32};
    SumProducts(partial, Use(region_), Use(cells_),
                {Span(region.Place(rows.begin, columns.begin)),
                 Span(cell),
                 Steps(columns.size(), 1, w.stride),
                 {{1, 0, 0}, Steps(rows.size(), tiling_.patching.pitch, h.stride * pitch)},
                 lanes_,
                 0,
                 Span(1)});
    RowSum total = RowSum::Flat(lanes_);
    total.taps = static_cast<uint32_t>(columns.size());
    total.tap_step = Span(1);
    SumRows(Use(sums_), partial, total);
    RowSum add = RowSum::Flat(lanes_, true);
    add.dst = Span(region.Tap(row_tap, column_tap));
    SumRows(Use(taps_), Use(sums_), add);
  }

  __aicore__ inline int32_t Span(int64_t cells) const {
    return static_cast<int32_t>(cells * lanes_);
  }
  // A lone position's step may be huge.
  __aicore__ inline Loop Steps(int64_t count, int64_t src_cells, int64_t dst_cells) const {
    return {static_cast<uint32_t>(count), Span(src_cells), count > 1 ? Span(dst_cells) : 0};
  }
  __aicore__ inline static Tile Use(Buffer& buffer) {
    return {buffer.Get<uint8_t>(), Dtype::kFloat32};
  }

  __aicore__ inline Rectangle CellsOf(const Patch& patch) const {
    return {tiling_.cell_order, shape_.cells, channels_, patch.cells[0].size(),
            patch.cells[1].size()};
  }
  __aicore__ inline int64_t OffsetOf(const Patch& patch) const {
    const ImageStrides& strides = shape_.cells;
    return patch.image * strides.image + patch.depth * strides.cell[0] +
           patch.cells[0].begin * strides.cell[1] + patch.cells[1].begin * strides.cell[2];
  }

  __aicore__ inline bool NextRegion(RegionWalk& region) {
    if (!region.Next()) return false;
    const bool pads = region.IsPadded() && !tiling_.for_weights;
    const Rectangle windows(tiling_.grad_order, shape_.grad, channels_, region.present(0).size(),
                            region.present(1).size());
    RowSum place = RowSum::Flat(Span(windows.columns));
    place.dst = Span(region.Place(region.present(0).begin, region.present(1).begin));
    place.loops[2] = Steps(windows.rows, windows.pitch, tiling_.patching.pitch);
    Load(region_, place, grads_, region.Offset(), windows, pads ? region.Size() : 0);
    return true;
  }

  // Brings a rectangle to floats with its channels last, and has `place` copy those into `buffer`,
  // over `zeros` cells of zeros. It overwrites the region and the sums.
  __aicore__ inline void Load(Buffer& buffer, RowSum place, const GlobalBytes& src, int64_t offset,
                              const Rectangle& cells, uint32_t zeros) {
    const uint32_t size = SizeOf(shape_.dtype);
    Bytes input = in_queue_.AllocTensor<uint8_t>();
    CopyTile<true>(input, src[(offset + channel_ * cells.strides[0]) * size], cells.shape,
                   cells.strides, size);
    in_queue_.EnQue(input);
    input = in_queue_.DeQue<uint8_t>();
    Tile data = {input, shape_.dtype};
    if (data.dtype != Dtype::kFloat32 && (cells.NeedsTranspose(lanes_) || !ASCOPS_REGBASE)) {
      const Tile wide = Use(cells.NeedsTranspose(lanes_) ? region_ : sums_);
      SumRows(wide, data, RowSum::Flat(cells.shape.Elements()));
      data = wide;
    }
    if (cells.NeedsTranspose(lanes_)) {
      Transpose(sums_.Get<float>(), data.As<float>(), lanes_, cells.Cells());
      data = Use(sums_);
    }
    if (zeros > 0) Zero(Use(buffer), Span(zeros));
    place.Simplify();
    SumRows(Use(buffer), data, place);
    in_queue_.FreeTensor(input);
  }

  // `data` has its channels last, and may be `out` itself. It overwrites the region.
  __aicore__ inline void Store(const Tile& out, Tile data, int64_t offset, const Rectangle& cells) {
    bool done = tiling_.direct;
    if (cells.NeedsTranspose(lanes_)) {
      done = out.dtype == Dtype::kFloat32;
      Transpose((done ? out : Use(region_)).As<float>(), data.As<float>(), cells.Cells(), lanes_);
      data = Use(region_);
    }
    if (!done) SumRows(out, data, RowSum::Flat(cells.shape.Elements()));
    out_queue_.EnQue(out.bytes);
    Bytes output = out_queue_.DeQue<uint8_t>();
    const uint32_t size = SizeOf(out.dtype);
    CopyTile<false>(output, dst_[(offset + channel_ * cells.strides[0]) * size], cells.shape,
                    cells.strides, size);
    out_queue_.FreeTensor(output);
  }

  const DepthwiseTiling& tiling_;
  const ConvShape& shape_;
  AscendC::TQue<AscendC::TPosition::VECIN, 1> in_queue_;
  AscendC::TQue<AscendC::TPosition::VECOUT, 1> out_queue_;
  Buffer region_, sums_, cells_, taps_;
  GlobalBytes grads_, other_, dst_;
  // Of the current slice.
  int64_t channel_ = 0;
  uint32_t channels_ = 0;
  uint32_t lanes_ = 0;
};

}  // namespace ascops
