#include "op_host/reduce_mean.h"

#include <optional>
#include <set>

#include "op_host/fold.h"
#include "op_kernel/reduce_mean.h"

namespace ascops {

template <>
struct MapTraits<BinMap> {
  static BinMap Identity(int64_t size) { return {size, size, 1}; }
  static bool IsIdentity(const BinMap& map) { return map.src_size == map.dst_size; }
  static int64_t MostSources(const BinMap& map, int64_t outputs) {
    return std::min(map.src_size, outputs * map.bin);
  }
  static int64_t MostTerms(const BinMap& map) { return map.bin; }
  static bool Accumulates(const BinMap& /*map*/) { return false; }
};

template <>
bool IsSummed(const BinMap& map) {
  return !MapTraits<BinMap>::IsIdentity(map);
}

template <>
bool JoinSummed(BinMap& outer, const BinMap& inner) {
  if (outer.dst_size != 1 || inner.dst_size != 1) return false;
  outer.bin = outer.src_size *= inner.src_size;
  return true;
}

namespace {

using Problem = FoldProblem<BinMap>;
constexpr const char* kKernel = "reduce_mean";

BinMap SumOf(int64_t size) { return {size, 1, size}; }

Problem StateProblem(const Layout& input, const std::vector<bool>& reduced, Dtype cast,
                     bool cast_is_complex, const Layout& output, bool divides = true) {
  Problem problem{{}, input.dtype, cast, output.dtype};
  const bool empty = input.Count() == 0;
  // An expanded axis is never summed: the mean of copies is any one of them, and their sum a
  // product.
  int64_t copies = 1;
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    const int64_t size = input.sizes[axis];
    if (!reduced[axis]) {
      problem.Add(MapTraits<BinMap>::Identity(size), (empty ? output : input).strides[axis],
                  output.strides[axis]);
    } else if (!empty && input.strides[axis] == 0) {
      copies *= size;
    } else if (!empty) {
      problem.Add(SumOf(size), input.strides[axis], 0);
      problem.divisor *= size;
    }
  }
  if (empty) {
    problem.Add(SumOf(0), 1, 0);
    problem.divisor = 0;
  }
  if (!divides) {
    problem.divisor = 1;
    problem.factor = static_cast<float>(copies);
  }
  // A real input has nothing in the bin for the imaginary part.
  if (output.is_complex) problem.Add({input.is_complex && cast_is_complex ? 2 : 1, 2, 1}, 1, 1);
  problem.Simplify();
  return problem;
}

struct SplitPlan {
  FoldPlan<BinMap> partial;
  FoldPlan<BinMap> total;
  uint64_t workspace_bytes;
};

// Cuts one reduced axis into `parts` bins, whose sums a second launch adds up.
SplitPlan Split(const Problem& problem, size_t axis, int64_t parts, const Chip& chip) {
  const Dtype sums = problem.OnAiCpu() ? Dtype::kFloat64 : Dtype::kFloat32;
  Problem partial = problem;
  Problem total{{}, sums, sums, problem.dst_dtype, problem.divisor, problem.factor};
  partial.dst_dtype = sums;
  partial.divisor = 1;
  partial.factor = 1;
  int64_t outputs = 1;
  for (size_t i = partial.axes.size(); i-- > 0;) {
    TiledAxis<BinMap>& kept = partial.axes[i];
    if (kept.map.dst_size == 1) continue;
    total.Add(MapTraits<BinMap>::Identity(kept.map.dst_size), outputs, kept.dst_stride);
    kept.dst_stride = outputs;
    outputs *= kept.map.dst_size;
  }
  BinMap& cut = partial.axes[axis].map;
  cut.bin = CeilDiv(cut.src_size, parts);
  cut.dst_size = CeilDiv(cut.src_size, cut.bin);
  partial.axes[axis].dst_stride = outputs;
  total.Add(SumOf(cut.dst_size), outputs, 0);
  total.Simplify();
  return {FoldSearch<BinMap>(partial, chip).Run(), FoldSearch<BinMap>(total, chip).Run(),
          static_cast<uint64_t>(outputs * cut.dst_size * SizeOf(sums))};
}

// A split that beats `whole`, if there is one.
std::optional<SplitPlan> FindSplit(const Problem& problem, const FoldPlan<BinMap>& whole,
                                   int64_t outputs, const Chip& chip) {
  constexpr int64_t kMostPartialSums = 1 << 20;
  const double launch_cycles = LaunchCycles(chip);
  // No tensor type holds an integer's partial sums, and the chip has one AI CPU block anyway.
  if (whole.on_aicpu && (!chip.is_host || !IsFloating(problem.cast_dtype))) return std::nullopt;
  const int64_t cores = chip.vector_cores;
  if (whole.cycles < 2 * launch_cycles || outputs * 2 > kMostPartialSums) return std::nullopt;
  std::optional<SplitPlan> best;
  double to_beat = 0.9 * whole.cycles - launch_cycles;
  for (size_t axis = 0; axis < problem.axes.size(); ++axis) {
    const BinMap& map = problem.axes[axis].map;
    const int64_t most = std::min({cores, map.src_size, kMostPartialSums / outputs});
    if (map.dst_size != 1 || most < 2) continue;
    for (const int64_t parts : std::set<int64_t>{most, AtOnce(most, chip)}) {
      const SplitPlan split = Split(problem, axis, parts, chip);
      if (split.partial.cycles + split.total.cycles >= to_beat) continue;
      to_beat = split.partial.cycles + split.total.cycles;
      best = split;
    }
    if (most == cores) break;
  }
  return best;
}

void AppendLaunches(Plan& plan, const Problem& problem, const Argument& src, const Argument& dst,
                    uint64_t free_offset, const Chip& chip) {
  const FoldPlan<BinMap> whole = CheapestFold(problem, chip);
  const auto outputs = static_cast<int64_t>(dst.payload_bytes / SizeOf(problem.dst_dtype));
  const auto split = FindSplit(problem, whole, outputs, chip);
  if (!split) return plan.launches.push_back(MakeLaunch(kKernel, whole, src, dst));
  const uint64_t bytes = split->workspace_bytes;
  plan.launches.push_back(
      MakeLaunch(kKernel, split->partial, src, Argument::Workspace(free_offset, bytes, true)));
  plan.launches.push_back(
      MakeLaunch(kKernel, split->total, Argument::Workspace(free_offset, bytes, false), dst));
  plan.workspace_bytes = std::max(plan.workspace_bytes, free_offset + bytes);
}

Problem StateSum(const Layout& from, const Layout& to) {
  std::vector<bool> reduced(from.rank());
  for (size_t axis = 0; axis < from.rank(); ++axis)
    reduced[axis] = from.sizes[axis] != to.sizes[axis];
  return StateProblem(from, reduced, from.dtype, false, to, false);
}

}  // namespace

