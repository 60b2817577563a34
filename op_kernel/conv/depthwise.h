// All three products on the vector unit, for groups of few channels. The lanes are groups, so a
// tensor that has its channels first is transposed inside the UB.
#pragma once

#include "op_kernel/conv/products.h"
#include "op_kernel/tile/copy.h"
#include "op_kernel/tile/transpose.h"

namespace ascops {

class DepthwiseKernel {
 public:
  // `other` is the weights, or for the weight gradient the second image.
  __aicore__ inline DepthwiseKernel(AscendC::TPipe& pipe, GM_ADDR src, GM_ADDR other,
                                    GM_ADDR result, GM_ADDR bias, const DepthwiseTiling& tiling)
      : tiling_(tiling), shape_(tiling.shape) {
    const DepthwiseBuffers& buffers = tiling.buffers;
    pipe.InitBuffer(in_queue_, static_cast<uint8_t>(buffers.queue_depth), buffers.in);
    pipe.InitBuffer(out_queue_, static_cast<uint8_t>(buffers.queue_depth), buffers.out);
    pipe.InitBuffer(box_, buffers.box);
    pipe.InitBuffer(scratch_, buffers.scratch);
    pipe.InitBuffer(patch_, buffers.patch);
    pipe.InitBuffer(weights_, buffers.weights);
    src_.SetGlobalBuffer(src, tiling.src_bytes);
    other_.SetGlobalBuffer(other);
    bias_.SetGlobalBuffer(bias);
    result_.SetGlobalBuffer(result, tiling.result_bytes);
  }

  __aicore__ inline void Run() {
    const int64_t slices = CeilDiv<int64_t>(shape_.groups, tiling_.slice);
    const Range items =
        ShareOf(slices * tiling_.parts, AscendC::GetBlockIdx(), AscendC::GetBlockNum());
    const uint32_t weights = tiling_.GroupWeights();
    for (int64_t item = items.begin; item < items.end; ++item) {
      int64_t part = item;
      groups_ = TakePiece(part, shape_.groups, tiling_.slice);
      lanes_ = RoundUp(static_cast<uint32_t>(groups_.size()), kTransposeRows);
      shape_.for_weights ? Zero(Use(weights_), Span(weights)) : LoadDense(other_, weights, 0);
      if (shape_.has_bias) LoadDense(bias_, shape_.dst_channels, weights);
      const Range patches = ShareOf(tiling_.patches, part, tiling_.parts);
      for (int64_t patch = patches.begin; patch < patches.end; ++patch) RunPatch(patch);
      if (!shape_.for_weights) continue;
      Store(AllocateOutput(), Use(weights_), part * shape_.part_stride,
            {SliceOrder::kChannelsLast, {0, 1, 0, {0, 0, shape_.groups}}, Groups(), 1, weights});
    }
  }

 private:
  using Buffer = AscendC::TBuf<AscendC::TPosition::VECCALC>;

  __aicore__ inline void RunPatch(int64_t number) {
    const bool to_cells = shape_.to_cells;
    for (uint32_t i = 2; i-- > 0;) {
      const ConvAxis& axis = shape_.axes[1 + i];
      dst_[i] = TakePiece(number, axis.DstSize(to_cells), tiling_.patch[i]);
      wanted_[i] = axis.Sources(to_cells, dst_[i]);
    }
    const int64_t depth = TakeDigit(number, shape_.axes[0].DstSize(to_cells));
    const Rectangle patch(tiling_.dst_order, shape_.dst, Groups(), dst_[0].size(), dst_[1].size());
    const int64_t offset = OffsetOf(shape_.dst, number, depth, dst_);
    if (shape_.for_weights) {
      for (int64_t channel = 0; channel < shape_.dst_channels; ++channel) {
        RowSum place = RowSum::Flat(Span(patch.Pixels()));
        place.dst = Span(channel * patch.Pixels());
        Load(patch_, place, other_, offset + channel * shape_.dst.channel, patch, 0);
      }
    }
    planes_ = Use(patch_);
    started_ = shape_.for_weights;
    AddBoxes(patch, number, depth);
    if (shape_.for_weights) return;
    if (!started_) StartSums(patch.Pixels());
    for (int64_t channel = 0; channel < shape_.dst_channels; ++channel) {
      const Bytes plane = planes_.bytes[Span(channel * patch.Pixels()) * sizeof(float)];
      Store(tiling_.direct ? planes_ : AllocateOutput(), {plane, Dtype::kFloat32},
            offset + channel * shape_.dst.channel, patch);
    }
  }

