// The forward pass and the input gradient on the cube unit: a patch is the sum, over the chunks, of
// the im2col of a box times the chunk's weights.
#pragma once

#include "op_kernel/conv/cube_jobs.h"

namespace ascops {

template <typename T>
class CubeImageKernel : CubeJobs<T> {
 public:
  __aicore__ inline CubeImageKernel(AscendC::TPipe& pipe, GM_ADDR src, GM_ADDR weights, GM_ADDR dst,
                                    GM_ADDR bias, const CubeTiling& tiling)
      : CubeJobs<T>(pipe, src, weights, dst, tiling), kept_(pipe, tiling.kept_bytes) {
    bias_.SetGlobalBuffer((__gm__ T*)bias);
  }

  // Phases differ in work, so every core takes a share of each.
  __aicore__ inline void Run(int64_t own_block, int64_t blocks) {
    int64_t phases = 1;
    for (const ConvAxis& axis : shape_.axes) phases *= axis.Phases(shape_.to_cells);
    for (int64_t phase = 0; phase < phases; ++phase) {
      this->EnterPhase(phase);
      part_chunks_ = Max<int64_t>(CeilDiv(chunks_, tiling_.parts), 1);
      phase_origin_ = 0;
      for (uint32_t i = 0; i < 3; ++i) {
        phase_origin_ += slides_[i].dst_first * shape_.dst.cell[i];
        steps_[i] = (slides_[i].count > 1 ? slides_[i].dst_step : 1) * shape_.dst.cell[i];
      }
      stale_ = true;
      const int64_t block = (own_block + phase) % blocks;
      this->RunTiles(*this, ShareOf(this->Slices() * patches_, block, blocks), part_chunks_);
    }
    kept_.Release();
    product_.Release();
  }

 private:
  using Base = CubeJobs<T>;
  friend Base;
  using Base::chunks_;
  using Base::kStrip;
  using Base::other_;
  using Base::patches_;
  using Base::product_;
  using Base::shape_;
  using Base::slides_;
  using Base::tiling_;
  using Tensor = AscendC::LocalTensor<T>;

  // Patches change fastest, so that the weights can stay.
  __aicore__ inline bool Describe(CubeJob& job, int64_t tile) {
    if (job.place == 0) {
      const int64_t patch = TakeDigit(tile, patches_);
      this->SetPatch(job, patch);
      if (patch == 0) stale_ = true;
      if (stale_) this->SetSlice(job, tile);
    }
    const int64_t chunk = job.part * part_chunks_ + job.place;
    if (chunk < chunks_ && (stale_ || part_chunks_ > 1)) this->SetChunk(job, chunk);
    return chunk < chunks_;
  }

  __aicore__ inline void Prepare(const CubeJob& first) {
    if (!stale_) return;
    stale_ = false;
    if (tiling_.kept_bytes == 0) return;
    const Tensor kept = kept_.Replace();
    CubeJob job = first;
    const int64_t chunk = job.part * part_chunks_;
    for (job.place = 0; job.place < Min(part_chunks_, chunks_ - chunk); ++job.place) {
      this->SetChunk(job, chunk + job.place);
      for (uint32_t done = 0; done < job.slice.size(); done += tiling_.Channels())
        CopyWeights(job, kept, done);
    }
    CopyBias(job, kept);
    kept_.Ready();
  }

  __aicore__ inline void Fetch(const CubeJob& job, const Tensor& second) const {
    if (tiling_.kept_bytes > 0) return;
    if (!job.box.empty()) CopyWeights(job, second, 0);
    if (job.place + 1 == part_chunks_) CopyBias(job, second);
  }

  // A tile of several jobs is a single product.
  __aicore__ inline void Multiply(const CubeJob& job, const Tensor& buffer, bool last) {
    const Tensor weights = tiling_.kept_bytes > 0 ? kept_.held() : this->Second(buffer);
    Im2col image;
    CubeOperand<T> source = this->SourceOperand(job, buffer, image);
    const bool empty = job.box.empty();
    const uint32_t terms = Base::Terms(job);
    const int64_t origin = last ? Origin(job) : 0;
    const uint32_t all_pixels = this->Pixels(job);
    for (; source.first < all_pixels; source.first += tiling_.Pixels()) {
      const uint32_t pixels = Min(all_pixels - source.first, tiling_.Pixels());
      for (uint32_t done = 0; done < job.slice.size(); done += tiling_.Channels()) {
        const uint32_t channels = ChannelsFrom(job, done);
        if (job.place == 0) {
          tiling_.PixelsAlongN() ? product_.Begin(channels, pixels)
                                 : product_.Begin(pixels, channels);
        }
        if (!empty) Add(source, Weights(job, weights, done), terms);
        if (!last) continue;
        if (shape_.has_bias && job.part == 0)
          Add(product_.Ones(), {{weights, kFractalRows}, true, done}, 1);
        product_.Finish();
        Store(job, origin + done * shape_.dst.channel, source.first, pixels, channels);
        product_.End();
      }
    }
  }

  __aicore__ inline void Add(const CubeOperand<T>& pixels, const CubeOperand<T>& channels,
                             uint32_t terms) {
    const bool swap = tiling_.PixelsAlongN();
    product_.Add(swap ? channels : pixels, swap ? pixels : channels, terms);
  }

