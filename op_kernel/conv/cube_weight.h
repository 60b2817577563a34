// The weight gradient on the cube unit: a chunk's weights are the sum, over the patches, of the
// transposed im2col of a box times the patch. One read of the two serves all the chunk's taps.
#pragma once

#include "op_kernel/conv/cube_jobs.h"

namespace ascops {

template <typename T>
class CubeWeightKernel : CubeJobs<T> {
 public:
  __aicore__ inline CubeWeightKernel(AscendC::TPipe& pipe, GM_ADDR src, GM_ADDR dst,
                                     GM_ADDR weights, GM_ADDR /*bias*/, const CubeTiling& tiling)
      : CubeJobs<T>(pipe, src, dst, weights, tiling) {}

  __aicore__ inline void Run(int64_t block, int64_t blocks) {
    this->EnterPhase(0);
    const Range tiles = ShareOf(this->Slices() * this->chunks_, block, blocks);
    part_patches_ = CeilDiv(this->patches_, tiling_.parts);
    this->RunTiles(*this, tiles, part_patches_);
    product_.Release();
  }

 private:
  using Base = CubeJobs<T>;
  friend Base;
  using Base::kStrip;
  using Base::product_;
  using Base::shape_;
  using Base::tiling_;
  using Tensor = AscendC::LocalTensor<T>;

  __aicore__ inline bool Describe(CubeJob& job, int64_t tile) const {
    if (job.place == 0) {
      this->SetChunk(job, TakeDigit(tile, this->chunks_));
      this->SetSlice(job, tile);
    }
    const int64_t patch = job.part * part_patches_ + job.place;
    this->SetPatch(job, patch);
    return patch < this->patches_;
  }

  __aicore__ inline static void Prepare(const CubeJob& /*job*/) {}

  // The rows between its planes become zeros.
  __aicore__ inline Box PatchOf(const CubeJob& job) const {
    const ImageStrides& strides = shape_.dst;
    Box box;
    for (uint32_t i = 0; i < 3; ++i) {
      const auto length = static_cast<uint32_t>(job.patch[i].size());
      box.sides[i] = {length, 0, length, job.patch[i].begin * strides.cell[i], strides.cell[i]};
    }
    box.plane_rows = tiling_.plane_rows;
    box.channels = static_cast<uint32_t>(job.slice.size());
    box.offset =
        job.image * strides.image + job.group * strides.group + job.slice.begin * strides.channel;
    return box;
  }

  __aicore__ inline void Fetch(const CubeJob& job, const Tensor& second) const {
    if (job.box.empty()) return;
    const Box patch = PatchOf(job);
    Base::CopyBox(this->Operand(second, patch, tiling_.dst_order).matrix, this->other_, patch,
                  tiling_.dst_order, shape_.dst.channel);
  }

  __aicore__ inline void Multiply(const CubeJob& job, const Tensor& buffer, bool last) {
    if (job.place == 0) product_.Begin(Base::Terms(job), static_cast<uint32_t>(job.slice.size()));
    if (!job.box.empty()) {
      Im2col image;
      product_.Add(this->SourceOperand(job, buffer, image),
                   this->Operand(this->Second(buffer), PatchOf(job), tiling_.dst_order),
                   this->Pixels(job));
    }
    if (!last) return;
    product_.Finish();
    Store(job);
    product_.End();
  }

  // The rows of the sums follow im2col's order: the taps take turns, a strip of channels at a time.
  __aicore__ inline void Store(const CubeJob& job) {
    const int64_t pitch = shape_.weights.src_channel;
    const auto channels = static_cast<uint32_t>(job.channels.size());
    const uint32_t at_once = Base::Terms(job) == channels ? channels : kStrip;
    const auto columns = static_cast<uint32_t>(job.taps[2].size());
    StoredSums part = {0,       0,       static_cast<uint32_t>(job.slice.size()),          0, pitch,
                       columns, at_once, this->slides_[2].tap_step * shape_.weights.tap[2]};
    for (uint32_t done = 0; done < channels; done += at_once) {
      const int64_t origin = job.part * shape_.part_stride + done * pitch + job.slice.begin;
      part.rows = Min(channels - done, at_once);
      for (int64_t row = job.taps[1].begin; row < job.taps[1].end; ++row) {
        part.offset = origin + this->WeightOffset(job, row);
        product_.Store(this->result_, shape_.result_dtype, part);
        part.first_row += columns * at_once;
      }
    }
  }

  int64_t part_patches_ = 0;
};

}  // namespace ascops
