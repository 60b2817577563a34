// What average pools cost in CANN and in PyTorch.
#include "op_host/pool/adaptive_avg_pool.h"
#include "op_host/pool/peer.h"

namespace ascops {
namespace {

constexpr double kCpuPriceScale = 0.3;
constexpr const char* kPublished = "CANN's published times are well above ours";

Peer PyTorchAverage(const Layout& cells, const Layout& pooled, size_t axes, double taps,
                    bool gradient, bool adaptive, const Chip& chip) {
  // For float32, 16 bits, and adaptive 3-D pools in 16 bits.
  constexpr PoolRates kForward[] = {{5.5, 0.27, 3.3, 0.04, 0, 0, 0.46},
                                    {4, 0.44, 2.8, 0.025, 0.2, 0, 0.46},
                                    {0, 4.7, 0, 0, 0, 0, 0.46}};
  constexpr PoolRates kGradient[] = {{5.8, 0.17, 1.2, 0.05, 0, 0.07, 2},
                                     {7.6, 0.58, 6.9, 0.19, 0.42, 0, 0.8},
                                     {22, 0.44, 0, 0, 0, 0.63, 0.8}};
  const int row = SizeOf(cells.dtype) > 2 ? 0 : (adaptive && axes == 3 ? 2 : 1);
  return PyTorchPool((gradient ? kGradient : kForward)[row], cells, pooled,
                     gradient ? pooled : cells, taps, /*has_vectors=*/axes == 2, kCpuPriceScale,
                     chip);
}

bool IsGlobal(const Layout& pooled, size_t axes) {
  return std::all_of(pooled.sizes.end() - static_cast<long>(axes), pooled.sizes.end(),
                     [](int64_t size) { return size == 1; });
}

bool PoolsOnlyDepth(const WindowAxes& windows) {
  const auto keeps = [](const WindowAxis& axis) { return axis.kernel == 1 && axis.stride == 1; };
  return std::all_of(windows.end() - 2, windows.end(), keeps);
}

// On A2 most kernels want the channels last, or the cube's layout.
CannKernels CannPool(const Layout& from, const Layout& to, bool transposes, const Chip& chip) {
  CannKernels cann(chip, BytesOf(from) + BytesOf(to));
  cann.Pack(from);
  if (transposes && !chip.regbase) cann.Transpose(from).Transpose(to);
  return cann;
}

}  // namespace

Peer AvgPool::PeerCost(const Outputs& outputs, const Chip& chip) const {
  const Tensor& pooled = Wanted(outputs);
  const double taps = TapsOf(pooled, Windows());
  if (chip.is_host) return PyTorchAverage(input, pooled, axes, taps, false, false, chip);
  CannKernels cann = CannPool(input, pooled, false, chip);
  // Large windows have routes of their own, for which no time is published.
  constexpr double kMostTaps = 128, kA2Share = 0.13;
  const bool usual = !IsGlobal(pooled, axes) && !PoolsOnlyDepth(Windows()) &&
                     taps <= kMostTaps * ElementsOf(pooled);
  if (usual && !chip.regbase) cann.Slow(kPublished, kA2Share);
  return cann.Total();
}

Peer AvgPoolGrad::PeerCost(const Outputs& /*outputs*/, const Chip& chip) const {
  if (chip.is_host)
    return PyTorchAverage(input, grad, axes, TapsOf(grad, Windows()), true, false, chip);
  // The 3-D kernel takes a middling number of planes as they lie.
  const int64_t planes = input.sizes[0] * (input.rank() == 5 ? input.sizes[1] : 1);
  const bool in_place = axes == 2 ? IsGlobal(grad, axes)
                                  : PoolsOnlyDepth(Windows()) || (planes >= 12 && planes < 256);
  return CannPool(grad, input, !in_place, chip).Total();
}

Peer GraphAvgPoolGrad::PeerCost(const Outputs& outputs, const Chip& chip) const {
  return chip.is_host ? Peer{} : CannPool(grad, Wanted(outputs), true, chip).Total();
}

Peer AdaptiveAvgPool::PeerCost(const Outputs& outputs, const Chip& chip) const {
  const Tensor& pooled = Wanted(outputs);
  const double taps = AdaptiveTapsOf(input, pooled, axes);
  if (chip.is_host) return PyTorchAverage(input, pooled, axes, taps, false, true, chip);
  CannKernels cann = CannPool(input, pooled, !IsGlobal(pooled, axes), chip);
  if (chip.regbase && axes == 3 && !IsGlobal(pooled, axes))
    cann.Slow(kPublished, SizeOf(input.dtype) == 2 ? 0.21 : 0.53);  // The best of them.
  return cann.Total();
}

Peer AdaptiveAvgPoolGrad::PeerCost(const Outputs& /*outputs*/, const Chip& chip) const {
  const double taps = AdaptiveTapsOf(input, grad, axes);
  if (chip.is_host) return PyTorchAverage(input, grad, axes, taps, true, true, chip);
  CannKernels cann = CannPool(grad, input, !IsGlobal(grad, axes), chip);
  if (!chip.regbase && IsGlobal(grad, axes))
    cann.Add("CANN fills the result, then multiplies it", 2 * BytesOf(input));
  return cann.Total();
}

}  // namespace ascops