  // Where the patch's first pixel goes.
  __aicore__ inline int64_t Origin(const CubeJob& job) const {
    const ImageStrides& strides = shape_.dst;
    return phase_origin_ + job.part * shape_.part_stride + job.image * strides.image +
           job.group * strides.group + job.slice.begin * strides.channel +
           job.patch[0].begin * steps_[0] + job.patch[1].begin * steps_[1] +
           job.patch[2].begin * steps_[2];
  }

  // One Fixpipe for each stretch of pixels that are evenly spaced in GM: a row, or a whole plane.
  __aicore__ inline void Store(const CubeJob& job, int64_t origin, uint32_t first, uint32_t count,
                               uint32_t channels) {
    if (tiling_.PixelsAlongN()) {
      return product_.Store(this->result_, shape_.result_dtype,
                            {0, channels, count, origin + first, shape_.dst.channel});
    }
    const auto width = static_cast<uint32_t>(job.patch[2].size());
    const auto plane_pixels = static_cast<uint32_t>(job.patch[1].size()) * width;
    const uint32_t plane_pitch = tiling_.plane_rows * width;
    const uint32_t stretch = steps_[1] == width * steps_[2] ? plane_pixels : width;
    for (uint32_t done = 0; done < count;) {
      const uint32_t place = (first + done) % plane_pitch;
      if (place >= plane_pixels) {
        done += plane_pitch - place;
        continue;
      }
      const uint32_t rows = Min(stretch - place % stretch, count - done);
      const uint32_t stretches =
          rows < stretch ? 1 : Min(plane_pixels - place, count - done) / stretch;
      const int64_t offset = origin + (first + done) / plane_pitch * steps_[0] +
                             place / width * steps_[1] + place % width * steps_[2];
      product_.Store(this->result_, shape_.result_dtype,
                     {done, rows, channels, offset, steps_[2], stretches, rows, steps_[1]});
      done += stretches * rows;
    }
  }

  __aicore__ inline uint32_t ChannelsFrom(const CubeJob& job, uint32_t done) const {
    return Min(static_cast<uint32_t>(job.slice.size()) - done, tiling_.Channels());
  }

  // After the bias come the weights of each product, chunk by chunk. They keep whichever of their
  // two channel axes is contiguous along their rows.
  __aicore__ inline CubeOperand<T> Weights(const CubeJob& job, const Tensor& all,
                                           uint32_t done) const {
    const auto block = static_cast<uint32_t>(
        tiling_.kept_bytes > 0 ? done / tiling_.Channels() * part_chunks_ + job.place : 0);
    const bool transposed = shape_.weights.src_channel != 1;
    const uint32_t rows = transposed ? Base::Terms(job) : ChannelsFrom(job, done);
    return {{all[(tiling_.BiasBytes() + block * tiling_.block_bytes) / sizeof(T)],
             RoundUp(rows, kFractalRows)},
            transposed};
  }

  // The terms must follow im2col's order, so the taps take turns, a strip of channels at a time.
  __aicore__ inline void CopyWeights(const CubeJob& job, const Tensor& all, uint32_t done) const {
    const CubeOperand<T> weights = Weights(job, all, done);
    const L1Matrix<T>& to = weights.matrix;
    const WeightStrides& strides = shape_.weights;
    const auto taps = static_cast<uint32_t>(job.taps[1].size() * job.taps[2].size());
    const auto sources = static_cast<uint32_t>(job.channels.size());
    const uint32_t channels = ChannelsFrom(job, done);
    const uint32_t strips = taps > 1 ? sources / kStrip : 0;
    const uint32_t rest = sources - strips * kStrip;
    if (weights.transposed && taps > 1 && rest > 0) {
      to.From(strips * taps * kStrip).Fill(taps * kStrip, channels);
      AscendC::PipeBarrier<PIPE_MTE2>();
    }
    const int64_t column_step = slides_[2].tap_step * strides.tap[2];
    const int64_t strip_step = kStrip * strides.src_channel;
    uint32_t term = 0;
    for (int64_t row = job.taps[1].begin; row < job.taps[1].end; ++row) {
      int64_t from = this->WeightOffset(job, row) + (job.slice.begin + done) * strides.dst_channel;
      for (int64_t i = job.taps[2].size(); i > 0; --i, from += column_step, term += kStrip) {
        if (!weights.transposed) {
          const L1Matrix<T> spaced = {to.From(0, term).tensor, taps * to.rows};
          spaced.Copy(other_[from], channels, sources, strides.dst_channel);
          continue;
        }
        if (strips > 0) {
          to.From(term).Copy(other_[from], kStrip, channels, strides.src_channel,
                             {strips, strip_step, taps * kStrip});
        }
        if (rest > 0) {
          to.From(strips * taps * kStrip + term)
              .Copy(other_[from + strips * strip_step], rest, channels, strides.src_channel);
        }
      }
    }
  }

  __aicore__ inline void CopyBias(const CubeJob& job, const Tensor& all) const {
    if (!shape_.has_bias) return;
    L1Matrix<T>{all, kFractalRows}.Copy(bias_[job.group * shape_.dst_channels + job.slice.begin], 1,
                                        static_cast<uint32_t>(job.slice.size()), 1);
  }

  L1Buffer<T> kept_;
  AscendC::GlobalTensor<T> bias_;
  // Of the current phase.
  int64_t part_chunks_ = 0;
  int64_t phase_origin_ = 0;
  int64_t steps_[3] = {};  // Between its positions in `dst`.
  bool stale_ = true;      // The next job begins a slice.
};

}  // namespace ascops
