// What the two cube kernels share: numbering the jobs, and bringing each one's box into L1 while
// the one before it is multiplied.
#pragma once

#include "op_kernel/conv/cube_tiling.h"
#include "op_kernel/tile/cube.h"

namespace ascops {

// One axis of a box.
struct BoxSide {
  uint32_t length;
  uint32_t begin;  // What lies outside begin and end is padding.
  uint32_t end;
  int64_t offset;  // Of `begin` in GM, and the distance to the next.
  int64_t pitch;
};

struct Box {
  BoxSide sides[3];
  uint32_t plane_rows;
  uint32_t channels;
  int64_t offset;  // Of its image, group and first channel.

  __aicore__ inline uint32_t Height() const {
    return (sides[0].length - 1) * plane_rows + sides[1].length;
  }
  __aicore__ inline uint32_t Present(uint32_t side) const {
    return sides[side].end - sides[side].begin;
  }
  __aicore__ inline bool empty() const { return Present(0) * Present(1) * Present(2) == 0; }
};

// A tile is one set of sums. The jobs that add to it follow one another.
struct CubeJob {
  int64_t group;
  int64_t part;
  Range slice;
  int64_t image;
  Range patch[3];
  int64_t chunk;  // Its number, and what it holds.
  Range channels;
  Range taps[3];
  int64_t place;  // Among its tile's jobs.
  Box box;
};

template <typename T>
class CubeJobs {
 protected:
  static constexpr uint32_t kStrip = L1Matrix<T>::kStrip;

  __aicore__ inline CubeJobs(AscendC::TPipe& pipe, GM_ADDR src, GM_ADDR other, GM_ADDR result,
                             const CubeTiling& tiling)
      : tiling_(tiling), shape_(tiling.shape), product_(pipe, tiling.tile), result_(result) {
    pipe.InitBuffer(queue_, 2, tiling.JobBytes());
    src_.SetGlobalBuffer((__gm__ T*)src);
    other_.SetGlobalBuffer((__gm__ T*)other);
  }

  __aicore__ inline void EnterPhase(int64_t number) {
    patches_ = shape_.images;
    chunks_ = CeilDiv<int64_t>(shape_.src_channels, tiling_.chunk_channels);
    for (uint32_t i = 3; i-- > 0;) {
      const ConvAxis& axis = shape_.axes[i];
      slides_[i] = axis.SlideOf(shape_.to_cells, TakeDigit(number, axis.Phases(shape_.to_cells)));
      patches_ *= CeilDiv<int64_t>(slides_[i].count, tiling_.cuts[i].patch);
      chunks_ *= CeilDiv<int64_t>(slides_[i].taps, tiling_.cuts[i].taps);
    }
  }

  __aicore__ inline int64_t Slices() const {
    return shape_.groups * tiling_.parts * CeilDiv<int64_t>(shape_.dst_channels, tiling_.slice);
  }
  __aicore__ inline void SetSlice(CubeJob& job, int64_t number) const {
    job.slice = TakePiece(number, shape_.dst_channels, tiling_.slice);
    job.part = TakeDigit(number, tiling_.parts);
    job.group = number;
  }
  __aicore__ inline void SetPatch(CubeJob& job, int64_t number) const {
    for (uint32_t i = 3; i-- > 0;)
      job.patch[i] = TakePiece(number, slides_[i].count, tiling_.cuts[i].patch);
    job.image = number;
  }
  __aicore__ inline void SetChunk(CubeJob& job, int64_t number) const {
    job.chunk = number;
    job.channels = TakePiece(number, shape_.src_channels, tiling_.chunk_channels);
    for (uint32_t i = 3; i-- > 0;)
      job.taps[i] = TakePiece(number, slides_[i].taps, tiling_.cuts[i].taps);
  }

