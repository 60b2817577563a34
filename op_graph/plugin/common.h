// What the operators and the pass both read from the graph engine.
#pragma once

#include <cstdio>
#include <stdexcept>
#include <string>

#include "graph/operator_factory.h"
#include "op_graph/operators.h"

namespace ascops::graph {

// How the engine holds a value of ours.
template <typename T>
T ForEngine(const T& value) {
  return value;
}
inline ge::AscendString ForEngine(std::string_view text) {
  const std::string ended(text);
  return {ended.c_str()};
}

// As a prototype names the type.
inline const char* TypeName(const Attribute& attribute) {
  constexpr const char* kNames[] = {"Bool", "Int", "String", "ListInt"};
  return kNames[attribute.value.index()];
}

// Owns the texts that the values point into.
class AttributeReader {
 public:
  // From a ge::Operator or a ge::GNode.
  template <typename Source>
  Value Read(const Source& source, const Attribute& attribute) {
    const auto read = [&](const auto& like) {
      auto value = ForEngine(like);
      if (source.GetAttr(attribute.name, value) == ge::GRAPH_SUCCESS) return Keep(value);
      throw std::invalid_argument(std::string("it needs the attribute ") + attribute.name +
                                  ", of type " + TypeName(attribute));
    };
    return std::visit(read, attribute.value);
  }

 private:
  template <typename T>
  static Value Keep(const T& value) {
    return value;
  }
  Value Keep(const ge::AscendString& text) {
    return std::string_view(texts_.emplace_back(text).GetString());  // Its characters never move.
  }

  std::vector<ge::AscendString> texts_;
};

// ND only declines to name the axes, so a plain format may stand for it, and it for any.
inline void RequirePlain(ge::Format stored, ge::Format origin, const char* name) {
  const bool names_axes = stored == ge::FORMAT_NCHW || stored == ge::FORMAT_NHWC ||
                          stored == ge::FORMAT_HWCN || stored == ge::FORMAT_NCDHW;
  if (stored == origin || stored == ge::FORMAT_ND || (origin == ge::FORMAT_ND && names_axes))
    return;
  throw std::invalid_argument(std::string(name) + " is stored in format " + std::to_string(stored) +
                              "; it must keep its origin format, " + std::to_string(origin));
}

inline void Say(const char* node, const char* type, const char* message) {
  std::fprintf(stderr, "ascops: node '%s' (%s): %s\n", node, type, message);
}

}  // namespace ascops::graph
