// A search for tiles costs more than many kernels do, and a C caller plans before every launch.
// So plans are remembered by all the arguments of their planner.
#pragma once

#include <map>
#include <optional>
#include <type_traits>
#include <vector>

#include "op_host/conv_grad.h"
#include "op_host/max_pool_grad.h"

namespace ascops {

// Structured bindings stop compiling when a struct gains a field, so none can be left out.
class PlanKey {
 public:
  template <typename... Parts>
  void Add(const Parts&... parts) {
    (AddOne(parts), ...);
  }
  bool operator<(const PlanKey& other) const { return words_ < other.words_; }

 private:
  template <typename T>
  std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>> AddOne(T value) {
    words_.push_back(static_cast<int64_t>(value));
  }
  template <typename T>
  void AddOne(const std::vector<T>& values) {
    AddOne(values.size());
    for (size_t i = 0; i < values.size(); ++i) AddOne(static_cast<T>(values[i]));
  }
  template <typename T>
  void AddOne(const std::optional<T>& value) {
    AddOne(value.has_value());
    if (value) AddOne(*value);
  }
  // Chips with one cost table have the same buffers.
  void AddOne(const Chip& chip) {
    Add(reinterpret_cast<intptr_t>(chip.costs), chip.vector_cores, chip.cube_cores, chip.mhz);
  }
  void AddOne(const Layout& layout) {
    const auto& [dtype, is_complex, sizes, strides] = layout;
    Add(dtype, is_complex, sizes, strides);
  }
  void AddOne(const WindowAxis& window) {
    const auto& [kernel, stride, front, back, dilation] = window;
    Add(kernel, stride, front, back, dilation);
  }
  void AddOne(const Placed& tensor) {
    const auto& [layout, operand, offset] = tensor;
    Add(layout, operand, offset);
  }
  void AddOne(const ConvProblem& problem) {
    const auto& [grad, input, weight, windows, groups, dx, dw, db] = problem;
    Add(grad, input, weight, windows, groups, dx, dw, db);
  }
  void AddOne(const MaxPoolProblem& problem) {
    const auto& [grads, indices, out, maps, adaptive] = problem;
    Add(grads, indices, out, adaptive);
    for (const MaxMap& map : maps)
      Add(map.windows.span, map.windows.stride, map.windows.lead, map.dilation);
  }

  std::vector<int64_t> words_;
};

// Each thread has its own plans, so there is no lock to wait for or to inherit across a fork.
template <auto planner, typename... Arguments>
Plan Remembered(const Arguments&... arguments) {
  constexpr size_t kMostPlans = 512;
  thread_local std::map<PlanKey, Plan> plans;
  PlanKey key;
  key.Add(arguments...);
  if (const auto known = plans.find(key); known != plans.end()) return known->second;
  if (plans.size() == kMostPlans) plans.clear();
  return plans.emplace(std::move(key), planner(arguments...)).first->second;
}

}  // namespace ascops
