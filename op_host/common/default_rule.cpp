#include "op_host/common/default_rule.h"

#include "op_host/common/tile_cost.h"

namespace ascops {

double PeerMicroseconds(const Plan& plan, const Chip& chip) {
  if (!chip.is_host) return plan.peer.price_us;
  int64_t threads = 1;
  for (const Launch& launch : plan.launches)
    threads = std::max(threads, AtOnce(launch.blocks, chip));
  return plan.peer.price_us / static_cast<double>(threads);
}

double OurMicroseconds(const Plan& plan) { return plan.price_us * plan.peer.price_scale; }

Verdict ExpectsWin(const Plan& plan, const Chip& chip, double overhead_us) {
  constexpr double kMargin = 1.25;  // Both prices are rough.
  if (plan.launches.empty()) return {false, "there is no work"};
  for (const Launch& launch : plan.launches) {
    if (launch.on_aicpu) return {false, "ascops has no vector kernel for this dtype"};
  }
  if (plan.peer.price_us == 0) return {false, plan.peer.grounds};
  if (plan.price_us == 0) return {false, "the plan has no price"};
  const double saved_us = PeerMicroseconds(plan, chip) - kMargin * OurMicroseconds(plan);
  if (saved_us <= 0) {
    return {false, chip.is_host ? "PyTorch's CPU kernel is as fast" : "CANN should be as fast"};
  }
  if (saved_us <= overhead_us) return {false, "the call is too small"};
  return {true, plan.peer.grounds};
}

}  // namespace ascops
