#include "op_api/descriptors.h"

#include <algorithm>
#include <array>

#include "opdev/common_types.h"

namespace ascops {
namespace {

constexpr std::array<Type, 15> kTypes = {{
    {ACL_FLOAT, "float32", Dtype::kFloat32, false},
    {ACL_FLOAT16, "float16", Dtype::kFloat16, false},
    {ACL_BF16, "bfloat16", Dtype::kBfloat16, false},
    {ACL_DOUBLE, "float64", Dtype::kFloat64, false},
    {ACL_COMPLEX64, "complex64", Dtype::kFloat32, true},
    {ACL_COMPLEX128, "complex128", Dtype::kFloat64, true},
    {ACL_INT8, "int8", Dtype::kInt8, false},
    {ACL_INT16, "int16", Dtype::kInt16, false},
    {ACL_INT32, "int32", Dtype::kInt32, false},
    {ACL_INT64, "int64", Dtype::kInt64, false},
    {ACL_UINT8, "uint8", Dtype::kUint8, false},
    {ACL_UINT16, "uint16", Dtype::kUint16, false},
    {ACL_UINT32, "uint32", Dtype::kUint32, false},
    {ACL_UINT64, "uint64", Dtype::kUint64, false},
    {ACL_BOOL, "bool", Dtype::kBool, false},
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

// The product of the sizes other than 0, in floating point so that it cannot overflow.
long double Volume(const Sizes& sizes) {
  long double volume = 1;
  for (const int64_t size : sizes) volume *= std::max<int64_t>(size, 1);
  return volume;
}

void CheckExtent(const Tensor& tensor, int64_t offset, const Sizes& storage) {
  const auto negative = [](int64_t value) { return value < 0; };
  Require(std::none_of(tensor.sizes.begin(), tensor.sizes.end(), negative) &&
              Volume(tensor.sizes) <= kLargestSize,
          tensor.name, " has shape ", tensor.sizes,
          "; sizes must not be negative, and their product at most 2^56");
  if (tensor.Count() == 0) return;
  Require(std::none_of(tensor.strides.begin(), tensor.strides.end(), negative) && offset >= 0,
          tensor.name, " has strides ", tensor.strides, " and offset ", offset,
          "; neither may be negative");
  long double last = offset;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    last += static_cast<long double>(tensor.sizes[axis] - 1) * tensor.strides[axis];
  }
  const bool unstated = storage.empty() && tensor.rank() > 0;
  const bool no_storage =
      std::any_of(storage.begin(), storage.end(), [](int64_t n) { return n <= 0; });
  Require(last < kLargestSize && (unstated || (!no_storage && last < Volume(storage))), tensor.name,
          " (shape ", tensor.sizes, ", strides ", tensor.strides, ", offset ", offset,
          ") reaches past its storage of shape ", storage);
}

}  // namespace

void RequireNotNull(std::initializer_list<std::pair<const void*, const char*>> pointers) {
  for (const auto& [pointer, name] : pointers) RequireNotNull(pointer, name);
}

const Type& ReadType(aclDataType code, const char* name) {
  for (const Type& type : kTypes) {
    if (type.code == code) return type;
  }
  Fail(ACLNN_ERR_PARAM_INVALID, name, " has aclDataType ", static_cast<int>(code),
       "; only the float, complex, integer and bool types of 8 to 128 bits are supported");
}

Tensor ReadTensor(const aclTensor* tensor, const char* name) {
  // ACL's dtype and format codes are the graph engine's.
  const Type& type = ReadType(static_cast<aclDataType>(tensor->GetDataType()), name);
  const auto format = static_cast<aclFormat>(tensor->GetStorageFormat());
  Require(std::find(kPlainFormats.begin(), kPlainFormats.end(), format) != kPlainFormats.end(),
          name, " has the private format ", static_cast<int>(format), "; convert it to ND first");
  const auto& strides = tensor->GetViewStrides();
  Tensor view{{type.dtype, type.is_complex, ReadShape(tensor->GetViewShape()),
               Sizes(strides.begin(), strides.end())},
              name,
              &type,
              format,
              static_cast<uint8_t*>(tensor->GetStorageAddr())};
  Require(view.rank() <= kMostAxes, name, " has rank ", view.rank(), "; the limit is ", kMostAxes);
  for (size_t axis = 0; axis < view.rank(); ++axis) {
    if (view.sizes[axis] == 1) view.strides[axis] = 1;  // It may hold anything.
  }
  const int64_t offset = tensor->GetViewOffset();
  CheckExtent(view, offset, ReadShape(tensor->GetStorageShape()));
  const bool empty = view.Count() == 0;
  for (int64_t& stride : view.strides) stride = empty ? 1 : stride * view.parts();
  if (!empty && view.data != nullptr) view.data += offset * view.parts() * SizeOf(view.dtype);
  return view;
}

Tensor ReadOutput(const aclTensor* tensor, const char* name) {
  Tensor view = ReadTensor(tensor, name);
  if (view.Count() == 0) return view;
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
  return view;
}

Sizes ReadArray(const aclIntArray* array, const char* name) {
  Require(array->Size() <= kMostAxes, name, " has ", array->Size(), " values; the limit is ",
          kMostAxes);
  Sizes values(array->Size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = (*array)[i];
    Require(values[i] >= -kLargestSize && values[i] <= kLargestSize, name, " holds ", values[i],
            "; the limit is 2^56 either way");
  }
  return values;
}

std::vector<bool> ReadArray(const aclBoolArray* array) {
  std::vector<bool> values(array->Size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = (*array)[i];
  return values;
}

}  // namespace ascops
