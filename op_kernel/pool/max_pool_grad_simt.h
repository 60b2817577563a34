// Adds a chunk of max-pool gradients into a tile with SIMT threads, which read them straight from
// GM. Windows that could meet go in separate rounds, so each cell has one owner at a time and a
// fixed order.
#pragma once

#include "op_kernel/pool/max_pool_grad.h"
#include "op_kernel/tile/tile.h"
#include "simt_api/asc_bf16.h"
#include "simt_api/asc_fp16.h"
#include "simt_api/device_functions.h"

namespace ascops {

constexpr uint32_t kMostThreads = 512;

__simt_callee__ inline void Accumulate(__ubuf__ float* sum, float before, __ubuf__ half* out,
                                       half grad) {
  *out = __float2half_rn(*sum = before + __half2float(grad));
}
__simt_callee__ inline void Accumulate(__ubuf__ float* sum, float before, __ubuf__ bfloat16_t* out,
                                       bfloat16_t grad) {
  *out = __float2bfloat16_rn(*sum = before + __bfloat162float(grad));
}

// Grad is an unsigned integer where no two windows meet, and then the bits are just moved.
template <typename Grad>
__simt_callee__ inline void Deposit(__ubuf__ float* sums, __ubuf__ Grad* out, uint64_t place,
                                    uint64_t sum_mask, Grad grad) {
  if constexpr (kIsSame<Grad, uint16_t> || kIsSame<Grad, uint32_t>) {
    out[place] = grad;
  } else if constexpr (kIsSame<Grad, float>) {
    sums[place] += grad;
  } else {
    // Each new float32 sum is rounded into the output at once, and the last one stands. A sum of
    // 16-bit values rounds to 0 only if it is 0, so the output also tells which sums have begun.
    // The many cells that get no gradient then need neither a fresh sum nor a cast.
    const uint32_t begun = ((__ubuf__ uint16_t*)out)[place] != 0;
    __ubuf__ float* sum = sums + (place & sum_mask);
    Accumulate(sum, __uint_as_float(*(__ubuf__ uint32_t*)sum & -begun), out + place, grad);
  }
}

// How much arithmetic an index needs to become a place in the tile.
enum class Placing : uint8_t {
  kDivided,
  kLinear,
  // In these two, the innermost loop reads neighbours.
  kInPlane,       // It stays in one plane, whose cells adjoin.
  kAcrossPlanes,  // It goes through planes that adjoin.
};

// Three loops over windows, then the tile's extent within a plane. An index outside it is passed
// over.
template <typename Grad, typename Index, Placing kPlacing>
__simt_vf__ __launch_bounds__(kMostThreads) inline void ScatterWindows(
    __ubuf__ float* sums, uint64_t sum_mask, __ubuf__ Grad* out, uint32_t first_place,
    __gm__ Grad* grads,
    __gm__ Index* indices,                                               //
    uint32_t z_count, uint32_t z_tile, int64_t z_grad, int64_t z_index,  //
    uint32_t y_count, uint32_t y_tile, int64_t y_grad, int64_t y_index,  //
    uint32_t x_count, uint32_t x_tile, int64_t x_grad, int64_t x_index,  //
    int64_t first_index, uint64_t index_span, uint64_t depth, uint64_t row, uint32_t rows,
    uint32_t columns, uint32_t depth_step, uint32_t row_step, uint32_t column_step) {
  if constexpr (kPlacing >= Placing::kInPlane) {
    x_grad = x_index = 1;
    x_tile = kPlacing == Placing::kInPlane ? 0 : 1;
  }
  if constexpr (kPlacing == Placing::kInPlane) column_step = 1;
  const uint32_t x_first = threadIdx.x;
  const uint32_t x_threads = blockDim.x;
  const uint32_t y_first = threadIdx.y;
  const uint32_t y_threads = blockDim.y;
  for (uint32_t z = threadIdx.z; z < z_count; z += blockDim.z) {
    for (uint32_t y = y_first; y < y_count; y += y_threads) {
      const uint64_t planes = first_place + z * z_tile + y * y_tile;
      __gm__ Grad* row_grads = grads + z * z_grad + y * y_grad;
      __gm__ Index* row_indices = indices + z * z_index + y * y_index;
      for (int64_t x = x_first; x < x_count; x += x_threads) {
        const uint64_t cell = static_cast<uint64_t>(row_indices[x * x_index]) - first_index;
        if (cell >= index_span) continue;
        uint64_t place = cell * column_step;
        if constexpr (kPlacing == Placing::kDivided) {
          const uint64_t h = cell % depth / row;
          const uint64_t w = cell % depth % row;
          if (h >= rows || w >= columns) continue;
          place = cell / depth * depth_step + h * row_step + w * column_step;
        }
        Deposit(sums, out, place + planes + x * x_tile, sum_mask, row_grads[x * x_grad]);
      }
    }
  }
}

class SimtScatter {
 public:
  __aicore__ inline SimtScatter(AscendC::TPipe& /*pipe*/, GM_ADDR grads, GM_ADDR indices,
                                const MaxPoolGradTiling& tiling)
      : tiling_(tiling), grads_(grads), indices_(indices) {}

