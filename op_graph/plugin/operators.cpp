// Registers each of our operators with the graph engine: its prototype and its callbacks.
#include "graph/custom_op.h"
#include "op_graph/plugin/common.h"

namespace ascops::graph {
namespace {

// What REG_OP would make, but from our own list.
class Prototype : public ge::Operator {
 public:
  Prototype(const ge::AscendString& name, const graph::Operator& op)
      : ge::Operator(name.GetString(), op.type) {
    for (const char* input : op.inputs) InputRegister(input);
    OutputRegister(op.output);
    for (const Attribute& attribute : op.attributes) {
      const auto add = [&](const auto& value) {
        this->AttrRegister(attribute.name, ForEngine(value));
      };
      if (attribute.required) RequiredAttrWithTypeRegister(attribute.name, TypeName(attribute));
      if (!attribute.required) std::visit(add, attribute.value);
    }
  }
};

// No exception may reach the engine.
template <typename Body>
ge::graphStatus Guard(const char* node, const Operator& op, Body body) noexcept try {
  body();
  return ge::GRAPH_SUCCESS;
} catch (const std::exception& error) {
  Say(node, op.type, error.what());
  return ge::GRAPH_FAILED;
}

template <typename T>
T& Present(T* pointer, const char* what) {
  if (pointer == nullptr) throw std::runtime_error(std::string("the engine gave no ") + what);
  return *pointer;
}

// The contexts hold attributes without names or types, so those are checked here, beforehand.
ge::graphStatus Verify(const Operator& op, const ge::Operator& node) {
  ge::AscendString name;
  node.GetName(name);
  return Guard(name.GetString(), op, [&] {
    for (const Attribute& attribute : op.attributes) AttributeReader().Read(node, attribute);
  });
}

Ints Read(const gert::Shape& shape) {
  Ints sizes(shape.GetDimNum());
  for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = shape.GetDim(axis);
  return sizes;
}

void Write(const Ints& sizes, gert::Shape& shape) {
  shape.SetDimNum(0);
  for (const int64_t size : sizes) shape.AppendDim(size);
}

Value Read(const gert::RuntimeAttrs& attrs, size_t index, const Attribute& attribute) {
  const char* name = attribute.name;
  if (std::holds_alternative<bool>(attribute.value)) return Present(attrs.GetBool(index), name);
  if (std::holds_alternative<int64_t>(attribute.value)) return Present(attrs.GetInt(index), name);
  if (std::holds_alternative<std::string_view>(attribute.value))
    return std::string_view(&Present(attrs.GetStr(index), name));
  const auto& list = Present(attrs.GetListInt(index), name);
  return Ints(list.GetData(), list.GetData() + list.GetSize());
}

// All nodes of a type share one of these, so it keeps nothing about any.
class Callbacks : public ge::EagerExecuteOp, public ge::ShapeInferOp {
 public:
  explicit Callbacks(const Operator& op) : op_(op) {}

  ge::graphStatus InferDataType(gert::InferDataTypeContext* context) override {
    return Guard(context->GetNodeName(), op_, [&] {
      const Node node = NodeOf(*context, [&](size_t i) {
        return Port{context->GetInputDataType(i), ge::FORMAT_ND, {-2}};
      });
      context->SetOutputDataType(0, static_cast<ge::DataType>(Infer(op_, node).dtype));
    });
  }

  ge::graphStatus InferShape(gert::InferShapeContext* context) override {
    return Guard(context->GetNodeName(), op_, [&] {
      const Node node = NodeOf(*context, [&](size_t i) {
        const auto& input = Present(context->GetInputDesc(i), op_.inputs[i]);
        return Port{input.GetDataType(), input.GetOriginFormat(),
                    Read(Present(context->GetInputShape(i), op_.inputs[i]))};
      });
      Write(Infer(op_, node).shape, Present(context->GetOutputShape(0), op_.output));
    });
  }

  ge::graphStatus Execute(gert::EagerOpExecutionContext* context) override {
    return Guard(context->GetNodeName(), op_, [&] {
      const Node node = NodeOf(*context, [&](size_t i) {
        const gert::Tensor& input = Present(context->GetInputTensor(i), op_.inputs[i]);
        RequirePlain(input.GetStorageFormat(), input.GetOriginFormat(), op_.inputs[i]);
        if (input.GetOriginShape().GetShapeSize() != input.GetStorageShape().GetShapeSize())
          throw std::invalid_argument(op_.inputs[i] +
                                      std::string(" is not stored in its origin shape"));
        return Port{input.GetDataType(), input.GetOriginFormat(), Read(input.GetOriginShape()),
                    const_cast<void*>(input.GetAddr())};
      });
      const auto allocate_output = [&](const Port& output) {
        const gert::Tensor& planned = Present(context->GetOutputTensor(0), op_.output);
        RequirePlain(planned.GetStorageFormat(), planned.GetOriginFormat(), op_.output);
        gert::StorageShape shape;
        Write(output.shape, shape.MutableOriginShape());
        Write(output.shape, shape.MutableStorageShape());
        const auto dtype = static_cast<ge::DataType>(output.dtype);
        return Present(context->MallocOutputTensor(0, shape, planned.GetFormat(), dtype), "memory")
            .GetAddr();
      };
      const auto allocate_workspace = [&](size_t bytes) { return context->MallocWorkSpace(bytes); };
      graph::Execute(op_, node, {allocate_output, allocate_workspace, context->GetStream()});
    });
  }

 private:
  template <typename ReadInput>
  Node NodeOf(const gert::ExtendedKernelContext& context, ReadInput read_input) const {
    Node node;
    for (size_t i = 0; i < op_.inputs.size(); ++i) node.inputs.push_back(read_input(i));
    for (size_t i = 0; i < op_.attributes.size(); ++i) {
      const Attribute& attribute = op_.attributes[i];
      node.attributes[attribute.name] =
          Read(Present(context.GetAttrs(), "attributes"), i, attribute);
    }
    return node;
  }

  const Operator& op_;
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): loading is all that the engine does.
[[maybe_unused]] const bool kRegistered = [] {
  for (const Operator& op : Operators()) {
    const ge::OperatorCreatorRegister prototype(
        op.type,
        [&op](const ge::AscendString& name) -> ge::Operator { return Prototype(name, op); });
    const ge::VerifyFuncRegister verifier(op.type,
                                          [&op](ge::Operator& node) { return Verify(op, node); });
    const ge::CustomOpCreatorRegister callbacks(op.type,
                                                [&op] { return std::make_unique<Callbacks>(op); });
  }
  return true;
}();

}  // namespace
}  // namespace ascops::graph
