// A custom operator's callbacks, and the contexts that they get.
#pragma once

#include <list>
#include <numeric>

#include "graph/operator_factory.h"

namespace gert {

struct Shape {
  size_t GetDimNum() const { return dims.size(); }
  int64_t GetDim(size_t axis) const { return dims.at(axis); }
  int64_t GetShapeSize() const {
    return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies());
  }
  void SetDimNum(size_t rank) { dims.resize(rank); }
  void AppendDim(int64_t size) { dims.push_back(size); }
  std::vector<int64_t> dims;
};

struct StorageShape {
  Shape& MutableOriginShape() { return origin; }
  Shape& MutableStorageShape() { return storage; }
  Shape origin;
  Shape storage;
};

struct StorageFormat {
  ge::Format origin;
  ge::Format storage;
};

struct Tensor {
  const Shape& GetOriginShape() const { return shape; }
  const Shape& GetStorageShape() const { return stored; }
  const StorageFormat& GetFormat() const { return format; }
  ge::Format GetOriginFormat() const { return format.origin; }
  ge::Format GetStorageFormat() const { return format.storage; }
  ge::DataType GetDataType() const { return dtype; }
  const void* GetAddr() const { return bytes.data(); }
  void* GetAddr() { return bytes.data(); }

  Shape shape;
  Shape stored;
  StorageFormat format;
  ge::DataType dtype;
  std::vector<uint8_t> bytes;
};

struct ListInt {
  const int64_t* GetData() const { return values.data(); }
  size_t GetSize() const { return values.size(); }
  std::vector<int64_t> values;
};

// By position in the prototype.
struct RuntimeAttrs {
  const bool* GetBool(size_t index) const { return &std::get<bool>(values.at(index)); }
  const int64_t* GetInt(size_t index) const { return &std::get<int64_t>(values.at(index)); }
  const char* GetStr(size_t index) const {
    return std::get<ge::AscendString>(values.at(index)).GetString();
  }
  const ListInt* GetListInt(size_t index) const {
    return &lists.emplace_back(ListInt{std::get<std::vector<int64_t>>(values.at(index))});
  }

  std::vector<ge::NodeState::Value> values;
  mutable std::list<ListInt> lists;
};

struct ExtendedKernelContext {
  const char* GetNodeName() const { return name.c_str(); }
  const RuntimeAttrs* GetAttrs() const { return &attrs; }

  std::string name;
  RuntimeAttrs attrs;
  std::vector<Tensor> inputs;
  Tensor output;
};

struct InferDataTypeContext : ExtendedKernelContext {
  ge::DataType GetInputDataType(size_t index) const { return inputs.at(index).dtype; }
  void SetOutputDataType(size_t /*index*/, ge::DataType dtype) { output.dtype = dtype; }
};

struct InferShapeContext : ExtendedKernelContext {
  const Tensor* GetInputDesc(size_t index) const { return &inputs.at(index); }
  const Shape* GetInputShape(size_t index) const { return &inputs.at(index).shape; }
  Shape* GetOutputShape(size_t /*index*/) { return &output.shape; }
};

struct EagerOpExecutionContext : ExtendedKernelContext {
  void* GetStream() const { return nullptr; }
  const Tensor* GetInputTensor(size_t index) const { return &inputs.at(index); }
  const Tensor* GetOutputTensor(size_t /*index*/) const { return &output; }
  // Null unless it is what inference said, for which a static graph has set memory aside.
  Tensor* MallocOutputTensor(size_t index, const StorageShape& shape, const StorageFormat& format,
                             ge::DataType dtype);
  void* MallocWorkSpace(size_t size) { return workspaces.emplace_back(size, 0xFF).data(); }

  std::list<std::vector<uint8_t>> workspaces = {};
};

}  // namespace gert

namespace ge {

struct BaseCustomOp {
  virtual ~BaseCustomOp() = default;
};

struct EagerExecuteOp : virtual BaseCustomOp {
  virtual graphStatus Execute(gert::EagerOpExecutionContext* context) = 0;
};

struct ShapeInferOp : virtual BaseCustomOp {
  virtual graphStatus InferShape(gert::InferShapeContext* context) = 0;
  virtual graphStatus InferDataType(gert::InferDataTypeContext* context) = 0;
};

struct CustomOpCreatorRegister {
  CustomOpCreatorRegister(const AscendString& type,
                          const std::function<std::unique_ptr<BaseCustomOp>()>& create);
};

}  // namespace ge
