// The graph operators, without the graph engine: what they take, infer and run.
//
// The plugin calls these across a library's boundary, and is built with CANN's older std::string,
// so none may appear here. A refusal is a std::exception.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#define ASCOPS_GRAPH_API __attribute__((visibility("default")))

namespace ascops::graph {

using Ints = std::vector<int64_t>;
using Value = std::variant<bool, int64_t, std::string_view, Ints>;

// An input or an output. It is packed, in the order of its shape.
struct Port {
  int32_t dtype;  // The graph engine's codes, which are ACL's.
  int32_t format;
  Ints shape;  // -1 is an unknown size, and [-2] an unknown rank.
  void* data = nullptr;
};

struct Node {
  std::vector<Port> inputs;
  std::map<std::string_view, Value> attributes;
};

struct Attribute {
  const char* name;
  Value value;  // The default. Of a required attribute, it gives only the type.
  bool required = false;
  bool own = false;  // The built-in type has no such attribute.
};

// A built-in node, as the pass finds it.
struct Builtin {
  Node node;  // Without its shape argument, and with those of our attributes that it has.
  std::optional<Ints> shape_argument;  // Where that input is a constant.
  Port output;
  std::optional<Port> before_cast;  // Where input 0 is a Cast that nothing else depends on.
};

struct Call;

struct Operator {
  const char* type;
  const char* builtin;
  // The input of the built-in type that is our first attribute, since Execute gets every input in
  // device memory.
  std::optional<int32_t> shape_input;
  std::vector<const char*> inputs;
  const char* output;
  std::vector<Attribute> attributes;
  Call (*translate)(const Node&);
};

ASCOPS_GRAPH_API const std::vector<Operator>& Operators();

// Checks the node as far as its shapes are known, and gives its output. A node of ours has every
// attribute.
ASCOPS_GRAPH_API Port Infer(const Operator& op, const Node& node);

struct Device {
  std::function<void*(const Port&)> allocate_output;
  std::function<void*(size_t)> allocate_workspace;
  void* stream;
};

// Only launches, on that one stream, so that a static graph can record and replay it.
ASCOPS_GRAPH_API void Execute(const Operator& op, const Node& node, const Device& device);

struct Replacement {
  Node node;
  bool folds_cast = false;
};

// The pass's decision for the chip of that name. A refusal says why the node stays with CANN.
ASCOPS_GRAPH_API Replacement Replace(const Operator& op, const Builtin& builtin, const char* soc);

}  // namespace ascops::graph
