// Both gradients of a depthwise convolution on the vector unit, with channels as lanes. Each tap
// pairs a box of windows with a strided box of cells. The input gradient adds windows x weight
// to the cells; the weight gradient adds up windows x cells.
#pragma once

#include "op_kernel/conv_grad.h"
#include "op_kernel/tile_copy.h"
#include "op_kernel/tile_math.h"

namespace ascops {

class DepthwiseKernel {
 public:
  // `other` is the weights, or for the weight gradient the input.
  __aicore__ inline DepthwiseKernel(AscendC::TPipe& pipe, GM_ADDR grads, GM_ADDR other, GM_ADDR dst,
                                    const DepthwiseTiling& tiling)
      : tiling_(tiling), shape_(tiling.shape) {
    pipe.InitBuffer(in_queue_, static_cast<uint8_t>(tiling.queue_depth), tiling.InBytes());
    pipe.InitBuffer(out_queue_, static_cast<uint8_t>(tiling.queue_depth), tiling.OutBytes());
    pipe.InitBuffer(windows_, tiling.Bytes(tiling.ChunkCells()));
    pipe.InitBuffer(cells_, tiling.Bytes(tiling.TileCells()));
    pipe.InitBuffer(products_, tiling.Bytes(tiling.TileCells()));
    pipe.InitBuffer(taps_, tiling.Bytes(tiling.Taps()));
    pipe.InitBuffer(total_, tiling.Bytes(1));
    grads_.SetGlobalBuffer(grads);
    other_.SetGlobalBuffer(other);
    dst_.SetGlobalBuffer(dst);
  }

  __aicore__ inline void Run() {
    const int64_t slices = CeilDiv<int64_t>(shape_.groups, tiling_.channels);
    const Range items =
        ShareOf(slices * tiling_.parts, AscendC::GetBlockIdx(), AscendC::GetBlockNum());
    for (int64_t item = items.begin; item < items.end; ++item) {
      channel_ = item % slices * tiling_.channels;
      channels_ = static_cast<uint32_t>(Min<int64_t>(shape_.groups - channel_, tiling_.channels));
      pitch_ = RoundUp(channels_, kTransposeRows);
      RunPart(item / slices);
    }
  }

 private:
  using Buffer = AscendC::TBuf<AscendC::TPosition::VECCALC>;

  // Rows and columns of cells in GM, each with this slice's channels.
  struct Box {
    int64_t offset;
    int64_t rows;
    int64_t columns;
    int64_t strides[3];
  };

  __aicore__ inline void RunPart(int64_t part) {
    const bool for_weights = tiling_.for_weights;
    const Box taps = {for_weights ? part * tiling_.Taps() * shape_.groups : 0,
                      1,
                      tiling_.Taps(),
                      {0, shape_.groups, 1}};
    for_weights ? Zero(taps_, taps) : Load(taps_, other_, taps);
    const Range tiles = ShareOf(tiling_.tiles, part, tiling_.parts);
    TileWalk<Windows> walk(tiling_.axes, 4, tiles.begin);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile, walk.NextTile()) {
      const Box cells = {walk.DstOffset(),
                         walk.dst(2).size(),
                         walk.dst(3).size(),
                         {shape_.cells.cell[1], shape_.cells.cell[2], 1}};
      for_weights ? Load(cells_, other_, cells) : Zero(cells_, cells);
      do {
        if (walk.src(1).empty() || walk.src(2).empty() || walk.src(3).empty()) continue;
        Load(windows_, grads_,
             {walk.SrcOffset(),
              walk.src(2).size(),
              walk.src(3).size(),
              {shape_.grad.cell[1], shape_.grad.cell[2], 1}});
        AddChunk(walk);
      } while (walk.NextChunk());
      if (!for_weights) Store(cells_, cells);
    }
    if (for_weights) Store(taps_, taps);
  }

  // A tile and a chunk are one slice deep, so at most one tap along D joins them.
  __aicore__ inline void AddChunk(const TileWalk<Windows>& walk) {
    const ConvAxis(&axes)[3] = shape_.axes;
    const int64_t reach = walk.dst(1).begin - axes[0].Cell(walk.src(1).begin, 0);
    if (reach % axes[0].dilation != 0) return;
    for (int64_t i = 0; i < axes[1].taps; ++i) {
      const Range rows = axes[1].Reaching(walk.dst(2), i).Within(walk.src(2));
      for (int64_t j = 0; j < axes[2].taps && !rows.empty(); ++j) {
        const Range columns = axes[2].Reaching(walk.dst(3), j).Within(walk.src(3));
        if (columns.empty()) continue;
        const int64_t window = (rows.begin - walk.src(2).begin) * walk.src(3).size() +
                               columns.begin - walk.src(3).begin;
        const int64_t cell =
            (axes[1].Cell(rows.begin, i) - walk.dst(2).begin) * walk.dst(3).size() +
            axes[2].Cell(columns.begin, j) - walk.dst(3).begin;
        AddTap((reach / axes[0].dilation * axes[1].taps + i) * axes[2].taps + j,
               {Span(window), Span(cell),
                Pair(rows, walk.src(3).size(), axes[1].stride * walk.dst(3).size()),
                Pair(columns, 1, axes[2].stride), pitch_});
      }
    }
  }

