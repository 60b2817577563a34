// The input gradient on the cube unit. Cells a stride apart form a phase, and to one phase the
// convolution has stride 1, so no gradient is ever spread with zeros. A tile is a patch of one
// phase; its windows lie in L1 once, and each tap multiplies them from another starting row.
#pragma once

#include "op_kernel/tile_cube.h"

namespace ascops {

template <typename T>
class ConvInputKernel {
 public:
  __aicore__ inline ConvInputKernel(AscendC::TPipe& pipe, GM_ADDR grads, GM_ADDR weights,
                                    GM_ADDR dst, const ConvInputTiling& tiling)
      : tiling_(tiling), shape_(tiling.shape), product_(pipe, tiling.tile), dst_(dst) {
    grads_.SetGlobalBuffer((__gm__ T*)grads);
    weights_.SetGlobalBuffer((__gm__ T*)weights);
  }

  __aicore__ inline void Run() {
    const Range tiles = ShareOf(tiling_.tiles, AscendC::GetBlockIdx(), AscendC::GetBlockNum());
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) RunTile(tile);
  }

 private:
  // A tile along H or W.
  struct Side {
    int64_t first;  // The phase's first cell.
    Range cells;    // Numbered within the phase.
    Phase phase;
  };

  __aicore__ inline Side TakeSide(uint32_t i, int64_t first, int64_t& tile) const {
    const ConvAxis& axis = shape_.axes[1 + i];
    const int64_t begin = TakeDigit(tile, tiling_.cell_tiles[i]) * tiling_.cells[i];
    const Range all = {0, CeilDiv(axis.dst_size - first, axis.stride)};
    return {first, Range{begin, begin + tiling_.cells[i]}.Within(all),
            Phase(axis, first, tiling_.tap_step[1 + i])};
  }

  __aicore__ inline void RunTile(int64_t tile) {
    // Phases differ in their number of taps, so they change fastest, to keep the cores even.
    const int64_t first_column = TakeDigit(tile, tiling_.phases[1]);
    const int64_t first_row = TakeDigit(tile, tiling_.phases[0]);
    channel_ =
        TakeDigit(tile, CeilDiv<int64_t>(shape_.in_channels, tiling_.tile.n)) * tiling_.tile.n;
    group_ = TakeDigit(tile, shape_.groups);
    const Side w = TakeSide(1, first_column, tile);
    const Side h = TakeSide(0, first_row, tile);
    const int64_t slice = TakeDigit(tile, shape_.axes[0].dst_size);
    const int64_t result_image = tile;
    const int64_t image = TakeDigit(tile, shape_.images);
    summed_ = Range{0, tiling_.part_channels}
                  .Shifted(tile * tiling_.part_channels)
                  .Within({0, shape_.out_channels});
    if (h.cells.empty() || w.cells.empty()) return;

    const auto columns = static_cast<uint32_t>(w.cells.size());
    pitch_ = columns + tiling_.Halo(1);
    channels_ = static_cast<uint32_t>(Min<int64_t>(shape_.in_channels - channel_, tiling_.tile.n));
    product_.Begin(static_cast<uint32_t>(h.cells.size() - 1) * pitch_ + columns, channels_);
    const Phase d(shape_.axes[0], slice, tiling_.tap_step[0]);
    for (int64_t i = 0; i < d.taps; ++i) {
      const int64_t window = d.window - i * tiling_.window_step[0];
      if (window < 0 || window >= shape_.axes[0].src_size) continue;
      const int64_t offset = image * shape_.grad.image + window * shape_.grad.cell[0];
      for (int64_t row_tap = 0; row_tap < h.phase.taps; row_tap += tiling_.tap_chunk[0]) {
        for (int64_t column_tap = 0; column_tap < w.phase.taps;
             column_tap += tiling_.tap_chunk[1]) {
          AddTaps(offset, d.tap + i * tiling_.tap_step[0], Chunk(0, h, row_tap),
                  Chunk(1, w, column_tap));
        }
      }
    }
    product_.Finish();

    const ImageStrides& strides = shape_.cells;
    const int64_t column_step = shape_.axes[2].stride;
    const int64_t start = result_image * strides.image + slice * strides.cell[0] +
                          group_ * shape_.in_channels + channel_ +
                          (w.first + w.cells.begin * column_step) * strides.cell[2];
    for (int64_t row = h.cells.begin; row < h.cells.end; ++row) {
      product_.Store(dst_, shape_.result_dtype,
                     start + (h.first + row * shape_.axes[1].stride) * strides.cell[1],
                     columns > 1 ? column_step * strides.cell[2] : 0,
                     static_cast<uint32_t>(row - h.cells.begin) * pitch_, columns);
    }
    product_.End();
  }

