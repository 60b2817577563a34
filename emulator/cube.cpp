#include "emulator/cube.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include <vector>

#include "emulator/bursts.h"
#include "emulator/core.h"
#include "emulator/costs.h"
#include "emulator/im2col.h"
#include "emulator/matmul.h"
#include "emulator/transpose.h"

namespace emulator::cube {
namespace {

constexpr int64_t kSquareFloats = 16;

int64_t Strips(int64_t columns, int64_t element_bytes) {
  return static_cast<int64_t>(WholeBlocks(columns * element_bytes) / kBlockBytes);
}

void Expect(const Local& tensor, Space space, const char* instruction, Site site) {
  if (tensor.space != space) {
    Refuse(site, "position", instruction, " needs a tensor in ",
           kSpaceNames[static_cast<int>(space)], ", not ",
           kSpaceNames[static_cast<int>(tensor.space)]);
  }
  const bool operand = space == Space::kL0A || space == Space::kL0B;
  Core::Current().CheckAligned(tensor.data,
                               operand ? kFractalBytes : (space == Space::kL0C ? 64 : kBlockBytes));
}

// Between local buffers; in strict mode the taints go along.
void Move(uint8_t* to, const uint8_t* from, int64_t bytes) {
  if constexpr (kStrict) {
    const uint8_t* taints = Core::Current().Read(from, bytes);
    std::memcpy(Core::Current().Write(to, bytes), taints, bytes);
  }
  std::memcpy(to, from, bytes);
}

double LoadCycles(Space space) {
  return kFractalBytes /
         (space == Space::kL0B ? kChip.l0b_load_bytes_per_cycle : hardware::kL0ALoadBytesPerCycle);
}

[[maybe_unused]] void StartLoad(const Local& dst, const Local& src, double cycles, Site site) {
  Core& core = Core::Current();
  core.Issue(Pipe::kMte1, site);
  Expect(src, Space::kL1, "LoadData", site);
  Expect(dst, dst.space == Space::kL0B ? Space::kL0B : Space::kL0A, "LoadData", site);
  core.pipes().Occupy(Pipe::kMte1, cost::kCubeStartupCycles + cycles);
}

// A square of 16 x 16 elements is one fractal of 16-bit values, or two of floats side by side.
void TransposeSquare(const std::array<uint8_t*, 2>& to, const std::array<const uint8_t*, 2>& from,
                     int64_t size) {
  if (size == 2) {
    uint16_t rows[16][16];
    uint16_t columns[16][16];
    std::memcpy(rows, from[0], kFractalBytes);
    for (int i = 0; i < 16; ++i) {
      for (int j = 0; j < 16; ++j) columns[j][i] = rows[i][j];
    }
    std::memcpy(to[0], columns, kFractalBytes);
    return;
  }
  for (int64_t half = 0; half < 2; ++half) {
    TransposeRepeat({to[0] + half * kFractalBytes / 2, to[1] - to[0], kBlockBytes}, from[half],
                    kBlockBytes);
  }
}

// Moves fractals, or transposes whole squares. `bands` and `strips` are the source's.
void Arrange(const Fractals& dst, const Fractals& src, int64_t bands, int64_t strips,
             int64_t size) {
  const int64_t pair = src.transposed ? Strips(kSquareFloats, size) : 1;
  for (int64_t strip = 0; strip < strips; strip += pair) {
    for (int64_t band = 0; band < bands; ++band) {
      const int64_t row = band * kFractalRows;
      if (!src.transposed) {
        std::memcpy(dst.Block(row, strip), src.Block(row, strip), kFractalBytes);
        continue;
      }
      const int64_t column = strip / pair * kSquareFloats;
      TransposeSquare({dst.Block(column, band * pair), dst.Block(column, (band + 1) * pair - 1)},
                      {src.Block(row, strip), src.Block(row, strip + pair - 1)}, size);
    }
  }
}

// The last step of a load into L0.
struct Placement {
  Fractals dst;
  Fractals src;
  int64_t bands;
  int64_t strips;
  int64_t size;

  void Run() const {
    thread_local Scratch memory;
    Arrange(dst, WrittenOut(src, memory), bands, strips, size);
  }

