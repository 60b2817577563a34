// What a pad gradient costs in CANN and in PyTorch.
#include "op_host/common/peer.h"

#include <cmath>

#include "op_host/pad/pad_grad.h"

namespace ascops {
namespace {

// It uses vectors only across channels that lie last.
Peer PyTorchPad(const Layout& grad, bool has_vectors, const Chip& chip) {
  constexpr double kPriceScale = 0.3;
  if (grad.Count() == 0) return {};
  const bool narrow = SizeOf(grad.dtype) == 2;
  const auto run = static_cast<double>(has_vectors ? grad.sizes[1] : grad.sizes.back());
  const double leftover = narrow ? 0.33 * std::fmod(run, chip.costs->lanes) : 0;
  const double plain_ns = narrow ? 4 + 1.24 * run : 0.9 + 0.86 * run;
  const double run_ns = has_vectors ? 1.35 + 0.125 * run + leftover : plain_ns;
  return PyTorchKernel(PackingNanoseconds(grad) + run_ns * ElementsOf(grad) / run, kPriceScale);
}

}  // namespace

Peer PadGrad::PeerCost(const Outputs& /*outputs*/, const Chip& chip) const {
  if (chip.is_host) return PyTorchPad(grad, axes > 1 && HasChannelsLast(input), chip);
  CannKernels cann(chip, BytesOf(grad) + BytesOf(input));
  cann.Pack(grad);
  if (chip.regbase) return cann.Total();

  const bool reflects = mode == PadMode::kReflect;
  const auto [least, most] = std::minmax_element(padding.begin(), padding.end());
  const bool pads_height = axes == 2 && (padding[2] != 0 || padding[3] != 0);
  if ((*least < 0 && axes < 3) || (*most > 7 && (pads_height || (axes == 3 && reflects)))) {
    constexpr double kAiCpuShare = 0.05;  // Unpublished. A few Arm cores reach less.
    return cann.Slow("CANN leaves these pads to the AI CPU", kAiCpuShare).Total();
  }
  const bool widens = axes == 1 || (axes == 2 && (reflects || input.dtype == Dtype::kBfloat16));
  if (widens && SizeOf(input.dtype) == 2) cann.Widen(grad).Widen(input);
  return cann.Total();
}

}  // namespace ascops
