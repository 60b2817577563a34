// The one place that looks inside ACL's descriptors, which have no C getters for their contents.
#pragma once

#include <initializer_list>
#include <utility>
#include <vector>

#include "op_api/status.h"
#include "op_host/plan.h"

namespace ascops {

constexpr size_t kMostAxes = 64;  // As in PyTorch and NumPy.
// Sizes and attributes stay below this, so that sums and small multiples of them cannot overflow.
constexpr int64_t kLargestSize = int64_t{1} << 56;

struct Type {
  aclDataType code;
  const char* name;
  Dtype dtype;
  bool is_complex;
};

struct Tensor : Layout {
  const char* name;
  const Type* type;
  aclFormat format;
  uint8_t* data;  // The first element.
};

// As in the vendor's entries, nulls are reported before anything else.
void RequireNotNull(std::initializer_list<std::pair<const void*, const char*>> pointers);

const Type& ReadType(aclDataType code, const char* name);
// These check that the view lies within its storage, and that an output does not overlap itself.
Tensor ReadTensor(const aclTensor* tensor, const char* name);
Tensor ReadOutput(const aclTensor* tensor, const char* name);
Sizes ReadArray(const aclIntArray* array, const char* name);
std::vector<bool> ReadArray(const aclBoolArray* array);

}  // namespace ascops
