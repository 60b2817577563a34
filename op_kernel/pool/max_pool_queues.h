// Brings boxes of a tensor into the UB, and takes them out.
#pragma once

#include "op_kernel/pool/max_pool_tiles.h"
#include "op_kernel/tile/tile.h"

#if ASCOPS_REGBASE
#include "op_kernel/tile/registers.h"
#endif

namespace ascops::maxpool {

using Integers = AscendC::LocalTensor<int32_t>;

ASCOPS_INLINE __aicore__ Integers AsIntegers(const Floats& words) {
  return words.ReinterpretCast<int32_t>();
}
ASCOPS_INLINE __aicore__ Tile AsTile(const Floats& words) {
  return {words.ReinterpretCast<uint8_t>(), Dtype::kFloat32};
}

// The DMA instructions for a box. Most boxes have the size of the one before.
class BoxCopier {
 public:
  ASCOPS_INLINE __aicore__ BoxCopier(GM_ADDR tensor, const BoxLayout& layout) : layout_(layout) {
    global_.SetGlobalBuffer(tensor, layout.tensor_bytes);
  }

  // From the box's first element to its last.
  ASCOPS_INLINE __aicore__ uint32_t Span(const Box& box) {
    if (box.SizeKey() != size_key_) Resize(box);
    return span_;
  }

  template <bool kLoad>
  ASCOPS_INLINE __aicore__ void Copy(const Bytes& local, const Box& box, int64_t offset) {
    if (Span(box) == 0) return;
    Issue<kLoad>(local, offset * layout_.element_bytes);
    if (copies_ > 1) IssueOthers<kLoad>(local, box, offset);
  }

 private:
  __aicore__ inline void Resize(const Box& box) {
    uint32_t span = 1;
#pragma GCC unroll 5
    for (uint32_t i = 0; i < kPoolAxes; ++i) span += (box.size[i] - 1) * layout_.pitches[i];
    uint32_t length = span;
    uint32_t bursts = 1;
    copies_ = 1;
    for (uint32_t i = 0, axes = layout_.outside_burst; axes != 0; ++i, axes >>= 1) {
      if ((axes & 1) == 0) continue;
      length -= (box.size[i] - 1) * layout_.pitches[i];
      (layout_.IsAcrossCopies(i) ? copies_ : bursts) *= box.size[i];
    }
    size_key_ = box.SizeKey();
    span_ = box.empty() ? 0 : span;
    bursts_ = static_cast<uint16_t>(bursts);
    const uint32_t bytes = layout_.element_bytes;
    const uint32_t axis = layout_.burst_axis;
    length_ = length * bytes;
    global_gap_ = bursts > 1 ? static_cast<uint32_t>(layout_.strides[axis] - length) * bytes : 0;
    local_gap_ = bursts > 1 ? (layout_.pitches[axis] - length) * bytes / kBlockBytes : 0;
  }

  template <bool kLoad>
  ASCOPS_INLINE __aicore__ void Issue(const Bytes& local, int64_t byte) const {
    using Params = AscendC::DataCopyExtParams;
    if constexpr (kLoad) {
      AscendC::DataCopyPad(local, global_[byte],
                           Params{bursts_, length_, global_gap_, local_gap_, 0},
                           AscendC::DataCopyPadExtParams<uint8_t>{});
    } else {
      AscendC::DataCopyPad(global_[byte], local,
                           Params{bursts_, length_, local_gap_, global_gap_, 0});
    }
  }

  template <bool kLoad>
  __aicore__ inline void IssueOthers(const Bytes& local, const Box& box, int64_t offset) const {
    for (uint32_t copy = 1; copy < copies_; ++copy) {
      uint32_t near = 0;
      int64_t far = offset;
      for (uint32_t i = 0, rest = copy; rest > 0; ++i) {
        if (!layout_.IsAcrossCopies(i)) continue;
        near += rest % box.size[i] * layout_.pitches[i];
        far += rest % box.size[i] * layout_.strides[i];
        rest /= box.size[i];
      }
      Issue<kLoad>(local[near * layout_.element_bytes], far * layout_.element_bytes);
    }
  }

  const BoxLayout& layout_;
  AscendC::GlobalTensor<uint8_t> global_;
  Box::Key size_key_ = {};
  uint32_t span_, copies_, length_, global_gap_, local_gap_;
  uint16_t bursts_;
};

// Between planes that follow one another and planes side by side. A repeat takes 8 planes of 16
// cells, as two squares. The lists of addresses are kept, and only moved.
template <bool kToSideBySide>
class PlaneTransposer {
 public:
  ASCOPS_INLINE __aicore__ explicit PlaneTransposer(const BoxLayout& layout) {
    if (layout.transposed_planes != 0) Prepare(layout.transposed_planes, layout.pitches[kPlanes]);
  }

  __aicore__ inline void Transpose(const Floats& dst, const Floats& src) {
    auto to = (uint64_t)dst.GetPhyAddr();
    auto from = (uint64_t)src.GetPhyAddr();
    for (uint32_t left = instructions_; left > 0; --left, to += to_.step, from += from_.step) {
      to_.MoveTo(to);
      from_.MoveTo(from);
      AscendC::TransDataTo5HD<float>(
          to_.blocks, from_.blocks,
          AscendC::TransDataTo5HDParams{false, false, repeats_, to_.stride, from_.stride});
    }
    AscendC::PipeBarrier<PIPE_V>();
  }

