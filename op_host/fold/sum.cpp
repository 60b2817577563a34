#include "op_host/fold/sum.h"

#include <optional>
#include <set>

#include "op_host/common/checks.h"
#include "op_host/fold/search.h"

namespace ascops {
namespace {

using Sum = Fold<BinMap>;
constexpr const char* kKernel = "reduce_mean";

BinMap SumOf(int64_t size) { return {size, 1, size}; }

Sum StateSum(const Tensor& from, Type cast, const Layout& to, bool averages) {
  constexpr size_t kMostMergedAxes = 8;
  Sum sum{{}, from.dtype, cast.dtype, to.dtype};
  const bool empty = from.Count() == 0;
  int64_t terms = empty ? 0 : 1;
  // An expanded axis is never summed: the mean of copies is any one of them, and their sum a
  // product.
  int64_t copies = 1;
  for (size_t axis = 0; axis < from.rank(); ++axis) {
    const int64_t size = from.sizes[axis];
    if (size == to.sizes[axis]) {
      sum.Add(BinMap::Identity(size), (empty ? to : from).strides[axis], to.strides[axis]);
    } else if (!empty && from.strides[axis] == 0) {
      copies *= size;
    } else if (!empty) {
      sum.Add(SumOf(size), from.strides[axis], 0);
      terms *= size;
    }
  }
  if (empty) sum.Add(SumOf(0), 1, 0);
  sum.divisor = averages ? terms : 1;
  sum.factor = averages ? 1 : static_cast<float>(copies);
  // A real input has nothing in the bin for the imaginary part.
  if (to.is_complex) sum.Add({from.is_complex && cast.is_complex ? 2 : 1, 2, 1}, 1, 1);
  sum.Simplify();
  const size_t rank = sum.axes.size() - (to.is_complex ? 1 : 0);
  Require(rank <= kMostMergedAxes, from.name, " has shape ", from.sizes, ", which leaves rank ",
          rank, " once neighbouring axes are merged; the limit is ", kMostMergedAxes);
  return sum;
}

struct SplitPlan {
  FoldPlan<BinMap> partial;
  FoldPlan<BinMap> total;
  Layout sums;  // In the workspace, between the two.
};

// Cuts one summed axis into `parts` bins, whose sums a second launch adds up.
SplitPlan Split(const Sum& sum, size_t axis, int64_t parts, const Chip& chip) {
  const Dtype wide = sum.OnAiCpu() ? Dtype::kFloat64 : Dtype::kFloat32;
  Sum partial = {sum.axes, sum.src_dtype, sum.cast_dtype, wide};
  Sum total = {{}, wide, wide, sum.dst_dtype, sum.divisor, sum.factor};
  int64_t outputs = 1;
  for (size_t i = partial.axes.size(); i-- > 0;) {
    TiledAxis<BinMap>& kept = partial.axes[i];
    if (kept.map.dst_size == 1) continue;
    total.Add(BinMap::Identity(kept.map.dst_size), outputs, kept.dst_stride);
    kept.dst_stride = outputs;
    outputs *= kept.map.dst_size;
  }
  BinMap& cut = partial.axes[axis].map;
  cut.bin = CeilDiv(cut.src_size, parts);
  cut.dst_size = CeilDiv(cut.src_size, cut.bin);
  partial.axes[axis].dst_stride = outputs;
  total.Add(SumOf(cut.dst_size), outputs, 0);
  total.Simplify();
  return {CheapestFold(partial, chip), FoldSearch<BinMap>(total, chip).Run(),
          Layout{{wide}, {outputs * cut.dst_size}, {1}}};
}

// A split that beats `whole`, if there is one.
std::optional<SplitPlan> FindSplit(const Sum& sum, const FoldPlan<BinMap>& whole, int64_t outputs,
                                   const Chip& chip) {
  constexpr int64_t kMostPartialSums = 1 << 20;
  const double launch_cycles = LaunchCycles(chip);
  // No tensor type holds an integer's partial sums, and the chip has one AI CPU block anyway.
  if (whole.on_aicpu && (!chip.is_host || !IsFloating(sum.cast_dtype))) return std::nullopt;
  const int64_t cores = chip.vector_cores;
  if (whole.cycles < 2 * launch_cycles || outputs * 2 > kMostPartialSums) return std::nullopt;
  std::optional<SplitPlan> best;
  double to_beat = 0.9 * whole.cycles - launch_cycles;
  for (size_t axis = 0; axis < sum.axes.size(); ++axis) {
    const BinMap& map = sum.axes[axis].map;
    const int64_t most = std::min({cores, map.src_size, kMostPartialSums / outputs});
    if (map.dst_size != 1 || most < 2) continue;
    for (const int64_t parts : std::set<int64_t>{most, AtOnce(most, chip)}) {
      const SplitPlan split = Split(sum, axis, parts, chip);
      if (split.partial.cycles + split.total.cycles >= to_beat) continue;
      to_beat = split.partial.cycles + split.total.cycles;
      best = split;
    }
    if (most == cores) break;
  }
  return best;
}

// Returns their price.
double AppendLaunches(Plan& plan, const Sum& sum, const Tensor& from, const Tensor& to,
                      uint64_t free_offset, const Chip& chip) {
  const FoldPlan<BinMap> whole = CheapestFold(sum, chip);
  const auto split = FindSplit(sum, whole, to.Count() * to.parts(), chip);
  if (!split) {
    plan.launches.push_back(MakeLaunch(kKernel, whole, from, to, chip));
    return LaunchPriceUs(whole.cycles, chip);
  }
  const Tensor sums = {split->sums, Tensor::kWorkspace, free_offset};
  plan.launches.push_back(MakeLaunch(kKernel, split->partial, from, sums, chip));
  plan.launches.push_back(MakeLaunch(kKernel, split->total, sums, to, chip));
  plan.workspace_bytes = std::max(plan.workspace_bytes, free_offset + sums.PayloadBytes());
  return LaunchPriceUs(split->partial.cycles, chip) + LaunchPriceUs(split->total.cycles, chip);
}

}  // namespace

void AppendSum(Plan& plan, const Tensor& from, const Tensor& to, uint64_t free_offset,
               const Chip& chip) {
  if (to.Count() == 0) return;
  AppendLaunches(plan, StateSum(from, from, to, false), from, to, free_offset, chip);
}

Plan PlanMean(const Tensor& from, Type cast, const Tensor& to, const Chip& chip) {
  Plan plan;
  if (to.Count() > 0)
    plan.price_us = AppendLaunches(plan, StateSum(from, cast, to, true), from, to, 0, chip);
  return plan;
}

Plan PlanPlainMean(const Tensor& from, const Tensor& to, const Chip& chip) {
  return PlanFold(kKernel, StateSum(from, from, to, true), from, to, chip);
}

}  // namespace ascops
