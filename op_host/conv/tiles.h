// Tile sizes for the convolution kernels. Each launch is returned without its arguments.
#pragma once

#include <algorithm>

#include "op_host/common/checks.h"
#include "op_host/common/plan.h"
#include "op_host/common/tile_cost.h"
#include "op_host/common/tile_search.h"
#include "op_kernel/conv/tiling.h"

namespace ascops {

struct PricedLaunch {
  Launch launch;
  double cycles;
};

// ---- On the cube: conv_grad_cube.cpp ----

// The number of partial sums that keep each cell of the input gradient accurate. Usually 1.
int64_t InputGradientParts(const ConvShape& shape);

// Whether the input gradient's kernel can use the shape's strides as they are.
bool CubeReadsGradient(const ConvShape& shape, const Chip& chip);
bool CubeWritesCells(const ConvShape& shape);

// The kernel writes `parts` times as many images.
PricedLaunch TileInputGradient(const ConvShape& shape, const Chip& chip, int64_t parts);

// What transposing a tensor through the workspace would add to those cycles.
double RepackCycles(const Layout& tensor, const ConvShape& shape, const Chip& chip);

// Sets `parts` to the number of partial sums that the kernel leaves for each weight.
Launch TileWeightGradient(const ConvShape& shape, const Chip& chip, int64_t& parts);

// ---- On the vector unit: conv_grad_depthwise.cpp ----

bool IsDepthwise(const ConvShape& shape);
// Throws NoFit if no patch fits the UB.
Launch TileDepthwise(const ConvShape& shape, const Layout& grads, const Layout& cells,
                     bool for_weights, const Chip& chip, int64_t& parts);

// ---- For both ----

constexpr int64_t kMostPartialBytes = 8 << 20;

// The size of the even pieces, none over `most`, that cover `length`; a multiple of `unit`.
inline uint32_t EvenPiece(int64_t length, int64_t most, uint32_t unit = 1) {
  length = std::max<int64_t>(length, 1);
  return RoundUp(CeilDiv(length, CeilDiv(length, most)), unit);
}

inline int64_t WindowCount(const ConvShape& shape) {
  return shape.images * shape.axes[0].src_size * shape.axes[1].src_size * shape.axes[2].src_size;
}

inline int64_t CoresForProducts(const ConvShape& shape, int64_t cores, const Chip& chip) {
  constexpr double kTermsPerByte = 8;  // So many take about as long as moving one byte.
  const double terms =
      static_cast<double>(WindowCount(shape)) * static_cast<double>(shape.Taps() * shape.groups) *
      static_cast<double>(std::max<int64_t>(shape.in_channels * shape.out_channels, 16));
  const int64_t cells =
      shape.images * shape.axes[0].dst_size * shape.axes[1].dst_size * shape.axes[2].dst_size;
  const double bytes = 4.0 * static_cast<double>(cells * shape.groups * shape.in_channels);
  // Each core loads its own weights, which on a CPU pays only for a long share of the work.
  if (chip.is_host)
    cores = AtOnce(cores, chip) * static_cast<int64_t>(std::clamp(terms / 1e9, 1.0, 4.0));
  return std::min(cores, CoresFor(terms / kTermsPerByte + bytes, chip));
}

inline int64_t LimitParts(int64_t wanted, const ConvShape& shape) {
  const int64_t bytes = shape.Taps() * shape.groups * shape.in_channels * shape.out_channels * 4;
  return std::clamp<int64_t>(wanted, 1, std::max<int64_t>(kMostPartialBytes / bytes, 1));
}

template <typename Tiling, typename... Parts>
Launch MakeConvLaunch(const char* kernel, const Tiling& tiling, int64_t blocks,
                      Parts... description) {
  const auto describe = [=] { return Text(description...); };
  return {kernel,  false, static_cast<uint32_t>(blocks), {}, std::make_shared<const Tiling>(tiling),
          describe};
}

// A choice of patches, and what follows from it. Sides are H and W.
struct PatchPlan {
  static constexpr int64_t kLongestSide = 1 << 14;

  // Calls visit(bits) for each way to share regions: bit i is set where each tap has its own.
  template <typename Visit>
  static void ForEachSharing(const ConvShape& shape, Visit visit) {
    for (uint32_t apart = 0; apart < 4; ++apart) {
      const auto possible = [&](uint32_t i) {
        return (apart >> i & 1) == 0 || shape.axes[1 + i].taps > 1;
      };
      if (possible(0) && possible(1)) visit(apart);
    }
  }

  // Patches that end where strides do have phases of one size.
  PatchPlan(const ConvShape& shape, int64_t rows, int64_t columns, uint32_t apart,
            uint32_t pitch_unit = 1) {
    patches = shape.images * shape.axes[0].dst_size;
    for (uint32_t i = 0; i < 2; ++i) {
      const ConvAxis& axis = shape.axes[1 + i];
      const int64_t size = i == 0 ? rows : columns;
      const int64_t unit = size < axis.stride ? 1 : axis.stride;
      const int64_t cells = patching.cells[i] =
          size >= axis.dst_size ? axis.dst_size : CeilDiv(size, unit) * unit;
      const int64_t chunk = patching.tap_chunk[i] = (apart >> i & 1) != 0 ? 1 : axis.taps;
      wanted[i] =
          std::min((cells - 1 + (chunk - 1) * axis.dilation) / axis.stride + 1, kLongestSide);
      present[i] = std::clamp<int64_t>(axis.src_size, 1, wanted[i]);
      phase_cells[i] = CeilDiv(cells, axis.stride);
      phases *= static_cast<double>(std::min(axis.stride, cells));
      const int64_t region_count = axis.taps / chunk;
      regions *= static_cast<double>(region_count);
      patches *= CeilDiv(axis.dst_size, cells);
    }
    const ConvAxis& w = shape.axes[2];
    int64_t pitch = wanted[1];
    whole_rows = patching.cells[1] >= w.dst_size && patching.tap_chunk[1] == w.taps;
    if (whole_rows && Fits()) {  // The zeros after one row can be those before the next.
      const Range all = w.Wanted({0, w.dst_size}, {0, w.taps});
      pitch = all.size() - std::max<int64_t>(std::min(-all.begin, all.end - w.src_size), 0);
      whole_rows = all.begin <= 0 && all.end >= w.src_size;
    }
    patching.pitch = RoundUp(std::max(pitch, phase_cells[1]), pitch_unit);
    const ConvAxis& d = shape.axes[0];
    depth_taps = static_cast<double>(d.taps) / static_cast<double>(d.stride);
    regions *= depth_taps;
  }

  bool Fits() const { return std::max(wanted[0], wanted[1]) < kLongestSide; }
  int64_t RegionSize() const { return (wanted[0] - 1) * patching.pitch + wanted[1]; }
  int64_t PhaseLength() const { return (phase_cells[0] - 1) * patching.pitch + phase_cells[1]; }

  Patching patching{};
  int64_t wanted[2]{};  // The largest region.
  int64_t present[2]{};
  int64_t phase_cells[2]{};
  int64_t patches;
  bool whole_rows;  // Each region holds whole rows of the gradient.
  // In an average patch.
  double phases = 1;
  double regions = 1;
  double depth_taps;
};

}  // namespace ascops
