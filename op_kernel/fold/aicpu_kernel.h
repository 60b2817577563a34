// The AI CPU kernel of every fold, for the dtypes that the AI Core lacks. It follows the same kind
// of plan, with packed tiles of double, or of integers wide enough that no sum overflows.
#pragma once

#include <algorithm>
#include <memory>

#include "op_kernel/common/launch.h"
#include "op_kernel/common/scalar_types.h"
#include "op_kernel/fold/step_sums.h"

namespace ascops {

__extension__ using Int128 = __int128;

template <typename Wide>
Wide SumNeighbours(const Wide* values, int64_t count) {
  constexpr uint32_t kWays = 8;
  Wide sums[kWays] = {};
  int64_t i = 0;
  for (; i + kWays <= count; i += kWays) {
    for (uint32_t way = 0; way < kWays; ++way) sums[way] += values[i + way];
  }
  Wide total =
      ((sums[0] + sums[4]) + (sums[1] + sums[5])) + ((sums[2] + sums[6]) + (sums[3] + sums[7]));
  for (; i < count; ++i) total += values[i];
  return total;
}

// Keeps kCount neighbouring sums in registers through all the taps. Only pooling divides here, and
// it has no integer types.
template <int64_t kCount, typename Wide>
__attribute__((always_inline)) inline void SumTaps(Wide* __restrict to, const Wide* __restrict from,
                                                   const RowSum& sum, Wide scale) {
  Wide sums[kCount];
  for (int64_t i = 0; i < kCount; ++i) sums[i] = sum.accumulate ? to[i] : Wide{};
  for (uint32_t tap = 0; tap < sum.taps; ++tap, from += sum.tap_step) {
#pragma GCC unroll 16
    for (int64_t i = 0; i < kCount; ++i)
      sums[i] += std::is_floating_point_v<Wide> ? from[i] * scale : from[i];
  }
  for (int64_t copy = 0; copy < sum.width; ++copy, to += sum.width_step) {
    for (int64_t i = 0; i < kCount; ++i) to[i] = sums[i];
  }
}
template <typename Wide>
void SumRun(Wide* __restrict to, const Wide* __restrict from, const RowSum& sum, Wide scale) {
  if (sum.IsAcrossLanes() && sum.divisor == 1 && sum.taps > kMostTapsOneByOne) {
    *to = SumNeighbours(from, sum.taps);
    return;
  }
  constexpr int64_t kMany = std::is_floating_point_v<Wide> ? 16 : 4;
  int64_t i = 0;
  for (; i + kMany <= sum.run; i += kMany) SumTaps<kMany>(to + i, from + i, sum, scale);
  for (; i + 2 <= sum.run; i += 2) SumTaps<2>(to + i, from + i, sum, scale);
  if (i < sum.run) SumTaps<1>(to + i, from + i, sum, scale);
}

template <typename Wide>
void SumWideRows(Wide* dst, const Wide* src, const RowSum& sum) {
  const Loop(&loops)[RowSum::kLoops] = sum.loops;
  const Wide scale = Wide{1} / static_cast<Wide>(sum.divisor);
  for (int64_t i = 0; i < loops[0].count; ++i) {
    for (int64_t j = 0; j < loops[1].count; ++j) {
      Wide* to = dst + sum.dst + i * loops[0].dst_step + j * loops[1].dst_step;
      const Wide* from = src + sum.src + i * loops[0].src_step + j * loops[1].src_step;
      for (int64_t k = 0; k < loops[2].count; ++k) {
        SumRun(to + k * loops[2].dst_step, from + k * loops[2].src_step, sum, scale);
      }
    }
  }
}

template <typename Map, typename Wide>
class AiCpuFold {
 public:
  explicit AiCpuFold(const AiCpuArguments<FoldTiling<Map>>& arguments)
      : arguments_(arguments),
        program_(arguments.tiling.program),
        axes_(arguments.tiling.axes),
        scratch_size_(program_.buffers.scratch_bytes[0] / sizeof(Wide)),
        level_size_(program_.buffers.level_bytes / sizeof(Wide)),
        memory_(new Wide[2 * scratch_size_ + program_.buffers.levels * level_size_]),
        counter_(program_.buffers.levels) {}

  void Run() {
    const Range tiles = ShareOf(program_.tiles, arguments_.block, arguments_.blocks);
    TileWalk<Map> walk(axes_, program_.rank, tiles.begin);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile, walk.NextTile()) {
      do {
        Load(walk);
      } while (!RunSteps(walk));
      Store(walk);
    }
  }

  // For LevelCounter.
  void Add(uint32_t level, uint32_t from, bool accumulate) {
    SumWideRows(Level(level), from == LevelCounter::kNewTerm ? data_ : Level(from),
                RowSum::Flat(shape_.Elements(), accumulate));
  }

 private:
  using Stride = int64_t TiledAxis<Map>::*;

  // The tile's innermost axes that form one evenly strided run: how many are left, and the run.
  struct Runs {
    uint32_t outer_rank;
    uint32_t length = 1;
    int64_t stride = 1;
  };

