// Adds a chunk of max-pool gradients into a tile on A2, where there are too few planes to fill the
// lanes. The lanes are a line of the output: one row of each of the tile's planes. Gather gives
// each cell of the line its window along W, once for a whole row of windows. Compare and Select
// then find the cells that were chosen, in each line that those windows cover.
#pragma once

#include "op_kernel/pool/max_pool_grad.h"
#include "op_kernel/tile/copy.h"
#include "op_kernel/tile/math.h"

namespace ascops {

class LineScatter {
 public:
  __aicore__ inline LineScatter(AscendC::TPipe& pipe, GM_ADDR grads, GM_ADDR indices,
                                const MaxPoolGradTiling& tiling)
      : tiling_(tiling), slot_(LineLayout::Slot(tiling.out)) {
    const LineTiling& buffers = tiling.lines;
    pipe.InitBuffer(queue_, static_cast<uint8_t>(tiling.buffers.queue_depth),
                    buffers.inputs.grad_bytes + buffers.inputs.index_bytes);
    pipe.InitBuffer(widened_, buffers.widened_bytes);
    pipe.InitBuffer(scratch_, buffers.scratch_bytes);
    pipe.InitBuffer(tables_, buffers.tables_bytes);
    pipe.InitBuffer(matches_, buffers.matches_bytes);
    sources_[kGrads].SetGlobalBuffer(grads);
    sources_[kIndices].SetGlobalBuffer(indices);
    AscendC::CreateVecIndex(Scratch(kPlaces), 0.0F, slot_);
    AscendC::PipeBarrier<PIPE_V>();
  }

  static constexpr bool kWritesOutput = false;

  __aicore__ inline uint32_t SumElements(const TileShape& shape) const { return shape.Padded(); }
  __aicore__ inline Tile InStoreOrder(const Tile& sums, const TileShape& /*shape*/) { return sums; }

  __aicore__ inline void Add(const Tile& sums, const Tile& /*out*/, const TileShape& shape,
                             const TileWalk<MaxMap>& walk) {
    if (walk.src(0).empty() || walk.src(1).empty() || walk.src(tiling_.spatial[2]).empty()) return;
    const uint32_t index_size = tiling_.wide_indices ? sizeof(int64_t) : sizeof(int32_t);
    Bytes input = queue_.AllocTensor<uint8_t>();
    const uint32_t loaded = Load(input, kGrads, walk.SrcOffset(), SizeOf(tiling_.dtype), walk);
    Load(input[tiling_.lines.inputs.grad_bytes], kIndices, tiling_.IndexOffset(walk), index_size,
         walk);
    queue_.EnQue(input);
    input = queue_.DeQue<uint8_t>();
    Tile grads = {input, tiling_.dtype};
    if (grads.dtype != Dtype::kFloat32) {
      grads = {widened_.Get<uint8_t>(), Dtype::kFloat32};
      SumRows(grads, {input, tiling_.dtype}, RowSum::Flat(loaded));
    }
    // A plane on A2 has fewer than 2^31 cells, so the low half of an index is all of it.
    const Integers indices = input[tiling_.lines.inputs.grad_bytes].ReinterpretCast<int32_t>();
    line_ = LineLayout::Length(shape);
    UpdateTables(shape, walk);
    for (uint32_t d = 0; d < walk.src(0).size(); ++d) {
      for (uint32_t h = 0; h < walk.src(1).size(); ++h) {
        for (uint32_t colour = 0; colour < Colours(walk); ++colour) {
          AscendC::Gather(Scratch(kFirst).ReinterpretCast<int32_t>(), indices,
                          Table(colour, kIndices).ReinterpretCast<uint32_t>(),
                          d * steps_[kIndices][0] + h * steps_[kIndices][1], line_);
          AscendC::Gather(Scratch(kSecond), grads.As<float>(),
                          Table(colour, kGrads).ReinterpretCast<uint32_t>(),
                          d * steps_[kGrads][0] + h * steps_[kGrads][1], line_);
          AscendC::PipeBarrier<PIPE_V>();
          AddWindows(sums, walk, d, h, colour);
        }
      }
    }
    queue_.FreeTensor(input);
  }

 private:
  using Integers = AscendC::LocalTensor<int32_t>;

  // For each window that may cover a cell, three tables: where its gradient and its index are in a
  // row of windows, in bytes, and the cell's column, negated.
  enum : uint8_t { kGrads, kIndices, kColumns };
  // Lines of scratch. The last holds 0, 1, 2 and so on.
  enum : uint8_t { kFirst, kSecond, kThird, kPlaces };

  // A line of floats, with the arithmetic that the tables need.
  struct Line {
    Floats values;
    int32_t count;

