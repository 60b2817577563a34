// What instructions cost, in cycles unless the name says otherwise. docs/strict-mode.md gives the
// source of each figure. The table knows instructions, never operators.
#pragma once

#include "emulator/language.h"

namespace emulator::cost {

// Address arithmetic and issue for one instruction.
constexpr double kScalarIssue = 12;
constexpr double kScalarSync = 6;
// GetValue or SetValue: a third of the loop that adds one element.
constexpr double kScalarAccess = (kRegBase ? 30.0 : 34.0) / 3;

constexpr double kVectorStartup = kRegBase ? 30 : 22;
constexpr double kRepeat = 1;
constexpr double kMultiplyAddRepeat = 2;
constexpr double kGatherRepeat = kRegBase ? 2 : 13;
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
constexpr double kCopyLatencyUs = kRegBase ? 0.33 : 0.2;
constexpr double kLeastBurstBytes = 128;
// What each burst of a load fetches in vain when its rows lie an odd pitch apart.
constexpr int64_t kEvenPitchBytes = 128;
constexpr double kOddPitchBytes = kRegBase ? 40 : 512;
constexpr double kCoreLoadGbPerS = 101;
constexpr double kCoreStoreGbPerS = 188;

constexpr double kCubeStartup = 10;
constexpr double kL0ABytesPerCycle = 256;
constexpr double kL0BBytesPerCycle = kRegBase ? 256 : 128;
constexpr int64_t kFloatDepthPerCycle = kRegBase ? 1 : 4;  // Of a 16 x 16 product; 16-bit has 16.

constexpr double kLaunchUs = 0.85;
constexpr double kLaunchPerCoreUs = kRegBase ? 0.011 : 0.075;
constexpr double kSimtLaunchUs = 2.9;  // On top, for a launch that declares UB for SIMT.

}  // namespace emulator::cost
