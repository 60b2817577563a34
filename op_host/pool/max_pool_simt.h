// Plans the max-pool gradient's SIMT scatter.
#pragma once

#include "op_host/pool/max_pool_method.h"
#include "op_kernel/pool/max_pool_grad.h"

namespace ascops::maxpool {

class SimtMethod final : public MaxPoolGradMethod<SimtScatterTiling> {
 public:
  SimtMethod(const MaxPoolWindows& pool, const Chip& chip)
      : MaxPoolGradMethod(pool, chip, BoxForm::kAsStored, kOtherPlanes) {
    // A CPU works on most boxes where they lie, so it can afford tiles that no window straddles.
    chip_.ub_bytes = chip.is_host ? kHostBytes : chip.ub_bytes - kCacheBytes;
    tiling_.threads = chip.is_host ? 1 : 512;
    tiling_.buffers = QueueDepth(chip);
    const bool sparse = pool.values.Count() * kSparse < pool.cells.Count();
    tiling_.summing = pool.MostTerms() == 1                 ? Summing::kNone
                      : pool.MostTerms() > kMostPlainTerms  ? Summing::kCompensated
                      : pool.cells.dtype == Dtype::kFloat32 ? Summing::kInOutput
                      : sparse                              ? Summing::kRoundedEach
                                                            : Summing::kRoundedOnce;
    for (uint32_t i = 0; i < kSpatialAxes; ++i) {
      // No two windows of one colour may be a small multiple of the meeting step apart.
      int64_t colours = std::min(pool.Cover(i), kMostColours + 1);
      while (colours <= kMostColours &&
             colours / std::gcd(colours, pool.MeetingStep(i)) < pool.Cover(i))
        ++colours;
      colours_[i] = colours <= kMostColours ? colours : 0;
      tiling_.colours[i] = 1;  // For the CPU, whose lone thread takes the windows in order.
    }
  }

 private:
  using Summing = SimtScatterTiling::Summing;
  static constexpr uint32_t kCacheBytes = 32 << 10;  // SIMT's data cache takes this much of the UB.
  static constexpr uint32_t kHostBytes = 32 << 20;
  static constexpr int64_t kMostColours = 64;
  static constexpr int64_t kSparse = 12;  // Cells for each window.

  double Price(const TileSizes& sizes) override {
    const double chunks = SetTiles(sizes, false);
    if (chunks == 0 || !ArrangeOutput(TileSize())) return kImpossible;
    const Summing summing = tiling_.summing;
    const bool compensates = summing == Summing::kCompensated;
    const bool rounds_once = compensates || summing == Summing::kRoundedOnce;
    const uint32_t cells = RoundUp(tiling_.out.elements, kRepeatFloats) + kRepeatFloats;
    tiling_.sum_words = compensates ? 2 * cells : (summing >= Summing::kRoundedOnce ? cells : 0);
    tiling_.sum_mask = UINT32_MAX;
    if (summing == Summing::kRoundedEach && tiling_.threads == 1 && HasOneChunk()) {
      const uint32_t plane =
          tiling_.out.elements - (tiles_.tile[kPlanes] - 1) * tiling_.out.pitches[kPlanes];
      for (tiling_.sum_words = kRepeatFloats; tiling_.sum_words < plane;) tiling_.sum_words *= 2;
      tiling_.sum_mask = tiling_.sum_words - 1;
    }
    tiling_.linear = IsLinear();

    Work chunk = LoadWork();
    chip_.is_host ? PriceOneThread(chunk, chunks) : PriceRounds(chunk);
    Work tile(chip_);
    tile.Add(chunk, chunks);
    tile.Vector(1, rounds_once ? tiling_.sum_words : cells * tiling_.out.element_bytes / 4.0);
    if (rounds_once) tile.Convert(tiling_.out);
    tile.Copy(tiling_.out, TileSize(), false);
    if (chip_.is_host) {
      constexpr double kL2Bytes = 512 << 10;
      const double touched = tiling_.out.BufferBytes() + 4.0 * tiling_.sum_words;
      tile.vector += std::max(touched - kL2Bytes, 0.0) / 3;
    }
    tiling_.ub_bytes = WordBytes(tiling_.sum_words);
    for (const BoxLayout* box : {&tiling_.grads, &tiling_.indices, &tiling_.out})
      tiling_.ub_bytes += QueueBytes(*box, tiling_.buffers);
    return Total(Work(chip_), tile, chunks, tiling_.ub_bytes);
  }

  bool HasOneChunk() const {
    for (uint32_t i = 0; i < kSpatialAxes; ++i) {
      if (tiles_.chunk[i] < tiles_.axes[i].windows) return false;
    }
    return true;
  }

  void PriceOneThread(Work& chunk, double chunks) const {
    // A CPU mispredicts whether a window that straddles two tiles falls in this one.
    double inside = 1 / chunks;
    for (uint32_t i = 0; i < kSpatialAxes; ++i)
      inside *= tiles_.tile[i] * Density(tiles_.axes[i]) / tiles_.chunk[i];
    const double mispredicted = std::max(inside * (1 - inside), 0.0);
    chunk.vector += ChunkWindows() * ((tiling_.linear ? 2.5 : 10) + 60 * mispredicted);
    chunk.scalar += 400;
  }

  // Each axis whose windows meet takes rounds, or else one thread. The inner ones go first.
  void PriceRounds(Work& chunk) {
    constexpr double kRoundCycles = 200;
    constexpr double kWarp = 32;
    constexpr double kAccesses[] = {3, 4, 4, 6, 6};  // For each way of summing.
    const double window_cycles = 4 * kAccesses[static_cast<int>(tiling_.summing)];
    double best = kImpossible;
    double best_rounds = 1;
    for (uint32_t shared = 0; shared <= kSpatialAxes; ++shared) {
      uint32_t colours[kSpatialAxes];
      double rounds = 1;
      double in_order = 1;
      for (uint32_t i = 0; i < kSpatialAxes; ++i) {
        colours[i] = i < shared || colours_[i] == 1 ? colours_[i] : 0;
        rounds *= std::clamp(colours[i], 1U, tiles_.chunk[i]);
        in_order *= colours[i] == 0 ? tiles_.chunk[i] : 1;
      }
      const double warps = std::ceil(ChunkWindows() / rounds / in_order / kWarp);
      const double cycles = rounds * (kRoundCycles + 1.2 * warps * in_order * window_cycles);
      if (cycles >= best) continue;
      best = cycles;
      best_rounds = rounds;
      std::copy_n(colours, kSpatialAxes, tiling_.colours);
    }
    chunk.vector += best;
    chunk.scalar += 150 + 190 * best_rounds;
  }

  std::array<uint32_t, kSpatialAxes> colours_{};  // 0 where there would be too many.
};

}  // namespace ascops::maxpool
