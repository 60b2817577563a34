// The max-pool gradient on the 950 and the CPU, where SIMT threads scatter inside the UB. Windows
// that could meet go in separate rounds or to one thread, so each cell has one owner at a time and
// a fixed order.
#pragma once

#include "op_kernel/pool/max_pool_grad.h"
#include "op_kernel/pool/max_pool_queues.h"
#include "simt_api/asc_bf16.h"
#include "simt_api/asc_fp16.h"
#include "simt_api/device_functions.h"

namespace ascops::maxpool {

constexpr uint32_t kMostThreads = 512;

__simt_callee__ inline float Widened(float value) { return value; }
__simt_callee__ inline float Widened(half value) { return __half2float(value); }
__simt_callee__ inline float Widened(bfloat16_t value) { return __bfloat162float(value); }
__simt_callee__ inline void Round(__ubuf__ half* to, float value) { *to = __float2half_rn(value); }
__simt_callee__ inline void Round(__ubuf__ bfloat16_t* to, float value) {
  *to = __float2bfloat16_rn(value);
}

// Grad is an unsigned integer where no two windows meet, and then the bits are just moved. With
// `lost`, the sums are Kahan's.
template <typename Grad, bool kRoundsEach>
__simt_callee__ inline void Deposit(__ubuf__ Grad* out, __ubuf__ float* sums, uint32_t lost,
                                    uint32_t sum_mask, uint64_t place, Grad grad) {
  if constexpr (kIsSame<Grad, uint16_t> || kIsSame<Grad, uint32_t>) {
    out[place] = grad;
  } else if constexpr (kRoundsEach) {
    // A sum of 16-bit values rounds to 0 only if it is 0, so the output tells which sums have
    // begun. The many cells that get no gradient then need neither a fresh sum nor a cast.
    const uint32_t begun = ((__ubuf__ uint16_t*)out)[place] != 0;
    const float before = __uint_as_float(((__ubuf__ uint32_t*)sums)[place & sum_mask] & -begun);
    Round(out + place, sums[place & sum_mask] = before + Widened(grad));
  } else if (lost == 0) {
    sums[place] += Widened(grad);
  } else {
    const float before = sums[place];
    const float term = Widened(grad) + sums[lost + place];
    const float sum = sums[place] = before + term;
    sums[lost + place] = sum * 0.0F == 0.0F ? term - (sum - before) : 0.0F;
  }
}

// In all but the first, the innermost loop reads neighbours and the tile is linear. The last is
// across planes too, and the middle two have plain sums.
enum class Placing : uint8_t { kAny, kInOnePlane, kAcrossPlanes, kCompensated };

// Four loops over windows, each with its steps in the tile, the gradients and the indices; then the
// tile's extent within a plane. An index outside it is passed over.
template <typename Grad, typename Index, bool kRoundsEach, Placing kPlacing>
__simt_vf__ __launch_bounds__(kMostThreads) inline void ScatterWindows(
    __ubuf__ Grad* out, __ubuf__ float* sums, __ubuf__ Grad* grads, __ubuf__ Index* indices,
    uint32_t lost, uint32_t sum_mask, uint32_t first_place,                //
    uint32_t x_count, uint32_t x_tile, uint32_t x_grad, uint32_t x_index,  //
    uint32_t y_count, uint32_t y_tile, uint32_t y_grad, uint32_t y_index,  //
    uint32_t z_count, uint32_t z_tile, uint32_t z_grad, uint32_t z_index,  //
    uint32_t t_count, uint32_t t_tile, uint32_t t_grad, uint32_t t_index,  //
    uint32_t z_threads, int64_t first_index, uint64_t index_span, uint64_t slice, uint64_t width,
    uint32_t rows, uint32_t columns, uint32_t depth_step, uint32_t row_step, uint32_t column_step) {
  if constexpr (kPlacing != Placing::kAny) x_grad = x_index = 1, width = 0;
  if constexpr (kPlacing != Placing::kAny && kPlacing != Placing::kCompensated) lost = 0;
  if constexpr (kPlacing == Placing::kInOnePlane) x_tile = 0, column_step = 1;
  if constexpr (kPlacing >= Placing::kAcrossPlanes) x_tile = 1;
  const uint32_t x_first = threadIdx.x;
  const uint32_t x_threads = blockDim.x;
  const uint32_t y_first = threadIdx.y;
  const uint32_t y_threads = blockDim.y;
  const uint32_t z_first = threadIdx.z % z_threads;
  const uint32_t t_threads = blockDim.z / z_threads;
  for (uint32_t t = threadIdx.z / z_threads; t < t_count; t += t_threads) {
    for (uint32_t z = z_first; z < z_count; z += z_threads) {
      for (uint32_t y = y_first; y < y_count; y += y_threads) {
        const uint64_t planes = first_place + t * t_tile + z * z_tile + y * y_tile;
        __ubuf__ Grad* row_grads = grads + (t * t_grad + z * z_grad + y * y_grad);
        __ubuf__ Index* row_indices = indices + (t * t_index + z * z_index + y * y_index);
        for (uint64_t x = x_first; x < x_count; x += x_threads) {
          const uint64_t cell = static_cast<uint64_t>(row_indices[x * x_index]) - first_index;
          if (cell >= index_span) continue;
          uint64_t place = cell * column_step;
          if (width != 0) {
            const uint64_t d = cell < slice ? 0 : cell / slice;
            const uint64_t h = (cell - d * slice) / width;
            const uint64_t w = (cell - d * slice) % width;
            if (h >= rows || w >= columns) continue;
            place = d * depth_step + h * row_step + w * column_step;
          }
          Deposit<Grad, kRoundsEach>(out, sums, lost, sum_mask, place + planes + x * x_tile,
                                     row_grads[x * x_grad]);
        }
      }
    }
  }
}

class MaxPoolGradKernel {
 public:
  using Tiling = SimtScatterTiling;

