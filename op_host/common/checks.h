// Checks that several problems make. A refused call is an exception, until the C boundary.
#pragma once

#include <algorithm>
#include <sstream>
#include <stdexcept>

#include "op_host/common/tensor.h"

namespace ascops {

struct InvalidArgument : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline std::ostream& operator<<(std::ostream& text, const Sizes& values) {
  text << '[';
  for (size_t i = 0; i < values.size(); ++i) text << (i == 0 ? "" : ", ") << values[i];
  return text << ']';
}

template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

template <typename... Parts>
void Require(bool condition, const Parts&... parts) {
  if (!condition) throw InvalidArgument(Text(parts...));
}

inline void RequireWithinLimit(int64_t value, const char* name) {
  Require(value >= -kLargestSize && value <= kLargestSize, name, " holds ", value,
          "; the limit is 2^56 either way");
}

inline void RequireSameType(const Tensor& tensor, const Tensor& other) {
  Require(tensor.dtype == other.dtype && tensor.is_complex == other.is_complex, tensor.name, " is ",
          tensor.TypeName(), "; it must be ", other.TypeName(), " like ", other.name);
}

// While a graph is built, a size may not be known yet. An entry refuses such a size.
constexpr int64_t kUnknownSize = -1;

inline void RequireShape(const Tensor& tensor, const Sizes& expected) {
  const auto agree = [](int64_t a, int64_t b) { return a == b || a == kUnknownSize; };
  Require(
      std::equal(tensor.sizes.begin(), tensor.sizes.end(), expected.begin(), expected.end(), agree),
      tensor.name, " has shape ", tensor.sizes, "; it must be ", expected);
}

inline void RequireRank(const Tensor& tensor, size_t least, size_t most) {
  Require(tensor.rank() >= least && tensor.rank() <= most, tensor.name, " has rank ", tensor.rank(),
          " (shape ", tensor.sizes, "); it must be from ", least, " to ", most);
}

inline void RequireExtent(const Tensor& tensor) {
  bool negative = false;
  long double volume = 1;  // Which cannot overflow.
  for (const int64_t size : tensor.sizes) {
    negative = negative || size < 0;
    volume *= Max<int64_t>(size, 1);
  }
  Require(!negative && volume <= kLargestSize, tensor.name, " has shape ", tensor.sizes,
          "; sizes must not be negative, and their product at most 2^56");
}

// Stands for a tensor of which a call gives only the shape.
inline Tensor ShapeOnly(const Sizes& shape, const char* name, size_t least_rank, size_t most_rank) {
  Tensor tensor = {{{}, shape, Sizes(shape.size())}};
  tensor.name = name;
  RequireRank(tensor, least_rank, most_rank);
  RequireExtent(tensor);
  return tensor;
}

inline void RequireRealFloat(const Tensor& tensor) {
  Require(IsFloating(tensor.dtype) && !tensor.is_complex, tensor.name, " is ", tensor.TypeName(),
          "; it must be float16, bfloat16, float32 or float64");
}

// Problems that know what each axis means take the channels first. Channels-last data is described
// by its strides.
inline void RequireChannelsFirst(const Tensor& tensor) {
  Require(!tensor.labelled_channels_last, tensor.name, " has format NHWC, NDHWC or HWCN; describe ",
          "it as ND, NCL, NCHW or NCDHW with channels-last strides");
}

inline void RequireCubeMathType(int8_t type) {
  Require(type >= 0 && type <= 3, "cubeMathType is ", +type, "; it must be from 0 to 3");
}

}  // namespace ascops