 private:
  static constexpr uint32_t kSide = kBlockFloats;

  struct List {
    uint64_t blocks[2 * kSide];
    uint64_t step;    // From one instruction to the next, in bytes.
    uint16_t stride;  // From one repeat to the next, in blocks.

    ASCOPS_INLINE __aicore__ void MoveTo(uint64_t address) {
      const uint64_t shift = address - blocks[0];
      if (shift == 0) return;
#pragma GCC unroll 16
      for (uint64_t& block : blocks) block += shift;
    }
  };

  __aicore__ inline void Prepare(uint32_t planes, uint32_t cells) {
    // The instruction repeats along whichever side has more groups.
    const bool along_cells = cells / 2 >= planes;
    repeats_ = static_cast<uint8_t>(along_cells ? cells / (2 * kSide) : planes / kSide);
    instructions_ = along_cells ? planes / kSide : cells / (2 * kSide);
    List& apart = kToSideBySide ? from_ : to_;
    List& beside = kToSideBySide ? to_ : from_;
    apart.step = (along_cells ? cells : 2) * kBlockBytes;
    beside.step = (along_cells ? 1 : 2 * planes) * kBlockBytes;
    // With one repeat, the chip adds the strides before it starts.
    apart.stride = static_cast<uint16_t>(repeats_ == 1 ? 0 : (along_cells ? 2 : cells));
    beside.stride = static_cast<uint16_t>(repeats_ == 1 ? 0 : (along_cells ? 2 * planes : 1));
    const uint64_t from_pitch = (kToSideBySide ? cells : planes) * sizeof(float);
    const uint64_t to_pitch = (kToSideBySide ? planes : cells) * sizeof(float);
#pragma GCC unroll 8
    for (uint64_t i = 0; i < kSide; ++i) {
      from_.blocks[i] = i * from_pitch;
      from_.blocks[kSide + i] = i * from_pitch + (kToSideBySide ? 1 : planes) * kBlockBytes;
      to_.blocks[2 * i] = i * to_pitch;
      to_.blocks[2 * i + 1] = i * to_pitch + (kToSideBySide ? planes : 1) * kBlockBytes;
    }
  }

  List to_, from_;
  uint32_t instructions_;
  uint8_t repeats_;
};

#if ASCOPS_REGBASE
template <typename To, typename From>
__simd_callee__ inline void CastRegister(__ubuf__ To* to, __ubuf__ From* from, reg::MaskReg& all,
                                         reg::MaskReg& stored) {
  FloatRegister lanes;
  LoadWidened(lanes, from, all);
  StoreNarrowed(to, lanes, stored);
}

// Between float32 and a 16-bit type. Unlike a sum of one term, it keeps the sign of a zero.
template <typename To, typename From>
__simd_vf__ inline void CastAligned(__ubuf__ To* to, __ubuf__ From* from, uint32_t count) {
  reg::MaskReg all = reg::CreateMask<float>();
  const auto whole = static_cast<uint16_t>(count / kLanes);
  uint32_t rest = count % kLanes;
  const auto partial = static_cast<uint16_t>(rest > 0 ? 1 : 0);
  for (uint16_t i = 0; i < whole; ++i) CastRegister(to + i * kLanes, from + i * kLanes, all, all);
  reg::MaskReg first = reg::UpdateMask<float>(rest);
  for (uint16_t i = 0; i < partial; ++i)
    CastRegister(to + whole * kLanes, from + whole * kLanes, all, first);
}

template <typename To, typename From>
ASCOPS_INLINE __aicore__ void CastFloats(const Tile& dst, const Tile& src, uint32_t count) {
  asc_vf_call<CastAligned<To, From>>(AddressOf<To>(dst), AddressOf<From>(src), count);
}
#else
template <typename To, typename From>
ASCOPS_INLINE __aicore__ void CastFloats(const Tile& dst, const Tile& src, uint32_t count) {
  using AscendC::RoundMode;
  AscendC::Cast(dst.As<To>(), src.As<From>(),
                kIsSame<To, float> ? RoundMode::CAST_NONE : RoundMode::CAST_RINT, count);
}
#endif

// From a tensor's type to the 32-bit one that the vector unit works in, or back.
template <bool kToWords>
ASCOPS_INLINE __aicore__ void Convert(const Tile& dst, const Tile& src, uint32_t count) {
  const Dtype dtype = kToWords ? src.dtype : dst.dtype;
  if (dtype == Dtype::kFloat16) {
    if constexpr (kToWords) CastFloats<float, half>(dst, src, count);
    if constexpr (!kToWords) CastFloats<half, float>(dst, src, count);
  } else if (dtype == Dtype::kBfloat16) {
    if constexpr (kToWords) CastFloats<float, bfloat16_t>(dst, src, count);
    if constexpr (!kToWords) CastFloats<bfloat16_t, float>(dst, src, count);
  } else if (dtype == Dtype::kInt64) {
    // Only A2 narrows indices, and its planes have fewer than 2^31 cells.
    constexpr auto kExact = AscendC::RoundMode::CAST_NONE;
    if constexpr (kToWords && !ASCOPS_REGBASE)
      AscendC::Cast(dst.As<int32_t>(), src.As<int64_t>(), kExact, count);
    if constexpr (!kToWords) AscendC::Cast(dst.As<int64_t>(), src.As<int32_t>(), kExact, count);
  } else {  // An integer addition leaves every float as it is.
    AscendC::Adds(dst.As<int32_t>(), src.As<int32_t>(), 0, static_cast<int32_t>(count));
  }
  AscendC::PipeBarrier<PIPE_V>();
}

class BoxInput {
 public:
  ASCOPS_INLINE __aicore__ BoxInput(AscendC::TPipe& pipe, GM_ADDR tensor, const BoxLayout& layout,
                                    uint32_t buffers)
      : layout_(layout), copier_(tensor, layout), transposer_(layout) {
    pipe.InitBuffer(queue_, static_cast<uint8_t>(buffers), layout.BufferBytes());
  }

