// Plans the SIMT scatter, and the AI CPU's.
#pragma once

#include "op_host/pool/max_pool_method.h"

namespace ascops {

class SimtMethod final : public MaxPoolMethod {
 public:
  SimtMethod(const MaxPoolWindows& pool, const Chip& chip)
      : MaxPoolMethod(pool, chip, MemoryOrder(pool.out)) {
    trial_.simt = {chip_.is_host ? 1 : kThreads, 0, terms_ > 1};
    chip_.ub_bytes -= kCacheBytes;
  }

 private:
  static constexpr uint32_t kCacheBytes =
      32 * 1024;  // SIMT's data cache takes this much of the UB.
  static constexpr uint32_t kLineBytes = 128;
  static constexpr uint32_t kThreads = 512;

  // One thread takes a chunk's windows in memory order. Between two that share a cell, it stays
  // within one window's span of that cell, so sums further apart can share a place.
  uint64_t SumMask() const {
    if (trial_.simt.threads > 1 || piles_up_ || chunks_ > 1) return UINT64_MAX;
    uint32_t outer = 0;
    const auto map = [&]() -> const MaxMap& { return trial_.axes[outer].map; };
    while (outer + 1 < kMaxPoolAxes && map().windows.span == 1 && map().Cover() == 1) ++outer;
    const int64_t reach =
        std::min<int64_t>(map().windows.span, trial_.axes[outer].tile) * trial_.out.Stride(outer);
    int64_t size = kBlockFloats;
    while (size < reach) size *= 2;
    return size - 1;
  }

  std::optional<uint64_t> SizeBuffers() override {
    MaxPoolOutputBuffers& buffers = trial_.buffers;
    const uint32_t elements = RoundUp(trial_.out.Elements(), kTransposeRows);
    buffers.out_bytes = elements * SizeOf(trial_.dtype) + kRepeatBytes;
    trial_.simt.sum_mask = SumMask();
    if (!on_aicpu_ &&
        ((trial_.simt.windows_meet && trial_.dtype != Dtype::kFloat32) || piles_up_)) {
      buffers.sum_bytes =
          (std::min<uint64_t>(elements - 1, trial_.simt.sum_mask) + 1) * sizeof(float) +
          kRepeatBytes;
    }
    return 0;
  }

  TileCycles PriceChunk(const TileWalk<MaxMap>& walk, const TileShape& out,
                        double /*chunks*/) const override {
    const TileShape chunk = walk.ChunkShape();
    const double windows = chunk.Product(0, kMaxPoolAxes);
    double rounds = 1;
    for (const uint32_t colours : trial_.colours) rounds *= colours;
    // A CPU mispredicts whether a window that straddles two tiles falls in this one.
    double inside = 1;
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) {
      const TiledAxis<MaxMap>& axis = trial_.axes[i];
      const bool aligned = axis.tile == axis.map.dst_size ||
                           (axis.map.Cover() == 1 && axis.tile % axis.map.windows.stride == 0);
      if (!aligned) inside *= std::max(0.0, 1 - 2.0 / std::max(chunk.extents[i], 1U));
    }
    const double each = (trial_.IsLinear(out) ? 1 : 6) * (chip_.is_host ? 4 : 0.25) +
                        (chip_.is_host ? 10 * (1 - inside) : 0);
    // SIMT reads whole cache lines, so each stretch of gradients and of indices wastes about one.
    double stretch = 1;
    for (uint32_t i = kMaxPoolAxes; i-- > 0;) {
      stretch *= chunk.extents[i];
      if (chunk.extents[i] < trial_.axes[i].map.src_size) break;
    }
    const double wasted = chip_.is_host ? 0 : 2 * kLineBytes / std::max(stretch, 1.0);
    double bytes = windows * (SizeOf(trial_.dtype) + IndexBytes() + wasted);
    // Each round reads the lines again, unless the cache holds them all.
    if (bytes > kCacheBytes) bytes *= std::min(rounds, 3.0);
    return {rounds * 12 * chip_.costs->instruction + windows * each,
            bytes / chip_.costs->bytes_per_cycle, 0, 0};
  }
};

}  // namespace ascops