  // Some of a phase's taps along one side, and the windows that they read for the tile.
  struct TapChunk {
    int64_t tap;
    int64_t taps;
    Range wanted;
    Range present;  // The rest lie beyond the gradient, and count as zero.
  };

  __aicore__ inline TapChunk Chunk(uint32_t i, const Side& side, int64_t first) const {
    const int64_t taps = Min<int64_t>(tiling_.tap_chunk[i], side.phase.taps - first);
    const int64_t step = tiling_.window_step[1 + i];
    Range wanted = side.cells.Shifted(side.phase.window - first * step);
    wanted.begin -= (taps - 1) * step;
    return {side.phase.tap + first * tiling_.tap_step[1 + i], taps, wanted,
            wanted.Within({0, shape_.axes[1 + i].src_size})};
  }

  __aicore__ inline void AddTaps(int64_t offset, int64_t depth_tap, const TapChunk& h,
                                 const TapChunk& w) {
    if (h.present.empty() || w.present.empty()) return;
    const bool padded = h.present.size() < h.wanted.size() || w.present.size() < w.wanted.size();
    for (int64_t done = summed_.begin; done < summed_.end; done += tiling_.tile.k) {
      const auto k = static_cast<uint32_t>(Min<int64_t>(summed_.end - done, tiling_.tile.k));
      Staged<T> a = product_.NewA(tiling_.tile.staged_rows);
      if (padded) a.Zero(k);
      const int64_t start =
          offset + w.present.begin * shape_.grad.cell[2] + group_ * shape_.out_channels + done;
      for (int64_t row = h.present.begin; row < h.present.end; ++row) {
        a.From(static_cast<uint32_t>((row - h.wanted.begin) * pitch_ + w.present.begin -
                                     w.wanted.begin))
            .Copy(grads_[start + row * shape_.grad.cell[1]],
                  static_cast<uint32_t>(w.present.size()), k, shape_.grad.cell[2]);
      }
      product_.ReadyA(a);
      for (int64_t i = 0; i < h.taps; ++i) {
        for (int64_t j = 0; j < w.taps; ++j) {
          const int64_t row_tap = depth_tap * shape_.axes[1].taps + h.tap + i * tiling_.tap_step[1];
          const int64_t tap = row_tap * shape_.axes[2].taps + w.tap + j * tiling_.tap_step[2];
          const int64_t shift = (h.taps - 1 - i) * tiling_.window_step[1] * pitch_ +
                                (w.taps - 1 - j) * tiling_.window_step[2];
          AddTap(a.From(static_cast<uint32_t>(shift)), tap, done, k);
        }
      }
      product_.FreeA(a);
    }
  }

  __aicore__ inline void AddTap(const Staged<T>& a, int64_t tap, int64_t done, uint32_t k) {
    const int64_t row = (tap * shape_.groups + group_) * shape_.in_channels + channel_;
    Staged<T> b = product_.NewB(RoundUp(channels_, kFractalRows));
    b.Copy(weights_[row * shape_.out_channels + done], channels_, k, shape_.out_channels);
    product_.ReadyB(b);
    product_.Add(a, b, k, false);
    product_.FreeB(b);
  }

  const ConvInputTiling& tiling_;
  const ConvShape& shape_;
  CubeProduct<T> product_;
  AscendC::GlobalTensor<T> grads_;
  AscendC::GlobalTensor<T> weights_;
  GM_ADDR dst_;
  // Of the current tile.
  Range summed_ = {};  // Output channels.
  int64_t group_ = 0;
  int64_t channel_ = 0;
  uint32_t channels_ = 0;
  uint32_t pitch_ = 0;  // Rows of the product for each row of cells; the surplus is not stored.
};

}  // namespace ascops