  Runs FindRuns(Stride member) const {
    Runs runs{shape_.rank};
    for (; runs.outer_rank > 0; --runs.outer_rank) {
      const uint32_t extent = shape_.extents[runs.outer_rank - 1];
      const int64_t stride = axes_[runs.outer_rank - 1].*member;
      if (runs.length == 1 && extent > 1) runs.stride = stride;
      if (extent > 1 && stride != runs.stride * runs.length) break;
      runs.length *= extent;
    }
    return runs;
  }

  // Calls visit(position in the tile, offset in the tensor) for each run.
  template <typename Visit>
  void ForEachRun(const Runs& runs, Stride member, int64_t offset, Visit visit) const {
    uint32_t positions[kMostTileAxes] = {};
    for (uint32_t done = 0, total = shape_.Elements(); done < total; done += runs.length) {
      visit(done, offset);
      for (uint32_t axis = runs.outer_rank; axis-- > 0;) {
        offset += axes_[axis].*member;
        if (++positions[axis] < shape_.extents[axis]) break;
        offset -= positions[axis] * (axes_[axis].*member);
        positions[axis] = 0;
      }
    }
  }

  void Load(const TileWalk<Map>& walk) {
    shape_ = program_.ChunkShape(axes_, walk.sources());
    const Dtype dtype = program_.src_dtype;
    const uint8_t* src = arguments_.tensors[0];
    const Runs runs = FindRuns(&TiledAxis<Map>::src_stride);
    const bool rounds = program_.cast_dtype != dtype && program_.cast_dtype != Dtype::kFloat64;
    if (dtype == Dtype::kFloat64 && !rounds && runs.outer_rank == 0 && runs.stride == 1) {
      data_ = reinterpret_cast<const Wide*>(src) + walk.SrcOffset();  // Already a packed tile.
      return;
    }
    Wide* tile = memory_.get();
    ForEachRun(runs, &TiledAxis<Map>::src_stride, walk.SrcOffset(),
               [&](uint32_t at, int64_t offset) {
                 ReadRun(tile + at, src + offset * SizeOf(dtype), runs.stride, runs.length, dtype);
               });
    if (rounds) RoundRun(tile, shape_.Elements(), program_.cast_dtype);
    data_ = tile;
  }

  // Returns false if the tile needs another chunk.
  bool RunSteps(TileWalk<Map>& walk) {
    for (uint32_t i = 0; i < program_.step_count; ++i) {
      const FoldStep& step = program_.steps[i];
      const Range dst = walk.dst(step.axis);
      const Range src = walk.src(step.axis);
      if (step.skippable && axes_[step.axis].map.Copies(dst, src)) continue;
      if (step.kind == StepKind::kAccumulate) {
        const bool more_chunks = walk.NextChunk();
        counter_.Add(*this, !more_chunks);
        if (more_chunks) return false;
        data_ = Level(program_.buffers.levels - 1);
        continue;
      }
      Wide* result = memory_.get() + (data_ == memory_.get() ? scratch_size_ : 0);
      if (step.kind == StepKind::kDivide) {
        Divide(result);
      } else {
        StepSums<Map> sums(step, axes_[step.axis], dst, src, shape_);
        for (RowSum sum; sums.Next(sum);) SumWideRows(result, data_, sum);
      }
      data_ = result;
    }
    return true;
  }

  // Integers truncate toward zero, and their mean over nothing is 0.
  void Divide(Wide* result) const {
    const auto divisor = static_cast<Wide>(
        std::is_floating_point_v<Wide> ? program_.divisor : std::max<int64_t>(program_.divisor, 1));
    const uint32_t count = shape_.Elements();
    for (uint32_t i = 0; i < count; ++i) result[i] = data_[i] / divisor;
  }

  void Store(const TileWalk<Map>& walk) const {
    const Dtype dtype = program_.dst_dtype;
    const Runs runs = FindRuns(&TiledAxis<Map>::dst_stride);
    ForEachRun(runs, &TiledAxis<Map>::dst_stride, walk.DstOffset(),
               [&](uint32_t at, int64_t offset) {
                 WriteRun(arguments_.tensors[1] + offset * SizeOf(dtype), runs.stride, data_ + at,
                          runs.length, dtype);
               });
  }

  Wide* Level(uint32_t level) const {
    return memory_.get() + 2 * scratch_size_ + level * level_size_;
  }

  const AiCpuArguments<FoldTiling<Map>>& arguments_;
  const FoldProgram& program_;
  const TiledAxis<Map>* axes_;
  size_t scratch_size_;
  size_t level_size_;
  std::unique_ptr<Wide[]> memory_;
  LevelCounter counter_;
  const Wide* data_ = nullptr;
  TileShape shape_{};
};

template <typename Map>
uint32_t RunAiCpuFold(const void* pointer) {
  const auto& arguments = *static_cast<const AiCpuArguments<FoldTiling<Map>>*>(pointer);
  const FoldProgram& program = arguments.tiling.program;
  if (IsFloating(program.cast_dtype)) {
    AiCpuFold<Map, double>(arguments).Run();
  } else if constexpr (Map::kHasBins) {  // Only means take integers.
    const bool fits = SizeOf(program.cast_dtype) <= 4 && program.divisor <= INT32_MAX;
    fits ? AiCpuFold<Map, int64_t>(arguments).Run() : AiCpuFold<Map, Int128>(arguments).Run();
  }
  return 0;
}

}  // namespace ascops
