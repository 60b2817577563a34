// The max-pool gradient on A2, which has no Scatter. A chunk of windows stays in the UB while one
// of three methods sums each piece of the tile.
#pragma once

#include "op_kernel/pool/max_pool_grad_cells.h"
#include "op_kernel/pool/max_pool_grad_lines.h"
#include "op_kernel/pool/max_pool_grad_scalar.h"

namespace ascops::maxpool {

class MaxPoolGradKernel {
 public:
  using Tiling = MemBaseGradTiling;

  __aicore__ inline MaxPoolGradKernel(AscendC::TPipe& pipe, GM_ADDR out, GM_ADDR grads,
                                      GM_ADDR indices, const Tiling& tiling)
      : pipe_(pipe),
        tiling_(tiling),
        walk_(tiling.tiles, OwnTiles(tiling.tiles)),
        grad_input_(pipe, grads, tiling.grads, 1),
        index_input_(pipe, indices, tiling.indices, 1),
        output_(pipe, out, tiling.out, tiling.out_buffers),
        buffers_(pipe, tiling) {}

  __aicore__ inline void Run() {
    Load();
    if (tiling_.method == Tiling::Method::kCells) RunWith<CellCompare>();
    if (tiling_.method == Tiling::Method::kLines) RunWith<LineCompare>();
    if (tiling_.method == Tiling::Method::kScalar) RunWith<ScalarScatter>();
  }

 private:
  template <typename Method>
  __aicore__ inline void RunWith() {
    Method method(pipe_, tiling_, buffers_);
    for (bool more = true; more;) {
      const Step step = walk_.step();
      more = walk_.Next();
      if (step.moved && !step.chunk.empty()) method.UpdateTables(step);
      grad_input_.TakeInto(buffers_.grads, buffers_.scratch);
      index_input_.TakeInto(buffers_.indices, buffers_.scratch);
      if (more) Load();
      Box piece = step.tile;
      for (uint32_t depth = 0; depth < step.tile.size[kDepth]; depth += tiling_.piece[kDepth]) {
        Cut(piece, step.tile, kDepth, depth);
        for (uint32_t row = 0; row < step.tile.size[kHeight]; row += tiling_.piece[kHeight]) {
          Cut(piece, step.tile, kHeight, row);
          if (step.chunk.empty() || (step.first && Method::kAddsToSums))
            Zero(AsTile(buffers_.sums), tiling_.SumWords());
          if (!step.chunk.empty()) method.Sum(piece, step.chunk);
          if (step.last) output_.Store(output_.From(buffers_.sums, buffers_.scratch, piece), piece);
        }
      }
    }
  }

  __aicore__ inline void Load() {
    grad_input_.Load(walk_.step().chunk);
    index_input_.Load(walk_.step().chunk);
  }
  ASCOPS_INLINE __aicore__ void Cut(Box& piece, const Box& tile, uint32_t axis,
                                    uint32_t from) const {
    piece.begin[axis] = tile.begin[axis] + from;
    piece.size[axis] = Min(tiling_.piece[axis], tile.size[axis] - from);
  }

  AscendC::TPipe& pipe_;
  const Tiling& tiling_;
  StepWalk<false> walk_;
  BoxInput grad_input_, index_input_;
  BoxOutput output_;
  GradBuffers buffers_;
};

}  // namespace ascops::maxpool
