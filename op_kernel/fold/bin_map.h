// Sums, means and copies as a fold: every axis is cut into bins, and each bin is summed.
#pragma once

#include "op_kernel/fold/tiling.h"

namespace ascops {

// A kept axis has bins of one. A reduced axis is one bin, or one for each group of cores when the
// reduction is split; its tiles are one output long. A bin past the last source sums to zero.
struct BinMap {
  int64_t src_size;
  int64_t dst_size;
  int64_t bin;

  static constexpr bool kHasBins = true;
  ASCOPS_SHARED static BinMap Identity(int64_t size) { return {size, size, 1}; }
  ASCOPS_SHARED bool IsIdentity() const { return src_size == dst_size; }
  ASCOPS_SHARED int64_t MostSources(int64_t outputs) const { return Min(src_size, outputs * bin); }
  ASCOPS_SHARED int64_t MostTerms() const { return bin; }
  ASCOPS_SHARED bool Accumulates() const { return false; }

  ASCOPS_SHARED Range Sources(Range dst) const {
    return Range{dst.begin * bin, dst.end * bin}.Within({0, src_size});
  }
  ASCOPS_SHARED int64_t NextSource(Range /*dst*/, int64_t from) const { return from; }
  ASCOPS_SHARED Pattern PatternOf(Range dst, Range src) const {
    return Pattern::Anywhere(dst, src);
  }
  ASCOPS_SHARED bool Copies(Range dst, Range src) const { return src.size() == dst.size(); }

  class Cursor {
   public:
    ASCOPS_SHARED Cursor(const BinMap& /*map*/, Range dst, Range src)
        : outputs_(dst.size()), taps_(dst.size() == 1 ? src.size() : 1) {}

    ASCOPS_SHARED bool Next(Piece& piece) {
      piece = Piece::Sums(0, 0, outputs_, taps_);
      outputs_ = 0;
      return piece.count > 0;
    }

   private:
    int64_t outputs_;
    int64_t taps_;
  };
};

}  // namespace ascops
