#include "op_host/conv/draft.h"

#include <algorithm>

#include "op_host/conv/prices.h"
#include "op_host/conv/repack.h"
#include "op_host/fold/sum.h"
#include "op_kernel/conv/cube_tiling.h"

namespace ascops {
namespace {

// The axes that lie packed in memory, from the innermost on.
struct Run {
  size_t axis;       // The innermost.
  int64_t elements;  // Of them all.
};

Run RunOf(const Layout& tensor) {
  Run run = {tensor.rank(), 1};
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.sizes[axis] == 1 || tensor.strides[axis] != run.elements) continue;
    if (run.elements == 1) run.axis = axis;
    run.elements *= tensor.sizes[axis];
    axis = static_cast<size_t>(-1);
  }
  return run;
}

double Bytes(const Layout& tensor) { return static_cast<double>(tensor.PayloadBytes()); }

Launch SideBySide(const Launch& weight, const Launch& input) {
  const auto tiling = [](const Launch& launch) {
    return *static_cast<const CubeTiling*>(launch.tiling.get());
  };
  Launch both =
      MakeConvLaunch("conv_backprop", GradientsTiling{tiling(weight), tiling(input), weight.blocks},
                     weight.blocks + input.blocks, "weight, cores: ", weight.blocks, "\n",
                     weight.describe(), "\ninput, cores: ", input.blocks, "\n", input.describe());
  both.arguments = weight.arguments;
  both.arguments.insert(both.arguments.end(), input.arguments.begin(), input.arguments.end());
  return both;
}

}  // namespace

double CopyMicroseconds(const Layout& from, const Layout& to, const Chip& chip) {
  if (to.Count() == 0) return 0;
  const Core core(chip, CoresFor(Bytes(from) + Bytes(to), chip));
  const Run runs[2] = {from.Count() > 0 ? RunOf(from) : RunOf(to), RunOf(to)};
  double cycles = 0;
  for (const bool load : {true, false}) {
    const Layout& side = load ? from : to;
    const int64_t bytes = runs[load ? 0 : 1].elements * SizeOf(side.dtype);
    cycles += core.Move(Bytes(side) / static_cast<double>(bytes), bytes,
                        bytes >= 512 ? bytes : 2 * bytes, load);
  }
  if (runs[0].axis != runs[1].axis) cycles *= 1.4;
  if (chip.is_host && runs[0].axis != runs[1].axis) {
    // The fold kernel transposes one matrix at a time, in squares of 16.
    const auto side = [&](const Run& run) {
      return run.axis < from.rank() ? from.sizes[run.axis] : 1;
    };
    const double matrix = Real(side(runs[0])) * Real(side(runs[1]));
    const double padded =
        Real(std::max<int64_t>(side(runs[0]), 16)) * Real(std::max<int64_t>(side(runs[1]), 16));
    cycles += Real(from.Count()) / matrix * (400 + padded / 4);
  }
  if (chip.is_host && runs[0].axis == runs[1].axis && runs[0].axis < from.rank())
    cycles += 10 * Real(to.Count() / to.sizes[runs[0].axis]);
  return core.Microseconds(1.1 * cycles / core.count());
}

Tensor Draft::Reserve(const Layout& layout) {
  constexpr uint64_t kAlignment = 512;
  const Tensor tensor = {layout, Tensor::kWorkspace, workspace_bytes_};
  workspace_bytes_ += CeilDiv(layout.PayloadBytes(), kAlignment) * kAlignment;
  return tensor;
}

Tensor Draft::Borrow(const Layout& layout) {
  const auto is_image = [](const auto& step) { return step->stage == Stage::kImage; };
  const auto image = std::find_if(steps_.begin(), steps_.end(), is_image);
  for (auto step = steps_.begin(); step != image && image != steps_.end() && !lent_; ++step) {
    const Tensor& place = (*step)->from;
    lent_ = (*step)->stage == Stage::kUnpack && place.SpanBytes() >= layout.SpanBytes();
    if (lent_) return {layout, Tensor::kWorkspace, place.offset};
  }
  return Reserve(layout);
}

void Draft::Copy(Stage stage, const Tensor& from, const Tensor& to) {
  steps_.push_back(std::make_shared<Step>(Step{stage, CopyMicroseconds(from, to, *chip_), nullptr,
                                               from, to, CanRepack(from, to, *chip_)}));
}

// The sum of no terms.
void Draft::Zero(const Tensor& tensor) {
  Tensor to = tensor;
  to.InsertAxes(0);
  Tensor from = to;
  from.sizes[0] = 0;
  Copy(Stage::kFill, from, to);
}