  // The kernel's Describe sets up a job, given the one before it, and says if there is work in it.
  // Prepare comes before its product and all later copies, and Fetch copies its second operand.
  template <typename Kernel>
  __aicore__ inline void RunTiles(Kernel& kernel, Range tiles, int64_t jobs_per_tile) {
    if (tiles.empty()) return;
    CubeJob next{};
    for (auto& axis : boxed_) axis.patch = -1;
    Start(kernel, next, tiles.begin);
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      const CubeJob job = next;
      AscendC::LocalTensor<T> buffer = queue_.template DeQue<T>();
      kernel.Prepare(job);
      const bool last = ++next.place == jobs_per_tile;
      if (last) next.place = 0;
      if (last) ++tile;
      if (tile < tiles.end) Start(kernel, next, tile);
      kernel.Multiply(job, buffer, last);
      queue_.FreeTensor(buffer);
    }
  }

  // Rows past the last patch row of a plane count too.
  __aicore__ inline uint32_t Pixels(const CubeJob& job) const {
    const int64_t rows = (job.patch[0].size() - 1) * tiling_.plane_rows + job.patch[1].size();
    return static_cast<uint32_t>(rows * job.patch[2].size());
  }

  // The columns that im2col makes of a chunk.
  __aicore__ inline static uint32_t Terms(const CubeJob& job) {
    const auto taps = static_cast<uint32_t>(job.taps[1].size() * job.taps[2].size());
    const auto channels = static_cast<uint32_t>(job.channels.size());
    return taps == 1 ? channels : taps * RoundUp(channels, kStrip);
  }

  // Of the weights of a chunk's first tap in this row of taps.
  __aicore__ inline int64_t WeightOffset(const CubeJob& job, int64_t row) const {
    const WeightStrides& strides = shape_.weights;
    return job.group * strides.group + job.channels.begin * strides.src_channel +
           slides_[0].FilterTap(job.taps[0].begin) * strides.tap[0] +
           slides_[1].FilterTap(row) * strides.tap[1] +
           slides_[2].FilterTap(job.taps[2].begin) * strides.tap[2];
  }

  // `image` is set up, and must outlive the operand.
  __aicore__ inline CubeOperand<T> SourceOperand(const CubeJob& job,
                                                 const AscendC::LocalTensor<T>& buffer,
                                                 Im2col& image) const {
    const Box& box = job.box;
    CubeOperand<T> operand = Operand(buffer, box, tiling_.src_order, tiling_.im2col);
    if (!tiling_.im2col) return operand;
    image.height = static_cast<uint16_t>(box.Height());
    image.width = static_cast<uint16_t>(box.Present(2));
    image.channels = static_cast<uint16_t>(RoundUp(box.channels, kStrip));
    image.pad_left = static_cast<uint8_t>(box.sides[2].begin);
    image.pad_right = static_cast<uint8_t>(box.sides[2].length - box.sides[2].end);
    for (uint32_t i = 0; i < 2; ++i) {
      image.stride[i] = static_cast<uint8_t>(tiling_.cuts[1 + i].stride);
      image.taps[i] = static_cast<uint8_t>(job.taps[1 + i].size());
      image.dilation[i] = static_cast<uint8_t>(tiling_.cuts[1 + i].dilation);
    }
    operand.image = &image;
    return operand;
  }

  // The weight gradient sums over pixels, and the other products over channels.
  __aicore__ inline CubeOperand<T> Operand(const AscendC::LocalTensor<T>& tensor, const Box& box,
                                           ImageOrder order, bool im2col = false) const {
    const bool by_channel = order == ImageOrder::kChannelRows;
    const uint32_t rows = by_channel ? box.channels : box.Height() * box.Present(2);
    return {{tensor, im2col ? rows : RoundUp(rows, kFractalRows)},
            by_channel != shape_.for_weights};
  }

