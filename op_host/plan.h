// What planning takes and gives: strided tensors in, a list of launches out.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "op_kernel/common.h"

namespace ascops {

using Sizes = std::vector<int64_t>;

// Strides count real scalars, so a complex tensor's are twice what its descriptor says.
struct Layout {
  Dtype dtype = Dtype::kFloat32;
  bool is_complex = false;
  Sizes sizes;
  Sizes strides;

  size_t rank() const { return sizes.size(); }
  int64_t parts() const { return is_complex ? 2 : 1; }

  int64_t Count() const {
    int64_t count = 1;
    for (const int64_t size : sizes) count *= size;
    return count;
  }
  uint64_t PayloadBytes() const { return Count() * parts() * SizeOf(dtype); }
  uint64_t SpanBytes() const {
    if (Count() == 0) return 0;
    int64_t span = parts();
    for (size_t axis = 0; axis < rank(); ++axis) span += (sizes[axis] - 1) * strides[axis];
    return span * SizeOf(dtype);
  }
};

// A kernel's tensor: one of the call's operands, in the entry's order, or a part of the workspace.
struct Argument {
  static constexpr int kWorkspace = -1;

  static Argument Input(int operand, const Layout& layout) {
    return {operand, 0, layout.SpanBytes(), layout.PayloadBytes(), false};
  }
  static Argument Output(int operand, const Layout& layout) {
    return {operand, 0, layout.SpanBytes(), layout.PayloadBytes(), true};
  }
  static Argument Workspace(uint64_t offset, uint64_t bytes, bool output) {
    return {kWorkspace, offset, bytes, bytes, output};
  }

  int operand;
  uint64_t offset;
  uint64_t span_bytes;
  uint64_t payload_bytes;
  bool output;
};

struct Launch {
  std::string kernel;
  bool on_aicpu = false;
  uint32_t blocks = 1;
  std::vector<Argument> arguments;
  std::shared_ptr<const void> tiling;
  std::function<std::string()> describe;
};

struct Plan {
  std::vector<Launch> launches;
  uint64_t workspace_bytes = 0;
};

}  // namespace ascops
