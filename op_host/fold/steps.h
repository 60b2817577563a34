// Given a fold's tile sizes and how its chunks are loaded, writes the steps and sizes the buffers.
#pragma once

#include <algorithm>
#include <array>

#include "op_host/common/chip.h"
#include "op_host/common/tile_cost.h"
#include "op_host/fold/problem.h"
#include "op_kernel/fold/step_sums.h"

namespace ascops {

template <typename Map>
class FoldSteps {
 public:
  // With `transposes`, the axes that lie along the loaded rows are folded between two transposes.
  // Returns false if the chip cannot run the tiling that way.
  static bool Write(FoldTiling<Map>& tiling, const TileShape& loaded, const Chip& chip,
                    bool on_aicpu, bool transposes) {
    return FoldSteps(tiling, loaded, chip, on_aicpu).Write(transposes);
  }

 private:
  // Each addition in a chain may lose 2^-24 of the mass, and the accuracy rule allows 2^-16.
  static constexpr int64_t kMostRoundings = 240;
  static constexpr uint32_t kMostTileElements = UINT16_MAX;  // Register loops count in 16 bits.

  // Steps that shrink the tile go first and those that grow it last, so that the rest do less.
  enum class Effect : uint8_t { kShrinks, kThins, kKeeps, kGrows };

  FoldSteps(FoldTiling<Map>& tiling, const TileShape& loaded, const Chip& chip, bool on_aicpu)
      : program_(tiling.program),
        axes_(tiling.axes),
        chip_(chip),
        on_aicpu_(on_aicpu),
        loaded_(loaded),
        shape_(loaded) {}

  bool Write(bool transposes) {
    program_.step_count = 0;
    if (!on_aicpu_ && !RowsAreContiguous(axes_, shape_, true, HasGaps(shape_.rank - 1)))
      return false;
    if (!on_aicpu_) Widen();
    TileShape stored = shape_;
    for (uint32_t i = 0; i < shape_.rank; ++i) stored.extents[i] = axes_[i].tile;
    const bool loaded_transposed = shape_.transposed;
    const bool returns = on_aicpu_ || RowsAreContiguous(axes_, stored, false);
    if (transposes) {
      // Outer axes that grow the tile wait until it is transposed back, if it is.
      FoldAxes([&](uint32_t i) {
        return !InLoadedRow(i) && (!returns || EffectOf(i) != Effect::kGrows);
      });
      if (Needed(FirstInRow())) Shorten(FirstInRow(), true);
      Append(StepKind::kTranspose);
      const uint32_t before = program_.step_count;
      FoldAxes([&](uint32_t i) { return InLoadedRow(i); });
      if (program_.step_count == before) return false;
      if (returns) {
        Append(StepKind::kTranspose);
        FoldAxes([&](uint32_t i) { return !InLoadedRow(i) && EffectOf(i) == Effect::kGrows; });
      }
    } else {
      FoldAxes([](uint32_t) { return true; });
    }
    Finish();
    if (!on_aicpu_ && !RowsAreContiguous(axes_, shape_, false)) {
      if (transposes || shape_.transposed != loaded_transposed) return false;
      Append(StepKind::kTranspose);
      if (!RowsAreContiguous(axes_, shape_, false)) return false;
    }
    if (!on_aicpu_) Narrow();
    ChooseRowAlignments();
    MarkSkippable();
    program_.split = loaded_.split;
    program_.transposed = loaded_.transposed;
    program_.stored_transposed = shape_.transposed;
    program_.row_alignment = loaded_.row_alignment;
    return possible_ && roundings_ <= kMostRoundings && SizeBuffers();
  }

  bool InLoadedRow(uint32_t axis) const { return loaded_.InRow(axis); }
  uint32_t FirstInRow() const {
    return shape_.transposed ? 0 : std::min(shape_.split, shape_.rank - 1);
  }
  bool HasGaps(uint32_t axis) const { return program_.last_pitch != 0 && axis + 1 == shape_.rank; }
  bool Needed(uint32_t i) const {
    const TiledAxis<Map>& axis = axes_[i];
    return HasGaps(i) || !axis.map.IsIdentity() || (axis.src_stride == 0 && axis.tile > 1);
  }
  Effect EffectOf(uint32_t i) const {
    const uint32_t sources = loaded_.extents[i];
    const uint32_t outputs = axes_[i].tile;
    if (IsSummed(axes_[i].map) || (HasGaps(i) && 2 * outputs <= sources)) return Effect::kShrinks;
    if (2 * sources >= 3 * outputs) return Effect::kThins;
    return 2 * outputs >= 3 * sources ? Effect::kGrows : Effect::kKeeps;
  }

