// Prices a fold's tiling, by going through one typical tile as the kernel would.
#pragma once

#include <algorithm>
#include <cmath>

#include "op_host/common/chip.h"
#include "op_host/common/tile_cost.h"
#include "op_host/fold/arguments.h"
#include "op_host/fold/problem.h"

namespace ascops {

// What a tiling leaves open, and its cycles with the best choice.
struct FoldSchedule {
  double cycles;
  bool with_lists;  // The planner makes the lists of ops.
  // Identity axes change fastest, so that one tile is mostly like the last. But then some cores
  // have only tiles at the edges.
  bool identities_first;
  int64_t cores = 0;
};

template <typename Map>
class FoldCost {
 public:
  // The cycles are those of the busiest core.
  static FoldSchedule Schedule(const FoldTiling<Map>& tiling, const Chip& chip, bool on_aicpu,
                               int64_t most_cores) {
    const FoldProgram& program = tiling.program;
    const TileWalk<Map> middle = MiddleTile(tiling.axes, program.rank);
    const FoldCost inner(tiling, chip, on_aicpu, middle);
    // A chip starts no more cores than the busiest one's share of the tiles needs.
    const int64_t share = CeilDiv(program.tiles, most_cores);
    const int64_t cores =
        chip.is_host ? std::min(program.tiles, most_cores) : CeilDiv(program.tiles, share);
    const FoldSchedule usual = inner.Schedule(cores, true);
    if (chip.is_host) return usual;
    const auto each = static_cast<double>(share);
    int64_t tiles[kMostTileAxes];
    int64_t inner_tile = 0;
    double alike = 1;
    for (uint32_t i = 0; i < program.rank; ++i) {
      const TiledAxis<Map>& axis = tiling.axes[i];
      tiles[i] = CeilDiv<int64_t>(axis.map.dst_size, axis.tile);
      inner_tile = inner_tile * tiles[i] + middle.dst(i).begin / axis.tile;
      if (axis.map.IsIdentity()) alike *= static_cast<double>(tiles[i]);
    }
    // Tiles at an edge may have more sources. They come in runs, which may be all that a core has.
    FoldSchedule orders[2] = {usual, inner.Schedule(cores, false)};
    double runs[2] = {alike, 1};
    for (int64_t i = program.rank, step = 1; i-- > 0; step *= tiles[i]) {
      const TiledAxis<Map>& axis = tiling.axes[i];
      const auto sources = [&](int64_t tile) {
        return axis.map
            .Sources({tile * axis.tile, std::min((tile + 1) * axis.tile, axis.map.dst_size)})
            .size();
      };
      const int64_t own = middle.dst(i).begin / axis.tile;
      int64_t edge = own;
      for (const int64_t tile : {int64_t{0}, tiles[i] / 2, tiles[i] - 1})
        edge = sources(tile) > sources(edge) ? tile : edge;
      if (edge != own) {
        const FoldCost outer(tiling, chip, on_aicpu,
                             {tiling.axes, program.rank, inner_tile + (edge - own) * step});
        const double more = std::max(outer.Schedule(cores, true).cycles - usual.cycles, 0.0);
        const double ends = sources(0) == sources(tiles[i] - 1) ? 2 : 1;
        for (const int order : {0, 1}) {
          const double met = std::ceil(each / runs[order] / static_cast<double>(tiles[i]));
          orders[order].cycles += std::min(ends * met * runs[order] / each, 1.0) * more;
        }
      }
      runs[0] *= axis.map.IsIdentity() ? 1 : static_cast<double>(tiles[i]);
      runs[1] *= static_cast<double>(tiles[i]);
    }
    return orders[1].cycles < orders[0].cycles ? orders[1] : orders[0];
  }

 private:
  // Scalar instructions of the kernel, as strict mode counts them.
  static constexpr double kPerChunk = 380;
  static constexpr double kPerStep = 5;
  static constexpr double kPerTransposePass = 135;
  static constexpr double kPerAddressList = 32;
  static constexpr double kPerLevel = 200;
  static constexpr double kPerCopy = 40;
  static constexpr double kPerOp = 24;
  static constexpr double kPerInstruction = 42;
  static constexpr double kPerCall = 85;   // Of a register function.
  static constexpr double kToEnter = 650;  // A chunk that is unlike the last.
  static constexpr double kToRecordOp = 70;
  static constexpr double kToWorkOutStep = 250;
  static constexpr double kToWorkOutSum = 300;
  static constexpr double kPerArgumentByte = 1.6;  // In cycles.
  static constexpr double kOtherOps = 3;           // A header, and the queues' two.
  static constexpr double kCpuCyclesPerInstruction = 0.4;
  static constexpr uint32_t kTooManyInstructions = 256;  // To go through for a price.

