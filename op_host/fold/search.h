// Chooses a fold's tiling: for each way to lay a tile out, grows the tile while that pays, and
// takes the cheapest.
#pragma once

#include <algorithm>
#include <array>
#include <sstream>
#include <stdexcept>

#include "op_host/common/tile_search.h"
#include "op_host/fold/cost.h"
#include "op_host/fold/steps.h"

namespace ascops {

template <typename Map>
struct FoldPlan {
  FoldTiling<Map> tiling;
  bool on_aicpu;
  uint32_t blocks;
  double cycles;
  bool with_lists = false;
};

template <typename Map>
class FoldSearch {
 public:
  FoldSearch(const Fold<Map>& fold, const Chip& chip)
      : on_aicpu_(fold.OnAiCpu()),
        chip_(on_aicpu_ ? AiCpuOf(chip) : chip),
        rank_(fold.axes.size()),
        search_(trial_, [this](const TileSizes& sizes) { return Price(sizes); }) {
    std::copy(fold.axes.begin(), fold.axes.end(), trial_.axes);
    FoldProgram& program = trial_.program;
    program.rank = rank_;
    program.src_dtype = fold.src_dtype;
    program.cast_dtype = fold.cast_dtype;
    program.dst_dtype = fold.dst_dtype;
    program.divisor = fold.divisor;
    program.factor = fold.factor;
    program.last_pitch = fold.last_pitch;
    double src_bytes = SizeOf(fold.src_dtype);
    double dst_bytes = SizeOf(fold.dst_dtype);
    for (uint32_t i = 0; i < rank_; ++i) {
      const Map& map = fold.axes[i].map;
      if (map.IsIdentity()) program.identities |= 1U << i;
      src_bytes *= static_cast<double>(map.src_size);
      dst_bytes *= static_cast<double>(map.dst_size);
      // Along an axis that shrinks, a size counts sources.
      const int64_t growth = map.dst_size > 1 ? map.MostSources(2) - map.MostSources(1) : 1;
      sources_each_[i] = std::clamp<int64_t>(growth, 1, kLongestTileSide);
      const int64_t length = IsSummed(map) ? map.MostSources(1) : map.dst_size * sources_each_[i];
      search_.AddAxis(length, IsSummed(map) ? length : std::max(map.src_size, length));
    }
    cores_ = CoresFor(src_bytes + dst_bytes, chip_);
    source_share_ = src_bytes / (src_bytes + dst_bytes);
  }

  // Its cycles are kImpossible if nothing fits, which can happen only with gaps.
  FoldPlan<Map> Run() {
    // One core's work that fits in one tile needs no growing.
    if (cores_ == 1) ForEachLayout([&] { search_.Try(search_.limits()); });
    if (search_.best_cycles() == kImpossible) ForEachLayout([&] { Grow(); });
    if (search_.best_cycles() == kImpossible) {
      if (trial_.program.last_pitch == 0) throw NoFit("no tiling fits this fold");
      return {{}, on_aicpu_, 0, kImpossible};
    }
    if (cores_ > 1) search_.Refine(/*trades=*/true);
    const Trial& best = search_.best();
    return {best, on_aicpu_, best.blocks, search_.best_cycles(), best.with_lists};
  }

 private:
  struct TileLayout {
    uint32_t split;
    bool transposed;
    bool transposes;
  };
  struct Trial : FoldTiling<Map> {
    TileLayout layout;
    bool with_lists;
    uint32_t blocks;
  };

  template <typename Visit>
  void ForEachLayout(Visit visit) {
    for (uint32_t split = 0; split <= rank_; ++split) {
      for (const bool transposed : {false, true}) {
        // The leading axes lie along the rows only if the trailing ones take no room in the source.
        const TiledAxis<Map>& last = trial_.axes[rank_ - 1];
        if (transposed && (on_aicpu_ || split == 0 || split == rank_ ||
                           (last.src_stride != 0 && last.map.src_size > 1)))
          continue;
        if (trial_.program.last_pitch != 0 && (transposed || split + 2 > rank_)) continue;
        for (const bool transposes : {false, true}) {
          if (transposes && (on_aicpu_ || split == rank_)) continue;
          trial_.layout = {split, transposed, transposes};
          visit();
        }
      }
    }
  }

