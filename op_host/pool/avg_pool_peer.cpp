// What average pools cost in CANN and in PyTorch.
#include "op_host/common/peer.h"
#include "op_host/pool/avg_pool.h"

namespace ascops {
namespace {

Peer CannGradient(const Layout& grad, const Layout& cells, bool transposes, const Chip& chip) {
  CannKernels cann(chip, BytesOf(grad) + BytesOf(cells));
  cann.Pack(grad);
  if (transposes && !chip.regbase) cann.Transpose(grad).Transpose(cells);
  return cann.Total();
}

}  // namespace

Peer AvgPoolGrad::PeerCost(const Outputs& /*outputs*/, const Chip& chip) const {
  if (chip.is_host) return PyTorchKernel(ElementsOf(input) * (input.strides.back() == 1 ? 1 : 0.1));
  // The 3-D kernel takes a middling number of planes as they lie.
  const int64_t planes = input.sizes[0] * (input.rank() == 5 ? input.sizes[1] : 1);
  const WindowAxes windows = Windows();
  const bool only_depth = std::all_of(windows.end() - 2, windows.end(), [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1;
  });
  const bool in_place = axes == 3 && (only_depth || (planes >= 12 && planes < 256));
  return CannGradient(grad, input, !in_place, chip);
}

// On A2 the graph operators run on the cube, between two changes of layout.
Peer GraphAvgPoolGrad::PeerCost(const Outputs& outputs, const Chip& chip) const {
  return chip.is_host ? Peer{} : CannGradient(grad, *outputs[0], /*transposes=*/true, chip);
}

}  // namespace ascops
