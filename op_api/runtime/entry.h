// Makes an aclnn entry of a problem (op_host/common/problem.h):
//
//   ASCOPS_DEFINE_ENTRY(aclnnNegate, const aclTensor* self, aclTensor* out) {
//     return ASCOPS_PLAN(Negate, {ARG(out)}, INPUT(self));
//   }
//
// After the outputs come the problem's fields, in order. Those that are no descriptor pass as they
// are.
#pragma once

#include "op_api/runtime/executor.h"
#include "op_host/common/problem.h"

#define ASCOPS_DEFINE_ENTRY(entry, ...)                                               \
  aclnnStatus entry(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, \
                    aclrtStream stream) {                                             \
    return ::ascops::SecondPhase(#entry, workspace, workspaceSize, executor, stream); \
  }                                                                                   \
  aclnnStatus entry##GetWorkspaceSize(__VA_ARGS__, uint64_t* workspaceSize,           \
                                      aclOpExecutor** executor)

#define ASCOPS_PLAN(Problem, ...) \
  ::ascops::FirstPhase(__func__, workspaceSize, executor).PlanCall<Problem>(__VA_ARGS__)

// Errors name a parameter as the header does. ARG of a tensor reads only its shape and dtype.
#define ARG(parameter) ::ascops::Named(parameter, #parameter)
#define INPUT(parameter) (::ascops::Input{ARG(parameter)})
#define OPTIONAL_INPUT(parameter) (::ascops::OptionalInput{INPUT(parameter)})

namespace ascops {

template <typename T>
struct Named {
  Named(T given, const char* called) : value(given), name(called) {}
  T value;
  const char* name;
};

struct Input : Named<const aclTensor*> {};
struct OptionalInput {
  Input input;
};

class FirstPhase {
 public:
  using OutputList = std::initializer_list<Named<aclTensor*>>;

  FirstPhase(std::string_view function, uint64_t* workspace_size, aclOpExecutor** executor)
      : entry_(function.substr(0, function.rfind("GetWorkspaceSize"))),
        workspace_size_(workspace_size),
        executor_(executor) {}

  template <typename Problem, typename... Fields>
  aclnnStatus PlanCall(OutputList outputs, const Fields&... fields) {
    return Guard(entry_, [&] {
      // As in the vendor's entries, nulls are reported before anything else.
      RequireNotNull(workspace_size_, "workspaceSize");
      RequireNotNull(executor_, "executor");
      (RefuseNull(fields), ...);
      const std::vector<bool> wanted = Wanted(outputs);
      const Problem problem{Read(fields)...};
      if (AsksForShapes(outputs, wanted)) return ReportShapes(problem.OutputShapes(), wanted);
      const Chip& chip = backend::CurrentChip();
      const auto plan = CheckAndPlan(problem, ReadOutputs(outputs, wanted), chip);
      *executor_ = MakeExecutor(entry_, chip, std::move(operands_), plan);
      *workspace_size_ = plan->workspace_bytes;
    });
  }

  // For an entry whose mask chooses among its outputs, so that the others may be null.
  template <typename Problem, typename... Fields>
  aclnnStatus PlanCall(Named<const aclBoolArray*> mask, OutputList outputs,
                       const Fields&... fields) {
    mask_ = mask;
    return PlanCall<Problem>(outputs, fields...);
  }

 private:
  template <typename T>
  static void RefuseNull(const T& /*plain*/) {}
  template <typename T>
  static void RefuseNull(const Named<T*>& argument) {
    RequireNotNull(argument.value, argument.name);
  }
  static void RefuseNull(const Input& input) { RequireNotNull(input.value, input.name); }

  template <typename T>
  static T Read(const T& plain) {
    return plain;
  }
  static std::string Read(const Named<const char*>& text) { return text.value; }
  static Type Read(const Named<aclDataType>& type) { return ReadType(type.value, type.name); }
  static Sizes Read(const Named<const aclIntArray*>& array) {
    return ReadArray(array.value, array.name);
  }
  static Tensor Read(const Named<const aclTensor*>& shape) {
    return ReadTensor(shape.value, shape.name).tensor;
  }
  Tensor Read(const Input& input) { return AddOperand(ReadTensor(input.value, input.name)); }
  std::optional<Tensor> Read(const OptionalInput& given) {
    return given.input.value != nullptr ? std::optional(Read(given.input)) : std::nullopt;
  }

  Tensor AddOperand(Operand operand) {
    operand.tensor.operand = static_cast<int>(operands_.size());
    return operands_.emplace_back(std::move(operand)).tensor;
  }

  std::vector<bool> Wanted(OutputList outputs) const {
    std::vector<bool> wanted(outputs.size(), true);
    if (mask_) {
      RefuseNull(*mask_);
      wanted = ReadArray(mask_->value);
      if (wanted.size() != outputs.size()) {
        Fail(ACLNN_ERR_PARAM_NULLPTR, mask_->name, " has ", wanted.size(), " values; it must have ",
             outputs.size());
      }
    }
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i]) RefuseNull(outputs.begin()[i]);
    }
    return wanted;
  }

  static bool AsksForShapes(OutputList outputs, const std::vector<bool>& wanted) {
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i] && HasUnknownRank(outputs.begin()[i].value)) return true;
    }
    return false;
  }

  void ReportShapes(const Shapes& shapes, const std::vector<bool>& wanted) const {
    inferred_shapes = "[";
    for (size_t i = 0; i < wanted.size(); ++i)
      inferred_shapes += (i == 0 ? "" : ", ") + (wanted[i] ? Text(shapes[i]) : "null");
    inferred_shapes += ']';
    *executor_ = nullptr;
    *workspace_size_ = 0;
  }

  Outputs ReadOutputs(OutputList outputs, const std::vector<bool>& wanted) {
    Outputs tensors(wanted.size());
    for (size_t i = 0; i < wanted.size(); ++i) {
      const auto& [descriptor, name] = outputs.begin()[i];
      if (wanted[i]) tensors[i] = AddOperand(ReadOutput(descriptor, name));
      // One that is masked off is never looked at, but keeps its place among the addresses.
      if (!wanted[i] && descriptor != nullptr) AddOperand({});
    }
    return tensors;
  }

  std::string_view entry_;
  uint64_t* workspace_size_;
  aclOpExecutor** executor_;
  std::optional<Named<const aclBoolArray*>> mask_;
  std::vector<Operand> operands_;
};

}  // namespace ascops