  void Grow() {
    // The axes inside a row's first are whole from the start, or the row would not be contiguous.
    TileSizes sizes{};
    for (uint32_t i = 0; i < rank_; ++i) {
      const bool packed = !trial_.layout.transposed && i > trial_.layout.split;
      sizes[i] = packed ? search_.limits()[i] : 1;
    }
    if (trial_.program.last_pitch != 0 && trial_.axes[rank_ - 1].dst_stride != 1)
      sizes[rank_ - 1] = 1;
    // A transpose pays only from a full square on, which doubling one side would never reach.
    TileSizes square = sizes;
    if (trial_.layout.split > 0 && trial_.layout.split < rank_) {
      for (const uint32_t i :
           {trial_.layout.split - 1, trial_.layout.transposed ? rank_ - 1 : trial_.layout.split}) {
        square[i] = std::min<int64_t>(search_.limits()[i], kTransposeRows);
      }
    }
    if (square == sizes || !search_.Grow(square) || !trial_.layout.transposes) search_.Grow(sizes);
    // Doubling misses a tile of just one whole window, and a part of one costs more.
    TileSizes one_window = square;
    if (const uint32_t i = trial_.layout.split; i + 1 < rank_ && !IsSummed(trial_.axes[i].map))
      one_window[i] = std::min(sources_each_[i], search_.limits()[i]);
    if (one_window != square && cores_ > 1 && !chip_.is_host) search_.Grow(one_window);
    // Where windows overlap, rows that grow first leave no room for a tile with a small margin.
    TileSizes long_sides = square;
    for (uint32_t i = 0; i < rank_; ++i) {
      const Map& map = trial_.axes[i].map;
      if (IsSummed(map) || map.MostSources(2) >= 2 * map.MostSources(1)) continue;
      const int64_t side = 4 * std::min(map.MostSources(1), kLongestTileSide);
      long_sides[i] = std::clamp(side, square[i], search_.limits()[i]);
    }
    if (long_sides != square && cores_ > 1 && !chip_.is_host) search_.Grow(long_sides);
    // Longer rows may lie beyond a step that costs.
    if (trial_.layout.transposed || trial_.layout.split == rank_) return;
    TileSizes whole_rows = square;
    whole_rows[trial_.layout.split] = search_.limits()[trial_.layout.split];
    if (whole_rows != square && cores_ > 1) search_.Grow(whole_rows);
  }

  double Price(const TileSizes& sizes) {
    // The AI CPU's tiles are packed. To it, a split says only which axes start whole.
    TileShape loaded = {{},
                        rank_,
                        on_aicpu_ ? 0 : trial_.layout.split,
                        on_aicpu_ ? 1 : kBlockFloats,
                        trial_.layout.transposed};
    trial_.program.tiles = 1;
    const uint32_t pitch = trial_.program.last_pitch;
    double largest = 1;
    for (uint32_t i = 0; i < rank_; ++i) {
      TiledAxis<Map>& axis = trial_.axes[i];
      const bool summed = IsSummed(axis.map);
      axis.tile = summed ? 1 : std::min(CeilDiv(sizes[i], sources_each_[i]), axis.map.dst_size);
      const int64_t room = summed || sizes[i] < sources_each_[i] ? sizes[i] : 2 * sizes[i] + 2;
      const int64_t sources = std::min(axis.map.MostSources(axis.tile), room);
      axis.chunk = std::max<int64_t>(sources, 1);
      loaded.extents[i] = axis.src_stride == 0 ? 1 : axis.chunk;
      if (i + 1 == rank_ && pitch != 0) loaded.extents[i] = pitch;
      trial_.program.tiles *= CeilDiv<int64_t>(axis.map.dst_size, axis.tile);
      largest *= std::max(axis.tile, loaded.extents[i]);
    }
    // This keeps the 32-bit arithmetic on shapes from overflowing.
    if (largest > 16.0 * kLongestTileSide) return kImpossible;
    if (!FoldSteps<Map>::Write(trial_, loaded, chip_, on_aicpu_, trial_.layout.transposes))
      return kImpossible;
    const double spread =
        pitch == 0 ? 1 : static_cast<double>(pitch) / trial_.axes[rank_ - 1].chunk;
    const double excess =
        chip_.is_host ? 0 : (SourceReads(trial_.axes, rank_) * spread - 1) * source_share_;
    const FoldSchedule schedule = FoldCost<Map>::Schedule(trial_, chip_, on_aicpu_, cores_);
    trial_.with_lists = schedule.with_lists;
    trial_.blocks = schedule.cores;
    trial_.program.fastest = schedule.identities_first ? trial_.program.identities : 0;
    return schedule.cycles * TrafficPenalty(excess, chip_);
  }

