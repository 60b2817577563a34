// The cube unit's instructions, from GM through L1 and L0 and back.
//
// A fractal is 16 rows of 32 bytes. In the NZ layout a matrix is cut into strips 32 bytes wide,
// one after another; in ZZ, into bands of 16 rows. L0B holds the transpose of B in NZ.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

#include "emulator/refusal.h"
#include "emulator/tensor.h"

enum QuantMode_t : uint8_t { NoQuant, F322F16, F322BF16 };

namespace emulator::cube {

struct ImageParams {
  Field<uint8_t> padList[4];  // Left, right, top and bottom.
  Field<uint16_t> l1H, l1W, channelSize, kExtension, mExtension, kStartPt, mStartPt;
  Field<uint8_t> strideW = 1, strideH = 1, filterW = 1, filterH = 1;
  Field<uint8_t> dilationFilterW = 1, dilationFilterH = 1;
  bool enTranspose = false;
};

}  // namespace emulator::cube

namespace AscendC {

struct Nd2NzParams {
  emulator::Field<uint16_t> ndNum, nValue, dValue, srcNdMatrixStride, srcDValue, dstNzC0Stride,
      dstNzNStride, dstNzMatrixStride;
};

struct Dn2NzParams {
  emulator::Field<uint16_t> dnNum, nValue;
  emulator::Field<uint32_t> dValue;
  uint64_t srcDnMatrixStride, srcDValue;
  emulator::Field<uint16_t> dstNzC0Stride, dstNzNStride;
  uint32_t dstNzMatrixStride;
};

template <typename T>
struct InitConstValueParams {
  emulator::Field<uint16_t> repeatTimes, blockNum, dstGap;
  T initValue;
};

struct LoadData2DParams {
  emulator::Field<uint8_t> repeatTimes;
  emulator::Field<uint16_t> srcStride, dstGap;
};

struct LoadData2DParamsV2 {
  emulator::Field<uint8_t> mStep, kStep;
  emulator::Field<uint16_t> srcStride, dstStride;
  bool ifTranspose = false;
};

// Pads are zeros, and a filter has at most 255 taps along each side.
template <typename T>
struct LoadData3DParamsV2 : emulator::cube::ImageParams {};

// No load repeats.
struct LoadDataRepeatParamWithStride {
  emulator::Field<uint16_t> dstStride;
};

enum class HF32Mode : uint8_t { ENABLE, DISABLE };
enum class HF32TransMode : uint8_t { NEAREST_EVEN };

struct MmadParams {
  emulator::Field<uint16_t> m, n, k;
  bool cmatrixInitVal = true;
  bool kDirectionAlign = false;
};

struct FixpipeParamsV220 {
  emulator::Field<uint16_t> nSize, mSize, srcStride;
  emulator::Field<uint32_t> dstStride;
  QuantMode_t quantPre = QuantMode_t::NoQuant;
};

}  // namespace AscendC

namespace emulator::cube {

enum class Type : uint8_t { kFloat, kHalf, kBfloat16 };

template <typename T>
constexpr Type kTypeOf = std::is_same_v<T, float>  ? Type::kFloat
                         : std::is_same_v<T, half> ? Type::kHalf
                                                   : Type::kBfloat16;

struct Local {
  template <typename T>
  Local(const AscendC::LocalTensor<T>& tensor)  // NOLINT(google-explicit-constructor)
      : data(reinterpret_cast<uint8_t*>(tensor.GetPhyAddr())),
        space(tensor.buffer().space),
        size(sizeof(T)) {}
  uint8_t* data;
  Space space;
  int64_t size;  // Of an element.
};

void CopyIn(Local dst, const uint8_t* base, const uint8_t* src, const AscendC::Nd2NzParams& params,
            Site site);
void CopyIn(Local dst, const uint8_t* base, const uint8_t* src, const AscendC::Dn2NzParams& params,
            Site site);
void Fill(Local dst, const AscendC::InitConstValueParams<uint32_t>& params, Site site);
void Load(Local dst, Local src, const AscendC::LoadData2DParams& params, Site site);
void Load(Local dst, Local src, const AscendC::LoadData2DParamsV2& params, Site site);
// Tells fast mode that nothing will read this buffer of L0A or L0B again.
void Discard(const Buffer& operand);
void LoadImage(Local dst, Local src, const ImageParams& params, Site site);
void Multiply(Local c, Local a, Local b, Type type, const AscendC::MmadParams& params, Site site);
void CopyOut(const uint8_t* base, uint8_t* dst, Type type, Local src,
             const AscendC::FixpipeParamsV220& params, Site site);

}  // namespace emulator::cube

namespace AscendC {

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& intriParams,
              EMULATOR_SITE) {
  emulator::cube::CopyIn(dst, src.base(), src.data(), intriParams, site);
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Dn2NzParams& intriParams,
              EMULATOR_SITE) {
  emulator::cube::CopyIn(dst, src.base(), src.data(), intriParams, site);
}

inline void InitConstValue(const LocalTensor<uint32_t>& dst,
                           const InitConstValueParams<uint32_t>& params, EMULATOR_SITE) {
  emulator::cube::Fill(dst, params, site);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& params,
              EMULATOR_SITE) {
  emulator::cube::Load(dst, src, params, site);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
              const LoadData2DParamsV2& params, EMULATOR_SITE) {
  emulator::cube::Load(dst, src, params, site);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
              const LoadData3DParamsV2<T>& params, EMULATOR_SITE) {
  if (emulator::kRegBase) emulator::Refuse(site, "chip", "the 950's form is LoadDataWithStride");
  emulator::cube::LoadImage(dst, src, params, site);
}

template <typename T>
void LoadDataWithStride(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                        const LoadData3DParamsV2<T>& params, EMULATOR_SITE) {
  if (!emulator::kRegBase) emulator::Refuse(site, "chip", "A2 has no LoadDataWithStride");
  emulator::cube::LoadImage(dst, src, params, site);
}

inline void SetLoadDataRepeatWithStride(const LoadDataRepeatParamWithStride& repeatParams,
                                        EMULATOR_SITE) {
  using namespace emulator;
  if constexpr (kStrict) {
    if (!kRegBase) Refuse(site, "chip", "A2's loads have no dstStride");
    repeatParams.dstStride.Check(site, "dstStride", 1);
    Core::Current().SetCubeRegisters().load_dst_stride = repeatParams.dstStride;
  }
}

// Fast mode stays exact.
inline void SetHF32Mode(HF32Mode mode, EMULATOR_SITE) {
  if constexpr (emulator::kStrict) {
    emulator::Core::Current().SetCubeRegisters().hf32_since =
        mode == HF32Mode::ENABLE ? std::optional(site) : std::nullopt;
  }
}

inline void SetHF32TransMode(HF32TransMode /*mode*/) {
  if constexpr (emulator::kStrict) emulator::Core::Current().SetCubeRegisters().ties_to_even = true;
}

template <typename T>
void Mmad(const LocalTensor<float>& dst, const LocalTensor<T>& fm, const LocalTensor<T>& filter,
          const MmadParams& mmadParams, EMULATOR_SITE) {
  emulator::cube::Multiply(dst, fm, filter, emulator::cube::kTypeOf<T>, mmadParams, site);
}

// Row-major output, the vendor's default.
template <typename T>
void Fixpipe(const GlobalTensor<T>& dst, const LocalTensor<float>& src,
             const FixpipeParamsV220& intriParams, EMULATOR_SITE) {
  emulator::cube::CopyOut(dst.base(), dst.data(), emulator::cube::kTypeOf<T>, src, intriParams,
                          site);
}

}  // namespace AscendC