  Dtype Current() const {
    return program_.step_count == 0 ? program_.src_dtype
                                    : program_.steps[program_.step_count - 1].dtype;
  }

  // With registers, a sum widens its own input. Nothing else does.
  void Append(StepKind kind, uint32_t axis = 0, uint32_t keep = 0) {
    const bool widens = kind != StepKind::kTranspose && kind != StepKind::kDivide && chip_.regbase;
    if (!on_aicpu_ && !widens && Current() != Dtype::kFloat32) Convert(Dtype::kFloat32);
    FoldStep& step = NewStep(kind, Dtype::kFloat32);
    step.axis = static_cast<uint8_t>(axis);
    while (step.Keep() < keep) ++step.keep_log2;
    Reshape(shape_, step, axes_[axis].tile);
  }
  void Convert(Dtype dtype) { NewStep(StepKind::kConvert, dtype); }
  FoldStep& NewStep(StepKind kind, Dtype dtype) {
    if (program_.step_count == kMostFoldSteps) {
      possible_ = false;
      --program_.step_count;
    }
    return program_.steps[program_.step_count++] = {
               kind, dtype, static_cast<uint8_t>(shape_.row_alignment), 0, 0, false};
  }

  void Widen() {
    if (program_.cast_dtype == program_.src_dtype || program_.cast_dtype == Dtype::kFloat32) return;
    if (Current() != Dtype::kFloat32) Convert(Dtype::kFloat32);
    Convert(program_.cast_dtype);
  }

  template <typename Chosen>
  void FoldAxes(Chosen chosen) {
    const uint32_t rank = shape_.rank;
    for (const Effect effect : {Effect::kShrinks, Effect::kThins, Effect::kKeeps, Effect::kGrows}) {
      // An outer axis that only copies is skipped, unless it is last. On A2, summing across lanes
      // packs the rows, so nothing can follow it.
      const bool inner_first =
          effect == Effect::kGrows || (effect == Effect::kShrinks && chip_.regbase);
      for (uint32_t n = 0; n < rank; ++n) {
        const uint32_t axis = inner_first ? rank - 1 - n : n;
        if (Needed(axis) && chosen(axis) && EffectOf(axis) == effect) FoldAxisNow(axis);
      }
    }
  }

  void FoldAxisNow(uint32_t axis) {
    const Map& map = axes_[axis].map;
    const bool in_row = shape_.InRow(axis);
    // On A2, only the row's first axis has sums that start on blocks.
    if (in_row && (chip_.regbase || axis == FirstInRow())) Shorten(axis, false);
    const bool across = in_row && IsSummed(map) && shape_.Stride(axis) == 1;
    const bool packs = across && !on_aicpu_ && shape_.Before(axis) == 1 && WholeRowIsDone(axis);
    if (!chip_.regbase && !packs && shape_.Stride(axis) % kBlockFloats != 0) possible_ = false;
    if (!chip_.regbase && packs && shape_.extents[axis] > kRepeatFloats) possible_ = false;
    const int64_t terms = std::min<int64_t>(
        map.MostTerms(), IsSummed(map) ? shape_.extents[axis] : axes_[axis].chunk);
    roundings_ += across ? RoundingsAcrossLanes(terms) : terms;
    Append(packs ? StepKind::kFoldRows : StepKind::kFold, axis);
  }

  // Packing the sums needs a row with no other axis in it, now or later.
  bool WholeRowIsDone(uint32_t axis) const {
    for (uint32_t other = 0; other < shape_.rank; ++other) {
      if (other != axis && shape_.InRow(other) && axes_[other].tile > 1) return false;
      if (other != axis && shape_.InRow(other) && Needed(other)) return false;
    }
    return true;
  }

  int64_t RoundingsAcrossLanes(int64_t terms) const {
    return std::min(terms, terms / (4 * static_cast<int64_t>(chip_.costs->lanes)) + 12);
  }