  // Comes after the first box's load, which then need not wait for the last patch's store.
  __aicore__ inline void StartSums(uint32_t pixels) {
    started_ = true;
    if (tiling_.direct) planes_ = AllocateOutput();
    if (!shape_.has_bias) return Zero(planes_, Span(shape_.dst_channels * pixels));
    RowSum repeat = RowSum::Flat(lanes_);
    repeat.src = Span(tiling_.GroupWeights());
    repeat.loops[1] = {static_cast<uint32_t>(shape_.dst_channels), Span(1), Span(pixels)};
    repeat.loops[2] = {pixels, 0, Span(1)};
    SumRows(planes_, Use(weights_), repeat);
  }

  // One box for each tap along the depth and each source channel of a group.
  __aicore__ inline void AddBoxes(const Rectangle& patch, int64_t image, int64_t depth) {
    const bool to_cells = shape_.to_cells;
    Range present[2];
    for (uint32_t i = 0; i < 2; ++i)
      present[i] = wanted_[i].Within({0, shape_.axes[1 + i].SrcSize(to_cells)});
    if (present[0].empty() || present[1].empty()) return;
    const Rectangle box(tiling_.src_order, shape_.src, Groups(), present[0].size(),
                        present[1].size());
    const bool padded = box.rows < wanted_[0].size() || box.columns < wanted_[1].size();
    RowSum place = RowSum::Flat(Span(box.columns));
    place.dst = InBox(present[0].begin, present[1].begin);
    place.loops[2] = {box.rows, Span(box.pitch), Span(tiling_.box_pitch)};
    image_rows_[0] = InBox(present[0].begin, wanted_[1].begin);
    image_rows_[1] = InBox(present[0].end, wanted_[1].begin);
    const int64_t phase = TakeDigit(depth, shape_.axes[0].Phases(to_cells));
    const Slide slide = shape_.axes[0].SlideOf(to_cells, phase);
    for (int64_t tap = 0; tap < slide.taps; ++tap) {
      const int64_t plane = slide.Source(depth, tap);
      if (plane < 0 || plane >= slide.src_size) continue;
      const int64_t offset = OffsetOf(shape_.src, image, plane, present);
      for (int64_t channel = 0; channel < shape_.src_channels; ++channel) {
        Load(box_, place, src_, offset + channel * shape_.src.channel, box,
             padded ? wanted_[0].size() * tiling_.box_pitch : 0);
        if (!started_) StartSums(patch.Pixels());
        AddPhases(patch, slide.FilterTap(tap) * shape_.weights.tap[0] +
                             channel * shape_.weights.src_channel);
      }
    }
  }

  __aicore__ inline void AddPhases(const Rectangle& patch, int64_t weight) {
    const bool to_cells = shape_.to_cells;
    const ConvAxis(&axes)[3] = shape_.axes;
    for (int64_t row = 0; row < Min<int64_t>(axes[1].Phases(to_cells), patch.rows); ++row) {
      const Slide down = axes[1].SlideOf(to_cells, row);
      for (int64_t column = 0; column < Min<int64_t>(axes[2].Phases(to_cells), patch.columns);
           ++column) {
        const Slide across = axes[2].SlideOf(to_cells, column);
        if (down.taps > 0 && across.taps > 0) AddPhase(patch, weight, down, across);
      }
    }
  }

