// A2's max-pool gradient for windows that overlap. A line is all of a tile's cells at one depth and
// height. Only W has colours: an offer goes to one line for each row of windows, and serves every
// depth and row of those windows.
#pragma once

#include "op_kernel/pool/max_pool_grad_compare.h"

namespace ascops::maxpool {

class LineCompare : CompareMethod {
 public:
  static constexpr bool kAddsToSums = true;

  __aicore__ inline LineCompare(AscendC::TPipe& pipe, const MemBaseGradTiling& tiling,
                                const GradBuffers& buffers)
      : CompareMethod(pipe, tiling, buffers),
        line_(tiling.Line()),
        columns_(pipe, line_),
        offered_(AsIntegers(buffers.scratch)),
        offered_grads_(buffers.scratch[compare_.list_words]),
        chosen_(buffers.scratch[2 * compare_.list_words]) {
    const Numbers columns = {columns_, static_cast<int32_t>(line_)};
    columns.CountUp(counting_, 1).Quotient(columns, 0, tiling.out.VectorPitch(kWidth));
    columns.Times(columns, -1).MakeIntegers();
  }

  __aicore__ inline void UpdateTables(const Step& step) {
    if (IsTabled(step, kWidth)) return;
    for (uint32_t source = 0; source < compare_.sources; ++source) WriteTables(source);
  }

  __aicore__ inline void Sum(const Box& piece, const Box& chunk) {
    UpdateRows(piece);
    if (rows_.empty()) return;
    const PoolAxis& along = axes_[kDepth];
    const Range cells = piece.Along(kDepth);
    const Range windows =
        cells.size() == along.cells ? chunk.Along(kDepth) : along.WindowsOver(cells);
    const auto row = static_cast<uint32_t>(rows_.begin - chunk.begin[kHeight]);
    const int64_t first_index = piece.Index(axes_);
    for (int64_t window = windows.begin; window < windows.end; ++window) {
      const Range taps = along.CellsWithin(window, cells).Shifted(-cells.begin);
      for (uint32_t colour = 0; colour < compare_.colours[kWidth] && !taps.empty(); ++colour) {
        Offer(static_cast<uint32_t>(window - chunk.begin[kDepth]), row, colour,
              static_cast<uint32_t>(rows_.size()) * line_);
        for (int64_t depth = taps.begin; depth < taps.end; depth += along.dilation) {
          AddRows(buffers_.sums[static_cast<uint32_t>(depth) * tiling_.out.VectorPitch(kDepth)],
                  first_index + depth * IndexStep(axes_, kDepth));
        }
      }
    }
  }

 private:
  // One tap down the windows, for the rows of windows that have it inside the piece.
  struct Sweep {
    const int32_t *top, *end;  // In tops_. Rows that adjoin in the piece count as one.
    int32_t tap;
    uint32_t first;  // Words into an offer.
    int32_t words;   // Of each row.
    uint8_t repeats;
    bool in_strips;
  };

  __aicore__ inline void WriteTables(uint32_t source) {
    const auto count = static_cast<int32_t>(compare_.offsets);
    const Numbers rest = {buffers_.scratch, count};
    const Numbers base = {offered_grads_, count};
    const Numbers columns = {chosen_, count};
    rest.CountUp(counting_, static_cast<int32_t>(compare_.unit));
    base.TakePosition(rest, line_, compare_.list_words / line_);
    base.Times(base, kWord * Source(source).VectorPitch(kHeight));
    columns.TakePosition(rest, tiling_.out.VectorPitch(kWidth), tiling_.tiles.tile[kWidth]);
    AddPlanes(base, {Table(source, 0), count}, rest, source);
    for (uint32_t colour = 0; colour < compare_.colours[kWidth]; ++colour) {
      const Numbers table = {Table(source, colour), count};
      Finish(WindowOffsets(table, rest, columns, source, kWidth, colour).Add(base, 1), source);
    }
  }

  // A table's offsets for `count` cells, moved to the row of windows `first` words into the chunk.
  ASCOPS_INLINE __aicore__ Floats Offsets(uint32_t source, uint32_t colour, uint32_t first,
                                          uint32_t count) {
    if (first == 0) return Table(source, colour);
    const Integers offsets = AsIntegers(chosen_);
    const auto entries = static_cast<int32_t>(RoundUp(count, kRepeatFloats) / compare_.unit);
    const uint32_t behind = ChunkWords(Source(source));
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Adds(offsets, AsIntegers(Table(source, colour)), static_cast<int32_t>(first * kWord),
                  entries);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Mins(offsets, offsets, static_cast<int32_t>(behind * kWord), entries);
    AscendC::PipeBarrier<PIPE_V>();
    return chosen_;
  }

  // Offers each of `count` cells one window's gradient, and its index less the cell's origin.
  ASCOPS_INLINE __aicore__ void Offer(uint32_t depth, uint32_t row, uint32_t colour,
                                      uint32_t count) {
    Floats offsets = Offsets(0, colour, tiling_.indices.RowOffset(depth, row), count);
    GatherWords(buffers_.scratch, buffers_.indices, offsets, compare_.unit, count);
    if (compare_.sources > 1)
      offsets = Offsets(1, colour, tiling_.grads.RowOffset(depth, row), count);
    GatherWords(offered_grads_, buffers_.grads, offsets, compare_.unit, count);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Add(offered_, offered_, AsIntegers(numbers_), static_cast<int32_t>(count));
    AscendC::PipeBarrier<PIPE_V>();
  }

