// Adaptive average pooling and its gradient as folds. Window w of W over C cells covers the cells
// from floor(w C / W) up to ceil((w + 1) C / W), and the same rule gives the windows over a cell.
#pragma once

#include "op_kernel/fold/tiling.h"

namespace ascops {

// `count` items that share `total` positions by that rule.
struct Shares {
  int64_t count;
  int64_t total;

  ASCOPS_SHARED int64_t Floor(int64_t item) const { return item * total / count; }
  ASCOPS_SHARED int64_t Ceil(int64_t item) const { return CeilDiv(item * total, count); }
  // The positions that these items cover, and those that only they do.
  ASCOPS_SHARED Range Covered(Range items) const { return {Floor(items.begin), Ceil(items.end)}; }
  ASCOPS_SHARED Range Owned(Range items) const { return {Ceil(items.begin), Floor(items.end)}; }
  ASCOPS_SHARED Shares Inverse() const { return {total, count}; }
};

// Items a period apart start nearly a whole number of positions apart. So they are alike until the
// rest has added up to a position, and one piece serves all of them.
class AlikeItems {
 public:
  // An item that reaches outside `positions` is like no other.
  ASCOPS_SHARED AlikeItems(Shares shares, int64_t period, Range items, Range positions)
      : shares_(shares),
        items_(items),
        inner_(shares.Inverse().Owned(positions).Within(items)),
        period_(period),
        step_((period * shares.total + shares.count / 2) / shares.count) {
    Restart();
  }

  ASCOPS_SHARED void Restart() {
    outer_ = items_.begin;
    next_ = start_ = inner_.begin;
  }

  ASCOPS_SHARED int64_t period() const { return period_; }
  ASCOPS_SHARED int64_t step() const { return step_; }  // In positions.

  ASCOPS_SHARED bool Next(int64_t& first, int64_t& count) {
    if (next_ >= inner_.end && start_ + 1 < Min(inner_.begin + period_, inner_.end))
      next_ = ++start_;
    if (next_ < inner_.end) {
      first = next_;
      count = Min(CeilDiv(inner_.end - first, period_), Min(Steady(first), Steady(first + 1)));
      next_ += count * period_;
      return true;
    }
    if (outer_ == inner_.begin) outer_ = inner_.end;
    if (outer_ == items_.end) return false;
    first = outer_++;
    count = 1;
    return true;
  }

 private:
  // For how many periods both roundings of this item's start move by the step.
  ASCOPS_SHARED int64_t Steady(int64_t item) const {
    const int64_t drift = period_ * shares_.total - step_ * shares_.count;
    const int64_t rest = item * shares_.total % shares_.count;
    if (drift == 0) return INT64_MAX;
    if (rest == 0) return 1;
    return drift > 0 ? CeilDiv(shares_.count - rest, drift) : CeilDiv(rest, -drift);
  }

  Shares shares_;
  Range items_;
  Range inner_;
  int64_t period_;
  int64_t step_;
  int64_t outer_;
  int64_t start_;
  int64_t next_;
};

struct AdaptiveMap {
  int64_t src_size;
  int64_t dst_size;
  int32_t period;  // For AlikeItems.
  bool gradient;

  static constexpr bool kHasBins = false;
  ASCOPS_SHARED static AdaptiveMap Identity(int64_t size) { return {size, size, 1, false}; }
  ASCOPS_SHARED bool IsIdentity() const { return src_size == dst_size; }
  ASCOPS_SHARED int64_t MostSources(int64_t outputs) const {
    if (IsIdentity()) return Min(outputs, src_size);
    return Min(src_size,
               CeilDiv(outputs * src_size, dst_size) + (src_size % dst_size != 0 ? 1 : 0));
  }
  ASCOPS_SHARED int64_t MostTerms() const { return MostSources(1) + 1; }
  ASCOPS_SHARED bool Accumulates() const { return gradient; }

