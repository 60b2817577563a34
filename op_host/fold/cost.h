// Prices a fold's tiling, by going through one typical tile as the kernel would.
#pragma once

#include <algorithm>
#include <cmath>

#include "op_host/common/chip.h"
#include "op_host/common/tile_cost.h"
#include "op_host/fold/problem.h"
#include "op_kernel/fold/step_sums.h"
#include "op_kernel/tile/lowering.h"

namespace ascops {

template <typename Map>
class FoldCost {
 public:
  // The cycles that the busiest of `cores` takes.
  static double Cycles(const FoldTiling<Map>& tiling, const Chip& chip, bool on_aicpu,
                       int64_t cores) {
    const FoldProgram& program = tiling.program;
    const TileWalk<Map> middle = MiddleTile(tiling.axes, program.rank);
    const double usual = FoldCost(tiling, chip, on_aicpu, middle).Cycles(cores);
    if (chip.is_host) return usual;
    // A core takes the same tile of many planes, so some cores have mostly tiles at the edges.
    int64_t corner = 0;
    int64_t alike = 1;
    bool has_more = false;
    for (uint32_t i = 0; i < program.rank; ++i) {
      const TiledAxis<Map>& axis = tiling.axes[i];
      const int64_t tiles = CeilDiv<int64_t>(axis.map.dst_size, axis.tile);
      const auto sources = [&](int64_t tile) {
        return axis.map
            .Sources({tile * axis.tile, std::min((tile + 1) * axis.tile, axis.map.dst_size)})
            .size();
      };
      int64_t edge = 0;
      for (const int64_t tile : {tiles / 2, tiles - 1})
        edge = sources(tile) > sources(edge) ? tile : edge;
      corner = corner * tiles + edge;
      if (axis.map.IsIdentity()) alike *= tiles;
      has_more = has_more || sources(edge) > axis.map.Sources(middle.dst(i)).size();
    }
    if (!has_more) return usual;
    const double worst =
        FoldCost(tiling, chip, on_aicpu, {tiling.axes, program.rank, corner}).Cycles(cores);
    const double share =
        static_cast<double>(alike) / static_cast<double>(CeilDiv(program.tiles, cores));
    return usual + std::min(share, 1.0) * std::max(worst - usual, 0.0);
  }

 private:
  // Scalar instructions of the kernel, as strict mode counts them.
  static constexpr double kPerChunk = 330;
  static constexpr double kPerStep = 5;
  static constexpr double kPerTransposePass = 95;
  static constexpr double kPerAddressList = 32;
  static constexpr double kPerLevel = 200;
  static constexpr double kPerCopy = 60;
  static constexpr double kPerOp = 32;
  static constexpr double kPerInstruction = 34;
  static constexpr double kPerCall = 85;  // Of a register function.
  static constexpr double kToRecordOp = 110;
  static constexpr double kToWorkOutStep = 250;
  static constexpr double kToWorkOutSum = 300;
  static constexpr double kCpuCyclesPerInstruction = 0.4;
  static constexpr uint32_t kTooManyInstructions = 256;  // To go through for a price.

  struct OpCounter {
    double ops;
    double instructions;
    void Take(const Instruction& in) {
      ops += 1;
      instructions += in.loop.count;
    }
  };

  FoldCost(const FoldTiling<Map>& tiling, const Chip& chip, bool on_aicpu,
           const TileWalk<Map>& walk)
      : program_(tiling.program),
        axes_(tiling.axes),
        chip_(chip),
        costs_(*chip.costs),
        on_aicpu_(on_aicpu),
        walk_(walk),
        chunks_(ChunksPerTile(axes_, program_.rank, walk_)),
        shape_(program_.ChunkShape(axes_, walk_)) {
    // The scalar code is counted here, so these two need not stand in for it.
    if (on_aicpu) return;
    if (chip.is_host) costs_.instruction = 20;
    costs_.chunk = 0;
    chip_.costs = &costs_;
  }

  double Cycles(int64_t cores) {
    const CopyCost load = Copy(true, true);
    double times = chunks_;
    Dtype dtype = program_.src_dtype;
    for (uint32_t i = 0; i < program_.step_count; ++i) {
      const FoldStep& step = program_.steps[i];
      if (step.skippable && axes_[step.axis].map.Copies(walk_.dst(step.axis), walk_.src(step.axis)))
        continue;
      AddStep(step, dtype == step.dtype && dtype != Dtype::kFloat32, times);
      if (step.kind == StepKind::kAccumulate) times = 1;
      dtype = step.dtype;
    }
    const bool transposes_last =
        !on_aicpu_ && program_.steps[program_.step_count - 1].kind == StepKind::kTranspose;
    const CopyCost store = Copy(false, !transposes_last);
    const FoldBuffers& buffers = program_.buffers;
    const uint64_t input = on_aicpu_ ? 3 * buffers.scratch_bytes[0] / 2 : buffers.in_bytes;
    const uint64_t touched = buffers.TotalBytes() - (load.in_place ? input : 0) -
                             (store.in_place ? buffers.out_bytes : 0);
    TileCycles tile = {vector_, chunks_ * load.cycles + store.cycles, chunks_,
                       static_cast<double>(touched)};
    if (on_aicpu_) return TotalCycles(tile, program_.tiles, cores, chip_);

    // On a chip, a cycle an instruction is the best that can be hoped for.
    const double each = chip_.is_host ? kCpuCyclesPerInstruction : 1.3;
    scalar_ += chunks_ * (kPerChunk + kPerCopy * load.instructions) + kPerCopy * store.instructions;
    const double recorded = ShareRecorded();
    tile.scalar = each * (scalar_ + chunks_ * recorded * working_out_);
    // The first chunk is worked out while it is loaded.
    const double first =
        chip_.is_host ? each * working_out_ : std::max(0.0, working_out_ - load.cycles);
    // However rare a change is, the core that meets one is the last to finish.
    const bool changes = recorded > 0 && !chip_.is_host && program_.tiles > cores;
    return TotalCycles(tile, program_.tiles, cores, chip_) + first + (changes ? working_out_ : 0);
  }

