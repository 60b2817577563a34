#pragma once

#include "graph/graph.h"

namespace ge {

enum class CustomPassStage { kBeforeInferShape, kAfterInferShape };

struct CustomPassContext {
  void SetErrorMessage(const AscendString& message);
  graphStatus GetOptionValue(const AscendString& key, AscendString& value) const;
};

struct PassRegistrationData {
  using Function = std::function<Status(GraphPtr&, CustomPassContext&)>;
  explicit PassRegistrationData(const std::string& /*name*/) {}
  PassRegistrationData& CustomPassFn(const Function& function) {
    run = function;
    return *this;
  }
  PassRegistrationData& Stage(CustomPassStage when) {
    stage = when;
    return *this;
  }

  Function run;
  CustomPassStage stage = CustomPassStage::kBeforeInferShape;
};

struct PassReceiver {
  PassReceiver(PassRegistrationData& pass);
};

}  // namespace ge

#define REGISTER_CUSTOM_PASS(name) \
  [[maybe_unused]] static ::ge::PassReceiver registered_pass = ::ge::PassRegistrationData(name)