  // Whether Add keeps the output up to date along with the sums.
  static constexpr bool kWritesOutput = true;

  __aicore__ inline uint32_t SumElements(const TileShape& shape) const { return shape.Elements(); }
  __aicore__ inline Tile InStoreOrder(const Tile& sums, const TileShape& /*shape*/) { return sums; }

  __aicore__ inline void Add(const Tile& sums, const Tile& out, const TileShape& shape,
                             const TileWalk<MaxMap>& walk) {
    uint32_t rounds = 1;
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) rounds *= Colours(walk, i);
    for (uint32_t round = 0; round < rounds; ++round) {
      const Batch batch = BatchFor(shape, walk, round);
      if (tiling_.wide_indices) {
        ScatterIndexed<int64_t>(sums, out, shape, walk, batch);
      } else {
        ScatterIndexed<int32_t>(sums, out, shape, walk, batch);
      }
    }
  }

 private:
  struct WindowLoop {
    uint32_t count = 1;
    uint32_t tile = 0;
    int64_t grad = 0;
    int64_t index = 0;
  };

  // The windows of one round. The threads share the first three loops.
  struct Batch {
    WindowLoop loops[kMaxPoolAxes];  // Innermost first.
    int64_t grad;
    int64_t index;
  };

  __aicore__ inline uint32_t Colours(const TileWalk<MaxMap>& walk, uint32_t axis) const {
    return Min(tiling_.colours[axis], static_cast<uint32_t>(walk.src(axis).size()));
  }

  __aicore__ inline Batch BatchFor(const TileShape& shape, const TileWalk<MaxMap>& walk,
                                   uint32_t round) const {
    Batch batch = {{}, walk.SrcOffset(), tiling_.IndexOffset(walk)};
    uint32_t used = 0;
    for (uint32_t i = kMaxPoolAxes; i-- > 0;) {
      const TiledAxis<MaxMap>& axis = tiling_.axes[i];
      const uint32_t colours = Colours(walk, i);
      const uint32_t colour = round % colours;
      round /= colours;
      batch.grad += colour * axis.src_stride;
      batch.index += colour * tiling_.index_strides[i];
      const WindowLoop loop = {CeilDiv(static_cast<uint32_t>(walk.src(i).size()) - colour, colours),
                               axis.map.index_step == 0 ? shape.Stride(i) : 0,
                               colours * axis.src_stride, colours * tiling_.index_strides[i]};
      if (loop.count == 1) continue;
      WindowLoop& inner = batch.loops[used > 0 ? used - 1 : 0];
      if (used > 0 && loop.tile == inner.count * inner.tile &&
          loop.grad == inner.count * inner.grad && loop.index == inner.count * inner.index) {
        inner.count *= loop.count;
      } else {
        batch.loops[used++] = loop;
      }
    }
    return batch;
  }