  ASCOPS_INLINE __aicore__ void Load(const Box& box) { Load(box, box.Offset(layout_.strides)); }
  __aicore__ inline void Load(const Box& box, int64_t offset) {
    const Bytes local = queue_.AllocTensor<uint8_t>();
    copier_.Copy<true>(local, box, offset);
    queue_.EnQue(local);
  }

  // The oldest box, which stays until Free.
  ASCOPS_INLINE __aicore__ Tile Take() { return {taken_ = queue_.DeQue<uint8_t>(), layout_.dtype}; }
  ASCOPS_INLINE __aicore__ void Free() { queue_.FreeTensor(taken_); }

  // Puts the oldest box in `dst` as the vector unit needs it, and frees it.
  __aicore__ inline void TakeInto(const Floats& dst, const Floats& scratch) {
    const Tile box = Take();
    if (layout_.transposed_planes == 0) {
      Convert<true>(AsTile(dst), box, layout_.elements);
    } else if (layout_.element_bytes == sizeof(float)) {
      transposer_.Transpose(dst, box.As<float>());
    } else {
      Convert<true>(AsTile(scratch), box, layout_.elements);
      transposer_.Transpose(dst, scratch);
    }
    Free();
  }

 private:
  const BoxLayout& layout_;
  AscendC::TQue<AscendC::TPosition::VECIN, 2> queue_;
  BoxCopier copier_;
  PlaneTransposer<true> transposer_;
  Bytes taken_;
};

class BoxOutput {
 public:
  ASCOPS_INLINE __aicore__ BoxOutput(AscendC::TPipe& pipe, GM_ADDR tensor, const BoxLayout& layout,
                                     uint32_t buffers)
      : layout_(layout), copier_(tensor, layout), transposer_(layout) {
    pipe.InitBuffer(queue_, static_cast<uint8_t>(buffers), layout.BufferBytes());
  }

  ASCOPS_INLINE __aicore__ Tile Allocate() {
    return {queue_.AllocTensor<uint8_t>(), layout_.dtype};
  }
  ASCOPS_INLINE __aicore__ uint32_t Span(const Box& box) { return copier_.Span(box); }

  // A new buffer with the box that the vector unit has made in `src`.
  __aicore__ inline Tile From(const Floats& src, const Floats& scratch, const Box& box) {
    const Tile out = Allocate();
    if (layout_.transposed_planes == 0) {
      Convert<false>(out, AsTile(src), Span(box));
    } else if (layout_.element_bytes == sizeof(float)) {
      transposer_.Transpose(out.As<float>(), src);
    } else {
      transposer_.Transpose(scratch, src);
      Convert<false>(out, AsTile(scratch), Span(box));
    }
    return out;
  }

  __aicore__ inline void Store(const Tile& out, const Box& box) {
    queue_.EnQue(out.bytes);
    Bytes local = queue_.DeQue<uint8_t>();
    copier_.Copy<false>(local, box, box.Offset(layout_.strides));
    queue_.FreeTensor(local);
  }

 private:
  const BoxLayout& layout_;
  AscendC::TQue<AscendC::TPosition::VECOUT, 1> queue_;
  BoxCopier copier_;
  PlaneTransposer<false> transposer_;
};

// A buffer of 32-bit words, and one block more.
class Words : public Floats {
 public:
  ASCOPS_INLINE __aicore__ Words(AscendC::TPipe& pipe, uint32_t count) {
    pipe.InitBuffer(buffer_, count * sizeof(float) + kBlockBytes);
    static_cast<Floats&>(*this) = buffer_.Get<float>();
  }

 private:
  AscendC::TBuf<AscendC::TPosition::VECCALC> buffer_;
};

__aicore__ inline Range OwnTiles(const MaxPoolTiles& tiles) {
  return ShareOf(tiles.count, AscendC::GetBlockIdx(), AscendC::GetBlockNum());
}

}  // namespace ascops::maxpool