Plan PlanReduceMean(const Layout& input, const std::vector<bool>& reduced, Dtype cast,
                    bool cast_is_complex, const Layout& output, const Chip& chip) {
  Plan plan;
  if (output.Count() == 0) return plan;
  AppendLaunches(plan, StateProblem(input, reduced, cast, cast_is_complex, output),
                 Argument::Input(0, input), Argument::Output(1, output), 0, chip);
  return plan;
}

size_t MergedRank(const Layout& input, const std::vector<bool>& reduced, const Layout& output) {
  if (output.Count() == 0) return 0;
  Layout real = output;
  real.is_complex = false;
  return StateProblem(input, reduced, input.dtype, false, real).axes.size();
}

void AppendSum(Plan& plan, const Placed& from, const Placed& to, uint64_t free_offset,
               const Chip& chip) {
  if (to.layout.Count() == 0) return;
  AppendLaunches(plan, StateSum(from.layout, to.layout), from.As(false), to.As(true), free_offset,
                 chip);
}

CopyPlan PlanCopy(const Placed& from, const Placed& to, const Chip& chip) {
  FoldPlan<BinMap> plan = FoldSearch<BinMap>(StateSum(from.layout, to.layout), chip).Run();
  plan.tiling.src_bytes = from.layout.SpanBytes();
  plan.tiling.dst_bytes = to.layout.SpanBytes();
  return {plan.tiling, plan.blocks, Describe(plan.tiling)};
}

}  // namespace ascops