  // A row of the patch sums over taps; a row of the weight gradient sums over pixels.
  __aicore__ inline void AddPhase(const Rectangle& patch, int64_t weight, const Slide& down,
                                  const Slide& across) {
    const WeightStrides& strides = shape_.weights;
    const int64_t pitch = tiling_.box_pitch;
    const Terms pixels[2] = {Steps(CeilDiv(patch.rows - down.dst_first, down.dst_step), down.stride,
                                   pitch, down.dst_step, patch.pitch),
                             Steps(CeilDiv(patch.columns - across.dst_first, across.dst_step),
                                   across.stride, 1, across.dst_step, 1)};
    const Terms taps[2] = {Steps(down.taps, down.dilation, pitch, down.tap_step, strides.tap[1]),
                           Steps(across.taps, across.dilation, 1, across.tap_step, strides.tap[2])};
    const int32_t first = InBox(down.Source(dst_[0].begin / down.dst_step, 0),
                                across.Source(dst_[1].begin / across.dst_step, 0));
    weight += down.tap_first * strides.tap[1] + across.tap_first * strides.tap[2];
    const bool for_weights = shape_.for_weights;
    const Terms* made = for_weights ? taps : pixels;
    const Terms* summed = for_weights ? pixels : taps;
    const Tile weights = Use(weights_);
    for (int64_t channel = 0; channel < shape_.dst_channels; ++channel) {
      const int32_t in_weights = Span(weight + channel * strides.dst_channel);
      const int32_t in_patch =
          Span(channel * patch.Pixels() + down.dst_first * patch.pitch + across.dst_first);
      ProductSums sums = {first,
                          for_weights ? in_patch : in_weights,
                          for_weights ? in_weights : in_patch,
                          made[1].count,
                          made[1].first_step,
                          made[1].second_step,
                          summed[0],
                          summed[1],
                          lanes_};
      for (uint32_t row = 0; row < made[0].count; ++row) {
        AddProducts(for_weights ? weights : planes_, Use(box_), for_weights ? planes_ : weights,
                    WithoutPaddingRows(sums));
        sums.first += made[0].first_step;
        sums.dst += made[0].second_step;
      }
    }
  }

  // On a small plane, many of the box's rows are zeros.
  ASCOPS_INLINE __aicore__ ProductSums WithoutPaddingRows(ProductSums sums) const {
    Terms& rows = sums.rows;
    for (; rows.count > 0 && sums.first < image_rows_[0]; --rows.count) {
      sums.first += rows.first_step;
      sums.second += rows.second_step;
    }
    int32_t last = sums.first + (static_cast<int32_t>(rows.count) - 1) * rows.first_step;
    for (; rows.count > 0 && last >= image_rows_[1]; --rows.count) last -= rows.first_step;
    return sums;
  }

  // Through the box, and through the patch or the weights. A lone position's step may be huge.
  __aicore__ inline Terms Steps(int64_t count, int64_t box_step, int64_t box_pitch, int64_t step,
                                int64_t pitch) const {
    if (count == 1) return {1, 0, 0};
    return {static_cast<uint32_t>(count), Span(box_step * box_pitch), Span(step * pitch)};
  }
  __aicore__ inline int32_t Span(int64_t pixels) const {
    return static_cast<int32_t>(pixels * lanes_);
  }
  __aicore__ inline int32_t InBox(int64_t row, int64_t column) const {
    return Span((row - wanted_[0].begin) * tiling_.box_pitch + column - wanted_[1].begin);
  }
  __aicore__ inline uint32_t Groups() const { return static_cast<uint32_t>(groups_.size()); }
  __aicore__ inline static Tile Use(Buffer& buffer) {
    return {buffer.Get<uint8_t>(), Dtype::kFloat32};
  }
  __aicore__ inline Tile AllocateOutput() {
    return {out_queue_.AllocTensor<uint8_t>(), shape_.result_dtype};
  }
  __aicore__ inline static int64_t OffsetOf(const ImageStrides& strides, int64_t image,
                                            int64_t depth, const Range* sides) {
    return image * strides.image + depth * strides.cell[0] + sides[0].begin * strides.cell[1] +
           sides[1].begin * strides.cell[2];
  }

  // Brings `count` values of each group to the weights' buffer, from `place` on.
  __aicore__ inline void LoadDense(const GlobalBytes& src, int64_t count, uint32_t place) {
    RowSum copy = RowSum::Flat(Span(count));
    copy.dst = Span(place);
    Load(weights_, copy, src, 0,
         {SliceOrder::kPlanes, {0, count, 0, {0, 0, 1}}, Groups(), 1, count}, 0);
  }

