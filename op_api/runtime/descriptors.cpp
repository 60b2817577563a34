#include "op_api/runtime/descriptors.h"

#include <algorithm>
#include <array>

#include "opdev/common_types.h"

namespace ascops {
namespace {

constexpr size_t kMostAxes = 64;  // As in PyTorch and NumPy.

constexpr std::array<std::pair<aclDataType, Type>, 15> kTypes = {{
    {ACL_FLOAT, {Dtype::kFloat32}},
    {ACL_FLOAT16, {Dtype::kFloat16}},
    {ACL_BF16, {Dtype::kBfloat16}},
    {ACL_DOUBLE, {Dtype::kFloat64}},
    {ACL_COMPLEX64, {Dtype::kFloat32, /*is_complex=*/true}},
    {ACL_COMPLEX128, {Dtype::kFloat64, /*is_complex=*/true}},
    {ACL_INT8, {Dtype::kInt8}},
    {ACL_INT16, {Dtype::kInt16}},
    {ACL_INT32, {Dtype::kInt32}},
    {ACL_INT64, {Dtype::kInt64}},
    {ACL_UINT8, {Dtype::kUint8}},
    {ACL_UINT16, {Dtype::kUint16}},
    {ACL_UINT32, {Dtype::kUint32}},
    {ACL_UINT64, {Dtype::kUint64}},
    {ACL_BOOL, {Dtype::kBool}},
}};

// These only name the axes. The others are blocked layouts, which strides do not describe.
constexpr std::array kPlainFormats = {ACL_FORMAT_ND,    ACL_FORMAT_NCHW,  ACL_FORMAT_NHWC,
                                      ACL_FORMAT_NCDHW, ACL_FORMAT_NDHWC, ACL_FORMAT_NCL,
                                      ACL_FORMAT_NC,    ACL_FORMAT_HWCN};

Sizes ReadShape(const op::Shape& shape) {
  Sizes sizes(shape.GetDimNum());
  for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = shape.GetDim(axis);
  return sizes;
}

void CheckStorage(const Tensor& tensor, int64_t offset, const Sizes& storage) {
  const auto negative = [](int64_t value) { return value < 0; };
  if (tensor.Count() == 0) return;
  Require(std::none_of(tensor.strides.begin(), tensor.strides.end(), negative) && offset >= 0,
          tensor.name, " has strides ", tensor.strides, " and offset ", offset,
          "; neither may be negative");
  long double last = offset;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    last += static_cast<long double>(tensor.sizes[axis] - 1) * tensor.strides[axis];
  }
  const bool unstated = storage.empty() && tensor.rank() > 0;
  long double stored = 1;
  for (const int64_t size : storage) stored *= std::max<int64_t>(size, 0);
  Require(last < kLargestSize && (unstated || last < stored), tensor.name, " (shape ", tensor.sizes,
          ", strides ", tensor.strides, ", offset ", offset, ") reaches past its storage of shape ",
          storage);
}

}  // namespace

Type ReadType(aclDataType code, const char* name) {
  for (const auto& [known, type] : kTypes) {
    if (known == code) return type;
  }
  Fail(ACLNN_ERR_PARAM_INVALID, name, " has aclDataType ", static_cast<int>(code),
       "; only the float, complex, integer and bool types of 8 to 128 bits are supported");
}

Operand ReadTensor(const aclTensor* tensor, const char* name) {
  // ACL's dtype and format codes are the graph engine's.
  const Type type = ReadType(static_cast<aclDataType>(tensor->GetDataType()), name);
  const auto format = static_cast<aclFormat>(tensor->GetStorageFormat());
  Require(std::find(kPlainFormats.begin(), kPlainFormats.end(), format) != kPlainFormats.end(),
          name, " has the private format ", static_cast<int>(format), "; convert it to ND first");
  const auto& strides = tensor->GetViewStrides();
  Tensor view{{type, ReadShape(tensor->GetViewShape()), Sizes(strides.begin(), strides.end())}};
  view.name = name;
  view.labelled_channels_last =
      format == ACL_FORMAT_NHWC || format == ACL_FORMAT_NDHWC || format == ACL_FORMAT_HWCN;
  Require(view.rank() <= kMostAxes, name, " has rank ", view.rank(), "; the limit is ", kMostAxes);
  for (size_t axis = 0; axis < view.rank(); ++axis) {
    if (view.sizes[axis] == 1) view.strides[axis] = 1;  // It may hold anything.
  }
  const int64_t offset = tensor->GetViewOffset();
  RequireExtent(view);
  CheckStorage(view, offset, ReadShape(tensor->GetStorageShape()));
  const bool empty = view.Count() == 0;
  for (int64_t& stride : view.strides) stride = empty ? 1 : stride * view.parts();
  auto* data = static_cast<uint8_t*>(tensor->GetStorageAddr());
  if (!empty && data != nullptr) data += offset * view.parts() * SizeOf(view.dtype);
  return {view, data};
}

Operand ReadOutput(const aclTensor* tensor, const char* name) {
  Operand output = ReadTensor(tensor, name);
  const Tensor& view = output.tensor;
  if (view.Count() == 0) return output;
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < view.rank(); ++axis) {
    if (view.sizes[axis] > 1) axes.emplace_back(view.strides[axis], view.sizes[axis]);
  }
  std::sort(axes.begin(), axes.end());
  int64_t span = view.parts();
  for (const auto& [stride, size] : axes) {
    Require(stride >= span, name, " (shape ", view.sizes, ", strides ", view.strides,
            ") may overlap itself; each stride must step past the smaller ones' span");
    span += (size - 1) * stride;
  }
  return output;
}

bool HasUnknownRank(const aclTensor* tensor) {
  const op::Shape& shape = tensor->GetViewShape();
  return shape.GetDimNum() == 1 && shape.GetDim(0) == -2;
}

Sizes ReadArray(const aclIntArray* array, const char* name) {
  Require(array->Size() <= kMostAxes, name, " has ", array->Size(), " values; the limit is ",
          kMostAxes);
  Sizes values(array->Size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = (*array)[i];
    RequireWithinLimit(values[i], name);
  }
  return values;
}

std::vector<bool> ReadArray(const aclBoolArray* array) {
  std::vector<bool> values(array->Size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = (*array)[i];
  return values;
}

}  // namespace ascops