  bool on_aicpu_;
  Chip chip_;
  uint32_t rank_;
  TileSizes sources_each_{};  // For each further output.
  int64_t cores_;
  double source_share_;  // Of the compulsory bytes.
  Trial trial_{};
  TileSearch<Trial> search_;
};

template <typename Map>
FoldPlan<Map> CheapestFold(const Fold<Map>& fold, const Chip& chip) {
  FoldPlan<Map> best = FoldSearch<Map>(fold, chip).Run();
  const std::optional<Fold<Map>> with_gaps = fold.WithGaps();
  for (const auto& other :
       {fold.WithLongerRows(), with_gaps, with_gaps ? with_gaps->WithLongerRows() : std::nullopt}) {
    if (!other) continue;
    const FoldPlan<Map> plan = FoldSearch<Map>(*other, chip).Run();
    if (plan.cycles < best.cycles) best = plan;
  }
  return best;
}

template <typename Map>
std::string Describe(const FoldTiling<Map>& tiling, uint32_t lists) {
  constexpr std::array kStepNames = {"convert",      "fold",       "fold-rows",
                                     "strided-sums", "block-sums", "transpose",
                                     "accumulate",   "divide",     "multiply"};
  const FoldProgram& program = tiling.program;
  std::ostringstream text;
  text << DescribeTiles(tiling.axes, {{}, program.rank, program.split, 1, false}, program.tiles);
  text << "\nsteps: load" << (program.last_pitch != 0 ? " with gaps" : "");
  for (uint32_t i = 0; i < program.step_count; ++i) {
    const FoldStep& step = program.steps[i];
    text << ", " << kStepNames[static_cast<int>(step.kind)];
    if (step.IsAlongAxis()) text << ' ' << +step.axis;
  }
  text << ", store\nlocal buffers: " << program.buffers.TotalBytes() << " bytes";
  if (lists > 0) text << "\nlists made ahead: " << lists;
  return text.str();
}

template <typename Map>
Launch MakeLaunch(const char* kernel, FoldPlan<Map> plan, const Tensor& src, const Tensor& dst,
                  const Chip& chip) {
  plan.tiling.program.src_bytes = src.SpanBytes();
  plan.tiling.program.dst_bytes = dst.SpanBytes();
  const auto tiling = std::make_shared<const FoldTiling<Map>>(plan.tiling);
  const auto packed = plan.on_aicpu ? nullptr : PackFold(*tiling, chip.regbase, plan.with_lists);
  const uint32_t lists = packed ? packed->program.lists : 0;
  return {std::string(kernel) + (plan.on_aicpu ? "_aicpu" : ""),
          plan.on_aicpu,
          plan.blocks,
          {Argument::Input(src), Argument::Output(dst)},
          packed ? std::shared_ptr<const void>(packed) : tiling,
          [tiling, lists] { return Describe(*tiling, lists); }};
}

// The plan for a fold in one launch.
template <typename Map>
Plan PlanFold(const char* kernel, Fold<Map> fold, const Tensor& src, const Tensor& dst,
              const Chip& chip) {
  if (dst.Count() == 0) return {};
  fold.Simplify();
  const FoldPlan<Map> cheapest = CheapestFold(fold, chip);
  return {{MakeLaunch(kernel, cheapest, src, dst, chip)}, 0, LaunchPriceUs(cheapest.cycles, chip)};
}

}  // namespace ascops