  // Rows of padding are written as zeros. LoadData 3D makes up the columns.
  __aicore__ inline static void CopyBox(const L1Matrix<T>& to, const AscendC::GlobalTensor<T>& from,
                                        const Box& box, ImageOrder order, int64_t channel_pitch) {
    const BoxSide(&sides)[3] = box.sides;
    int64_t offset = box.offset + sides[0].offset + sides[1].offset + sides[2].offset;
    const uint32_t rows = box.Present(1);
    const uint32_t width = box.Present(2);
    if (order == ImageOrder::kChannelRows)
      return to.Copy(from[offset], box.channels, rows * width, channel_pitch);
    const bool adjoin = rows == 1 || sides[1].pitch == width * sides[2].pitch;
    const uint32_t count = adjoin ? rows * width : width;
    const Matrices runs = adjoin ? Matrices{} : Matrices{rows, sides[1].pitch, width};
    uint32_t done = 0;
    for (uint32_t plane = sides[0].begin; plane < sides[0].end; ++plane, offset += sides[0].pitch) {
      const uint32_t first = (plane * box.plane_rows + sides[1].begin) * width;
      to.From(done).Fill(first - done, box.channels);
      done = first + rows * width;
#if ASCOPS_REGBASE
      if (order == ImageOrder::kTransposedByCopy) {
        to.From(first).CopyTransposed(from[offset], count, box.channels, channel_pitch, runs);
        continue;
      }
#endif
      to.From(first).Copy(from[offset], count, box.channels, sides[2].pitch, runs);
    }
    to.From(done).Fill(box.Height() * width - done, box.channels);
  }

  __aicore__ inline AscendC::LocalTensor<T> Second(const AscendC::LocalTensor<T>& buffer) const {
    return buffer[tiling_.box_bytes / sizeof(T)];
  }

  const CubeTiling& tiling_;
  const ConvShape& shape_;
  CubeProduct<T> product_;
  AscendC::GlobalTensor<T> other_;
  GM_ADDR result_;
  // Of the current phase.
  Slide slides_[3];
  int64_t patches_ = 0;
  int64_t chunks_ = 0;

 private:
  template <typename Kernel>
  __aicore__ inline void Start(Kernel& kernel, CubeJob& job, int64_t tile) {
    Box& box = job.box;
    if (kernel.Describe(job, tile)) {
      SetBox(job);
    } else {
      box.sides[0].begin = box.sides[0].end = 0;
      boxed_[0].patch = -1;
    }
    const AscendC::LocalTensor<T> buffer = queue_.template AllocTensor<T>();
    if (!box.empty()) {
      CopyBox(Operand(buffer, box, tiling_.src_order, tiling_.im2col).matrix, src_, box,
              tiling_.src_order, shape_.src.channel);
    }
    kernel.Fetch(job, Second(buffer));
    queue_.EnQue(buffer);
  }

  __aicore__ inline void SetBox(CubeJob& job) {
    const ImageStrides& strides = shape_.src;
    Box& box = job.box;
#pragma GCC unroll 3
    for (uint32_t i = 0; i < 3; ++i) {
      if (job.patch[i].begin == boxed_[i].patch && job.taps[i].begin == boxed_[i].tap) continue;
      boxed_[i] = {job.patch[i].begin, job.taps[i].begin};
      const Cut& cut = tiling_.cuts[i];
      const int64_t first = slides_[i].Source(job.patch[i].begin, job.taps[i].begin);
      const int64_t length = cut.BoxLength(job.patch[i].size(), job.taps[i].size());
      const int64_t begin = first >= 0 ? 0 : Min(CeilDiv(-first, cut.step), length);
      const int64_t end = Clamp(CeilDiv(slides_[i].src_size - first, cut.step), begin, length);
      box.sides[i] = {static_cast<uint32_t>(length), static_cast<uint32_t>(begin),
                      static_cast<uint32_t>(end),
                      end > begin ? (first + begin * cut.step) * strides.cell[i] : 0,
                      (end > begin + 1 ? cut.step : 1) * strides.cell[i]};
    }
    box.plane_rows = tiling_.plane_rows * tiling_.cuts[1].stride;
    box.channels = static_cast<uint32_t>(job.channels.size());
    box.offset = job.image * strides.image + job.group * strides.group +
                 job.channels.begin * strides.channel;
  }

  AscendC::TQue<AscendC::TPosition::A1, 1> queue_;
  AscendC::GlobalTensor<T> src_;
  // What each side of the latest box is for. From job to job, most stay as they are.
  struct {
    int64_t patch, tap;
  } boxed_[3] = {};
};

}  // namespace ascops
