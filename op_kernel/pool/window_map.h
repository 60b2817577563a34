// Average pooling as a fold: along each axis, an output is the sum of one window's cells. A
// window's divisor is a product over the axes, so each axis divides by its own factor.
#pragma once

#include "op_kernel/common/windows.h"
#include "op_kernel/fold/tiling.h"

namespace ascops {

struct WindowMap {
  int64_t src_size;
  int64_t dst_size;
  AveragedWindows windows;

  static constexpr bool kHasBins = false;
  ASCOPS_SHARED static WindowMap Identity(int64_t size) {
    return {size, size, AveragedWindows::OfOneCell(size)};
  }
  ASCOPS_SHARED bool IsIdentity() const { return windows.OnlyCopy(src_size, dst_size); }
  ASCOPS_SHARED int64_t MostSources(int64_t outputs) const {
    if (outputs >= dst_size) return src_size;
    return Min(src_size, (outputs - 1) * windows.at.stride + windows.at.span);
  }
  ASCOPS_SHARED int64_t MostTerms() const { return windows.at.span + 1; }
  ASCOPS_SHARED bool Accumulates() const { return false; }

  // A whole axis takes even the cells after the last window, so that its rows can adjoin.
  ASCOPS_SHARED Range Sources(Range dst) const {
    return dst.size() == dst_size ? Range{0, src_size} : Hull(dst).Within({0, src_size});
  }
  ASCOPS_SHARED int64_t NextSource(Range /*dst*/, int64_t from) const { return from; }
  ASCOPS_SHARED bool Copies(Range /*dst*/, Range /*src*/) const { return false; }
  ASCOPS_SHARED Pattern PatternOf(Range dst, Range src) const {
    const Range hull = Hull(dst);
    if (src.begin == hull.begin && src.end == hull.end) return Pattern::Anywhere(dst, src);
    return dst.size() == 1 && src.end <= hull.end ? Pattern::AnyChunk(dst, src)
                                                  : Pattern::OnlyHere(dst, src);
  }

  // The windows that lie wholly in the chunk are one piece, and so are those that miss it on either
  // side. Each of the others has its own number of cells.
  class Cursor {
   public:
    ASCOPS_SHARED Cursor(const WindowMap& map, Range dst, Range src)
        : windows_(map.windows),
          dst_(dst),
          src_(src),
          met_(windows_.at.Over(src).Within(dst)),
          whole_(windows_.at.Inside(src).Within(met_)),
          window_(dst.begin) {}

    ASCOPS_SHARED bool Next(Piece& piece) {
      if (window_ == dst_.end) return false;
      piece = Piece::Sums(window_ - dst_.begin, 0, 1, 0);
      if (window_ < met_.begin || window_ >= met_.end) {
        piece.count = (window_ < met_.begin ? met_.begin : dst_.end) - window_;
      } else {
        const Range cells = windows_.at.Cells(window_).Within(src_);
        if (window_ == whole_.begin) piece.count = Max<int64_t>(whole_.size(), 1);
        piece.src = cells.begin - src_.begin;
        piece.src_step = windows_.at.stride;
        piece.taps = cells.size();
        piece.divisor = windows_.Divisor(window_);
      }
      window_ += piece.count;
      return true;
    }

   private:
    const AveragedWindows& windows_;
    Range dst_;
    Range src_;
    Range met_;
    Range whole_;
    int64_t window_;
  };

 private:
  ASCOPS_SHARED Range Hull(Range dst) const {
    return {windows.at.Cells(dst.begin).begin, windows.at.Cells(dst.end - 1).end};
  }
};

}  // namespace ascops
