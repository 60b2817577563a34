// Chooses how each product of a convolution is made.
#pragma once

#include <numeric>
#include <optional>

#include "op_host/common/windows.h"
#include "op_host/conv/draft.h"
#include "op_kernel/conv/geometry.h"

namespace ascops {

constexpr size_t kChannel = 1;
constexpr size_t kDepth = 2;  // Then height and width.

enum class Target : uint8_t { kWindows, kCells, kWeight };

// Makes one of its three tensors from the other two. Each has three spatial axes.
struct Product {
  Target target;
  Tensor cells;
  Tensor windows;
  Tensor weight;  // [channel of the windows][channel of a group's cells][D][H][W]
  std::optional<Tensor> bias;
  int64_t groups;
  ConvAxis axes[3] = {};
  Dtype dtype = Dtype::kFloat32;  // In which the operands meet.
  bool hf32 = false;

  const Tensor& Result() const {
    return target == Target::kWeight ? weight : (target == Target::kCells ? cells : windows);
  }
};

constexpr WindowAxis kOneCell = {/*kernel=*/1, /*stride=*/1, /*front=*/0, /*back=*/0};

inline ConvAxis AxisOf(int64_t windows, int64_t cells, const WindowAxis& window) {
  // Any stride gives a lone window, and this one leaves no phase without a tap.
  const int64_t stride = windows > 1 ? window.stride : window.Span();
  const int64_t dilation = window.kernel > 1 ? window.dilation : 1;
  const int64_t common = std::gcd(stride, dilation);
  return {windows,       cells,    stride,          window.front,
          window.kernel, dilation, stride / common, dilation / common};
}

Plan PlanProducts(const std::vector<Product>& products, const Chip& chip);

}  // namespace ascops