  ASCOPS_SHARED Range Sources(Range dst) const {
    return IsIdentity() ? dst : Shares{dst_size, src_size}.Covered(dst);
  }
  ASCOPS_SHARED int64_t NextSource(Range /*dst*/, int64_t from) const { return from; }
  ASCOPS_SHARED bool Copies(Range /*dst*/, Range /*src*/) const { return false; }
  ASCOPS_SHARED Pattern PatternOf(Range dst, Range src) const {
    // One window's sum depends only on its size, and the chunk's.
    if (dst.size() == 1 && !gradient) return Pattern::Anywhere(Sources(dst), src);
    // Sizes with a common factor repeat, from each edge that outputs and sources share.
    const bool repeats =
        dst.begin * src_size == src.begin * dst_size && dst.end * src_size == src.end * dst_size;
    return repeats ? Pattern::Anywhere(dst, src) : Pattern::OnlyHere(dst, src);
  }

  // Pieces follow the outputs, except in a gradient whose windows are wide: there each window
  // writes the cells that no earlier one covers.
  ASCOPS_SHARED bool FollowsSources() const { return gradient && src_size < dst_size; }
  ASCOPS_SHARED Shares Items() const {
    return FollowsSources() ? Shares{src_size, dst_size} : Shares{dst_size, src_size};
  }

  class Cursor {
   public:
    ASCOPS_SHARED Cursor(const AdaptiveMap& map, Range dst, Range src)
        : map_(map),
          shares_(map.Items()),
          dst_(dst),
          src_(src),
          items_(shares_, map.period, map.FollowsSources() ? src : dst,
                 map.FollowsSources() ? dst : src),
          stage_(map.FollowsSources() ? kZerosBefore : kWrites) {}

    ASCOPS_SHARED bool Next(Piece& piece) {
      if (stage_ < kWrites) {  // Cells whose first window is in another chunk.
        const Range reached = Range{shares_.Ceil(src_.begin), shares_.Ceil(src_.end)}.Within(dst_);
        const Range zeros = stage_++ == kZerosBefore ? Range{dst_.begin, reached.begin}
                                                     : Range{reached.end, dst_.end};
        piece = Piece::Sums(zeros.begin - dst_.begin, 0, zeros.size(), 0);
        return true;
      }
      int64_t item = 0;
      int64_t count = 0;
      while (!items_.Next(item, count)) {
        if (!map_.gradient || stage_ == (map_.FollowsSources() ? kAddsBefore : kAddsAfter))
          return false;
        ++stage_;
        items_.Restart();
      }
      const bool exists = map_.FollowsSources() ? OfWindow(item, piece) : OfOutput(item, piece);
      piece.count = exists ? count : 0;
      piece.dst_step = map_.FollowsSources() ? items_.step() : items_.period();
      piece.src_step = map_.FollowsSources() ? items_.period() : items_.step();
      piece.accumulate = stage_ != kWrites;
      return true;
    }

   private:
    enum : uint8_t { kZerosBefore, kZerosAfter, kWrites, kAddsBefore, kAddsAfter };

    // The positions that an item shares with the one before or after it, if any.
    ASCOPS_SHARED Range Shared(int64_t item) const {
      const int64_t edge = stage_ == kAddsAfter ? item + 1 : item;
      return shares_.Covered({edge, edge});
    }

    ASCOPS_SHARED bool OfWindow(int64_t window, Piece& piece) const {
      const Range all = shares_.Covered({window, window + 1});
      const Range cells =
          (stage_ == kWrites ? Range{shares_.Ceil(window), all.end} : Shared(window)).Within(dst_);
      piece = Piece::Sums(cells.begin - dst_.begin, window - src_.begin, 1, 1);
      piece.width = cells.size();
      piece.divisor = all.size();
      return !cells.empty();
    }

    // In a gradient with more windows than cells, each window has one cell, or two if it is shared.
    ASCOPS_SHARED bool OfOutput(int64_t output, Piece& piece) const {
      const Range one = {output, output + 1};
      Range all = map_.gradient ? shares_.Owned(one) : shares_.Covered(one);
      if (stage_ != kWrites) all = Shared(output);
      const Range taken = all.Within(src_);
      piece = Piece::Sums(output - dst_.begin, taken.begin - src_.begin, 1, taken.size());
      piece.divisor = map_.gradient ? (stage_ == kWrites ? 1 : 2) : all.size();
      return stage_ == kWrites || !taken.empty();
    }

    const AdaptiveMap& map_;
    Shares shares_;
    Range dst_;
    Range src_;
    AlikeItems items_;
    uint8_t stage_;
  };
};

}  // namespace ascops
