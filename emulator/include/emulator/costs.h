// What instructions cost, beyond the figures that the planner shares. docs/strict-mode.md gives the
// source of each. The table knows instructions, never operators.
#pragma once

#include "emulator/language.h"
#include "hardware/figures.h"

namespace emulator {
constexpr hardware::Figures kChip = hardware::Of(kRegBase);
}

namespace emulator::cost {

// Each of the host's instructions that the kernel's own code runs.
constexpr double kScalarInstructionCycles = 1;
// The vendor's code around an instruction, which packs its fields and sets its mask; around a flag.
constexpr double kScalarIssueCycles = 12;
constexpr double kScalarSyncCycles = 6;
// A kernel's arguments lie in GM, and each line of them misses the scalar unit's cache once.
constexpr uint32_t kScalarCacheLineBytes = 64;
constexpr double kScalarCacheMissCycles = 100;
// GetValue or SetValue: a third of the loop that adds one element, less the loop's own code.
constexpr double kScalarAccessCycles = ((kRegBase ? 30.0 : 34.0) - 5) / 3;

constexpr double kVectorStartupCycles = kRegBase ? 30 : 22;
constexpr double kRepeatCycles = 1;
constexpr double kMultiplyAddRepeatCycles = 2;
constexpr double kBlockGatherRepeatCycles = kRegBase ? 2 : 3;
constexpr double kDivideRepeatCycles = kRegBase ? 4 : 2;

// Inside a register function, loads, stores and arithmetic run side by side.
constexpr double kRegisterAccessCycles = 1;

// A SIMT function: its start, and each memory access of a warp of 32 threads with the arithmetic
// around it.
constexpr double kSimtStartupCycles = 200;
constexpr double kSimtWarpAccessCycles = 4;

constexpr double kCopyLatencyUs = kRegBase ? 0.33 : 0.2;

constexpr double kCubeStartupCycles = 10;

constexpr double kSimtLaunchUs = 2.9;  // On top, for a launch that declares UB for SIMT.

}  // namespace emulator::cost