  void AddStep(const FoldStep& step, bool narrow, double times) {
    scalar_ += times * kPerStep;
    working_out_ += kToWorkOutStep;
    if (step.kind == StepKind::kTranspose) {
      vector_ += times * TransposeCycles(shape_, costs_);
      const double passes = TransposePasses(shape_);
      // The queues' buffers alternate, so a list of addresses in one is written each time.
      const bool queued =
          &step == program_.steps || &step == program_.steps + program_.step_count - 1;
      scalar_ += times * passes * (kPerTransposePass + (queued ? kPerAddressList : 0));
      working_out_ += passes * 4 * kPerAddressList;
      ops_ += passes;
      transposes_ += passes;
      return Reshape(shape_, step, 0);
    }
    if (!step.IsAlongAxis()) {
      RowSum copy = CopyOf(shape_, step.row_alignment);
      copy.accumulate = step.kind != StepKind::kConvert;
      shape_.row_alignment = step.row_alignment;
      if (step.kind == StepKind::kAccumulate) scalar_ += times * kPerLevel;
      return AddSum(copy, narrow, times);
    }
    StepSums<Map> sums(step, axes_[step.axis], walk_.dst(step.axis), walk_.src(step.axis), shape_);
    for (RowSum sum; sums.Next(sum);) {
      AddSum(sum, narrow && sum.IsCopy(), times);
      working_out_ += kToWorkOutSum * (chip_.regbase ? 1 : 1.5);
    }
  }

  void AddSum(const RowSum& sum, bool narrow_copy, double times) {
    vector_ += times * SumCycles(sum, chip_, narrow_copy);
    OpCounter counter{chip_.regbase ? 1.0 : 0.0, chip_.regbase ? sum.loops[0].count : 0.0};
    if (!chip_.regbase && Sweep(sum).instructions > kTooManyInstructions) {
      counter.ops = counter.instructions = Sweep(sum).instructions;
    } else if (!chip_.regbase) {
      SweepLowering<OpCounter>::Lower(sum, counter);
    }
    ops_ += counter.ops;
    scalar_ += times * (kPerOp * counter.ops +
                        (chip_.regbase ? kPerCall : kPerInstruction) * counter.instructions);
    working_out_ += counter.ops * kToRecordOp;
  }

  // The share of the chunks that differ from the one before.
  double ShareRecorded() const {
    if (ops_ + 3 > kMostRecordedOps || transposes_ > kMostRecordedTransposes) return 1;
    double share = 0;
    double period = chunks_;  // Chunks between two moves along the axis.
    for (const bool identities : {true, false}) {
      for (uint32_t i = program_.rank; i-- > 0;) {
        const TiledAxis<Map>& axis = axes_[i];
        if (axis.map.IsIdentity() != identities) continue;
        const Pattern pattern = axis.map.PatternOf(walk_.dst(i), walk_.src(i));
        const bool regular = identities || pattern.dst < 0;
        const int64_t sources = axis.map.Sources(walk_.dst(i)).size();
        if (sources > axis.chunk && pattern.src >= 0) return 1;
        if (sources > axis.chunk && sources % axis.chunk != 0)
          share += 2.0 * axis.chunk / static_cast<double>(sources);
        const auto tiles = static_cast<double>(CeilDiv<int64_t>(axis.map.dst_size, axis.tile));
        const bool even = identities && axis.map.dst_size % axis.tile == 0;
        if (tiles > 1 && !even)
          share += (regular ? std::min(1.0, (identities ? 2 : 3) / tiles) : 1) / period;
        period *= tiles;
      }
    }
    return std::min(share, 1.0);
  }

  CopyCost Copy(bool in_source, bool may_alias) const {
    int64_t strides[kMostTileAxes];
    for (uint32_t i = 0; i < program_.rank; ++i)
      strides[i] = in_source ? axes_[i].src_stride : axes_[i].dst_stride;
    const uint32_t size = SizeOf(in_source ? program_.src_dtype : program_.dst_dtype);
    if (!on_aicpu_) return PriceCopy(shape_, strides, size, chip_, in_source, may_alias);
    // The AI CPU finds its own runs, and converts each element of any but a packed float64 source.
    TileShape runs = shape_;
    while (runs.split + 1 < runs.rank && !RowsAreContiguous(axes_, runs, in_source)) ++runs.split;
    CopyCost cost = PriceCopy(runs, strides, size, chip_, in_source,
                              in_source && program_.src_dtype == Dtype::kFloat64);
    if (!cost.in_place) cost.cycles += runs.Rows() * costs_.burst + runs.Elements() * costs_.load;
    return cost;
  }

  const FoldProgram& program_;
  const TiledAxis<Map>* axes_;
  Chip chip_;
  CoreCosts costs_;
  bool on_aicpu_;
  TileWalk<Map> walk_;
  double chunks_;  // In a tile.
  TileShape shape_;
  // Of a tile.
  double vector_ = 0;
  double scalar_ = 0;
  // Of a recording.
  double ops_ = 0;
  double transposes_ = 0;
  double working_out_ = 0;
};

}  // namespace ascops
