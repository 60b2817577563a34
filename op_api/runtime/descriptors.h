// The one place that looks inside ACL's descriptors, which have no C getters for their contents.
#pragma once

#include "op_api/runtime/status.h"

namespace ascops {

// A tensor that a call reads or writes.
struct Operand {
  Tensor tensor;
  uint8_t* data = nullptr;  // The first element.
};

Type ReadType(aclDataType code, const char* name);
// These check that the view lies within its storage, and that an output does not overlap itself.
Operand ReadTensor(const aclTensor* tensor, const char* name);
Operand ReadOutput(const aclTensor* tensor, const char* name);
// Whether the shape is [-2], as the graph engine writes a rank that is not known yet.
bool HasUnknownRank(const aclTensor* tensor);
Sizes ReadArray(const aclIntArray* array, const char* name);
std::vector<bool> ReadArray(const aclBoolArray* array);

}  // namespace ascops