  __aicore__ inline int32_t Span(int64_t cells) const {
    return static_cast<int32_t>(cells * pitch_);
  }
  __aicore__ inline Loop Pair(Range windows, int64_t window_step, int64_t cell_step) const {
    return {static_cast<uint32_t>(windows.size()), Span(window_step),
            windows.size() > 1 ? Span(cell_step) : 0};
  }

  // `pairs` goes through the windows first and the cells second.
  __aicore__ inline void AddTap(int64_t tap, const RowProduct& pairs) {
    RowSum sum = RowSum::Flat(pitch_, true);
    if (tiling_.for_weights) {
      Multiply(Use(products_), Use(windows_), Use(cells_), pairs);
      RowSum total = RowSum::Flat(pitch_);
      total.taps = pairs.rows.count * pairs.columns.count;
      total.tap_step = Span(1);
      SumRows(Use(total_), Use(products_), total);
      sum.dst = Span(tap);
      SumRows(Use(taps_), Use(total_), sum);
      return;
    }
    RowProduct scaled = pairs;
    scaled.second = Span(tap);
    scaled.rows.dst_step = scaled.columns.dst_step = 0;
    Multiply(Use(products_), Use(windows_), Use(taps_), scaled);
    sum.dst = pairs.second;
    sum.loops[1] = {pairs.rows.count, Span(pairs.columns.count), pairs.rows.dst_step};
    sum.loops[2] = {pairs.columns.count, Span(1), pairs.columns.dst_step};
    sum.Simplify();
    SumRows(Use(cells_), Use(products_), sum);
  }

  __aicore__ inline static Tile Use(Buffer& buffer) {
    return {buffer.Get<uint8_t>(), Dtype::kFloat32};
  }

  __aicore__ inline TileShape ShapeOf(const Box& box) const {
    return {{static_cast<uint32_t>(box.rows), static_cast<uint32_t>(box.columns), channels_},
            3,
            2,
            kTransposeRows,
            false};
  }

  __aicore__ inline void Zero(Buffer& buffer, const Box& box) {
    AscendC::Duplicate(buffer.Get<float>(), 0.0F, Span(box.rows * box.columns));
    AscendC::PipeBarrier<PIPE_V>();
  }

  __aicore__ inline void Load(Buffer& buffer, const GlobalBytes& src, const Box& box) {
    const uint32_t size = SizeOf(shape_.dtype);
    Bytes input = in_queue_.AllocTensor<uint8_t>();
    CopyTile<true>(input, src[(box.offset + channel_) * size], ShapeOf(box), box.strides, size);
    in_queue_.EnQue(input);
    input = in_queue_.DeQue<uint8_t>();
    SumRows(Use(buffer), {input, shape_.dtype}, RowSum::Flat(ShapeOf(box).Elements()));
    in_queue_.FreeTensor(input);
  }

  __aicore__ inline void Store(Buffer& buffer, const Box& box) {
    const uint32_t size = SizeOf(shape_.result_dtype);
    Bytes output = out_queue_.AllocTensor<uint8_t>();
    SumRows({output, shape_.result_dtype}, Use(buffer), RowSum::Flat(ShapeOf(box).Elements()));
    out_queue_.EnQue(output);
    output = out_queue_.DeQue<uint8_t>();
    CopyTile<false>(output, dst_[(box.offset + channel_) * size], ShapeOf(box), box.strides, size);
    out_queue_.FreeTensor(output);
  }

  const DepthwiseTiling& tiling_;
  const ConvShape& shape_;
  AscendC::TQue<AscendC::TPosition::VECIN, 1> in_queue_;
  AscendC::TQue<AscendC::TPosition::VECOUT, 1> out_queue_;
  Buffer windows_, cells_, products_, taps_, total_;
  GlobalBytes grads_, other_, dst_;
  // Of the current slice.
  int64_t channel_ = 0;
  uint32_t channels_ = 0;
  uint32_t pitch_ = 0;
};

}  // namespace ascops