  __aicore__ inline MaxPoolGradKernel(AscendC::TPipe& pipe, GM_ADDR out, GM_ADDR grads,
                                      GM_ADDR indices, const Tiling& tiling)
      : tiling_(tiling),
        grad_input_(pipe, grads, tiling.grads, tiling.buffers),
        index_input_(pipe, indices, tiling.indices, tiling.buffers),
        output_(pipe, out, tiling.out, tiling.buffers),
        sums_(pipe, tiling.sum_words) {}

  __aicore__ inline void Run() {
    StepWalk<false> walk(tiling_.tiles, OwnTiles(tiling_.tiles));
    Load(walk.step().chunk);
    const Tile sums = AsTile(sums_);
    const bool rounds_once =
        tiling_.summing == Summing::kRoundedOnce || tiling_.summing == Summing::kCompensated;
    if (tiling_.summing == Summing::kRoundedEach) Zero(sums, tiling_.sum_words);
    for (bool more = true; more;) {
      const Step step = walk.step();
      more = walk.Next();
      if (more && tiling_.buffers > 1) Load(walk.step().chunk);
      const uint32_t span = output_.Span(step.tile);
      if (step.first) out_ = output_.Allocate();
      if (step.first) rounds_once ? Zero(sums, tiling_.sum_words) : Zero(out_, span);
      if (step.chunk.SizeKey() != listed_ && !step.chunk.empty()) ListLoops(step.chunk);
      grads_ = grad_input_.Take();
      indices_ = index_input_.Take();
      if (!step.chunk.empty())
        indices_.dtype == Dtype::kInt64 ? ScatterBy<int64_t>(step.tile)
                                        : ScatterBy<int32_t>(step.tile);
      if (step.last && rounds_once) Convert<false>(out_, sums, span);
      if (step.last) output_.Store(out_, step.tile);
      grad_input_.Free();
      index_input_.Free();
      if (more && tiling_.buffers == 1) Load(walk.step().chunk);
    }
  }

 private:
  using Summing = Tiling::Summing;

  // Over the windows of all colours. The threads share the four innermost loops.
  struct WindowLoop {
    uint32_t count, tile, grad, index, colours, threads;
  };

  ASCOPS_INLINE __aicore__ void Load(const Box& chunk) {
    grad_input_.Load(chunk);
    index_input_.Load(chunk);
  }

  __aicore__ inline void ListLoops(const Box& chunk) {
    listed_ = chunk.SizeKey();
    WindowLoop* next = loops_;
#pragma GCC unroll 5
    for (uint32_t i = 0; i < kPoolAxes; ++i) {
      const uint32_t axis = (kOtherPlanes + kPoolAxes - i) % kPoolAxes;
      const uint32_t count = chunk.size[axis];
      if (count == 1) continue;
      const uint32_t colours = axis < kSpatialAxes ? Min(tiling_.colours[axis], count) : 1;
      const WindowLoop loop = {count,
                               axis < kSpatialAxes ? 0 : tiling_.out.pitches[axis],
                               tiling_.grads.pitches[axis],
                               tiling_.indices.pitches[axis],
                               colours,
                               1};
      WindowLoop& inner = next[next == loops_ ? 0 : -1];
      if (next != loops_ && colours <= 1 && colours == inner.colours &&
          loop.tile == inner.count * inner.tile && loop.grad == inner.count * inner.grad &&
          loop.index == inner.count * inner.index) {
        inner.count *= count;
      } else {
        *next++ = loop;
      }
    }
    // To a lone thread, a loop over a few channels costs more than their windows do.
    if (tiling_.threads == 1 && next > loops_ + 1 && loops_[0].tile == 1 && loops_[0].count < 6) {
      const WindowLoop channels = loops_[0];
      loops_[0] = loops_[1];
      loops_[1] = channels;
    }
    uint32_t left = tiling_.threads;
    for (WindowLoop* loop = loops_; loop != next; ++loop) {
      if (loop->colours > 0) loop->threads = Min(CeilDiv(loop->count, loop->colours), left);
      loop->colours = Max(loop->colours, 1U);
      left /= loop->threads;
    }
    for (; next != loops_ + kPoolAxes; ++next) *next = {1, 0, 0, 0, 1, 1};
  }

