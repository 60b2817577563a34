// Strided tensors, without their data.
#pragma once

#include <cstdint>
#include <vector>

#include "op_kernel/common/basics.h"

namespace ascops {

using Sizes = std::vector<int64_t>;

// Sizes and attributes stay below this, so that sums and small multiples of them cannot overflow.
constexpr int64_t kLargestSize = int64_t{1} << 56;

struct Type {
  Dtype dtype = Dtype::kFloat32;
  bool is_complex = false;

  const char* TypeName() const {
    constexpr const char* kNames[] = {"float32", "float16", "bfloat16", "float64", "int8",
                                      "int16",   "int32",   "int64",    "uint8",   "uint16",
                                      "uint32",  "uint64",  "bool"};
    if (is_complex) return dtype == Dtype::kFloat32 ? "complex64" : "complex128";
    return kNames[static_cast<int>(dtype)];
  }
};

// Strides count real scalars, so a complex tensor's are twice what its descriptor says.
struct Layout : Type {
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

  // Adds axes of one position.
  void InsertAxes(size_t at, size_t count = 1) {
    sizes.insert(sizes.begin() + static_cast<long>(at), count, 1);
    strides.insert(strides.begin() + static_cast<long>(at), count, 1);
  }
};

// One of a call's tensors, or a part of its workspace.
struct Tensor : Layout {
  static constexpr int kWorkspace = -1;

  int operand = kWorkspace;  // Its place among the tensors that the call reads or writes.
  uint64_t offset = 0;       // In bytes, into that tensor or the workspace.
  const char* name = "";
  bool labelled_channels_last = false;
};

}  // namespace ascops
