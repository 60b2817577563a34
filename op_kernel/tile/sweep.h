// How A2 covers a RowSum with instructions. The kernel follows this and the planner prices it.
#pragma once

#include "hardware/figures.h"
#include "op_kernel/tile/row_sum.h"

namespace ascops {

// An instruction has two strides: between the eight blocks of a repeat, and between its repeats.
// Each can follow the run or one of the sum's loops. Scalar code goes through whatever is left.
struct Sweep {
  static constexpr uint32_t kMostLoops = RowSum::kLoops + 1;
  static constexpr int32_t kRepeatBlocks = kRepeatBytes / kBlockBytes;
  static constexpr int32_t kLongestStep = 255 * kBlockFloats;
  // What an instruction costs beyond its repeats, to the vector or the scalar unit.
  static constexpr uint32_t kStartCycles = 40;

  // In place of a loop's index.
  static constexpr uint32_t kRun = kMostLoops;
  static constexpr uint32_t kTaps =
      kMostLoops + 1;  // The taps are added up first, and then scaled.

  Loop loops[kMostLoops];  // The sum's that have several positions, and one over its width.
  uint32_t loop_count = 0;
  uint32_t blocks_along = kRun;
  uint32_t repeats_along = kRun;  // If it is `blocks_along` too, each repeat takes eight positions.
  uint32_t instructions;
  uint32_t repeat_cycles;

  ASCOPS_INLINE ASCOPS_SHARED explicit Sweep(const RowSum& sum) {
    for (const Loop& loop : sum.loops) {
      if (loop.count > 1) loops[loop_count++] = loop;
    }
    if (sum.width > 1) loops[loop_count++] = {sum.width, 0, sum.width_step};
    const uint32_t rows = sum.Rows() * sum.width;
    const uint32_t runs = instructions = rows * Max(sum.taps, 1U);
    const uint32_t run_repeats = CeilDiv(sum.run, kRepeatFloats);
    repeat_cycles = runs * run_repeats;
    for (uint32_t i = 0; i < loop_count; ++i) {
      if (!Fits(loops[i], 1)) continue;
      const uint32_t count = loops[i].count;
      Consider(kRun, i, runs / count * CeilDiv(count, kMostRepeats) * run_repeats,
               runs * run_repeats);
      // A short run leaves lanes idle, which the positions of a loop can fill.
      if (sum.run <= kRepeatFloats / 4 && sum.run % kBlockFloats == 0 && count > 2)
        ConsiderBlocks(i, runs / count * (sum.run / kBlockFloats));
    }
    if (sum.taps > 2 && Fits({0, sum.tap_step, 0}, 1)) {
      const uint32_t others = sum.divisor == 1 ? 1 : 2;
      Consider(kRun, kTaps, rows * (others + CeilDiv(sum.taps, kMostRepeats) * run_repeats),
               runs * run_repeats);
    }
  }

 private:
  ASCOPS_INLINE ASCOPS_SHARED static bool Fits(const Loop& loop, int32_t times) {
    return Max(static_cast<uint32_t>(loop.src_step), static_cast<uint32_t>(loop.dst_step)) <=
           static_cast<uint32_t>(kLongestStep / times);
  }

  // The UB's bank groups are a block apart, and the blocks of a repeat that share one must wait.
  ASCOPS_INLINE ASCOPS_SHARED static uint32_t Conflicts(int32_t step) {
    const uint32_t blocks = static_cast<uint32_t>(step) / kBlockFloats | hardware::kUbBankGroups;
    return step == 0 ? 1 : Max((blocks & -blocks) / 2, 1U);
  }

  // `columns` is how often the loop must be covered: once for each block of each other run.
  ASCOPS_SHARED void ConsiderBlocks(uint32_t i, uint32_t columns) {
    const Loop& loop = loops[i];
    const uint32_t groups = CeilDiv<uint32_t>(loop.count, kRepeatBlocks);
    const uint32_t cycles =
        columns * groups * Max(Conflicts(loop.src_step), Conflicts(loop.dst_step));
    if (cycles >= repeat_cycles) return;
    if (Fits(loop, kRepeatBlocks)) {
      const uint32_t rest = loop.count % kRepeatBlocks != 0 ? 1 : 0;
      Consider(i, i, columns * (CeilDiv(groups - rest, kMostRepeats) + rest), cycles);
    }
    for (uint32_t j = 0; j < loop_count; ++j) {
      if (j == i || !Fits(loops[j], 1)) continue;
      Consider(i, j, columns / loops[j].count * groups * CeilDiv(loops[j].count, kMostRepeats),
               cycles);
    }
  }

  ASCOPS_INLINE ASCOPS_SHARED void Consider(uint32_t blocks, uint32_t repeats, uint32_t count,
                                            uint32_t cycles) {
    if (count * kStartCycles + cycles >= instructions * kStartCycles + repeat_cycles) return;
    blocks_along = blocks;
    repeats_along = repeats;
    instructions = count;
    repeat_cycles = cycles;
  }
};

}  // namespace ascops