  struct OpCounter {
    double ops;
    double instructions;
    void Take(const Instruction& in, bool /*waits*/) {
      ops += 1;
      instructions += in.times;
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
        shape_(program_.ChunkShape(axes_, walk_.sources())) {
    // The scalar code is counted here, so these two need not stand in for it.
    if (!on_aicpu) {
      if (chip.is_host) costs_.instruction = 20;
      costs_.chunk = 0;
      chip_.costs = &costs_;
    }
    AddTile();
  }

  void AddTile() {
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
    tile_ = {vector_, chunks_ * load.cycles + store.cycles, chunks_, static_cast<double>(touched)};
    load_cycles_ = load.cycles;
    scalar_ += chunks_ * (kPerChunk + kPerCopy * load.instructions) + kPerCopy * store.instructions;
  }

  FoldSchedule Schedule(int64_t cores, bool identities_first) const {
    if (on_aicpu_) return {TotalCycles(tile_, program_.tiles, cores, chip_), false, false, cores};
    // On a chip, a cycle an instruction is the best that can be hoped for.
    const double each = chip_.is_host ? kCpuCyclesPerInstruction : 1.15;
    const Variety variety = VarietyOf(identities_first);
    const auto total = [&](double share, double instructions) {
      TileCycles tile = tile_;
      tile.scalar = each * (scalar_ + chunks_ * share * instructions);
      // However rare a change is, the core that meets one is the last to finish.
      const auto others = static_cast<double>(CeilDiv(program_.tiles, cores) - 1);
      const double changes = chip_.is_host ? 0 : std::min({variety.kinds - 1, others, 1.0});
      return TotalCycles(tile, program_.tiles, cores, chip_) + changes * instructions;
    };
    // The first chunk is worked out while it is loaded.
    const double recorded =
        total(ops_ + kOtherOps > kMostRecordedOps ? 1 : variety.changes, kToEnter + working_out_) +
        (chip_.is_host ? each * working_out_ : std::max(0.0, working_out_ - load_cycles_));
    const double axes_bytes = program_.rank * sizeof(TiledAxis<Map>);
    const double bytes = axes_bytes + variety.kinds * (ops_ + kOtherOps) *
                                          (chip_.regbase ? sizeof(FoldOp<regbase::Call>)
                                                         : sizeof(FoldOp<Instruction>));
    if (bytes > kMostPayloadBytes) return {recorded, false, identities_first, cores};
    const auto payload = [](double used) {
      return *std::lower_bound(kPayloadBytes, kPayloadBytes + kPayloadSizes, used);
    };
    const double listed =
        total(variety.changes, kToEnter) +
        (chip_.is_host ? 0 : kPerArgumentByte * (payload(bytes) - payload(axes_bytes)));
    return {std::min(listed, recorded), listed < recorded, identities_first, cores};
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
      working_out_ += passes * kToRecordOp;
      ops_ += passes;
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
      Instruction::Lower(sum, Dtype::kFloat32, Dtype::kFloat32, counter);
    }
    ops_ += counter.ops;
    scalar_ += times * (kPerOp * counter.ops +
                        (chip_.regbase ? kPerCall : kPerInstruction) * counter.instructions);
    working_out_ += counter.ops * kToRecordOp;
  }

  struct Variety {
    double changes = 0;  // The share of the chunks that differ from the one before.
    double kinds = 1;
  };

  Variety VarietyOf(bool identities_first) const {
    Variety variety;
    double period = chunks_;  // Chunks between two moves along the axis.
    uint32_t keyed = 0;
    for (const bool early : {true, false}) {
      for (uint32_t i = program_.rank; i-- > 0;) {
        const TiledAxis<Map>& axis = axes_[i];
        const bool identity = axis.map.IsIdentity();
        if ((identity && identities_first) != early) continue;
        const Pattern pattern = axis.map.PatternOf(walk_.dst(i), walk_.src(i));
        const int64_t sources = axis.map.Sources(walk_.dst(i)).size();
        const auto chunks = static_cast<double>(CeilDiv<int64_t>(sources, axis.chunk));
        const auto tiles = static_cast<double>(CeilDiv<int64_t>(axis.map.dst_size, axis.tile));
        const bool even = (identity || Map::kHasBins) && axis.map.dst_size % axis.tile == 0;
        // A tile that is not whole strides is like this one only now and then.
        const Range next = walk_.dst(i).Shifted(axis.tile);
        const bool recurs =
            pattern.dst < 0 && (tiles <= 4 || identity || chunks > 1 ||
                                axis.map.PatternOf(next, axis.map.Sources(next)).dst < 0);
        double kinds = even ? 1 : (identity ? 2 : (recurs ? std::min(tiles, 3.0) : tiles));
        if (kinds > 1) variety.changes += kinds / tiles / period;
        // Adaptive windows differ in size, so only some of them may be whole chunks.
        const int64_t first = axis.map.Sources({0, walk_.dst(i).size()}).size();
        if (chunks > 1 && (pattern.src >= 0 || sources % axis.chunk != 0 || first != sources)) {
          variety.changes += pattern.src >= 0 ? 1 : 2 / chunks;
          kinds *= pattern.src >= 0 ? chunks : 2;
        }
        variety.kinds *= kinds > 1 && ++keyed > kKeyedAxes ? kMostPayloadBytes : kinds;
        period *= tiles;
      }
    }
    variety.changes = std::min(variety.changes, 1.0);
    return variety;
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
  TileCycles tile_ = {};
  double load_cycles_ = 0;
  // Of a recording.
  double ops_ = 0;
  double working_out_ = 0;
};

}  // namespace ascops
