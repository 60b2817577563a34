// A problem is one call of an operator, without its outputs: a struct of tensors and attributes
// that knows nothing of ACL or of graphs. It has three methods:
//
//   Shapes OutputShapes() const;                      // Checks the inputs and attributes first.
//   Plan PlanFor(const Outputs&, const Chip&) const;  // For outputs of those shapes.
//   void AddTo(PlanKey&) const;                       // From ASCOPS_PLAN_KEY(every field).
//
// The default rule takes a call only if its plan has a price, and its problem a fourth method:
//
//   Peer PeerCost(const Outputs&, const Chip&) const;  // With op_host/common/peer.h.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <type_traits>

#include "op_host/common/checks.h"
#include "op_host/common/chip.h"
#include "op_host/common/plan.h"

// The binding stops compiling when a problem gains a field, so none can be left out of its key.
#define ASCOPS_PLAN_KEY(...)           \
  void AddTo(PlanKey& key) const {     \
    const auto& [__VA_ARGS__] = *this; \
    key.Add(__VA_ARGS__);              \
  }

namespace ascops {

using Shapes = std::vector<Sizes>;
using Outputs = std::vector<std::optional<Tensor>>;  // Empty where one is not wanted.

// For an output that is always wanted.
inline const Tensor& Wanted(const Outputs& outputs, size_t index = 0) {
  return *outputs[index];  // NOLINT(bugprone-unchecked-optional-access)
}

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
  template <typename List, typename = typename List::const_iterator>
  void AddOne(const List& values) {
    AddOne(values.size());
    for (const auto& value : values) AddOne(value);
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
  void AddOne(const Type& type) { Add(type.dtype, type.is_complex); }
  void AddOne(const Tensor& tensor) {
    Add(Type(tensor), tensor.sizes, tensor.strides, tensor.operand, tensor.labelled_channels_last);
  }

  std::vector<int64_t> words_;
};

template <typename Problem, typename = void>
constexpr bool kKnowsItsPeer = false;
template <typename Problem>
constexpr bool kKnowsItsPeer<Problem, std::void_t<decltype(&Problem::PeerCost)>> = true;

// A search for tiles costs more than many kernels do, and a C caller plans before every launch, so
// plans are remembered. Each thread has its own, and no lock to wait for or to inherit in a fork.
template <typename Problem>
std::shared_ptr<const Plan> CheckAndPlan(const Problem& problem, const Outputs& outputs,
                                         const Chip& chip) {
  constexpr size_t kMostPlans = 512;
  thread_local std::map<PlanKey, std::shared_ptr<const Plan>> plans;
  PlanKey key;
  problem.AddTo(key);
  key.Add(outputs, chip);
  if (const auto known = plans.find(key); known != plans.end()) return known->second;

  const Shapes shapes = problem.OutputShapes();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<Tensor>& output = outputs[i];
    // The vendor's entries take a scalar result as one element of rank 1.
    if (output && !(shapes[i].empty() && output->sizes == Sizes{1}))
      RequireShape(*output, shapes[i]);
  }
  const auto plan = std::make_shared<Plan>(problem.PlanFor(outputs, chip));
  if constexpr (kKnowsItsPeer<Problem>) plan->peer = problem.PeerCost(outputs, chip);
  if (plans.size() == kMostPlans) plans.clear();
  return plans[std::move(key)] = plan;
}

}  // namespace ascops