const Tensor* Draft::FindPacked(const Tensor& from, const Layout& layout) const {
  for (const auto& step : steps_) {
    if (step->stage == Stage::kPack && step->from.operand == from.operand &&
        step->from.offset == from.offset && step->from.sizes == from.sizes &&
        step->from.strides == from.strides && step->to.strides == layout.strides &&
        step->to.dtype == layout.dtype)
      return &step->to;
  }
  return nullptr;
}

void Draft::Add(Stage stage, double microseconds, std::function<Launch()> launch, double share) {
  steps_.push_back(std::make_shared<Step>(
      Step{stage, microseconds * share, std::move(launch), {}, {}, false, share}));
}

std::vector<std::vector<const Draft::Step*>> Draft::Launches() const {
  std::vector<const Step*> sorted;
  sorted.reserve(steps_.size());
  for (const auto& step : steps_) sorted.push_back(step.get());
  std::stable_sort(sorted.begin(), sorted.end(), [](const Step* a, const Step* b) {
    return a->stage != b->stage ? a->stage < b->stage : a->microseconds > b->microseconds;
  });
  std::vector<std::vector<const Step*>> launches;
  for (const Step* step : sorted) {
    const std::vector<const Step*>* last = launches.empty() ? nullptr : &launches.back();
    const Step* first = last != nullptr ? last->front() : nullptr;
    const bool joins =
        first != nullptr && (step->repacks ? first->repacks && first->stage == step->stage &&
                                                 last->size() < kMostRepacks
                                           : step->share < 1 && first->share < 1);
    (joins ? launches.back() : launches.emplace_back()).push_back(step);
  }
  return launches;
}

double Draft::Microseconds() const {
  double total = 0;
  for (const std::vector<const Step*>& steps : Launches()) {
    if (steps.size() > 1 && steps[0]->launch) {
      total += std::max(steps[0]->microseconds / steps[0]->share,
                        steps[1]->microseconds / steps[1]->share);
      continue;
    }
    double bytes = 0;
    for (const Step* step : steps) {
      total += step->microseconds;
      if (!step->launch) bytes += Bytes(step->from) + Bytes(step->to);
    }
    if (!steps[0]->launch) total += Core(*chip_, CoresFor(bytes, *chip_)).LaunchMicroseconds();
  }
  return total;
}

double Draft::Microseconds(Stage stage) const {
  double total = 0;
  for (const auto& step : steps_) total += step->stage == stage ? step->microseconds : 0;
  return total;
}

// Each copy gets cores by its price: first the rough one, and then that of its tiles.
Launch Draft::RepackLaunch(const std::vector<const Step*>& copies) const {
  const auto tiling = std::make_shared<RepackTiling>();
  std::vector<double> prices;
  prices.reserve(copies.size());
  for (const Step* copy : copies) prices.push_back(copy->microseconds);
  for (size_t round = 0; round < std::min<size_t>(copies.size(), 2); ++round) {
    std::vector<uint32_t> cores(copies.size(), 1);
    for (size_t given = copies.size(); given < chip_->vector_cores; ++given) {
      size_t slowest = 0;
      for (size_t i = 1; i < copies.size(); ++i) {
        if (prices[i] * cores[slowest] > prices[slowest] * cores[i]) slowest = i;
      }
      ++cores[slowest];
    }
    for (size_t i = 0; i < copies.size(); ++i) {
      const PricedRepack copy = TileRepack(copies[i]->from, copies[i]->to, cores[i], *chip_);
      tiling->copies[i] = copy.tiling;
      prices[i] = copy.core_cycles;
    }
  }
  Launch launch = {"conv_repack", false, 0, {}, tiling, {}};
  for (size_t i = 0; i < copies.size(); ++i) {
    launch.blocks += tiling->copies[i].blocks;
    launch.arguments.insert(launch.arguments.end(),
                            {Argument::Input(copies[i]->from), Argument::Output(copies[i]->to)});
  }
  launch.describe = [tiling, count = copies.size()] {
    std::string text;
    for (size_t i = 0; i < count; ++i) text += (i == 0 ? "" : "\n") + Describe(tiling->copies[i]);
    return text;
  };
  return launch;
}

Plan Draft::Finish() const {
  Plan plan;
  plan.workspace_bytes = workspace_bytes_;
  plan.price_us = Microseconds();
  for (const std::vector<const Step*>& steps : Launches()) {
    const Step& first = *steps[0];
    if (first.launch) {
      plan.launches.push_back(steps.size() == 1 ? first.launch()
                                                : SideBySide(first.launch(), steps[1]->launch()));
    } else if (first.repacks) {
      plan.launches.push_back(RepackLaunch(steps));
    } else {
      AppendSum(plan, first.from, first.to, workspace_bytes_, *chip_);
    }
  }
  return plan;
}

}  // namespace ascops
