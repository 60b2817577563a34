// The input gradient on the cube unit. Cells a stride apart form a phase, and to one phase the
// convolution has stride 1, so no gradient is ever spread with zeros. A patch's windows lie in L1
// once for all its phases, and each tap multiplies them from another starting row.
#pragma once

#include "op_kernel/conv/tiling.h"
#include "op_kernel/tile/cube.h"

namespace ascops {

template <typename T>
class ConvInputKernel {
 public:
  __aicore__ inline ConvInputKernel(AscendC::TPipe& pipe, GM_ADDR grads, GM_ADDR weights,
                                    GM_ADDR dst, const ConvInputTiling& tiling)
      : tiling_(tiling),
        shape_(tiling.shape),
        product_(pipe, tiling.tile),
        region_(pipe, tiling.tile.queue_depth, tiling.RegionBytes()),
        taps_(pipe, tiling.WeightBuffers(), static_cast<uint32_t>(tiling.WeightBytes())),
        dst_(dst) {
    grads_.SetGlobalBuffer((__gm__ T*)grads);
    weights_.SetGlobalBuffer((__gm__ T*)weights);
  }

  __aicore__ inline void Run() {
    const Range tiles = ShareOf(tiling_.tiles, AscendC::GetBlockIdx(), AscendC::GetBlockNum());
    for (int64_t tile = tiles.begin, slice = -1; tile < tiles.end; ++tile) {
      // Patches change fastest, so that the weights can stay.
      int64_t rest = tile;
      const Patch patch(shape_, tiling_.patching, rest);
      if (rest != slice) EnterSlice(slice = rest);
      loaded_tap_ = -1;
      const Range rows = FirstCells(patch, 0);
      const Range columns = FirstCells(patch, 1);
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int64_t column = columns.begin; column < columns.end; ++column) {
          RunPhase(patch, row, column);
        }
      }
    }
    region_.Release();
    taps_.Release();
    product_.Release();
  }

 private:
  __aicore__ inline Range FirstCells(const Patch& patch, uint32_t side) const {
    return Range{0, shape_.axes[1 + side].stride}
        .Shifted(patch.cells[side].begin)
        .Within(patch.cells[side]);
  }

  __aicore__ inline static Range Piece(int64_t begin, int64_t most, Range all) {
    return {begin, Min(begin + most, all.end)};
  }

  __aicore__ inline void EnterSlice(int64_t number) {
    const int64_t slices = CeilDiv<int64_t>(shape_.in_channels, tiling_.slice);
    slice_ =
        Piece(TakeDigit(number, slices) * tiling_.slice, tiling_.slice, {0, shape_.in_channels});
    part_ = TakeDigit(number, tiling_.parts);
    summed_ = Range{0, tiling_.part_channels}
                  .Shifted(part_ * tiling_.part_channels)
                  .Within({0, shape_.out_channels});
    group_ = number;
    if (!tiling_.resident_weights || summed_.empty()) return;
    taps_.Replace();
    for (int64_t first = slice_.begin; first < slice_.end; first += tiling_.Channels()) {
      channels_ = Piece(first, tiling_.Channels(), slice_);
      for (int64_t tap = 0; tap < shape_.Taps(); ++tap)
        CopyWeights(ResidentWeights(tap), tap, summed_);
    }
    taps_.Ready();
  }

  __aicore__ inline void RunPhase(const Patch& patch, int64_t row, int64_t column) {
    const int64_t row_step = shape_.axes[1].stride;
    const int64_t column_step = shape_.axes[2].stride;
    const int64_t rows = CeilDiv(patch.cells[0].end - row, row_step);
    const int64_t columns = CeilDiv(patch.cells[1].end - column, column_step);
    const int64_t pitch = tiling_.patching.pitch;
    const Range all = {0, (rows - 1) * pitch + columns};
    const ImageStrides& strides = shape_.cells;
    const int64_t start = (part_ * shape_.images + patch.image) * strides.image +
                          patch.depth * strides.cell[0] + row * strides.cell[1] +
                          column * strides.cell[2];
    const int64_t cell_step = columns > 1 ? column_step * strides.cell[2] : 0;
    for (int64_t done = 0; done < all.end; done += tiling_.Cells()) {
      cells_ = Piece(done, tiling_.Cells(), all);
      for (int64_t first = slice_.begin; first < slice_.end; first += tiling_.Channels()) {
        channels_ = Piece(first, tiling_.Channels(), slice_);
        Multiply(patch, row, column);
        for (int64_t i = done / pitch; i * pitch < cells_.end; ++i) {
          const Range stored = Range{0, columns}.Shifted(i * pitch).Within(cells_);
          if (stored.empty()) continue;
          Store(start + i * row_step * strides.cell[1] + (stored.begin - i * pitch) * cell_step,
                cell_step, stored.Shifted(-done));
        }
        product_.End();
      }
    }
  }

  __aicore__ inline void Store(int64_t offset, int64_t cell_step, Range cells) {
    const Range channels = {0, channels_.size()};
    offset += (group_ * shape_.in_channels + channels_.begin) * shape_.cells.channel;
    if (tiling_.cells_along_n) {
      product_.Store(dst_, shape_.result_dtype, offset, shape_.cells.channel, channels, cells);
    } else {
      product_.Store(dst_, shape_.result_dtype, offset, cell_step, cells, channels);
    }
  }

  // Makes the sums for `cells_` and `channels_` of the phase that starts at this cell.
  __aicore__ inline void Multiply(const Patch& patch, int64_t row, int64_t column) {
    const auto cells = static_cast<uint32_t>(cells_.size());
    const auto channels = static_cast<uint32_t>(channels_.size());
    tiling_.cells_along_n ? product_.Begin(channels, cells) : product_.Begin(cells, channels);
    const ConvAxis(&axes)[3] = shape_.axes;
    for (RegionWalk region(shape_, tiling_.patching, patch); region.Next();) {
      const Phase h(axes[1], row, region.taps(0));
      const Phase w(axes[2], column, region.taps(1));
      if (h.taps == 0 || w.taps == 0) continue;
      for (int64_t first = summed_.begin; first < summed_.end; first += tiling_.region_channels) {
        const Range depth = Piece(first, tiling_.region_channels, summed_);
        LoadRegion(region, depth);
        for (int64_t i = 0; i < h.taps; ++i) {
          for (int64_t j = 0; j < w.taps; ++j) {
            AddTap(region.Tap(h.tap + i * axes[1].tap_step, w.tap + j * axes[2].tap_step),
                   region.Place(h.window - i * axes[1].window_step,
                                w.window - j * axes[2].window_step),
                   depth);
          }
        }
      }
    }
    product_.Finish();
  }

  __aicore__ inline void AddTap(int64_t tap, uint32_t place, Range depth) {
    for (int64_t first = depth.begin; first < depth.end; first += tiling_.tile.k) {
      const Range terms = Piece(first, tiling_.tile.k, depth);
      const L1Matrix<T> windows = InRegion(place + static_cast<uint32_t>(cells_.begin),
                                           static_cast<uint32_t>(first - depth.begin));
      const L1Matrix<T> weights = Weights(tap, terms);
      const auto k = static_cast<uint32_t>(terms.size());
      tiling_.cells_along_n ? product_.Add(weights, windows, k) : product_.Add(windows, weights, k);
    }
  }

  // A channels-first region lies in L1 as one matrix for each `tile.k` channels.
  __aicore__ inline L1Matrix<T> InRegion(uint32_t place, uint32_t channel) const {
    const L1Matrix<T> region = {region_.held(), tiling_.region_size};
    if (tiling_.grad_order != GradOrder::kTransposedByLoad) return region.From(place, channel);
    return L1Matrix<T>{region.From(0, channel).tensor, tiling_.tile.k, true}.From(0, place);
  }

  // A region that is in L1 already is left there.
  __aicore__ inline void LoadRegion(const RegionWalk& region, Range depth) {
    const int64_t tap = region.Tap(region.taps(0).begin, region.taps(1).begin);
    if (tap == loaded_tap_ && depth.begin == loaded_channel_) return;
    loaded_tap_ = tap;
    loaded_channel_ = depth.begin;
    region_.Replace();
    const ImageStrides& strides = shape_.grad;
    const auto channels = static_cast<uint32_t>(depth.size());
    const auto columns = static_cast<uint32_t>(region.present(1).size());
    int64_t offset =
        region.Offset() + (group_ * shape_.out_channels + depth.begin) * strides.channel;
    if (tiling_.grad_order == GradOrder::kTransposedByLoad) {
      for (uint32_t done = 0; done < channels; done += tiling_.tile.k) {
        InRegion(0, done).Copy(grads_[offset + done * strides.channel],
                               Min(channels - done, tiling_.tile.k), columns, strides.channel);
      }
      return region_.Ready();
    }
    if (region.IsPadded()) InRegion(0, 0).Zero(channels);
    const Range rows = region.present(0);
    for (int64_t row = rows.begin; row < rows.end; ++row, offset += strides.cell[1]) {
      const L1Matrix<T> to = InRegion(region.Place(row, region.present(1).begin), 0);
#if ASCOPS_REGBASE
      if (tiling_.grad_order == GradOrder::kTransposedByCopy) {
        to.CopyTransposed(grads_[offset], columns, channels, strides.channel);
        continue;
      }
#endif
      to.Copy(grads_[offset], columns, channels, strides.cell[2]);
    }
    region_.Ready();
  }

  __aicore__ inline uint32_t WeightRows() const {
    return RoundUp(static_cast<uint32_t>(channels_.size()), kFractalRows);
  }

  __aicore__ inline L1Matrix<T> ResidentWeights(int64_t tap) const {
    const int64_t rows = (channels_.begin - slice_.begin) * shape_.Taps() + tap * WeightRows();
    return {taps_.held()[static_cast<uint32_t>(rows * tiling_.ResidentK())], WeightRows()};
  }

  __aicore__ inline L1Matrix<T> Weights(int64_t tap, Range terms) {
    if (tiling_.resident_weights) {
      return ResidentWeights(tap).From(0, static_cast<uint32_t>(terms.begin - summed_.begin));
    }
    const L1Matrix<T> weights = {taps_.Replace(), WeightRows()};
    CopyWeights(weights, tap, terms);
    taps_.Ready();
    return weights;
  }

  __aicore__ inline void CopyWeights(const L1Matrix<T>& to, int64_t tap, Range terms) const {
    const int64_t row = (tap * shape_.groups + group_) * shape_.in_channels + channels_.begin;
    to.Copy(weights_[row * shape_.out_channels + terms.begin],
            static_cast<uint32_t>(channels_.size()), static_cast<uint32_t>(terms.size()),
            shape_.out_channels);
  }

  const ConvInputTiling& tiling_;
  const ConvShape& shape_;
  CubeProduct<T> product_;
  L1Buffer<T, AscendC::TPosition::A1> region_;
  L1Buffer<T, AscendC::TPosition::B1> taps_;
  AscendC::GlobalTensor<T> grads_;
  AscendC::GlobalTensor<T> weights_;
  GM_ADDR dst_;
  // Of the current slice.
  int64_t group_ = 0;
  int64_t part_ = 0;
  Range summed_ = {};  // Output channels.
  Range slice_ = {};   // Input channels.
  // Of the current product.
  Range channels_ = {};
  Range cells_ = {};  // Counted along the region's rows.
  // Which of the patch's regions is in L1.
  int64_t loaded_tap_ = -1;
  int64_t loaded_channel_ = 0;
};

}  // namespace ascops
