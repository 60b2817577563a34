// A2's max-pool gradient for windows that overlap little or not at all. Each colour is one offer to
// all the cells of a tile, so it takes five long instructions.
#pragma once

#include "op_kernel/pool/max_pool_grad_compare.h"

namespace ascops::maxpool {

class CellCompare : CompareMethod {
 public:
  static constexpr bool kAddsToSums = false;

  __aicore__ inline CellCompare(AscendC::TPipe& pipe, const MemBaseGradTiling& tiling,
                                const GradBuffers& buffers)
      : CompareMethod(pipe, tiling, buffers) {}

  __aicore__ inline void UpdateTables(const Step& step) {
    bool tabled = true;
    for (uint32_t axis = 0; axis < kSpatialAxes; ++axis) tabled = IsTabled(step, axis) && tabled;
    for (uint32_t source = 0; source < compare_.sources && !tabled; ++source) WriteTables(source);
  }

  __aicore__ inline void Sum(const Box& tile, const Box& /*chunk*/) {
    const Integers indices = AsIntegers(buffers_.indices);
    const Floats& sums = buffers_.sums;
    const Floats& offered = buffers_.scratch;
    const uint32_t count = compare_.list_words;
    AscendC::Adds(indices, indices, static_cast<int32_t>(-tile.Index(axes_)),
                  static_cast<int32_t>(tiling_.indices.elements));
    AscendC::PipeBarrier<PIPE_V>();
    for (uint32_t colour = 0; colour < compare_.Colours(); ++colour) {
      GatherWords(offered, buffers_.indices, Table(0, colour), kBlockFloats, count);
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::Compare(bits_, AsIntegers(offered), AsIntegers(numbers_), AscendC::CMPMODE::EQ,
                       count);
      AscendC::PipeBarrier<PIPE_V>();
      GatherWords(offered, buffers_.grads, Table(compare_.sources - 1, colour), kBlockFloats,
                  count);
      KeepMatches(colour == 0 ? sums : offered, offered, RepeatsFor(count));
      if (colour == 0) continue;
      AscendC::Add(sums, sums, offered, static_cast<int32_t>(count));
      AscendC::PipeBarrier<PIPE_V>();
    }
  }

 private:
  // Also numbers each cell with its index within the tile, the first time.
  __aicore__ inline void WriteTables(uint32_t source) {
    const auto count = static_cast<int32_t>(compare_.offsets);
    const Numbers rest = {buffers_.scratch, count};
    const Numbers positions = {buffers_.scratch[count], count};
    const Numbers offsets = {buffers_.scratch[2 * count], count};
    const Numbers spare = {buffers_.scratch[3 * count], count};
    const Numbers numbers = {buffers_.scratch[4 * count], count};
    const Numbers first = {Table(source, 0), count};
    rest.CountUp(counting_, kBlockFloats);
    first.Times(rest, 0);
    if (!numbered_) numbers.Times(rest, 0);
    // Each axis makes a table for each of its colours from every table so far.
    uint32_t tables = 1;
    for (uint32_t axis = 0; axis < kSpatialAxes; tables *= compare_.colours[axis++]) {
      if (axes_[axis].cells == 1 && axes_[axis].windows == 1) continue;
      positions.TakePosition(rest, tiling_.out.VectorPitch(axis), tiling_.tiles.tile[axis]);
      if (!numbered_) numbers.Add(positions, IndexStep(axes_, axis));
      for (uint32_t colour = compare_.colours[axis]; colour-- > 0;) {
        WindowOffsets(offsets, spare, positions, source, axis, colour);
        for (uint32_t i = 0; i < tables; ++i)
          AscendC::Add(Table(source, colour * tables + i), Table(source, i), offsets.values, count);
        offsets.Done();
      }
    }
    AddPlanes(offsets.Times(rest, 0), spare, rest, source);
    for (uint32_t i = 0; i < tables; ++i)
      Finish(Numbers{Table(source, i), count}.Add(offsets, 1), source);
    if (numbered_) return;
    numbered_ = true;
    numbers.MakeIntegers();
    AscendC::Brcb(numbers_.ReinterpretCast<uint32_t>(), numbers.values.ReinterpretCast<uint32_t>(),
                  RepeatsFor(compare_.list_words), AscendC::BrcbRepeatParams{1, kBlockFloats});
    numbers.Done();
  }

  bool numbered_ = false;
};

}  // namespace ascops::maxpool
