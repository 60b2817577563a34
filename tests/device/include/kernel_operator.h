// Who may call each AscendC function, and where its pointers point. The other argument types are
// left open: the CPU build checks those.
#pragma once

#define CALL(name)                               \
  template <typename T = void, typename... Args> \
  __aicore__ void name(const Args&...)
#define REGISTER_CALL(name)   \
  template <typename... Args> \
  __simd_callee__ void name(Args&&...)

// The arguments must convert to the function's parameters, address spaces included.
template <auto function, typename... Args>
__aicore__ auto asc_vf_call(Args... args) -> decltype(function(args...));
template <auto function, typename... Args>
__aicore__ auto asc_vf_call(dim3, Args... args) -> decltype(function(args...));

namespace AscendC {

enum class TPosition { VECIN, VECOUT, VECCALC, A1, B1, A2, B2, CO1 };
enum class HardEvent { MTE2_V, V_MTE2, V_MTE3, MTE3_V, V_S, S_V };
enum class RoundMode { CAST_NONE, CAST_RINT, CAST_FLOOR, UNKNOWN };
enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_EVEN };
enum class CMPMODE { GT, EQ, NE };
enum class SELMODE { VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

template <typename T>
struct LocalTensor {
  __aicore__ LocalTensor();
  __aicore__ LocalTensor operator[](uint32_t) const;
  __aicore__ uint64_t GetPhyAddr() const;
  __aicore__ T GetValue(uint32_t) const;
  __aicore__ void SetValue(uint32_t, T) const;
  template <typename U>
  __aicore__ LocalTensor<U> ReinterpretCast() const;
};

template <typename T>
struct GlobalTensor {
  __aicore__ GlobalTensor();
  __aicore__ GlobalTensor operator[](uint64_t) const;
  __aicore__ void SetGlobalBuffer(__gm__ T*, uint64_t = 0);
};

template <TPosition, int32_t>
struct TQue {
  template <typename T>
  __aicore__ LocalTensor<T> AllocTensor();
  template <typename T>
  __aicore__ LocalTensor<T> DeQue();
  CALL(EnQue);
  CALL(FreeTensor);
};

template <TPosition>
struct TBuf {
  template <typename T>
  __aicore__ LocalTensor<T> Get();
};

struct TPipe {
  __aicore__ TPipe();
  CALL(InitBuffer);
};

struct Params {
  template <typename... Args>
  __aicore__ Params(Args...);
  int64_t m, n, k, cmatrixInitVal, kDirectionAlign, mSize, nSize, quantPre;
  int64_t srcStride, dstStride, dstGap, repeatTimes, mStep, kStep, ifTranspose;
  int64_t l1H, l1W, channelSize, mExtension, kExtension, enTranspose, mStartPt, kStartPt;
  int64_t padList[4], strideH, strideW, filterH, filterW, dilationFilterH, dilationFilterW;
};
using UnaryRepeatParams = Params;
using BinaryRepeatParams = Params;
using GatherRepeatParams = Params;
using BrcbRepeatParams = Params;
using TransDataTo5HDParams = Params;
using DataCopyExtParams = Params;
using Nd2NzParams = Params;
using Dn2NzParams = Params;
using LoadData2DParams = Params;
using LoadData2DParamsV2 = Params;
using LoadDataRepeatParamWithStride = Params;
using MmadParams = Params;
using FixpipeParamsV220 = Params;
template <typename T>
using DataCopyPadExtParams = Params;
template <typename T>
using InitConstValueParams = Params;
template <typename T>
using LoadData3DParamsV2 = Params;

__aicore__ int64_t GetBlockIdx();
__aicore__ int64_t GetBlockNum();
ANYWHERE constexpr uint32_t GetVecLen() { return 256; }
template <pipe_t>
__aicore__ void PipeBarrier();
template <HardEvent>
__aicore__ void SetFlag(int32_t);
template <HardEvent>
__aicore__ void WaitFlag(int32_t);
template <int8_t, int8_t>
__aicore__ int64_t GetCtrlSpr();
template <int8_t, int8_t>
__aicore__ void SetCtrlSpr(int64_t);

// clang-format off
CALL(DataCopy); CALL(DataCopyPad); CALL(InitConstValue); CALL(LoadData); CALL(Mmad); CALL(Fixpipe);
CALL(LoadDataWithStride); CALL(SetLoadDataRepeatWithStride);
CALL(SetHF32Mode); CALL(SetHF32TransMode);
CALL(Add); CALL(Adds); CALL(Axpy); CALL(Div); CALL(Maxs); CALL(Mins); CALL(Mul); CALL(MulAddDst);
CALL(Muls); CALL(Cast); CALL(Compare); CALL(CompareScalar); CALL(CreateVecIndex); CALL(Duplicate);
CALL(Gather); CALL(TransDataTo5HD); CALL(WholeReduceSum); CALL(Min); CALL(Not); CALL(And);
CALL(Gatherb); CALL(Brcb); CALL(SetCmpMask); CALL(SetVectorMask);
// clang-format on
template <typename T = void, typename U = void, typename... Args>
__aicore__ void Select(const Args&...);
template <typename T, SELMODE, typename... Args>
__aicore__ void Select(const Args&...);

#if ASCOPS_REGBASE
namespace Reg {

enum class RegLayout { UNKNOWN, ZERO };
enum class SatMode { UNKNOWN, NO_SAT };
enum class MaskMergeMode { ZEROING };
enum class MaskPattern { ALL };
enum class ReduceType { SUM };
enum class LoadDist { DIST_NORM, DIST_UNPACK_B16, DIST_E2B_B32 };
enum class StoreDist { DIST_NORM, DIST_PACK_B32 };

struct CastTrait {
  RegLayout layoutMode;
  SatMode satMode;
  MaskMergeMode mrgMode;
  RoundMode roundMode;
};
template <typename T>
struct RegTensor {};
struct MaskReg {};

template <typename T, MaskPattern = MaskPattern::ALL>
__simd_callee__ MaskReg CreateMask();
template <typename T>
__simd_callee__ MaskReg UpdateMask(uint32_t&);
template <typename T>
__simd_callee__ void Load(RegTensor<T>&, __ubuf__ T*);
template <typename T>
__simd_callee__ void Store(__ubuf__ T*, RegTensor<T>&, uint32_t);
template <typename T, LoadDist = LoadDist::DIST_NORM>
__simd_callee__ void LoadAlign(RegTensor<T>&, __ubuf__ T*);
template <typename T, StoreDist = StoreDist::DIST_NORM>
__simd_callee__ void StoreAlign(__ubuf__ T*, RegTensor<T>&, MaskReg&);
template <typename T, typename U, const CastTrait&>
__simd_callee__ void Cast(RegTensor<T>&, RegTensor<U>&, MaskReg&);
template <typename T, CMPMODE>
__simd_callee__ void Compare(MaskReg&, RegTensor<T>&, RegTensor<T>&, MaskReg&);
__simd_callee__ void Gather(RegTensor<float>&, __ubuf__ float*, RegTensor<uint32_t>&, MaskReg&);
__simd_callee__ void GatherB(RegTensor<float>&, __ubuf__ float*, RegTensor<uint32_t>&, MaskReg&);
template <ReduceType, typename... Args>
__simd_callee__ void Reduce(Args&&...);

// clang-format off
REGISTER_CALL(Add); REGISTER_CALL(Axpy); REGISTER_CALL(Div); REGISTER_CALL(Duplicate);
REGISTER_CALL(MulAddDst); REGISTER_CALL(Muls); REGISTER_CALL(Pack); REGISTER_CALL(UnPack);
REGISTER_CALL(Or); REGISTER_CALL(Select);
// clang-format on

}  // namespace Reg
#endif
}  // namespace AscendC
