// What the convolution's planners share. Prices are rough: they rank plans, and strict mode's
// estimate does not use them.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "hardware/figures.h"
#include "op_host/common/checks.h"
#include "op_host/common/plan.h"
#include "op_host/common/tile_cost.h"
#include "op_host/common/tile_search.h"
#include "op_kernel/conv/geometry.h"

namespace ascops {

// One of the cores that run a launch together.
class Core {
 public:
  Core(const Chip& chip, int64_t blocks)
      : chip_(chip), count_(static_cast<double>(AtOnce(blocks, chip))) {
    const double share = chip.costs->bytes_per_cycle * chip.vector_cores / count_;
    load_rate_ = std::min(share, hardware::kCoreLoadGbPerS * 1000 / chip.mhz);
    store_rate_ = std::min(share, hardware::kCoreStoreGbPerS * 1000 / chip.mhz);
  }

  double count() const { return count_; }
  double Microseconds(double cycles) const { return cycles / chip_.mhz; }
  // With the time to read the tiling, and for the first copy to arrive.
  double LaunchMicroseconds() const {
    if (chip_.is_host) return 1;
    return hardware::kLaunchUs + hardware::Of(chip_.regbase).launch_us_per_core * count_ + 1.5;
  }

  // The cycles for `rows` rows that start `pitch` bytes apart in GM.
  double Move(double rows, int64_t bytes, int64_t pitch, bool load) const {
    const auto size = static_cast<double>(bytes);
    if (chip_.is_host) return rows * (3 + (pitch == bytes ? size / 12 : (size + 32) / 8));
    double charged = std::max(size, pitch == bytes ? kBlockBytes : hardware::kLeastBurstBytes);
    if (load && pitch != bytes && pitch % hardware::kEvenPitchBytes != 0)
      charged += std::min(charged, hardware::Of(chip_.regbase).odd_pitch_bytes);
    return rows * charged / (load ? load_rate_ : store_rate_);
  }

 private:
  const Chip& chip_;
  double count_;
  double load_rate_;  // Bytes a cycle.
  double store_rate_;
};

// A kernel's launch, still without its arguments.
struct PricedLaunch {
  Launch launch;
  double microseconds = kImpossible;
  int64_t parts = 1;
};

// The fewest parts that keep the product's sums accurate, and the most that it may have.
struct PartLimits {
  int64_t least = 1;
  int64_t most = 1;
};

// In cube.cpp and depthwise.cpp. The price is kImpossible if the kernel cannot use the strides, or
// nothing fits. A kernel that is not `alone` in its launch gains no bandwidth from idle cores.
PricedLaunch TileForCube(const ConvShape& shape, PartLimits parts, const Chip& chip, bool alone);
PricedLaunch TileDepthwise(const ConvShape& shape, PartLimits parts, uint64_t src_bytes,
                           uint64_t dst_bytes, const Chip& chip);

inline double Real(int64_t value) { return static_cast<double>(value); }

// The size of the even pieces, none over `most`, that cover `length`; a multiple of `unit`.
inline int64_t EvenPiece(int64_t length, int64_t most, int64_t unit = 1) {
  length = std::max<int64_t>(length, 1);
  return CeilDiv(CeilDiv(length, CeilDiv(length, std::max<int64_t>(most, 1))), unit) * unit;
}

inline double MultiplyAdds(const ConvShape& shape) {
  double count = Real(shape.images * shape.groups) * Real(shape.src_channels * shape.dst_channels);
  for (const ConvAxis& axis : shape.axes) count *= Real(axis.windows) * Real(axis.taps);
  return count;
}

// On a CPU each core loads its own weights, which pays only for a long share of the work.
inline int64_t CoresForProduct(const ConvShape& shape, int64_t cores, const Chip& chip) {
  if (!chip.is_host) return cores;
  constexpr double kTermsPerByte = 8;  // So many take about as long as moving one byte.
  const double terms = MultiplyAdds(shape);
  double bytes = 4 * Real(shape.images * shape.groups * shape.dst_channels);
  for (const ConvAxis& axis : shape.axes) bytes *= Real(axis.DstSize(shape.to_cells));
  return std::min(AtOnce(cores, chip) * static_cast<int64_t>(std::clamp(terms / 1e9, 1.0, 4.0)),
                  CoresFor(terms / kTermsPerByte + bytes, chip));
}

// What a later launch takes to read the parts of a weight gradient.
inline double PartsMicroseconds(const ConvShape& shape, int64_t parts, const Chip& chip) {
  const Core core(chip, chip.vector_cores);
  return core.Microseconds(
      1.5 * core.Move(Real(parts), 4 * shape.part_stride, 4 * shape.part_stride, true) /
      core.count());
}

template <typename Tiling, typename... Parts>
Launch MakeConvLaunch(const char* kernel, const Tiling& tiling, int64_t blocks,
                      const Parts&... description) {
  const auto describe = [=] { return Text(description...); };
  return {kernel,  false, static_cast<uint32_t>(blocks), {}, std::make_shared<const Tiling>(tiling),
          describe};
}

}  // namespace ascops