  // Brings a rectangle to floats with its groups last, and has `place` copy those into `buffer`,
  // with zeros around them up to `zeros` pixels. It overwrites the box.
  __aicore__ inline void Load(Buffer& buffer, RowSum place, const GlobalBytes& src, int64_t offset,
                              const Rectangle& pixels, int64_t zeros) {
    const uint32_t size = SizeOf(shape_.dtype);
    Bytes input = in_queue_.AllocTensor<uint8_t>();
    CopyTile<true>(input, src[(offset + groups_.begin * pixels.strides[0]) * size], pixels.shape,
                   pixels.strides, size);
    in_queue_.EnQue(input);
    input = in_queue_.DeQue<uint8_t>();
    Tile data = {input, shape_.dtype};
    if (data.dtype != Dtype::kFloat32 && (pixels.channels_first || !ASCOPS_REGBASE)) {
      const Tile wide = Use(pixels.channels_first ? box_ : scratch_);
      SumRows(wide, data, RowSum::Flat(pixels.shape.Elements()));
      data = wide;
    }
    if (pixels.channels_first) {
      Transpose(scratch_.Get<float>(), data.As<float>(), lanes_, pixels.Pixels());
      data = Use(scratch_);
    }
    if (zeros > 0) ZeroAround(Use(buffer), place, Span(zeros));
    place.Simplify();
    SumRows(Use(buffer), data, place);
    in_queue_.FreeTensor(input);
  }

  __aicore__ inline static void ZeroAround(const Tile& tile, const RowSum& place, int32_t size) {
    const Loop& rows = place.loops[RowSum::kLoops - 1];
    const int32_t first_end = place.dst + static_cast<int32_t>(place.run);
    const int32_t last_end = first_end + static_cast<int32_t>(rows.count - 1) * rows.dst_step;
    ZeroRows(tile, 0, place.dst, {1, 0, 0});
    ZeroRows(tile, first_end, rows.dst_step - static_cast<int32_t>(place.run),
             {rows.count - 1, 0, rows.dst_step});
    ZeroRows(tile, last_end, size - last_end, {1, 0, 0});
  }
  __aicore__ inline static void ZeroRows(const Tile& tile, int32_t first, int32_t length,
                                         const Loop& rows) {
    RowSum zeros = RowSum::Flat(length);
    zeros.dst = first;
    zeros.taps = 0;
    zeros.loops[RowSum::kLoops - 1] = rows;
    if (!zeros.Empty()) SumRows(tile, tile, zeros);
  }

  // `data` has its groups last, and may be `out` itself. It overwrites the scratch buffer.
  __aicore__ inline void Store(const Tile& out, Tile data, int64_t offset,
                               const Rectangle& pixels) {
    bool done = tiling_.direct;
    if (pixels.channels_first) {
      done = out.dtype == Dtype::kFloat32;
      Transpose((done ? out : Use(scratch_)).As<float>(), data.As<float>(), pixels.Pixels(),
                lanes_);
      data = Use(scratch_);
    }
    if (!done) SumRows(out, data, RowSum::Flat(pixels.shape.Elements()));
    out_queue_.EnQue(out.bytes);
    Bytes output = out_queue_.DeQue<uint8_t>();
    const uint32_t size = SizeOf(out.dtype);
    CopyTile<false>(output, result_[(offset + groups_.begin * pixels.strides[0]) * size],
                    pixels.shape, pixels.strides, size);
    out_queue_.FreeTensor(output);
  }

  const DepthwiseTiling& tiling_;
  const ConvShape& shape_;
  AscendC::TQue<AscendC::TPosition::VECIN, 1> in_queue_;
  AscendC::TQue<AscendC::TPosition::VECOUT, 1> out_queue_;
  Buffer box_, scratch_, patch_, weights_;
  GlobalBytes src_, other_, bias_, result_;
  // Of the current slice.
  Range groups_ = {};
  uint32_t lanes_ = 0;
  // Of the current patch, along H and W.
  Range dst_[2] = {};
  Range wanted_[2] = {};
  int32_t image_rows_[2] = {};  // Where they begin and end in the box.
  Tile planes_;                 // Its sums, or for the weight gradient its pixels.
  bool started_ = false;
};

}  // namespace ascops