  // Partial sums along a summed axis that lies in the row.
  void Shorten(uint32_t axis, bool before_transpose) {
    if (!IsSummed(axes_[axis].map) || !shape_.InRow(axis) || HasGaps(axis)) return;
    const uint32_t extent = shape_.extents[axis];
    const uint32_t cell = shape_.Stride(axis);
    const auto lanes = static_cast<uint32_t>(chip_.costs->lanes);
    if (cell == 1 && chip_.regbase && !before_transpose) {
      const uint32_t block = 128 * lanes;
      if (extent <= 2 * block) return;
      roundings_ += RoundingsAcrossLanes(block);
      Append(StepKind::kBlockSums, axis, block);
      return;
    }
    const uint32_t wanted = chip_.is_host ? 4 * lanes : kRepeatFloats;
    uint32_t keep = 1;
    while (cell > 0 && (keep * cell < wanted || (keep > 1 && keep * cell % kBlockFloats != 0)))
      keep *= 2;
    if (keep == 1 || extent <= keep) return;
    roundings_ += CeilDiv(extent, keep);
    Append(StepKind::kStridedSums, axis, keep);
  }

  void Finish() {
    int64_t chunks = 1;
    for (uint32_t i = 0; i < shape_.rank; ++i) {
      const TiledAxis<Map>& axis = axes_[i];
      const int64_t sources = axis.map.MostSources(axis.tile);
      chunks *= std::max<int64_t>(CeilDiv<int64_t>(sources, axis.chunk), 1);
    }
    const uint32_t levels = program_.buffers.levels = LevelsFor(chunks);
    roundings_ += std::min<int64_t>(chunks, int64_t{levels} * kTermsPerLevel);
    if (levels > 0) Append(StepKind::kAccumulate);
    if (program_.divisor != 1) Append(StepKind::kDivide);
    if (program_.factor != 1) Append(StepKind::kMultiply);
  }

  // The last step writes the output's buffer. With registers it can round as it does so, unless
  // it adds to what it has written.
  void Narrow() {
    const Dtype wanted = program_.dst_dtype;
    if (program_.step_count > 0) {
      FoldStep& last = program_.steps[program_.step_count - 1];
      if (last.dtype == wanted && last.kind != StepKind::kAccumulate) return;
      const Dtype input = program_.step_count > 1 ? program_.steps[program_.step_count - 2].dtype
                                                  : program_.src_dtype;
      if (chip_.regbase && last.kind == StepKind::kFold && !axes_[last.axis].map.Accumulates() &&
          (input == Dtype::kFloat32 || input == wanted)) {
        last.dtype = wanted;
        return;
      }
    }
    const bool direct = Current() == Dtype::kFloat32 || (chip_.regbase && Current() == wanted);
    if (!direct && wanted != Dtype::kFloat32) Convert(Dtype::kFloat32);
    Convert(wanted);
  }

  static bool TakesAnyTile(const FoldStep& step) {
    return step.kind != StepKind::kTranspose && step.kind != StepKind::kDivide;
  }

  // With registers, the first step can spread packed rows and the last can pack them. A tile that
  // is one stretch of its tensor then moves as one burst.
  void ChooseRowAlignments() {
    FoldStep* steps = program_.steps;
    FoldStep* end = steps + program_.step_count;
    const bool sixteens =
        program_.src_dtype != Dtype::kFloat32 || std::any_of(steps, end, [](const FoldStep& step) {
          return step.kind == StepKind::kTranspose || step.dtype != Dtype::kFloat32;
        });
    row_alignment_ = on_aicpu_ ? 1 : (sixteens ? kTransposeRows : kBlockFloats);
    loaded_.row_alignment = row_alignment_;
    std::for_each(steps, end, [&](FoldStep& step) { step.row_alignment = row_alignment_; });
    if (on_aicpu_ || !chip_.regbase) return;
    const auto is_one_stretch = [&](TileShape shape, bool in_source) {
      shape.split = 0;
      return !shape.transposed &&
             RowsAreContiguous(axes_, shape, in_source, in_source && HasGaps(shape.rank - 1));
    };
    if (TakesAnyTile(steps[0]) && is_one_stretch(loaded_, true)) loaded_.row_alignment = 1;
    if (TakesAnyTile(end[-1]) && is_one_stretch(shape_, false)) end[-1].row_alignment = 1;
  }

