// The weight gradient on the cube unit. For one tap it is a product over the windows whose tap
// lands inside the input, so neither padding nor stride puts a zero into it.
#pragma once

#include "op_kernel/conv/tiling.h"
#include "op_kernel/tile/cube.h"

namespace ascops {

template <typename T>
class ConvWeightKernel {
 public:
  __aicore__ inline ConvWeightKernel(AscendC::TPipe& pipe, GM_ADDR grads, GM_ADDR input,
                                     GM_ADDR dst, const ConvWeightTiling& tiling)
      : tiling_(tiling),
        shape_(tiling.shape),
        product_(pipe, tiling.tile),
        a_(pipe, tiling.tile.queue_depth, tiling.tile.ABytes(sizeof(T))),
        b_(pipe, tiling.tile.queue_depth, tiling.tile.BBytes(sizeof(T))),
        dst_(dst) {
    grads_.SetGlobalBuffer((__gm__ T*)grads);
    input_.SetGlobalBuffer((__gm__ T*)input);
  }

  __aicore__ inline void Run() {
    const Range tiles = ShareOf(tiling_.tiles, AscendC::GetBlockIdx(), AscendC::GetBlockNum());
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) RunTile(tile);
    a_.Release();
    b_.Release();
    product_.Release();
  }

 private:
  __aicore__ inline void RunTile(int64_t tile) {
    const CubeTile& sizes = tiling_.tile;
    const int64_t in = TakeDigit(tile, CeilDiv<int64_t>(shape_.in_channels, sizes.n)) * sizes.n;
    const int64_t out = TakeDigit(tile, CeilDiv<int64_t>(shape_.out_channels, sizes.m)) * sizes.m;
    const int64_t matrix = tile;  // Counts [part][tap][group].
    const int64_t group = TakeDigit(tile, shape_.groups);
    int64_t taps[3];
    Range reaching[3];
    int64_t windows = shape_.images;
    for (uint32_t i = 3; i-- > 0;) {
      const ConvAxis& axis = shape_.axes[i];
      taps[i] = TakeDigit(tile, axis.taps);
      reaching[i] = axis.Reaching({0, axis.dst_size}, taps[i]);
      windows *= reaching[i].size();
    }
    m_ = static_cast<uint32_t>(Min<int64_t>(shape_.out_channels - out, sizes.m));
    n_ = static_cast<uint32_t>(Min<int64_t>(shape_.in_channels - in, sizes.n));

    product_.Begin(m_, n_);
    const Range share = ShareOf(windows, tile, tiling_.parts);
    for (int64_t done = share.begin; done < share.end; done += sizes.k) {
      AddWindows({done, Min<int64_t>(done + sizes.k, share.end)}, taps, reaching,
                 group * shape_.out_channels + out, group * shape_.in_channels + in);
    }
    product_.Finish();
    product_.Store(dst_, Dtype::kFloat32,
                   (matrix * shape_.out_channels + out) * shape_.in_channels + in,
                   shape_.in_channels, {0, m_}, {0, n_});
    product_.End();
  }

  // `windows` are numbered through the images and the region `reaching`.
  __aicore__ inline void AddWindows(Range windows, const int64_t* taps, const Range* reaching,
                                    int64_t grad_channel, int64_t input_channel) {
    const L1Matrix<T> a = {a_.Replace(), tiling_.tile.k, true};
    const L1Matrix<T> b = {b_.Replace(), tiling_.tile.k, true};
    for (int64_t next = windows.begin, count = 0; next < windows.end; next += count) {
      int64_t rest = next;
      int64_t grad = grad_channel;
      int64_t cell = input_channel;
      for (uint32_t i = 3; i-- > 0;) {
        const int64_t window = reaching[i].begin + TakeDigit(rest, reaching[i].size());
        if (i == 2) count = Min(reaching[i].end - window, windows.end - next);
        grad += window * shape_.grad.cell[i];
        cell += shape_.axes[i].Cell(window, taps[i]) * shape_.cells.cell[i];
      }
      const auto row = static_cast<uint32_t>(next - windows.begin);
      const auto rows = static_cast<uint32_t>(count);
      a.From(row).Copy(grads_[grad + rest * shape_.grad.image], rows, m_, shape_.grad.cell[2]);
      b.From(row).Copy(input_[cell + rest * shape_.cells.image], rows, n_,
                       rows > 1 ? shape_.axes[2].stride * shape_.cells.cell[2] : 1);
    }
    a_.Ready();
    b_.Ready();
    product_.Add(a, b, static_cast<uint32_t>(windows.size()));
  }

  const ConvWeightTiling& tiling_;
  const ConvShape& shape_;
  CubeProduct<T> product_;
  L1Buffer<T, AscendC::TPosition::A1> a_;
  L1Buffer<T, AscendC::TPosition::B1> b_;
  AscendC::GlobalTensor<T> grads_;
  AscendC::GlobalTensor<T> input_;
  GM_ADDR dst_;
  uint32_t m_ = 0;
  uint32_t n_ = 0;
};

}  // namespace ascops
