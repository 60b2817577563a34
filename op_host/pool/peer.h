// What PyTorch's CPU pools cost. They go window by window, and use vectors only across channels
// that lie last.
#pragma once

#include <cmath>
#include <numeric>

#include "op_host/common/peer.h"
#include "op_host/common/windows.h"

namespace ascops {

// In nanoseconds. A tap is one cell of one window.
struct PoolRates {
  double window;
  double tap;
  double tap_of_all_channels;  // With channels last, this and the next two apply instead.
  double vector_tap;
  double leftover_tap;  // On top, for a channel after the last whole vector.
  double cell;
  double copied_element;  // Of a 3-D operand with channels last.
};

inline double TapsOf(const Layout& pooled, const WindowAxes& windows) {
  double taps = ElementsOf(pooled);
  for (const WindowAxis& window : windows) taps *= static_cast<double>(window.kernel);
  return taps;
}

// Neighbouring adaptive windows share a cell, unless they meet at a cell's edge.
inline double AdaptiveTapsOf(const Layout& cells, const Layout& pooled, size_t axes) {
  double taps = 1;
  for (size_t axis = 0; axis < cells.rank(); ++axis) {
    const int64_t size = cells.sizes[axis];
    const int64_t count = axis + axes < cells.rank() ? size : pooled.sizes[axis];
    taps *= static_cast<double>(size + count - std::gcd(size, count));
  }
  return taps;
}

// `read` is whichever of `cells` and `pooled` the call reads.
inline Peer PyTorchPool(const PoolRates& rates, const Layout& cells, const Layout& pooled,
                        const Layout& read, double taps, bool has_vectors, double price_scale,
                        const Chip& chip) {
  const double common = rates.cell * ElementsOf(cells) + PackingNanoseconds(read);
  if (!HasChannelsLast(cells) || !has_vectors) {
    const double copy = HasChannelsLast(cells) ? rates.copied_element * ElementsOf(read) : 0;
    return PyTorchKernel(common + copy + rates.window * ElementsOf(pooled) + rates.tap * taps,
                         price_scale);
  }
  const auto channels = static_cast<double>(cells.sizes[1]);
  const double each = rates.tap_of_all_channels + rates.vector_tap * channels +
                      rates.leftover_tap * std::fmod(channels, chip.costs->lanes);
  return PyTorchKernel(common + each * taps / channels, price_scale);
}

}  // namespace ascops