  // Whether the chunks of an inner tile are already its outputs.
  static bool MayCopy(const TiledAxis<Map>& axis) {
    const int64_t middle = axis.map.dst_size / axis.tile / 2 * axis.tile;
    const Range dst = {middle, std::min<int64_t>(middle + axis.tile, axis.map.dst_size)};
    const Range src = axis.map.Sources(dst);
    return axis.src_stride != 0 &&
           axis.map.Copies(dst, {src.begin, std::min<int64_t>(src.end, src.begin + axis.chunk)});
  }

  void MarkSkippable() {
    // The data that reaches each step, if every step so far is skipped.
    Dtype input = program_.src_dtype;
    bool packed = loaded_.row_alignment != row_alignment_;
    for (uint32_t i = 0; i < program_.step_count; ++i) {
      FoldStep& step = program_.steps[i];
      const bool last = i + 1 == program_.step_count;
      if (step.kind == StepKind::kFold && !HasGaps(step.axis) && MayCopy(axes_[step.axis])) {
        const FoldStep& next = program_.steps[last ? i : i + 1];
        const bool adapts =
            chip_.regbase && TakesAnyTile(next) &&
            (input == Dtype::kFloat32 || next.dtype == Dtype::kFloat32 || next.dtype == input);
        step.skippable = on_aicpu_ || (!last && (adapts || (input == Dtype::kFloat32 && !packed)));
      }
      if (step.skippable) continue;
      input = step.dtype;
      packed = false;
    }
  }

  bool SizeBuffers() {
    const FoldStep* steps = program_.steps;
    const uint32_t count = program_.step_count;
    const auto transposes = [](const FoldStep& step) { return step.kind == StepKind::kTranspose; };
    TileShape shape = loaded_;
    bool fits = true;
    const auto bytes = [&](Dtype dtype, bool in_squares) {
      const uint32_t rows = in_squares ? RoundUp(shape.Rows(), kTransposeRows) : shape.Rows();
      const uint64_t elements = uint64_t{rows} * shape.Pitch();
      fits = fits && elements <= kMostTileElements;
      const uint32_t wide = IsFloating(program_.cast_dtype) ? 8 : 16;
      const uint32_t slack = chip_.regbase ? kRepeatBytes : kBlockBytes;
      return RoundUp(elements * (on_aicpu_ ? wide : SizeOf(dtype)), kBlockBytes) + slack;
    };
    // A skipped step hands its input to the next, which may be a transpose.
    const auto feeds_transpose = [&](uint32_t next) {
      while (next < count && steps[next].skippable) ++next;
      return next < count && transposes(steps[next]);
    };
    FoldBuffers& buffers = program_.buffers;
    buffers.queue_depth = on_aicpu_ ? 0 : QueueDepth(chip_);
    buffers.in_bytes = bytes(program_.src_dtype, feeds_transpose(0));
    buffers.out_bytes = buffers.level_bytes = 0;
    uint32_t (&scratch)[2] = buffers.scratch_bytes;
    scratch[0] = scratch[1] = on_aicpu_ ? buffers.in_bytes : kBlockBytes;
    // A bit for each scratch buffer that the next step may write: a skipped step leaves it open.
    uint32_t next = on_aicpu_ ? 3 : 1;
    for (uint32_t i = 0; i < count; ++i) {
      Reshape(shape, steps[i], axes_[steps[i].axis].tile);
      const uint32_t size = bytes(steps[i].dtype, transposes(steps[i]) || feeds_transpose(i + 1));
      if (steps[i].kind == StepKind::kAccumulate) {
        buffers.level_bytes = size;
        next = on_aicpu_ ? 3 : 1;
      } else if (i + 1 == count && !on_aicpu_) {
        buffers.out_bytes = size;
      } else {
        for (uint32_t j = 0; j < 2; ++j) {
          if ((next >> j & 1) != 0) scratch[j] = std::max(scratch[j], size);
        }
        next = steps[i].skippable || next == 3 ? 3 : 3 - next;
      }
    }
    return fits && buffers.TotalBytes() <= chip_.ub_bytes;
  }

  FoldProgram& program_;
  const TiledAxis<Map>* axes_;
  const Chip& chip_;
  bool on_aicpu_;
  TileShape loaded_;
  TileShape shape_;
  uint8_t row_alignment_ = 1;  // Of the tiles between the steps.
  int64_t roundings_ = 0;
  bool possible_ = true;
};

}  // namespace ascops