  void MoveTaints(const Fractals& taints) const {
    const int64_t pair = Strips(kSquareFloats, size);
    Fractals to = dst;
    for (int64_t band = src.transposed ? strips / pair : bands; band-- > 0;) {
      for (int64_t strip = src.transposed ? bands * pair : strips; strip-- > 0;)
        to.data = Core::Current().Write(dst.Block(band * kFractalRows, strip), kFractalBytes);
    }
    Arrange(to, taints, bands, strips, size);
  }
};

// Fast mode defers the latest load into L0A and into L0B, and Mmad reads their sources in L1.
// Any call that changes L1 or loads into L0 in another way runs them first.
thread_local std::array<std::optional<Placement>, 2> deferred_loads;

std::optional<Placement>& DeferredLoad(Space space) {
  return deferred_loads[space == Space::kL0B ? 1 : 0];
}

void Flush(std::optional<Placement>& load) {
  if (load) load->Run();
  load.reset();
}
void FlushLoads() {
  if constexpr (!kStrict) std::for_each(deferred_loads.begin(), deferred_loads.end(), Flush);
}

Fractals NzOperand(const Local& tensor, int64_t rows) {
  const Fractals operand = Fractals::Nz(tensor.data, rows);
  std::optional<Placement>& load = DeferredLoad(tensor.space);
  if (load && load->dst.data == operand.data && load->dst.strip_step == operand.strip_step)
    return load->src;
  Flush(load);
  return operand;
}

// `size` is that of an element.
[[maybe_unused]] void CheckImageFields(const ImageParams& params, int64_t size, Site site) {
  for (const auto& pad : params.padList) pad.Check(site, "padList");
  CheckField(site, "l1H", params.l1H, 1, INT16_MAX);
  CheckField(site, "l1W", params.l1W, 1, INT16_MAX);
  params.channelSize.Check(site, "channelSize", 1);
  CheckField(site, "strideH", params.strideH, 1, 63);
  CheckField(site, "strideW", params.strideW, 1, 63);
  params.filterH.Check(site, "filterH", 1);
  params.filterW.Check(site, "filterW", 1);
  params.dilationFilterH.Check(site, "dilationFilterH", 1);
  params.dilationFilterW.Check(site, "dilationFilterW", 1);
  ImageMatrix(params, size).CheckFields(site);
}

// The nearest value with HF32's mantissa, ties to even.
[[maybe_unused]] Fractals RoundedToHf32(Fractals matrix, int64_t rows, int64_t strips,
                                        std::vector<uint8_t>& copy) {
  constexpr uint32_t kDropped = 23 - kChip.hf32_mantissa_bits;
  const uint8_t* end = matrix.Block(WholeFractals(rows) - 1, strips - 1) + kBlockBytes;
  copy.assign(static_cast<const uint8_t*>(matrix.data), end);
  for (size_t i = 0; i < copy.size(); i += sizeof(float)) {
    const auto bits = simd::Load<uint32_t>(&copy[i]);
    if ((bits & 0x7f800000) == 0x7f800000) continue;
    const uint32_t half = (1U << (kDropped - 1)) - 1 + (bits >> kDropped & 1);
    simd::Store(&copy[i], (bits + half) >> kDropped << kDropped);
  }
  matrix.data = copy.data();
  return matrix;
}

// The taints of each row of an operand, combined.
std::vector<uint8_t> RowTaints(const Fractals& matrix, int64_t rows, int64_t bytes) {
  std::vector<uint8_t> taints(rows);
  for (int64_t band = 0; band < rows; band += kFractalRows) {
    for (int64_t done = 0; done < bytes; done += kBlockBytes) {
      const uint8_t* fractal =
          Core::Current().Read(matrix.Block(band, done / kBlockBytes), kFractalBytes);
      const int64_t used = std::min<int64_t>(kBlockBytes, bytes - done);
      for (int64_t row = band; row < std::min(rows, band + kFractalRows);
           ++row, fractal += kBlockBytes) {
        uint8_t any = 0;
        for (int64_t i = 0; i < used; ++i) any |= fractal[i];
        taints[row] |= any;
      }
    }
  }
  return taints;
}

[[maybe_unused]] void CheckMultiply(const Local& c, const Fractals& a, const Fractals& b,
                                    int64_t size, const AscendC::MmadParams& params) {
  Core& core = Core::Current();
  const std::vector<uint8_t> rows = RowTaints(a, params.m, params.k * size);
  const std::vector<uint8_t> columns = RowTaints(b, params.n, params.k * size);
  const int64_t height = WholeFractals(params.m);
  uint8_t* taints = core.Write(c.data, height * WholeFractals(params.n) * sizeof(float));
  for (int64_t strip = 0; strip < params.n; strip += kSquareFloats) {
    std::array<uint32_t, kSquareFloats> strip_taints{};
    for (int64_t i = 0; i < kSquareFloats; ++i) {
      strip_taints[i] = strip + i < params.n ? columns[strip + i] : uint8_t{kNeverWritten};
    }
    for (int64_t row = 0; row < height; ++row) {
      const uint32_t row_taint = row < params.m ? rows[row] : uint8_t{kNeverWritten};
      for (int64_t i = 0; i < kSquareFloats; ++i, taints += sizeof(float)) {
        const uint32_t before = params.cmatrixInitVal ? 0 : simd::Load<uint32_t>(taints);
        simd::Store(taints, before | row_taint | strip_taints[i]);
      }
    }
  }
}

// Rows that adjoin in GM are one burst, but each still takes a block's time.
[[maybe_unused]] void ChargeRows(Core& core, int64_t rows, int64_t bytes, int64_t pitch) {
  const int64_t least = pitch == bytes ? std::max<int64_t>(bytes, kBlockBytes) : bytes;
  core.ChargeCopy(rows, least, pitch == bytes ? least : pitch, true);
}

// What the ND2NZ and DN2NZ copies share. `bursts` says how a matrix lies in GM, and `matrices` how
// they follow one another there and in L1.
template <typename Params>
void CheckCopyIn(const Local& dst, const uint8_t* base, const uint8_t* src, const Params& params,
                 const Bursts& bursts, const Bursts& matrices, Site site) {
  const int64_t strips = Strips(params.dValue, dst.size);
  CheckField(site, "nValue", params.nValue, 1, 16384);
  CheckField(site, "dstNzC0Stride", params.dstNzC0Stride, 1, 16384);
  CheckField(site, "dstNzNStride", params.dstNzNStride, 1, 16384);
  const int64_t height = (params.nValue - 1) * params.dstNzNStride + 1;
  const int64_t step = matrices.local_pitch / kBlockBytes;
  if ((matrices.count > 1 && step < height) ||
      (strips > 1 && params.dstNzC0Stride < (matrices.count - 1) * step + height)) {
    Refuse(site, "overlap", "the strips of a copy into NZ overlap");
  }
  Core& core = Core::Current();
  core.Issue(Pipe::kMte2, site);
  Expect(dst, Space::kL1, "a copy into NZ", site);
  ChargeRows(core, matrices.count * bursts.count, bursts.bytes, bursts.global_pitch);
  for (int64_t matrix = 0; matrix < matrices.count; ++matrix, src += matrices.global_pitch) {
    for (int64_t i = 0; i < bursts.count; ++i) {
      core.LoadGlobal(base, src + i * bursts.global_pitch, bursts.bytes);
    }
    const int64_t at_once = params.dstNzNStride == 1 ? params.nValue.value : 1;
    for (int64_t row = 0; row < params.nValue; row += at_once) {
      for (int64_t strip = 0; strip < strips; ++strip) {
        const int64_t block =
            matrix * step + row * params.dstNzNStride + strip * params.dstNzC0Stride;
        std::memset(core.Write(dst.data + block * kBlockBytes, at_once * kBlockBytes), 0,
                    at_once * kBlockBytes);
      }
    }
  }
}

// Zeros fill each row's last block. GM may be read up to `end`.
template <int64_t kRows>
EMULATOR_INLINE void CopyRowsIn(uint8_t* to, int64_t row_step, int64_t strip_step,
                                const uint8_t* from, int64_t pitch, int64_t bytes,
                                const uint8_t* end) {
  using Block = simd::VectorOf<int8_t, kBlockBytes>::Type;
  int64_t done = 0;
  for (; done + kBlockBytes <= bytes; done += kBlockBytes, to += strip_step) {
#pragma GCC unroll 4
    for (int64_t row = 0; row < kRows; ++row) {
      PrefetchLine<false>(from + row * pitch + done, 8 * pitch);
      std::memcpy(to + row * row_step, from + row * pitch + done, kBlockBytes);
    }
  }
  if (done == bytes) return;
  static constexpr int32_t kOnesThenZeros[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
  const auto kept = simd::Load<Block>(reinterpret_cast<const uint8_t*>(kOnesThenZeros) +
                                      kBlockBytes - (bytes - done));
  for (int64_t row = 0; row < kRows; ++row, from += pitch, to += row_step) {
    if (end - from >= done + kBlockBytes) {
      simd::Store(to, simd::Load<Block>(from + done) & kept);
    } else {
      std::memset(to, 0, kBlockBytes);
      CopyShort<kBlockBytes / 2>(to, from + done, bytes - done);
    }
  }
}

// Stores `count` floats, at most 16, as kType.
template <Type kType>
EMULATOR_INLINE void StoreSums(uint8_t* to, const uint8_t* from, int64_t count) {
  constexpr int64_t kLanes = std::min<int64_t>(simd::kLanes, kSquareFloats);
  if constexpr (kType == Type::kFloat)
    return CopyShort<kSquareFloats * sizeof(float) / 2>(to, from, count * sizeof(float));
  for (int64_t done = 0; done < count; done += kLanes) {
    simd::F32 sums{};
    std::memcpy(&sums, from + done * sizeof(float), kLanes * sizeof(float));
    const simd::U16 narrow =
        kType == Type::kHalf ? simd::ToHalf(sums) : simd::LowHalves(simd::ToBfloat16(sums));
    simd::StoreFirst(to + 2 * done, narrow, 2 * std::min(kLanes, count - done));
  }
}

template <Type kType>
void StoreRows(uint8_t* dst, const uint8_t* src, const AscendC::FixpipeParamsV220& params) {
  constexpr int64_t kSize = kType == Type::kFloat ? 4 : 2;
  constexpr int64_t kRowBytes = kSquareFloats * sizeof(float);
  const int64_t columns = params.nSize;
  const int64_t pitch = params.dstStride * kSize;
  const int64_t strip_step = params.srcStride * kRowBytes;
  for (int64_t rows = params.mSize; rows > 0; --rows, dst += pitch, src += kRowBytes) {
    if (pitch != columns * kSize) Prefetch<true>(dst, 4 * pitch, columns * kSize);
    const uint8_t* from = src;
    int64_t column = 0;
    for (; column + kSquareFloats <= columns; column += kSquareFloats, from += strip_step)
      StoreSums<kType>(dst + column * kSize, from, kSquareFloats);
    if (column < columns) StoreSums<kType>(dst + column * kSize, from, columns - column);
  }
}

}  // namespace

void CopyIn(Local dst, const uint8_t* base, const uint8_t* src, const AscendC::Nd2NzParams& params,
            Site site) {
  const int64_t bytes = params.dValue * dst.size;
  const int64_t pitch = params.srcDValue * dst.size;
  const Bursts matrices = {params.ndNum, 0, params.srcNdMatrixStride * dst.size,
                           params.dstNzMatrixStride * dst.size};
  if constexpr (kStrict) {
    CheckField(site, "ndNum", params.ndNum, 1, 4095);
    params.dValue.Check(site, "dValue", 1);
    params.srcDValue.Check(site, "srcDValue", 1);
    params.srcNdMatrixStride.Check(site, "srcNdMatrixStride");
    CheckField(site, "dstNzMatrixStride", params.dstNzMatrixStride, 0, 16384);
    if (matrices.local_pitch % kBlockBytes != 0)
      Refuse(site, "alignment", "dstNzMatrixStride is not a whole number of blocks");
    CheckCopyIn(dst, base, src, params, {params.nValue, bytes, pitch, 0}, matrices, site);
  }
  FlushLoads();
  const int64_t strip_step = params.dstNzC0Stride * kBlockBytes;
  const int64_t row_step = params.dstNzNStride * kBlockBytes;
  for (int64_t matrix = 0; matrix < matrices.count; ++matrix) {
    const uint8_t* from = src + matrix * matrices.global_pitch;
    const uint8_t* end = from + (params.nValue - 1) * pitch + bytes;
    uint8_t* to = dst.data + matrix * matrices.local_pitch;
    // Strips often share a set of the CPU's cache, so each gets whole lines at once.
    constexpr int64_t kRows = 4;
    int64_t left = params.nValue;
    for (; left >= kRows; left -= kRows, from += kRows * pitch, to += kRows * row_step)
      CopyRowsIn<kRows>(to, row_step, strip_step, from, pitch, bytes, end);
    for (; left > 0; --left, from += pitch, to += row_step)
      CopyRowsIn<1>(to, row_step, strip_step, from, pitch, bytes, end);
  }
}

void CopyIn(Local dst, const uint8_t* base, const uint8_t* src, const AscendC::Dn2NzParams& params,
            Site site) {
  const auto pitch = static_cast<int64_t>(params.srcDValue) * dst.size;
  if constexpr (kStrict) {
    if (!kRegBase) Refuse(site, "chip", "A2 has no DN2NZ copy");
    CheckField(site, "dnNum, of which only 1 is emulated,", params.dnNum, 1, 1);
    CheckField(site, "dValue", params.dValue, 1, (1 << 21) - 1);
    CheckField(site, "srcDValue", static_cast<int64_t>(params.srcDValue), 1,
               (int64_t{1} << 40) - 1);
    CheckCopyIn(dst, base, src, params, {params.dValue, params.nValue * dst.size, pitch, 0},
                {1, 0, 0, 0}, site);
  }
  FlushLoads();
  const int64_t width = kBlockBytes / dst.size;
  for (int64_t column = 0; column < params.dValue; ++column, src += pitch) {
    uint8_t* to =
        dst.data + column / width * params.dstNzC0Stride * kBlockBytes + column % width * dst.size;
    for (int64_t row = 0; row < params.nValue; ++row, to += params.dstNzNStride * kBlockBytes) {
      if (column % width == 0) std::memset(to, 0, kBlockBytes);
      CopyShort<2>(to, src + row * dst.size, dst.size);
    }
  }
}

void Fill(Local dst, const AscendC::InitConstValueParams<uint32_t>& params, Site site) {
  const int64_t bytes = params.blockNum * kBlockBytes;
  if constexpr (kStrict) {
    CheckField(site, "repeatTimes", params.repeatTimes, 1, INT16_MAX);
    CheckField(site, "blockNum", params.blockNum, 1, INT16_MAX);
    CheckField(site, "dstGap", params.dstGap, 0, INT16_MAX);
    Core& core = Core::Current();
    core.Issue(Pipe::kMte2, site);
    Expect(dst, Space::kL1, "InitConstValue", site);
    core.pipes().Occupy(Pipe::kMte2,
                        kChip.least_copy_cycles + static_cast<double>(params.repeatTimes * bytes) /
                                                      hardware::kL0ALoadBytesPerCycle);
  }
  FlushLoads();
  for (int64_t i = 0; i < params.repeatTimes; ++i) {
    uint8_t* to = dst.data + i * (bytes + params.dstGap * kBlockBytes);
    if constexpr (kStrict) std::memset(Core::Current().Write(to, bytes), 0, bytes);
    std::fill_n(reinterpret_cast<uint32_t*>(to), bytes / sizeof(uint32_t), params.initValue);
  }
}

void Load(Local dst, Local src, const AscendC::LoadData2DParams& params, Site site) {
  if constexpr (kStrict) {
    params.repeatTimes.Check(site, "repeatTimes");
    params.srcStride.Check(site, "srcStride");
    params.dstGap.Check(site, "dstGap");
    StartLoad(dst, src, static_cast<double>(params.repeatTimes) * LoadCycles(dst.space), site);
  }
  FlushLoads();
  for (int64_t i = 0; i < params.repeatTimes; ++i) {
    Move(dst.data + i * (1 + params.dstGap) * kFractalBytes,
         src.data + i * params.srcStride * kFractalBytes, kFractalBytes);
  }
}

void Load(Local dst, Local src, const AscendC::LoadData2DParamsV2& params, Site site) {
  if constexpr (kStrict) {
    if (!kRegBase) Refuse(site, "chip", "A2 has no LoadData2DParamsV2");
    params.mStep.Check(site, "mStep");
    params.kStep.Check(site, "kStep");
    params.srcStride.Check(site, "srcStride");
    params.dstStride.Check(site, "dstStride");
    if (params.ifTranspose && src.size == 4 && params.kStep % 2 != 0) {
      Refuse(site, "alignment", "transposing floats needs an even kStep");
    }
    StartLoad(dst, src, static_cast<double>(params.mStep * params.kStep) * LoadCycles(dst.space),
              site);
  }
  const Placement load = {
      {dst.data, kFractalBytes, params.dstStride * kFractalBytes},
      {src.data, kFractalBytes, params.srcStride * kFractalBytes, params.ifTranspose},
      params.mStep,
      params.kStep,
      src.size};
  if constexpr (kStrict) {
    Fractals taints = load.src;
    for (int64_t strip = load.strips; strip-- > 0;) {
      taints.data = const_cast<uint8_t*>(
          Core::Current().Read(load.src.Block(0, strip), load.bands * kFractalBytes));
    }
    load.MoveTaints(taints);
    return load.Run();
  }
  Flush(DeferredLoad(dst.space));
  DeferredLoad(dst.space) = load;
}

void Discard(const Buffer& operand) {
  std::optional<Placement>& load = DeferredLoad(operand.space);
  if (load && load->dst.data >= operand.data && load->dst.data < operand.data + operand.bytes)
    load.reset();
}

// Unfolds the image into a matrix, which then takes the way of a 2-D load.
void LoadImage(Local dst, Local src, const ImageParams& params, Site site) {
  if constexpr (kStrict) CheckImageFields(params, src.size, site);
  const ImageMatrix matrix(params, src.size);
  const bool transposed = params.enTranspose || dst.space == Space::kL0B;
  const int64_t rows = params.mExtension;
  const int64_t taken = Strips(params.kExtension, src.size);
  const int64_t strips = transposed ? Strips(WholeFractals(params.kExtension), src.size) : taken;
  const int64_t dst_rows = transposed ? params.kExtension.value : rows;
  if constexpr (kStrict) {
    if (kRegBase && Core::Current().cube_registers().load_dst_stride * kFractalRows !=
                        WholeFractals(dst_rows)) {
      Refuse(site, "chip", "this load needs SetLoadDataRepeatWithStride with a dstStride of ",
             WholeFractals(dst_rows) / kFractalRows);
    }
    StartLoad(
        dst, src,
        static_cast<double>(taken) * matrix.Cycles(LoadCycles(dst.space) - LoadCycles(Space::kL0A)),
        site);
  }
  Flush(DeferredLoad(dst.space));
  thread_local Unfolded unfolded;
  if (dst.space == Space::kL0B) Flush(DeferredLoad(Space::kL0A));
  Placement load = {Fractals::Nz(dst.data, dst_rows),
                    {nullptr, 0, 0, transposed, &unfolded},
                    rows / kFractalRows,
                    strips,
                    src.size};
  if (!kRegBase && dst.space == Space::kL0A)
    load.dst = Fractals::Zz(dst.data, transposed ? Strips(rows, src.size) : strips);
  if constexpr (kStrict) {
    thread_local Scratch taints;
    matrix.Unfold(unfolded, src.data, /*taints=*/true);
    load.MoveTaints(WrittenOut(load.src, taints, kNeverWritten));
  }
  matrix.Unfold(unfolded, src.data);
  if (kStrict || dst.space == Space::kL0B) return load.Run();
  DeferredLoad(dst.space) = load;
}

void Multiply(Local c, Local a, Local b, Type type, const AscendC::MmadParams& params, Site site) {
  const int64_t strips =
      Strips(params.kDirectionAlign ? WholeFractals(params.k) : params.k.value, a.size);
  Fractals left = kRegBase ? NzOperand(a, params.m) : Fractals::Zz(a.data, strips);
  Fractals right = NzOperand(b, params.n);
  if constexpr (kStrict) {
    CheckField(site, "m (with 1, A is read as a plain vector)", params.m, 2, 4095);
    CheckField(site, "n", params.n, 1, 4095);
    CheckField(site, "k", params.k, 1, 4095);
    if (kRegBase && params.kDirectionAlign) Refuse(site, "chip", "the 950 has no kDirectionAlign");
    Core& core = Core::Current();
    core.CheckKeepsNonFinite(site);
    core.Issue(Pipe::kCube, site);
    Expect(a, Space::kL0A, "Mmad", site);
    Expect(b, Space::kL0B, "Mmad", site);
    Expect(c, Space::kL0C, "Mmad", site);
    core.CheckAligned(c.data, 1024);
    CheckMultiply(c, left, right, a.size, params);
    const int64_t squares =
        WholeFractals(params.m) / kFractalRows * (WholeFractals(params.n) / kFractalRows);
    int64_t depth = type == Type::kFloat ? kChip.float_depth_per_cycle : kFractalRows;
    if (type == Type::kFloat && core.cube_registers().hf32_since) {
      if (!core.cube_registers().ties_to_even)
        Refuse(site, "rounding", "HF32's rounding is unknown until SetHF32TransMode");
      thread_local std::array<std::vector<uint8_t>, 2> copies;
      left = RoundedToHf32(left, params.m, Strips(params.k, a.size), copies[0]);
      right = RoundedToHf32(right, params.n, Strips(params.k, a.size), copies[1]);
      depth = hardware::kHf32DepthPerCycle;
    }
    const int64_t cycles = squares * ((params.k + depth - 1) / depth);
    core.pipes().Occupy(Pipe::kCube, cost::kCubeStartupCycles + static_cast<double>(cycles));
    // The vendor requires no barrier after a product of 10 fractals or more.
    if (params.m / kFractalRows * (params.n / kFractalRows) >= 10)
      core.pipes().Barrier(Pipe::kCube);
  }
  MultiplyFractals(reinterpret_cast<float*>(c.data), left, right, type, params.m, params.n,
                   params.k, !params.cmatrixInitVal);
}

void CopyOut(const uint8_t* base, uint8_t* dst, Type type, Local src,
             const AscendC::FixpipeParamsV220& params, Site site) {
  const int64_t size = type == Type::kFloat ? 4 : 2;
  if constexpr (kStrict) {
    CheckField(site, "nSize", params.nSize, 1, 4095);
    CheckField(site, "mSize", params.mSize, 1, kRegBase ? UINT16_MAX : 8192);
    params.srcStride.Check(site, "srcStride");
    params.dstStride.Check(site, "dstStride", 1);
    if (params.quantPre !=
        (type == Type::kFloat ? NoQuant : (type == Type::kHalf ? F322F16 : F322BF16))) {
      Refuse(site, "rounding", "quantPre must name Fixpipe's conversion");
    }
    Core& core = Core::Current();
    core.CheckKeepsNonFinite(site);
    core.Issue(Pipe::kFixpipe, site);
    Expect(src, Space::kL0C, "Fixpipe", site);
    ChargeRows(core, params.mSize, params.nSize * size, params.dstStride * size);
    const int64_t columns = params.nSize;
    for (int64_t row = 0; row < params.mSize; ++row) {
      for (int64_t column = 0; column < columns; column += kSquareFloats) {
        const int64_t count = std::min(kSquareFloats, columns - column);
        const uint8_t* taints =
            core.Read(src.data + (column * params.srcStride + row * kSquareFloats) * sizeof(float),
                      count * sizeof(float));
        std::array<uint8_t, kSquareFloats * sizeof(float)> any{
            *std::max_element(taints, taints + count * sizeof(float))};
        core.StoreGlobal(base, dst + (row * params.dstStride + column) * size, any.data(),
                         count * size);
      }
    }
  }
  if (type == Type::kFloat) StoreRows<Type::kFloat>(dst, src.data, params);
  if (type == Type::kHalf) StoreRows<Type::kHalf>(dst, src.data, params);
  if (type == Type::kBfloat16) StoreRows<Type::kBfloat16>(dst, src.data, params);
}

}  // namespace emulator::cube
