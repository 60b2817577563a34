// These headers stand in for the graph engine's, as far as the plugin and the example use them.
// This one has tensors and operators.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace ge {

using graphStatus = uint32_t;
using Status = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF;
constexpr Status SUCCESS = GRAPH_SUCCESS, FAILED = GRAPH_FAILED;

enum DataType : int32_t { DT_FLOAT = 0, DT_INT32 = 3, DT_INT64 = 9 };
enum Format : int32_t { FORMAT_NCHW, FORMAT_NHWC, FORMAT_ND, FORMAT_HWCN = 16, FORMAT_NCDHW = 30 };

class AscendString {
 public:
  AscendString(const char* text = "") : text_(std::make_shared<std::string>(text)) {}
  const char* GetString() const { return text_->c_str(); }
  bool operator<(const AscendString& other) const { return *text_ < *other.text_; }

 private:
  std::shared_ptr<std::string> text_;
};

struct Shape {
  explicit Shape(const std::vector<int64_t>& sizes = {}) : dims(sizes) {}
  std::vector<int64_t> GetDims() const { return dims; }
  std::vector<int64_t> dims;
};

struct TensorDesc {
  TensorDesc() = default;
  TensorDesc(Shape sizes, Format label, DataType type)
      : shape(std::move(sizes)), format(label), dtype(type) {}
  Shape GetShape() const { return shape; }
  Format GetFormat() const { return format; }
  Format GetOriginFormat() const { return origin; }
  DataType GetDataType() const { return dtype; }
  void SetOriginShape(const Shape& sizes) { origin_shape = sizes; }
  void SetOriginFormat(Format label) { origin = label; }

  Shape shape;
  std::optional<Shape> origin_shape;
  Format format = FORMAT_ND;
  Format origin = FORMAT_ND;
  DataType dtype = DT_FLOAT;
};

struct Tensor {
  Tensor() = default;
  Tensor(TensorDesc described, const uint8_t* data, size_t size)
      : desc(std::move(described)), bytes(data, data + size) {}
  TensorDesc GetTensorDesc() const { return desc; }
  const uint8_t* GetData() const { return bytes.data(); }
  size_t GetSize() const { return bytes.size(); }

  TensorDesc desc;
  std::vector<uint8_t> bytes;
};

// What an Operator and a GNode are handles of. Every node has one output.
struct NodeState {
  using Value = std::variant<bool, int64_t, AscendString, std::vector<int64_t>, Tensor>;
  struct Input {
    std::string name;
    TensorDesc desc = {};
    std::shared_ptr<NodeState> source = nullptr;
  };

  template <typename T>
  graphStatus Get(const char* attribute, T& value) const {
    const auto found = attributes.find(attribute);
    if (found == attributes.end() || !std::holds_alternative<T>(found->second)) return GRAPH_FAILED;
    value = std::get<T>(found->second);
    return GRAPH_SUCCESS;
  }

  std::string name;
  std::string type;
  std::vector<Input> inputs;
  TensorDesc output;
  std::vector<std::string> declared;  // The prototype's attributes, in order.
  std::map<std::string, Value> attributes;
  std::vector<std::shared_ptr<NodeState>> controls;
};

class Operator {
 public:
  Operator() = default;
  Operator(const char* name, const char* type);
  bool IsEmpty() const { return state == nullptr; }
  graphStatus GetName(AscendString& name) const;
  Operator& SetInput(const char* name, const Operator& source);
  graphStatus UpdateInputDesc(const char* name, const TensorDesc& desc);
  graphStatus UpdateOutputDesc(const char* name, const TensorDesc& desc);
  template <typename T>
  Operator& SetAttr(const char* name, const T& value) {
    state->attributes[name].emplace<T>(value);
    return *this;
  }
  template <typename T>
  graphStatus GetAttr(const char* name, T& value) const {
    return state->Get(name, value);
  }

  std::shared_ptr<NodeState> state;

 protected:
  void InputRegister(const char* name) { state->inputs.push_back({name}); }
  void OutputRegister(const char* /*name*/) {}
  void RequiredAttrWithTypeRegister(const char* name, const char* /*type*/) {
    state->declared.emplace_back(name);
  }
  template <typename T>
  void AttrRegister(const char* name, const T& value) {
    SetAttr(name, value).state->declared.emplace_back(name);
  }
};

struct OperatorFactory {
  static Operator CreateOperator(const char* name, const char* type);
};

struct OperatorCreatorRegister {
  OperatorCreatorRegister(const char* type,
                          const std::function<Operator(const AscendString&)>& create);
};

struct VerifyFuncRegister {
  VerifyFuncRegister(const char* type, const std::function<graphStatus(Operator&)>& verify);
};

}  // namespace ge
