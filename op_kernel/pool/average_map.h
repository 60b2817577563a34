// The gradient of average pooling as a fold: along each axis, an output takes the windows that
// cover it. A window's divisor is a product over the axes, so each axis divides by its own factor.
#pragma once

#include "op_kernel/common/windows.h"
#include "op_kernel/fold/tiling.h"

namespace ascops {

struct AverageMap {
  int64_t src_size;
  int64_t dst_size;
  AveragedWindows windows;

  static constexpr bool kHasBins = false;
  ASCOPS_SHARED static AverageMap Identity(int64_t size) {
    return {size, size, AveragedWindows::OfOneCell(size)};
  }
  ASCOPS_SHARED bool IsIdentity() const { return windows.OnlyCopy(src_size, dst_size); }
  ASCOPS_SHARED int64_t MostSources(int64_t outputs) const {
    return Min(src_size, windows.at.MostOver(outputs));
  }
  ASCOPS_SHARED int64_t MostTerms() const { return MostSources(1) + 1; }
  ASCOPS_SHARED bool Accumulates() const { return Overlaps() && Uncut().size() < src_size; }

  ASCOPS_SHARED Range Sources(Range dst) const {
    return windows.at.Over(dst).Within({0, src_size});
  }
  ASCOPS_SHARED int64_t NextSource(Range /*dst*/, int64_t from) const { return from; }

  // The windows that share the commonest divisor.
  ASCOPS_SHARED Range Uncut() const {
    const Range all = {0, src_size};
    return windows.divisor != 0 ? all : windows.at.Inside(windows.counted).Within(all);
  }

  ASCOPS_SHARED bool Overlaps() const {
    return windows.at.span > windows.at.stride && src_size > 1;
  }

  ASCOPS_SHARED bool Copies(Range /*dst*/, Range /*src*/) const { return false; }

  ASCOPS_SHARED Pattern PatternOf(Range dst, Range src) const {
    const Range all = windows.at.Over(dst);
    const bool inner = dst.begin % windows.at.stride == 0 && src.size() == all.size() &&
                       all.Within(Uncut()).size() == all.size();
    return inner ? Pattern::Anywhere(dst, src) : Pattern::OnlyHere(dst, src);
  }

  // Outputs change their windows only where one starts or ends, so they come in groups. Away from
  // the edges the groups recur with the stride, and one piece covers every recurrence. Where
  // windows overlap, those with an odd divisor are added afterwards, one by one.
  class Cursor {
   public:
    ASCOPS_SHARED Cursor(const AverageMap& map, Range dst, Range src)
        : map_(map),
          cells_(dst.Shifted(map.windows.at.pad_front)),
          src_(src),
          uncut_(map.Uncut().Within(src)),
          summed_(map.Overlaps() ? uncut_ : src),
          cell_(cells_.begin),
          odd_window_(src.begin) {}

    ASCOPS_SHARED bool Next(Piece& piece) {
      if (cell_ < cells_.end) {
        piece = NextGroup();
        return true;
      }
      if (odd_window_ == summed_.begin) odd_window_ = summed_.end;
      if (odd_window_ == src_.end) return false;
      const int64_t window = odd_window_++;
      const Range cells =
          map_.windows.at.Cells(window).Shifted(map_.windows.at.pad_front).Within(cells_);
      piece = Piece::Added(cells.begin - cells_.begin, window - src_.begin, cells.size(),
                           /*src_step=*/0);
      piece.divisor = map_.windows.Divisor(window);
      return true;
    }

   private:
    ASCOPS_SHARED Piece NextGroup() {
      const int64_t stride = map_.windows.at.stride;
      if (periods_ == 1 && cell_ - map_.windows.at.span + stride >= uncut_.begin * stride) {
        periods_ = Max<int64_t>((Min(uncut_.end * stride, cells_.end) - cell_) / stride, 1);
        period_end_ = cell_ + stride;
      }
      const int64_t started = cell_ / stride + 1;
      const Range windows =
          Range{FloorDiv(cell_ - map_.windows.at.span, stride) + 1, started}.Within(summed_);
      int64_t end = periods_ > 1 ? period_end_ : cells_.end;
      if (started < summed_.end) end = Min(end, Max(started, summed_.begin) * stride);
      if (!windows.empty()) end = Min(end, windows.begin * stride + map_.windows.at.span);
      Piece piece = Piece::Sums(cell_ - cells_.begin, 0, periods_, windows.size());
      piece.dst_step = stride;
      piece.width = end - cell_;
      if (!windows.empty()) {
        piece.src = windows.begin - src_.begin;
        piece.divisor = map_.windows.Divisor(windows.begin);
      }
      cell_ = end;
      if (periods_ > 1 && cell_ == period_end_) {
        cell_ += (periods_ - 1) * stride;
        periods_ = 1;
      }
      return piece;
    }

    const AverageMap& map_;
    Range cells_;  // The tile's outputs, counted from the start of the padding.
    Range src_;
    Range uncut_;
    Range summed_;
    int64_t cell_;
    int64_t odd_window_;
    int64_t periods_ = 1;
    int64_t period_end_ = 0;
  };
};

}  // namespace ascops
