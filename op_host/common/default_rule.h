// The default rule: whether a call should run on ascops rather than on its peer, which is CANN's
// operator on a chip and PyTorch's kernel on a CPU. It depends only on the call and the machine.
#pragma once

#include "op_host/common/chip.h"
#include "op_host/common/plan.h"

namespace ascops {

struct Verdict {
  bool wins;
  const char* reason;
};

// For a plan from CheckAndPlan. `overhead_us` is what the caller's way into ascops adds to a call.
Verdict ExpectsWin(const Plan& plan, const Chip& chip, double overhead_us);

struct Prices {
  double our_us;
  double peer_us;
};

// The two that it compares. On a CPU, they are for up to two threads.
Prices PricesOf(const Plan& plan, const Chip& chip);

}  // namespace ascops
