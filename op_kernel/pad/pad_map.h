// The gradient of replication and reflection padding as a fold: the middle of each axis is copied,
// and what was padding is added to the positions that it came from.
#pragma once

#include "op_kernel/fold/tiling.h"

namespace ascops {

enum class PadMode : uint8_t { kReplicate, kReflect };

struct PadMap {
  int64_t src_size;
  int64_t dst_size;
  int64_t pad_front;  // The padding in front. Negative padding crops.
  bool reflects;
  // Each reflected output is written again as the sum of its two sources, and not added to. That
  // takes a piece for each, but the step can then round its result to 16 bits.
  bool rewrites;

  static constexpr bool kHasBins = false;
  ASCOPS_SHARED static PadMap Identity(int64_t size) { return {size, size, 0, false, false}; }
  ASCOPS_SHARED bool IsIdentity() const { return pad_front == 0 && src_size == dst_size; }
  ASCOPS_SHARED int64_t Padding() const {
    return Max<int64_t>(pad_front, 0) + Max<int64_t>(src_size - dst_size - pad_front, 0);
  }
  // A reflected tile may also span the gap between itself and its mirror image.
  ASCOPS_SHARED int64_t MostSources(int64_t outputs) const {
    return Min(src_size, outputs + (reflects ? 2 : 1) * Padding());
  }
  ASCOPS_SHARED int64_t MostTerms() const { return reflects ? 3 : 1 + Padding(); }
  ASCOPS_SHARED bool Accumulates() const { return reflects && !rewrites && Padding() > 0; }

  // A tile's sources come in three parts, in this order: front padding, middle, back padding.
  static constexpr uint32_t kParts = 3;

  // Replication's first and last output take their own position along with the padding.
  ASCOPS_SHARED Range Part(uint32_t part, Range dst) const {
    const int64_t last = dst_size - 1;
    Range sources = dst.Shifted(pad_front);
    if (reflects && part != 1) {
      const Range mirrored = dst.Within(part == 0 ? Range{1, dst_size} : Range{0, last});
      const int64_t pivot = pad_front + 1 + (part == 0 ? 0 : 2 * last);
      sources = {pivot - mirrored.end, pivot - mirrored.begin};
    } else if (!reflects && part == 0) {
      sources = {0, dst.begin > 0 ? 0 : (last == 0 ? src_size : pad_front + 1)};
    } else if (!reflects && part == 1) {
      sources = Middle(dst).Shifted(pad_front);
    } else if (!reflects) {
      sources = {dst.end <= last || last == 0 ? src_size : pad_front + last, src_size};
    }
    return sources.Within({0, src_size});
  }

  // The outputs that take exactly one source each, before any reflection is added.
  ASCOPS_SHARED Range Middle(Range dst) const {
    return reflects ? dst : Range{1, Max<int64_t>(dst_size - 1, 1)}.Within(dst);
  }

  ASCOPS_SHARED Range Sources(Range dst) const {
    // Most tiles lie beyond the reach of the padding.
    const int64_t reach = reflects ? Padding() : 0;
    const Range own = dst.Shifted(pad_front);
    if (dst.begin > reach && dst.end + reach < dst_size && own.begin >= 0 && own.end <= src_size)
      return own;
    Range hull = {0, 0};
    for (uint32_t part = 0; part < kParts; ++part) {
      const Range sources = Part(part, dst);
      if (!sources.empty()) hull = {hull.empty() ? sources.begin : hull.begin, sources.end};
    }
    return hull;
  }

  ASCOPS_SHARED int64_t NextSource(Range dst, int64_t from) const {
    for (uint32_t part = 0; part < kParts; ++part) {
      const Range sources = Part(part, dst).Within({from, src_size});
      if (!sources.empty()) return sources.begin;
    }
    return from;
  }

  ASCOPS_SHARED bool Copies(Range dst, Range src) const {
    return src.begin == dst.begin + pad_front && src.size() == dst.size();
  }

  ASCOPS_SHARED Pattern PatternOf(Range dst, Range src) const {
    const Range all = Sources(dst);
    const bool inner = Copies(dst, all) && src.size() == all.size();
    return inner ? Pattern::Anywhere(dst, src) : Pattern::OnlyHere(dst, src);
  }

  class Cursor {
   public:
    ASCOPS_SHARED Cursor(const PadMap& map, Range dst, Range src)
        : map_(map), dst_(dst), src_(src), middle_(map.Middle(dst)) {
      // An edge that takes no padding here is copied along with the middle.
      if (map.reflects || map.dst_size == 1) return;
      if (src.begin >= map.pad_front && map.pad_front >= 0) middle_.begin = dst.begin;
      if (src.end <= map.pad_front + map.dst_size && map.src_size >= map.pad_front + map.dst_size) {
        middle_.end = dst.end;
      }
    }

    ASCOPS_SHARED bool Next(Piece& piece) {
      constexpr uint32_t kStages = 5;
      while (stage_ < kStages) {
        piece = At(stage_++);
        if (piece.accumulate && map_.rewrites) Rewrite(piece);
        piece.dst -= dst_.begin;
        piece.src -= src_.begin;
        if (piece.count > 0) return true;
      }
      return false;
    }

   private:
    ASCOPS_SHARED Piece At(uint32_t stage) const {
      const Range copied = src_.Shifted(-map_.pad_front).Within(middle_);
      if (stage == 0)
        return Piece::Sums(copied.begin, copied.begin + map_.pad_front, copied.size(), 1);
      // Cropped outputs, and those whose source is in another chunk, start at zero.
      if (stage == 1)
        return Piece::Sums(middle_.begin, src_.begin, copied.begin - middle_.begin, 0);
      if (stage == 2) return Piece::Sums(copied.end, src_.begin, middle_.end - copied.end, 0);
      const bool front = stage == 3;
      const Range sources = map_.Part(front ? 0 : 2, dst_).Within(src_);
      if (map_.reflects) {
        const int64_t pivot = map_.pad_front + (front ? 0 : 2 * (map_.dst_size - 1));
        return Piece::Added(pivot - (sources.end - 1), sources.end - 1, sources.size(),
                            /*src_step=*/-1);
      }
      const int64_t edges = front ? middle_.begin - dst_.begin : dst_.end - middle_.end;
      return Piece::Sums(front ? 0 : map_.dst_size - 1, sources.begin, edges, sources.size());
    }

    // Turns the next output of a reflected piece into a piece of its own.
    ASCOPS_SHARED void Rewrite(Piece& piece) {
      if (rewritten_ == piece.count) {
        piece.count = rewritten_ = 0;
        return;
      }
      const int64_t output = piece.dst + rewritten_;
      const int64_t mirrored = piece.src - rewritten_++;
      const int64_t own = output + map_.pad_front;
      piece = Piece::Sums(output, mirrored, 1, own >= src_.begin && own < src_.end ? 2 : 1);
      piece.tap_step = own - mirrored;
      --stage_;
    }

    const PadMap& map_;
    Range dst_;
    Range src_;
    Range middle_;
    uint32_t stage_ = 0;
    int64_t rewritten_ = 0;
  };
};

}  // namespace ascops
