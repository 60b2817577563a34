// What max pools cost in CANN and in PyTorch.
#include "op_host/pool/max_pool.h"
#include "op_host/pool/peer.h"

namespace ascops {
namespace {

// CANN's adaptive 2-D entries work on int32 indices.
Peer CannMaxPool(const Layout& cells, const Layout& pooled, const Layout& indices, bool gradient,
                 bool adaptive_2d, const Chip& chip) {
  CannKernels cann(chip, BytesOf(cells) + BytesOf(pooled) + 4 * ElementsOf(indices));
  if (adaptive_2d && indices.dtype == Dtype::kInt64 && (gradient || !chip.regbase))
    cann.Add("CANN casts the indices", 1.5 * BytesOf(indices));
  cann.Pack(cells);
  if (gradient) cann.Pack(pooled).Pack(indices);
  Peer peer = cann.Total();
  if (gradient && chip.regbase) peer.price_scale = 1.25;  // The estimates for SIMT are higher.
  return peer;
}

// PyTorch's threads share out the planes, so a lone one takes as long as on one thread.
Peer ByPlanes(Peer peer, const Layout& cells, size_t axes) {
  const auto planes_end = cells.sizes.end() - static_cast<long>(axes);
  if (std::all_of(cells.sizes.begin(), planes_end, [](int64_t size) { return size == 1; }))
    peer.serial_us = peer.price_us / 2;
  return peer;
}

}  // namespace

Peer MaxPool::PeerCost(const Outputs& outputs, const Chip& chip) const {
  const Tensor& pooled = Wanted(outputs);
  const bool adaptive = output_size.has_value();
  if (!chip.is_host)
    return CannMaxPool(input, pooled, Wanted(outputs, 1), false, adaptive && axes == 2, chip);
  // For float32 and 16 bits. Mispredicted branches can double the first two.
  constexpr PoolRates kRates[] = {{7, 0.55, 2.8, 0.11, 0, 0, 0.1},
                                  {7, 0.65, 0.14, 0.12, 1, 0, 0.8}};
  constexpr double kPriceScale = 0.35;
  const double taps = adaptive ? AdaptiveTapsOf(input, pooled, axes) : TapsOf(pooled, Windows());
  return ByPlanes(PyTorchPool(kRates[SizeOf(input.dtype) == 2 ? 1 : 0], input, pooled, input, taps,
                              /*has_vectors=*/axes == 2 || !adaptive, kPriceScale, chip),
                  input, axes);
}

Peer MaxPoolGrad::PeerCost(const Outputs& /*outputs*/, const Chip& chip) const {
  if (!chip.is_host)
    return CannMaxPool(input, grad, indices, true, !kernel_size && axes == 2, chip);
  // It writes zeros, and then adds to one cell for each window.
  constexpr PoolRates kRates[] = {{0.56, 0, 0, 0.6, 0, 0.05, 0.48},
                                  {1.2, 0, 0, 1.35, 0, 0.025, 1.3}};
  constexpr double kPriceScale = 0.65;
  return ByPlanes(
      PyTorchPool(kRates[SizeOf(input.dtype) == 2 ? 1 : 0], input, grad, grad, ElementsOf(grad),
                  /*has_vectors=*/axes == 2 || kernel_size, kPriceScale, chip),
      input, axes);
}

}  // namespace ascops
