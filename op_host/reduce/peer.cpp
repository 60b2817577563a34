// What a mean costs in CANN and in PyTorch.
#include "op_host/common/peer.h"

#include "op_host/reduce/mean.h"

namespace ascops {

Peer Mean::PeerCost(const Outputs& outputs, const Chip& chip) const {
  const Dtype added = cast.value_or(input).dtype;
  if (chip.is_host)
    return PyTorchKernel(ElementsOf(input) * (SizeOf(input.dtype) == 2 ? 0.3 : 0.05));
  const double summed_bytes = ElementsOf(input) * SizeOf(added);
  CannKernels cann(chip, summed_bytes + BytesOf(*outputs[0]));
  // The 950 reads some strided float32 tensors in place.
  if (!chip.regbase || input.dtype != Dtype::kFloat32) cann.Pack(input);
  if (added != input.dtype) cann.Add("CANN casts the input first", BytesOf(input) + summed_bytes);
  return cann.Total();
}

Peer GlobalAveragePool::PeerCost(const Outputs& outputs, const Chip& chip) const {
  return AsMean().PeerCost(outputs, chip);
}

}  // namespace ascops
