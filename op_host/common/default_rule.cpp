#include "op_host/common/default_rule.h"

#include "op_host/common/tile_cost.h"

namespace ascops {
namespace {

// How many of a CPU's threads the planner's price assumes. A peer's price assumes one.
double PricedThreads(const Plan& plan, const Chip& chip) {
  int64_t threads = 1;
  for (const Launch& launch : plan.launches)
    threads = std::max(threads, chip.is_host ? AtOnce(launch.blocks, chip) : 1);
  return static_cast<double>(threads);
}

}  // namespace

Prices PricesOf(const Plan& plan, const Chip& chip) {
  // The answer may not depend on the real count. With more threads a call saves less, but passing
  // it on would cost most of the overhead too.
  const double priced = PricedThreads(plan, chip), threads = std::min(priced, 2.0);
  return {plan.price_us * plan.peer.price_scale * priced / threads,
          plan.peer.price_us / threads + plan.peer.serial_us};
}

Verdict ExpectsWin(const Plan& plan, const Chip& chip, double overhead_us) {
  constexpr double kMargin = 1.25;  // Both prices are rough.
  if (plan.launches.empty()) return {false, "there is no work"};
  for (const Launch& launch : plan.launches) {
    if (launch.on_aicpu) return {false, "ascops has no vector kernel for this dtype"};
  }
  if (plan.peer.price_us == 0) return {false, plan.peer.grounds};
  if (plan.price_us == 0) return {false, "the plan has no price"};
  const Prices prices = PricesOf(plan, chip);
  const double saved_us = prices.peer_us - kMargin * prices.our_us;
  if (saved_us <= 0) {
    return {false, chip.is_host ? "PyTorch's CPU kernel is as fast" : "CANN should be as fast"};
  }
  if (saved_us <= overhead_us) return {false, "the call is too small"};
  return {true, plan.peer.grounds};
}

}  // namespace ascops
