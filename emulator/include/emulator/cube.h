// The cube unit's instructions, from GM through L1 and L0 and back.
//
// A fractal is 16 rows of 32 bytes. In the NZ layout a matrix is cut into strips 32 bytes wide,
// one after another; in ZZ, into bands of 16 rows. L0B holds the transpose of B in NZ.
#pragma once

#include <cstdint>
#include <type_traits>

#include "emulator/refusal.h"
#include "emulator/tensor.h"

enum QuantMode_t : uint8_t { NoQuant, F322F16, F322BF16 };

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

// Only a 1 x 1 filter is offered, which makes this a plain load that can transpose.
template <typename T>
struct LoadData3DParamsV2 {
  emulator::Field<uint16_t> l1H, l1W, channelSize, kExtension, mExtension;
  bool enTranspose = false;
};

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
void Fill(Local dst, const AscendC::InitConstValueParams<uint16_t>& params, Site site);
void Load(Local dst, Local src, const AscendC::LoadData2DParams& params, Site site);
void Load(Local dst, Local src, const AscendC::LoadData2DParamsV2& params, Site site);
// Tells fast mode that nothing will read this buffer of L0A or L0B again.
void Discard(const Buffer& operand);
void LoadImage(Local dst, Local src, int64_t rows, int64_t channels, int64_t taken_rows,
               int64_t taken_channels, bool transposes, Site site);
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

inline void InitConstValue(const LocalTensor<uint16_t>& dst,
                           const InitConstValueParams<uint16_t>& params, EMULATOR_SITE) {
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
  emulator::cube::LoadImage(dst, src, params.l1H * params.l1W, params.channelSize,
                            params.mExtension, params.kExtension, params.enTranspose, site);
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
