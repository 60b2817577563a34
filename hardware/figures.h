// Figures of the Ascend instruction sets that both the planner and the emulator need. Each of the
// two has formulas of its own. docs/strict-mode.md gives the sources.
#pragma once

#include <cstdint>

namespace hardware {

struct Figures {
  double least_copy_cycles;
  double launch_us_per_core;
  double whole_reduce_cycles;  // For each repeat.
  double gather_cycles;        // For each repeat.
  double l0b_load_bytes_per_cycle;
  int64_t float_depth_per_cycle;  // Of a 16 x 16 product; for 16-bit types it is 16.
  int hf32_mantissa_bits;
  double odd_pitch_bytes;  // What a burst fetches in vain where a load's pitch is not even.
};

constexpr Figures Of(bool regbase) {
  Figures figures{};
  figures.least_copy_cycles = regbase ? 39 : 21;
  figures.launch_us_per_core = regbase ? 0.011 : 0.075;
  figures.whole_reduce_cycles = regbase ? 1 : 7;
  figures.gather_cycles = regbase ? 2 : 13;
  figures.l0b_load_bytes_per_cycle = regbase ? 256 : 128;
  figures.float_depth_per_cycle = regbase ? 1 : 4;
  figures.hf32_mantissa_bits = regbase ? 10 : 11;
  figures.odd_pitch_bytes = regbase ? 40 : 512;
  return figures;
}

constexpr double kLaunchUs = 0.85;
constexpr double kCoreLoadGbPerS = 101;
constexpr double kCoreStoreGbPerS = 188;
constexpr uint32_t kQueueDepth = 32;  // Instructions that wait for each pipe.
constexpr double kL0ALoadBytesPerCycle = 256;
constexpr int64_t kHf32DepthPerCycle = 8;
constexpr int64_t kEvenPitchBytes = 128;  // An even pitch is a multiple of this.
constexpr double kLeastBurstBytes = 128;
constexpr double kUnalignedRegisterAccessCycles = 2;
constexpr uint32_t kUbBankGroups = 16;  // Interleaved a block at a time.

}  // namespace hardware
