// The descriptors' insides, with the accessors that CANN's header of this name gives them.
#pragma once

#include <cstdint>
#include <vector>

#include "aclnn/acl_meta.h"

namespace op {

struct Shape {
  size_t GetDimNum() const { return dims.size(); }
  int64_t GetDim(size_t index) const { return dims[index]; }
  std::vector<int64_t> dims;
};

}  // namespace op

struct aclTensor {
  const op::Shape& GetViewShape() const { return view; }
  const op::Shape& GetStorageShape() const { return storage; }
  const std::vector<int64_t>& GetViewStrides() const { return strides; }
  int64_t GetViewOffset() const { return offset; }
  int32_t GetDataType() const { return dtype; }
  int32_t GetStorageFormat() const { return format; }
  void* GetStorageAddr() const { return data; }

  op::Shape view;
  op::Shape storage;
  std::vector<int64_t> strides;
  int64_t offset;
  int32_t dtype;
  int32_t format;
  void* data;
};

template <typename T>
struct aclArray {
  uint64_t Size() const { return values.size(); }
  T operator[](uint64_t index) const { return values[index]; }
  std::vector<T> values;
};

struct aclIntArray : aclArray<int64_t> {};
struct aclBoolArray : aclArray<bool> {};
