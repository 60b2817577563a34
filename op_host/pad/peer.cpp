// What a pad gradient costs in CANN and in PyTorch.
#include "op_host/common/peer.h"

#include "op_host/pad/pad_grad.h"

namespace ascops {

Peer PadGrad::PeerCost(const Outputs& /*outputs*/, const Chip& chip) const {
  if (chip.is_host) return PyTorchKernel(ElementsOf(grad) * (input.strides.back() == 1 ? 1 : 0.1));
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
