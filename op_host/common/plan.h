// What planning gives: a list of launches.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "op_host/common/tensor.h"

namespace ascops {

// A kernel's tensor.
struct Argument {
  static Argument Input(const Tensor& tensor) { return Of(tensor, false); }
  static Argument Output(const Tensor& tensor) { return Of(tensor, true); }

  int operand;
  uint64_t offset;
  uint64_t span_bytes;
  uint64_t payload_bytes;
  bool output;

 private:
  static Argument Of(const Tensor& tensor, bool output) {
    return {tensor.operand, tensor.offset, tensor.SpanBytes(), tensor.PayloadBytes(), output};
  }
};

struct Launch {
  // On a CPU, repairs run only if the probe before them leaves a float32 that is not finite at the
  // start of the workspace.
  enum class Role : uint8_t { kPlain, kProbe, kRepair };

  std::string kernel;
  bool on_aicpu = false;
  uint32_t blocks = 1;
  std::vector<Argument> arguments;
  std::shared_ptr<const void> tiling;
  std::function<std::string()> describe;
  Role role = Role::kPlain;
};

// What a call costs without ascops: in CANN on a chip, and in one thread of PyTorch on a CPU.
struct Peer {
  double price_us = 0;  // 0 if there are no grounds to expect a win.
  const char* grounds = "nothing suggests that ascops is faster";
  double price_scale = 1;  // Brings this family's planner's prices to the same measure.
  double serial_us = 0;    // On top of the price: what a CPU's threads do not shorten.
};

// Calls a function with each number below a count, on threads where there are some.
using ForEach = void (*)(int64_t, const std::function<void(int64_t)>&);

struct Plan {
  std::vector<Launch> launches;
  uint64_t workspace_bytes = 0;
  double price_us = 0;  // The planner's own rough price, or 0 if it gives none.
  // Refuses bad tensor contents, given the operands' addresses. Runs only where the host can.
  std::function<void(void* const*, ForEach)> check_contents = nullptr;
  Peer peer = {};  // CheckAndPlan fills it in.
};

}  // namespace ascops