    __aicore__ inline const Line& Done() const {
      AscendC::PipeBarrier<PIPE_V>();
      return *this;
    }
    __aicore__ inline const Line& Set(const Line& from, float factor = 1) const {
      AscendC::Muls(values, from.values, factor, count);
      return Done();
    }
    __aicore__ inline const Line& Add(const Line& from, float factor) const {
      AscendC::Axpy(values, from.values, factor, count);
      return Done();
    }
    __aicore__ inline const Line& Add(float term) const {
      AscendC::Adds(values, values, term, count);
      return Done();
    }
    __aicore__ inline const Line& Clamp(float least, float most) const {
      AscendC::Maxs(values, values, least, count);
      AscendC::Mins(Done().values, values, most, count);
      return Done();
    }
    // The half keeps a whole quotient from being rounded to just below itself.
    __aicore__ inline const Line& FloorDivide(int64_t divisor) const {
      Add(0.5F).Set(*this, 1.0F / static_cast<float>(divisor));
      AscendC::Cast(values, values, AscendC::RoundMode::CAST_FLOOR, count);
      return Done();
    }
    __aicore__ inline void MakeIntegers() const {
      AscendC::Cast(values.ReinterpretCast<int32_t>(), values, AscendC::RoundMode::CAST_FLOOR,
                    count);
      Done();
    }
  };

  __aicore__ inline Floats Scratch(uint32_t line) { return scratch_.Get<float>()[line * slot_]; }
  __aicore__ inline Floats Table(uint32_t colour, uint32_t kind) {
    return tables_.Get<float>()[(colour * LineLayout::kTables + kind) * slot_];
  }
  __aicore__ inline uint32_t Colours(const TileWalk<MaxMap>& walk) const {
    const uint32_t w = tiling_.spatial[2];
    return Min(tiling_.colours[w], static_cast<uint32_t>(walk.src(w).size()));
  }

