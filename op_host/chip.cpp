#include "op_host/chip.h"

#include <cstdlib>

namespace ascops {
namespace {

constexpr uint32_t kKiB = 1024;

// clang-format off
//                                lanes instr row load store part across transp chunk copy burst gap B/cycle cache  least
constexpr CoreCosts kA2Costs     = {64,  24,  0,  1,   0,    0,   7,     1,     400,  21,  7,    28, 18,  0,         16384};
constexpr CoreCosts k950Costs    = {64,  40,  0,  2,   2,    0,   2,     1,     400,  39,  7,    2,  17,  0,         16384};
constexpr CoreCosts kAvx512Costs = {16,  150, 3,  1.2, 2,    1,   7,     28,    1200, 30,  5,    500, 5,  64 * kKiB, 65536};
constexpr CoreCosts kAvx2Costs   = {8,   150, 3,  0.7, 1,    3,   5,     28,    1200, 30,  5,    500, 5,  64 * kKiB, 65536};
constexpr CoreCosts k128BitCosts = {4,   150, 3,  0.7, 1,    2,   4,     90,    1200, 30,  5,    500, 5,  64 * kKiB, 65536};
constexpr CoreCosts kAiCpuCosts  = {4,   150, 12, 1,   1,    0,   8,     0,     1200, 30,  20,   500, 5,  64 * kKiB, 65536};
// clang-format on

// On A2, Select uses the UB above 184 KiB as scratch. The 950 reserves 8 of its 256 KiB.
constexpr Chip A2(std::string_view name, uint32_t cubes, uint32_t mhz, uint32_t hbm_gb_per_s) {
  return {name,       "dav2201", 2 * cubes, cubes,     mhz,       hbm_gb_per_s,
          184 * kKiB, false,     false,     &kA2Costs, 128 * kKiB};
}
constexpr Chip Ascend950(std::string_view name, uint32_t cubes) {
  return {name,       "dav3510", 2 * cubes, cubes,      1650,      1600,
          248 * kKiB, true,      false,     &k950Costs, 256 * kKiB};
}

// The number of cores is fixed, so that plans and results do not depend on the thread count.
constexpr Chip Host(std::string_view vectors, const CoreCosts& costs) {
  return {"CPU", vectors, 32, 32, 3000, 0, 512 * kKiB, true, true, &costs, 128 * kKiB, 128 * kKiB};
}

Chip DetectHost() {
#if defined(__x86_64__)
  const char* setting = std::getenv("ASCOPS_SIMD");
  const std::string_view limit = setting != nullptr ? setting : "";
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2") && limit != "baseline";
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq");
  if (avx512 && limit != "avx2") return Host("avx512", kAvx512Costs);
  if (avx2) return Host("avx2", kAvx2Costs);
#endif
  return Host("baseline", k128BitCosts);
}

}  // namespace

const std::vector<Chip>& AscendChips() {
  static const std::vector<Chip> chips = {
      A2("Ascend910B1", 24, 1850, 1600), A2("Ascend910B3", 20, 1800, 1600),
      A2("Ascend910B4", 20, 1500, 800),  A2("Ascend910_9391", 24, 1850, 1600),
      Ascend950("Ascend950PR_9579", 28), Ascend950("Ascend950PR_9589", 32),
  };
  return chips;
}

const Chip* FindChip(std::string_view name) {
  for (const Chip& chip : AscendChips()) {
    if (chip.name == name) return &chip;
  }
  return nullptr;
}

const Chip* FindFamily(std::string_view soc) {
  if (const Chip* listed = FindChip(soc)) return listed;
  // Ascend910B with nothing after it is a first-generation chip.
  if (soc.rfind("Ascend910B", 0) == 0 && soc != "Ascend910B") return FindChip("Ascend910B1");
  if (soc.rfind("Ascend910_93", 0) == 0) return FindChip("Ascend910_9391");
  if (soc.rfind("Ascend950", 0) == 0) return FindChip("Ascend950PR_9579");
  return nullptr;
}

const Chip& HostChip() {
  static const Chip host = DetectHost();
  return host;
}

Chip AiCpuOf(const Chip& chip) {
  Chip aicpu = Host(chip.kernels, kAiCpuCosts);
  aicpu.name = chip.name;
  if (!chip.is_host) aicpu.vector_cores = 1;
  return aicpu;
}

}  // namespace ascops
