// What problems need to price their peer (see default_rule.h).
#pragma once

#include <algorithm>

#include "op_host/common/chip.h"
#include "op_host/common/plan.h"

namespace ascops {

inline double ElementsOf(const Layout& tensor) { return static_cast<double>(tensor.Count()); }
inline double BytesOf(const Layout& tensor) { return static_cast<double>(tensor.PayloadBytes()); }

// Whether the tensor is packed, with its axes in order.
inline bool IsRowMajor(const Layout& tensor) {
  int64_t packed = tensor.parts();
  for (size_t axis = tensor.rank(); axis-- > 0; packed *= tensor.sizes[axis]) {
    if (tensor.sizes[axis] > 1 && tensor.strides[axis] != packed) return false;
  }
  return true;
}

inline bool HasChannelsLast(const Layout& tensor) {
  return tensor.rank() > 2 && tensor.sizes[1] > 1 && tensor.strides[1] == 1 && !IsRowMajor(tensor);
}

// What PyTorch's CPU kernels take to copy a cropped view first, row by row.
inline double PackingNanoseconds(const Layout& tensor) {
  if (IsRowMajor(tensor) || tensor.strides.back() != 1 || tensor.Count() == 0) return 0;
  return ElementsOf(tensor) * (0.1 + 4 / static_cast<double>(tensor.sizes.back()));
}

// PyTorch's CPU kernel. Its nanoseconds and our scale were both fitted to one thread of a Zen 5
// with PyTorch 2.13; `python -m benchmarks.default_rule` compares them with new timings.
inline Peer PyTorchKernel(double nanoseconds, double price_scale) {
  return {nanoseconds / 1000, "PyTorch's CPU kernel is slower", price_scale};
}

// Adds up the kernels that CANN's source runs for one call. Each is taken to be as quick as CANN's
// quickest published ones, so one pass over the operands gives no grounds to expect a win.
class CannKernels {
 public:
  // `bytes` is what the operator's own kernel moves.
  CannKernels(const Chip& chip, double bytes) : chip_(chip), main_us_(Microseconds(bytes)) {}

  // A pass besides that kernel.
  CannKernels& Add(const char* grounds, double bytes) {
    extra_us_ += Microseconds(bytes);
    grounds_ = grounds;
    return *this;
  }
  // Every aclnn entry packs a strided input first.
  CannKernels& Pack(const Layout& input) {
    if (IsRowMajor(input)) return *this;
    const auto read = static_cast<double>(std::min(input.SpanBytes(), input.PayloadBytes()));
    return Add("CANN copies a strided input first", read + BytesOf(input));
  }
  // One way between a 16-bit tensor and float32. The operator's kernel then moves the wide one.
  CannKernels& Widen(const Layout& tensor) {
    return Add("CANN casts to float32 and back", 4 * BytesOf(tensor));
  }
  CannKernels& Transpose(const Layout& tensor) {
    return Add("CANN changes the layout and changes it back", 2 * BytesOf(tensor));
  }
  // For a kernel that reaches only this share of the memory's rate.
  CannKernels& Slow(const char* grounds, double share) {
    main_us_ = kLaunchUs + (main_us_ - kLaunchUs) * kBestShare / share;
    grounds_ = grounds;
    return *this;
  }

  Peer Total() const {
    if (grounds_ == nullptr) return {0, "CANN makes one pass too"};
    return {main_us_ + extra_us_, grounds_, kPriceScale};
  }

 private:
  // From the published times of Cast and Add, and of the smallest calls.
  static constexpr double kBestShare = 0.85;
  static constexpr double kLaunchUs = 4;
  static constexpr double kPriceScale = 0.8;  // Strict mode's estimates over the planners' prices.

  double Microseconds(double bytes) const {
    return kLaunchUs + bytes / (kBestShare * chip_.hbm_gb_per_s * 1000);
  }

  const Chip& chip_;
  double main_us_;
  double extra_us_ = 0;
  const char* grounds_ = nullptr;
};

}  // namespace ascops
