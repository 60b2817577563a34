// What instructions cost, in cycles unless the name says otherwise. docs/strict-mode.md gives the
// source of each figure. The table knows instructions, never operators.
#pragma once

#include "emulator/language.h"

namespace emulator::cost {

// Address arithmetic and issue for one instruction.
constexpr double kScalarIssue = 12;
constexpr double kScalarSync = 6;

constexpr double kVectorStartup = kRegBase ? 30 : 22;
constexpr double kRepeat = 1;
constexpr double kDivideRepeat = kRegBase ? 4 : 2;
constexpr double kWholeReduceRepeat = kRegBase ? 1 : 7;

// Inside a register function, loads, stores and arithmetic run side by side.
constexpr double kRegisterAccess = 1;
constexpr double kUnalignedRegisterAccess = 2;

// A SIMT function: its start, and each memory access of a warp of 32 threads with the arithmetic
// around it.
constexpr double kSimtStartup = 200;
constexpr double kSimtWarpAccess = 4;

constexpr double kLeastCopy = kRegBase ? 39 : 21;
constexpr double kCopyLatencyUs = 0.2;
constexpr double kLeastBurstBytes = 128;
constexpr double kCoreLoadGbPerS = 101;
constexpr double kCoreStoreGbPerS = 188;

constexpr double kCubeStartup = 10;
constexpr double kL0ABytesPerCycle = 256;
constexpr double kL0BBytesPerCycle = kRegBase ? 256 : 128;
constexpr int64_t kFloatDepthPerCycle = kRegBase ? 1 : 4;  // Of a 16 x 16 product; 16-bit has 16.

constexpr double kLaunchUs = 1.3;
constexpr double kLaunchPerCoreUs = 0.05;

}  // namespace emulator::cost