  // Loads a chunk in its own memory order, and returns how many elements that takes.
  __aicore__ inline uint32_t Load(const Bytes& to, uint32_t source, int64_t offset, uint32_t size,
                                  const TileWalk<MaxMap>& walk) {
    TileShape shape = source == kGrads ? tiling_.lines.inputs.grads : tiling_.lines.inputs.indices;
    const uint8_t* axes = tiling_.lines.input_axes[source];
    int64_t strides[kMaxPoolAxes];
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) {
      shape.extents[i] = Min(shape.extents[i], static_cast<uint32_t>(walk.src(axes[i]).size()));
      strides[i] =
          source == kGrads ? tiling_.axes[axes[i]].src_stride : tiling_.index_strides[axes[i]];
    }
    CopyTile<true>(to, sources_[source][offset * size], shape, strides, size);
    const uint32_t gathered = Max<uint32_t>(size, sizeof(float));
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) {
      const uint32_t step = shape.extents[i] > 1 ? shape.Stride(i) * gathered : 0;
      stale_ = stale_ || (axes[i] >= 2 && step != steps_[source][axes[i]]);
      steps_[source][axes[i]] = step;
    }
    return shape.Elements();
  }

  __aicore__ inline void UpdateTables(const TileShape& shape, const TileWalk<MaxMap>& walk) {
    const uint32_t w = tiling_.spatial[2];
    const int64_t key[] = {walk.dst(w).begin, walk.src(w).begin, line_, shape.extents[3],
                           shape.extents[4]};
    for (uint32_t i = 0; i < kKeyWords; ++i) {
      stale_ = stale_ || key[i] != key_[i];
      key_[i] = key[i];
    }
    if (stale_) WriteTables(shape, walk);
    stale_ = false;
  }

  __aicore__ inline void WriteTables(const TileShape& shape, const TileWalk<MaxMap>& walk) {
    const auto count = static_cast<int32_t>(line_);
    const uint32_t w = tiling_.spatial[2];
    const uint32_t colours = Colours(walk);
    const Line first = {Scratch(kFirst), count};
    const Line second = {Scratch(kSecond), count};
    const Line third = {Scratch(kThird), count};

    // The last colour's tables first hold what all colours share: the planes and the column.
    const uint32_t shared = colours - 1;
    first.Set({Scratch(kPlaces), count});
    for (uint32_t source = kGrads; source <= kIndices; ++source)
      TableLine(shared, source).Set(first, 0);
    for (uint32_t axis = 2; axis < kMaxPoolAxes; ++axis) {
      const auto stride = static_cast<int32_t>(shape.Stride(axis));
      if (shape.extents[axis] == 1 && axis != w) continue;
      second.Set(first).FloorDivide(stride).Clamp(0, Real(shape.extents[axis] - 1));
      first.Add(second, Real(-stride));
      if (axis == w) TableLine(shared, kColumns).Set(second);
      for (uint32_t source = kGrads; source <= kIndices && axis != w; ++source) {
        TableLine(shared, source).Add(second, Real(steps_[source][axis]));
      }
    }

    // The last window to start at or before each cell, but no later than the chunk's last.
    const LineLayout::LastWindow last(tiling_.axes[w].map);
    const int64_t start = walk.dst(w).begin * last.factor + last.term;
    const int64_t windows = walk.src(w).size();
    first.Set(TableLine(shared, kColumns), Real(last.factor)).Add(Real(start % last.divisor));
    first.FloorDivide(last.divisor).Add(Real(start / last.divisor - walk.src(w).begin));
    first.Clamp(-1, Real(windows - 1));
    for (uint32_t colour = 0; colour < colours; ++colour, first.Add(-1.0F)) {
      second.Set(first).Clamp(0, Real(windows));
      for (uint32_t source = kGrads; source <= kIndices; ++source) {
        TableLine(colour, source)
            .Set(TableLine(shared, source))
            .Add(second, Real(steps_[source][w]))
            .MakeIntegers();
      }
      // A cell that has no such window gets a column that no index matches.
      constexpr float kNoColumn = -0x1p31F;
      third.Set(second).Add(first, -1);
      TableLine(colour, kColumns)
          .Set(TableLine(shared, kColumns), -1)
          .Add(third, kNoColumn)
          .Clamp(kNoColumn, 0)
          .MakeIntegers();
    }
  }

  __aicore__ inline Line TableLine(uint32_t colour, uint32_t kind) {
    return {Table(colour, kind), static_cast<int32_t>(line_)};
  }
  // Where the cells of the earlier windows end.
  __aicore__ inline static int64_t Reached(const MaxMap& map, int64_t window) {
    return window > 0 ? map.Cells(window - 1).end : 0;
  }
  __aicore__ inline static float Real(int64_t value) { return static_cast<float>(value); }

  // The scratch holds the index and the gradient that each cell of a line is offered.
  __aicore__ inline void AddWindows(const Tile& sums, const TileWalk<MaxMap>& walk, uint32_t d,
                                    uint32_t h, uint32_t colour) {
    const MaxMap& along_d = tiling_.axes[0].map;
    const MaxMap& along_h = tiling_.axes[1].map;
    const Range depths = along_d.CellsWithin(walk.src(0).begin + d, walk.dst(0));
    const Range rows = along_h.CellsWithin(walk.src(1).begin + h, walk.dst(1));
    const Integers indices = Scratch(kFirst).ReinterpretCast<int32_t>();
    AscendC::Add(indices, indices, Table(colour, kColumns).ReinterpretCast<int32_t>(),
                 static_cast<int32_t>(line_));
    AscendC::PipeBarrier<PIPE_V>();
    const uint32_t repeats = CeilDiv(line_, kRepeatFloats);
    // A line that no earlier window can have reached is written, not added to.
    const int64_t depths_reached = Reached(along_d, walk.src(0).begin + d);
    const int64_t rows_reached = Reached(along_h, walk.src(1).begin + h);
    const uint32_t w = tiling_.spatial[2];
    const bool first_offer =
        colour == 0 && walk.src(w).begin == tiling_.axes[w].map.Sources(walk.dst(w)).begin;
    for (int64_t depth = depths.begin; depth < depths.end; depth += along_d.dilation) {
      for (int64_t row = rows.begin; row < rows.end; row += along_h.dilation) {
        const int64_t first =
            depth * along_d.index_step + row * along_h.index_step + walk.dst(w).begin;
        AscendC::CompareScalar(matches_.Get<uint8_t>(), indices, static_cast<int32_t>(first),
                               AscendC::CMPMODE::EQ, repeats * kRepeatFloats);
        AscendC::PipeBarrier<PIPE_V>();
        const int64_t line =
            (depth - walk.dst(0).begin) * walk.dst(1).size() + row - walk.dst(1).begin;
        const Floats to = sums.As<float>()[static_cast<uint32_t>(line * line_)];
        const bool adds = !first_offer || depth < depths_reached || row < rows_reached;
        AscendC::Select(adds ? Scratch(kThird) : to, matches_.Get<uint8_t>(), Scratch(kSecond),
                        0.0F, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, line_);
        AscendC::PipeBarrier<PIPE_V>();
        if (!adds) continue;
        AscendC::Add(to, to, Scratch(kThird), static_cast<int32_t>(line_));
        AscendC::PipeBarrier<PIPE_V>();
      }
    }
  }

  static constexpr uint32_t kKeyWords = 5;

  const MaxPoolGradTiling& tiling_;
  AscendC::TQue<AscendC::TPosition::VECIN, 1> queue_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> widened_, scratch_, tables_, matches_;
  GlobalBytes sources_[2];
  uint32_t slot_;                         // Floats in each line of the scratch and the tables.
  uint32_t line_ = 0;                     // Of the current tile.
  uint32_t steps_[2][kMaxPoolAxes] = {};  // Bytes between a loaded chunk's neighbours.
  int64_t key_[kKeyWords] = {};           // With the steps, what the tables were written for.
  bool stale_ = true;
};

}  // namespace ascops
