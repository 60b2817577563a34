#include "op_host/common/chip.h"

#include <cstdlib>

#include "hardware/figures.h"

namespace ascops {
namespace {

constexpr uint32_t kKiB = 1024;

constexpr int WholeCycles(double cycles) { return static_cast<int>(cycles); }

constexpr CoreCosts AscendCosts(bool regbase) {
  const hardware::Figures figures = hardware::Of(regbase);
  const int bytes_per_cycle = regbase ? 17 : 18;  // One core's share of 1.6 TB/s.
  CoreCosts costs{};
  costs.lanes = 64;
  costs.instruction = regbase ? 40 : 24;
  costs.load = regbase ? hardware::kUnalignedRegisterAccessCycles : 1;
  costs.store = regbase ? hardware::kUnalignedRegisterAccessCycles : 0;
  costs.across_lanes = figures.whole_reduce_cycles + (regbase ? 1 : 0);
  costs.transpose = 1;
  costs.chunk = 400;
  costs.copy = figures.least_copy_cycles;
  costs.burst = WholeCycles(hardware::kLeastBurstBytes / bytes_per_cycle);
  costs.gap = WholeCycles(figures.odd_pitch_bytes / bytes_per_cycle);
  costs.bytes_per_cycle = bytes_per_cycle;
  costs.least_bytes = int64_t{16} * kKiB;
  return costs;
}

constexpr CoreCosts CpuCosts(int lanes) {
  CoreCosts costs{};
  costs.lanes = lanes;
  costs.instruction = 150;
  costs.row = 3;
  costs.load = lanes == 16 ? 1.2 : 0.7;
  costs.store = lanes == 16 ? 2 : 1;
  costs.partial_store = lanes == 16 ? 1 : (lanes == 8 ? 3 : 2);
  costs.across_lanes = lanes == 16 ? 7 : (lanes == 8 ? 5 : 4);
  costs.transpose = lanes >= 8 ? 28 : 90;
  costs.chunk = 1200;
  costs.copy = 30;
  costs.burst = 5;
  costs.gap = 500;
  costs.bytes_per_cycle = 5;
  costs.cache_bytes = 64 * kKiB;
  costs.least_bytes = int64_t{64} * kKiB;
  return costs;
}

constexpr CoreCosts AiCpuCosts() {
  CoreCosts costs = CpuCosts(4);
  costs.row = 12;
  costs.load = 1;
  costs.partial_store = costs.transpose = 0;
  costs.across_lanes = 8;
  costs.burst = 20;
  return costs;
}

constexpr CoreCosts kA2Costs = AscendCosts(false);
constexpr CoreCosts k950Costs = AscendCosts(true);
constexpr CoreCosts kAvx512Costs = CpuCosts(16);
constexpr CoreCosts kAvx2Costs = CpuCosts(8);
constexpr CoreCosts k128BitCosts = CpuCosts(4);
constexpr CoreCosts kAiCpuCosts = AiCpuCosts();

struct Models {
  uint32_t cube_cores;
  uint32_t mhz;
  uint32_t hbm_gb_per_s;
  std::vector<std::string_view> names;
};

Chip Ascend(std::string_view name, const Models& models) {
  Chip chip{};
  chip.name = name;
  chip.regbase = name.rfind("Ascend950", 0) == 0;
  chip.kernels = chip.regbase ? "dav3510" : "dav2201";
  chip.cube_cores = models.cube_cores;
  chip.vector_cores = 2 * models.cube_cores;
  chip.mhz = models.mhz;
  chip.hbm_gb_per_s = models.hbm_gb_per_s;
  // The 950 reserves 8 of its 256 KiB. On A2, Select uses the UB above 184 KiB as scratch.
  chip.ub_bytes = (chip.regbase ? 248 : 184) * kKiB;
  chip.l0c_bytes = (chip.regbase ? 256 : 128) * kKiB;
  chip.costs = chip.regbase ? &k950Costs : &kA2Costs;
  return chip;
}

Chip Host(std::string_view vectors, const CoreCosts& costs) {
  Chip chip{};
  chip.name = "CPU";
  chip.kernels = vectors;
  // Fixed, so that plans and results do not depend on the thread count.
  chip.vector_cores = chip.cube_cores = 32;
  chip.mhz = 3000;
  chip.ub_bytes = 512 * kKiB;
  chip.l0c_bytes = 128 * kKiB;
  chip.l0_bytes = 512 * kKiB;  // Operands are read in L1, so this is seldom touched.
  chip.regbase = chip.is_host = true;
  chip.costs = &costs;
  return chip;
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
  static const std::vector<Chip> chips = [] {
    // From the platform files of CANN's runtime. docs/strict-mode.md says how HBM rates are
    // derived.
    const Models table[] = {
        // cube_cores, mhz, hbm_gb_per_s, names
        {24, 1850, 1600, {"Ascend910B1", "Ascend910_9391", "Ascend910_9392"}},
        {20, 1500, 800, {"Ascend910B4", "Ascend910_9363"}},
        {20, 1500, 1600, {"Ascend910B4-1", "Ascend910_9362"}},
        {20, 1800, 1600, {"Ascend910B3", "Ascend910_9372"}},
        {24, 1800, 1600, {"Ascend910B2", "Ascend910B2C", "Ascend910_9381", "Ascend910_9382"}},
        {4, 1650, 200, {"Ascend950PR_950z"}},
        {8, 1650, 700, {"Ascend950DT_950y"}},
        {8, 1650, 1000, {"Ascend950DT_950x"}},
        {28, 1650, 1200, {"Ascend950PR_957d"}},
        {28, 1650, 1400, {"Ascend950PR_957b", "Ascend950PR_957bx", "Ascend950PR_957c"}},
        {28, 1650, 1600, {"Ascend950PR_9579"}},
        {28, 1650, 2800, {"Ascend950DT_9577", "Ascend950DT_9578"}},
        {28, 1650, 3100, {"Ascend950DT_9575", "Ascend950DT_9576"}},
        {28, 1650, 3600, {"Ascend950DT_9573", "Ascend950DT_9574"}},
        {28, 1650, 4100, {"Ascend950DT_9571", "Ascend950DT_9572"}},
        {32, 1650, 1400, {"Ascend950PR_958b"}},
        {32, 1650, 1600, {"Ascend950PR_9589"}},
        {32, 1650, 2800, {"Ascend950DT_9587", "Ascend950DT_9588"}},
        {32, 1650, 3100, {"Ascend950DT_9585", "Ascend950DT_9586"}},
        {32, 1650, 3600, {"Ascend950DT_9583", "Ascend950DT_9584"}},
        {32,
         1650,
         4100,
         {"Ascend950DT_9581", "Ascend950DT_9581x", "Ascend950DT_9582", "Ascend950DT_9582x"}},
        {36, 1800, 1600, {"Ascend950PR_9599"}},
        {36, 1800, 3100, {"Ascend950DT_9595", "Ascend950DT_9596"}},
        {36,
         1800,
         4100,
         {"Ascend950DT_9591", "Ascend950DT_9592", "Ascend950DT_95A1", "Ascend950DT_95A2"}},
    };
    std::vector<Chip> all;
    for (const Models& models : table) {
      for (const std::string_view name : models.names) all.push_back(Ascend(name, models));
    }
    return all;
  }();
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