  template <typename Index>
  __aicore__ inline void ScatterIndexed(const Tile& sums, const Tile& out, const TileShape& shape,
                                        const TileWalk<MaxMap>& walk, const Batch& batch) {
    if (!tiling_.simt.windows_meet && tiling_.dtype == Dtype::kFloat32) {
      Scatter<uint32_t, Index>(sums, out, shape, walk, batch);
    } else if (!tiling_.simt.windows_meet) {
      Scatter<uint16_t, Index>(sums, out, shape, walk, batch);
    } else if (tiling_.dtype == Dtype::kFloat16) {
      Scatter<half, Index>(sums, out, shape, walk, batch);
    } else if (tiling_.dtype == Dtype::kBfloat16) {
      Scatter<bfloat16_t, Index>(sums, out, shape, walk, batch);
    } else {
      Scatter<float, Index>(sums, out, shape, walk, batch);
    }
  }

  template <typename Grad, typename Index>
  __aicore__ inline void Scatter(const Tile& sums, const Tile& out, const TileShape& shape,
                                 const TileWalk<MaxMap>& walk, const Batch& batch) {
    const WindowLoop& x = batch.loops[0];
    const WindowLoop& y = batch.loops[1];
    const WindowLoop& z = batch.loops[2];
    const uint32_t x_threads = Min(x.count, tiling_.simt.threads);
    const uint32_t y_threads = Min(y.count, tiling_.simt.threads / x_threads);
    const dim3 threads(x_threads, y_threads,
                       Min(z.count, tiling_.simt.threads / x_threads / y_threads));
    const uint32_t d = tiling_.spatial[0];
    const uint32_t h = tiling_.spatial[1];
    const uint32_t w = tiling_.spatial[2];
    const auto depth = static_cast<uint64_t>(tiling_.axes[d].map.index_step);
    const auto row = static_cast<uint64_t>(tiling_.axes[h].map.index_step);
    const uint64_t span =
        (shape.extents[d] - 1) * depth + (shape.extents[h] - 1) * row + shape.extents[w];
    const bool linear = tiling_.IsLinear(shape);
    const bool neighbours = linear && x.grad == 1 && x.index == 1;

    for (uint32_t outer = 0; outer < batch.loops[3].count * batch.loops[4].count; ++outer) {
      const uint32_t i = outer % batch.loops[3].count;
      const uint32_t j = outer / batch.loops[3].count;
      const uint32_t planes = i * batch.loops[3].tile + j * batch.loops[4].tile;
      __gm__ Grad* grads =
          (__gm__ Grad*)grads_ + batch.grad + i * batch.loops[3].grad + j * batch.loops[4].grad;
      __gm__ Index* indices = (__gm__ Index*)indices_ + batch.index + i * batch.loops[3].index +
                              j * batch.loops[4].index;
#define ASCOPS_SCATTER(kPlacing)                                                                   \
  asc_vf_call<ScatterWindows<Grad, Index, kPlacing>>(                                              \
      threads, AddressOf<float>(sums), tiling_.simt.sum_mask, AddressOf<Grad>(out), planes, grads, \
      indices, z.count, z.tile, z.grad, z.index, y.count, y.tile, y.grad, y.index, x.count,        \
      x.tile, x.grad, x.index, tiling_.FirstIndex(walk), span, depth, row, shape.extents[h],       \
      shape.extents[w], shape.Stride(d), shape.Stride(h), shape.Stride(w))
      if (neighbours && x.tile == 0 && shape.Stride(w) == 1) {
        ASCOPS_SCATTER(Placing::kInPlane);
      } else if (neighbours && x.tile == 1) {
        ASCOPS_SCATTER(Placing::kAcrossPlanes);
      } else if (linear) {
        ASCOPS_SCATTER(Placing::kLinear);
      } else {
        ASCOPS_SCATTER(Placing::kDivided);
      }
#undef ASCOPS_SCATTER
    }
  }

  const MaxPoolGradTiling& tiling_;
  GM_ADDR grads_;
  GM_ADDR indices_;
};

}  // namespace ascops