  template <typename Index>
  ASCOPS_INLINE __aicore__ void ScatterBy(const Box& tile) {
    const bool rounds_each = tiling_.summing == Summing::kRoundedEach;
    if (tiling_.summing == Summing::kNone) {
      grads_.dtype == Dtype::kFloat32 ? Scatter<uint32_t, Index, false>(tile)
                                      : Scatter<uint16_t, Index, false>(tile);
    } else if (grads_.dtype == Dtype::kFloat16) {
      rounds_each ? Scatter<half, Index, true>(tile) : Scatter<half, Index, false>(tile);
    } else if (grads_.dtype == Dtype::kBfloat16) {
      rounds_each ? Scatter<bfloat16_t, Index, true>(tile)
                  : Scatter<bfloat16_t, Index, false>(tile);
    } else {
      Scatter<float, Index, false>(tile);
    }
  }

  ASCOPS_INLINE __aicore__ static bool Wraps(uint32_t& colour, uint32_t colours) {
    if (++colour == colours) colour = 0;
    return colour == 0;
  }

  // One call for each colour of the four loops, and each position of the fifth.
  template <typename Grad, typename Index, bool kRoundsEach>
  __aicore__ inline void Scatter(const Box& tile) {
    const auto& [x, y, z, t, outer] = loops_;
    const PoolAxis* axes = tiling_.tiles.axes;
    const uint32_t* pitches = tiling_.out.pitches;
    const auto slice = static_cast<uint64_t>(IndexStep(axes, kDepth));
    const auto width = static_cast<uint64_t>(axes[kWidth].cells);
    const uint64_t span =
        (tile.size[kDepth] - 1) * slice + (tile.size[kHeight] - 1) * width + tile.size[kWidth];
    const int64_t first_index = tile.Index(axes);
    const uint32_t lost = tiling_.summing == Summing::kCompensated ? tiling_.sum_words / 2 : 0;
    __ubuf__ float* sums = tiling_.summing == Summing::kInOutput
                               ? AddressOf<float>(out_)
                               : (__ubuf__ float*)sums_.GetPhyAddr();
    const bool simple = tiling_.linear && x.colours == 1 && x.grad == 1 && x.index == 1;
    for (uint32_t i = 0, j = 0, k = 0, l = 0, m = 0; m < outer.count;) {
#define ASCOPS_LOOP(loop, colour)                                                 \
  CeilDiv(loop.count - colour, loop.colours), loop.tile, loop.grad *loop.colours, \
      loop.index *loop.colours
#define ASCOPS_FIRST(step) (i * x.step + j * y.step + k * z.step + l * t.step + m * outer.step)
#define ASCOPS_SCATTER(kPlacing)                                                                \
  asc_vf_call<ScatterWindows<Grad, Index, kRoundsEach, Placing::kPlacing>>(                     \
      dim3(x.threads, y.threads, z.threads * t.threads), AddressOf<Grad>(out_), sums,           \
      AddressOf<Grad>(grads_) + ASCOPS_FIRST(grad),                                             \
      AddressOf<Index>(indices_) + ASCOPS_FIRST(index), lost, tiling_.sum_mask, m * outer.tile, \
      ASCOPS_LOOP(x, i), ASCOPS_LOOP(y, j), ASCOPS_LOOP(z, k), ASCOPS_LOOP(t, l), z.threads,    \
      first_index, span, slice, tiling_.linear ? uint64_t{0} : width, tile.size[kHeight],       \
      tile.size[kWidth], pitches[kDepth], pitches[kHeight], pitches[kWidth])
      if (simple && lost == 0 && x.tile == 0 && pitches[kWidth] == 1) {
        ASCOPS_SCATTER(kInOnePlane);
      } else if (simple && x.tile == 1) {
        lost == 0 ? ASCOPS_SCATTER(kAcrossPlanes) : ASCOPS_SCATTER(kCompensated);
      } else {
        ASCOPS_SCATTER(kAny);
      }
#undef ASCOPS_SCATTER
#undef ASCOPS_FIRST
#undef ASCOPS_LOOP
      if (Wraps(i, x.colours) && Wraps(j, y.colours) && Wraps(k, z.colours) && Wraps(l, t.colours))
        ++m;
    }
  }

  const Tiling& tiling_;
  BoxInput grad_input_, index_input_;
  BoxOutput output_;
  WindowLoop loops_[kPoolAxes];  // Innermost first.
  Box::Key listed_ = {};
  Words sums_;
  Tile out_, grads_, indices_;  // Of the current step.
};

}  // namespace ascops::maxpool
