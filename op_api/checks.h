// Checks that several entries make.
#pragma once

#include "op_api/descriptors.h"

namespace ascops {

inline void RequireSameType(const Tensor& tensor, const Tensor& other) {
  Require(tensor.type == other.type, tensor.name, " is ", tensor.type->name, "; it must be ",
          other.type->name, " like ", other.name);
}

inline void RequireShape(const Tensor& tensor, const Sizes& expected) {
  Require(tensor.sizes == expected, tensor.name, " has shape ", tensor.sizes, "; it must be ",
          expected);
}

inline void RequireRank(const Tensor& tensor, size_t least, size_t most) {
  Require(tensor.rank() >= least && tensor.rank() <= most, tensor.name, " has rank ", tensor.rank(),
          " (shape ", tensor.sizes, "); it must be from ", least, " to ", most);
}

inline void RequireRealFloat(const Tensor& tensor) {
  Require(IsFloating(tensor.dtype) && !tensor.is_complex, tensor.name, " is ", tensor.type->name,
          "; it must be float16, bfloat16, float32 or float64");
}

// Entries that know what each axis means take the channels first. Channels-last data is described
// by its strides.
inline void RequireChannelsFirst(const Tensor& tensor) {
  Require(tensor.format != ACL_FORMAT_NHWC && tensor.format != ACL_FORMAT_NDHWC &&
              tensor.format != ACL_FORMAT_HWCN,
          tensor.name, " has format ", static_cast<int>(tensor.format),
          "; describe it as ND, NCL, NCHW or NCDHW with channels-last strides");
}

}  // namespace ascops
