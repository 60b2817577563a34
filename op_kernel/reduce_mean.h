// Mean as a fold: every axis is cut into bins that are summed, and the kernel divides at the end.
#pragma once

#include "op_kernel/fold_tiling.h"

namespace ascops {

// A kept axis has bins of one. A reduced axis is one bin, or one for each group of cores when the
// reduction is split; its tiles are one output long. A bin past the last source sums to zero.
struct BinMap {
  int64_t src_size;
  int64_t dst_size;
  int64_t bin;

  ASCOPS_SHARED Range Sources(Range dst) const {
    return Range{dst.begin * bin, dst.end * bin}.Within({0, src_size});
  }
  ASCOPS_SHARED int64_t NextSource(Range /*dst*/, int64_t from) const { return from; }
  ASCOPS_SHARED bool Copies(Range dst, Range src) const { return src.size() == dst.size(); }

  class Cursor {
   public:
    ASCOPS_SHARED Cursor(const BinMap& /*map*/, Range dst, Range src)
        : outputs_(dst.size()), taps_(dst.size() == 1 ? src.size() : 1) {}

    ASCOPS_SHARED bool Next(Piece& piece) {
      piece = {0, 0, outputs_, taps_};
      outputs_ = 0;
      return piece.count > 0;
    }

   private:
    int64_t outputs_;
    int64_t taps_;
  };
};

using ReduceMeanTiling = FoldTiling<BinMap>;

}  // namespace ascops