  // Lists where the rows of windows lie in a piece, unless they did so in the piece before. A
  // cell's origin is the index, within the piece, of its column in its window's top row. `numbers_`
  // holds it negated.
  __aicore__ inline void UpdateRows(const Box& piece) {
    if (piece.begin[kHeight] == listed_begin_ && piece.size[kHeight] == listed_height_) return;
    const PoolAxis& along = axes_[kHeight];
    const Range rows = along.WindowsOver(piece.Along(kHeight));
    const auto count = static_cast<uint32_t>(rows.size());
    const auto height = static_cast<int32_t>(piece.size[kHeight]);
    listed_begin_ = piece.begin[kHeight];
    const bool same = !along.adaptive() && count > 0 && count == rows_.size() &&
                      height == listed_height_ &&
                      along.Cells(rows.begin).begin - listed_begin_ == tops_[0];
    rows_ = rows;
    listed_height_ = height;
    if (same) return;
    for (uint32_t i = 0; i < count; ++i) {
      tops_[i] = static_cast<int32_t>(along.Cells(rows.begin + i).begin - listed_begin_);
      AscendC::Adds(AsIntegers(numbers_[i * line_]), AsIntegers(columns_),
                    static_cast<int32_t>(-tops_[i] * axes_[kWidth].cells),
                    static_cast<int32_t>(line_));
    }
    const auto dilation = static_cast<int32_t>(along.dilation);
    uint32_t first = count;
    uint32_t end = count;
    const bool adjoin = along.even.stride == 1;
    sweeps_end_ = sweeps_;
    for (int32_t tap = 0; tap < along.even.span; tap += dilation) {
      while (first > 0 && tops_[first - 1] + tap >= 0) --first;
      while (end > 0 && tops_[end - 1] + tap >= height) --end;
      if (end == 0) return;
      if (first < end) {
        *sweeps_end_++ = {tops_ + first,
                          tops_ + (adjoin ? first + 1 : end),
                          tap,
                          first * line_,
                          static_cast<int32_t>((adjoin ? end - first : 1) * line_),
                          RepeatsFor((end - first) * line_),
                          tiling_.Strips() < end - first};
      }
      if (first == end) tap += (-1 - tops_[end - 1] - tap) / dilation * dilation;
    }
  }

  // Adds to one depth of a piece, whose first cell has this index.
  ASCOPS_INLINE __aicore__ void AddRows(const Floats& sums, int64_t first_index) {
    const uint32_t line = line_;
    // More windows than rows can start on one row.
    const bool repeated_rows = axes_[kHeight].windows > axes_[kHeight].cells;
    for (const Sweep* sweep = sweeps_; sweep != sweeps_end_; ++sweep) {
      AscendC::CompareScalar(bits_, offered_[sweep->first],
                             static_cast<int32_t>(first_index + sweep->tap * axes_[kWidth].cells),
                             AscendC::CMPMODE::EQ, sweep->repeats * kRepeatFloats);
      KeepMatches(chosen_, offered_grads_[sweep->first], sweep->repeats);
      if (sweep->in_strips) {
        AddStrips(sums[(*sweep->top + sweep->tap) * line], sweep->end - sweep->top);
      } else {
        Floats from = chosen_;
        for (const int32_t* top = sweep->top; top != sweep->end; ++top, from = from[line]) {
          const Floats to = sums[(*top + sweep->tap) * line];
          AscendC::Add(to, to, from, sweep->words);
          if (repeated_rows) AscendC::PipeBarrier<PIPE_V>();
        }
      }
      AscendC::PipeBarrier<PIPE_V>();
    }
  }

  ASCOPS_INLINE __aicore__ void AddStrips(const Floats& sums, int64_t rows) {
    const auto from = static_cast<uint8_t>(line_ / kBlockFloats);
    const auto to = static_cast<uint8_t>(from * axes_[kHeight].even.stride);
    for (uint32_t done = 0; done < line_; done += kRepeatFloats) {
      AscendC::Add(sums[done], sums[done], chosen_[done], Min(line_ - done, kRepeatFloats),
                   static_cast<uint8_t>(rows), AscendC::BinaryRepeatParams{1, 1, 1, to, to, from});
    }
  }

  uint32_t line_;
  Words columns_;     // Of each cell of a line, negated.
  Integers offered_;  // These three lie in the scratch buffer.
  Floats offered_grads_, chosen_;

  int64_t listed_begin_ = 0;
  int64_t listed_height_ = 0;
  Range rows_ = {};          // Of windows, over the piece.
  int32_t tops_[kMostRows];  // Of those rows, from the top of the piece.
  Sweep sweeps_[kMostRows];
  Sweep* sweeps_end_ = sweeps_;
};

}  // namespace ascops::maxpool
