#include "emulator/cube.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include <vector>

#include "emulator/bursts.h"
#include "emulator/core.h"
#include "emulator/costs.h"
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

[[maybe_unused]] void StartLoad(const Local& dst, const Local& src, int64_t fractals, Site site) {
  Core& core = Core::Current();
  core.Issue(Pipe::kMte1, site);
  Expect(src, Space::kL1, "LoadData", site);
  Expect(dst, dst.space == Space::kL0B ? Space::kL0B : Space::kL0A, "LoadData", site);
  const double rate =
      dst.space == Space::kL0B ? kChip.l0b_load_bytes_per_cycle : hardware::kL0ALoadBytesPerCycle;
  core.pipes().Occupy(
      Pipe::kMte1, cost::kCubeStartupCycles + static_cast<double>(fractals * kFractalBytes) / rate);
}

// A square of 16 x 16 elements is one fractal of 16-bit values, or two of floats side by side.
void TransposeSquare(const std::array<uint8_t*, 2>& to, const std::array<const uint8_t*, 2>& from,
                     int64_t size) {
  if (size == 2) {
    uint16_t rows[16][16];
    uint16_t transposed[16][16];
    std::memcpy(rows, from[0], kFractalBytes);
    for (int i = 0; i < 16; ++i) {
      for (int j = 0; j < 16; ++j) transposed[j][i] = rows[i][j];
    }
    std::memcpy(to[0], transposed, kFractalBytes);
    return;
  }
  for (int64_t half = 0; half < 2; ++half) {
    TransposeRepeat({to[0] + half * kFractalBytes / 2, to[1] - to[0], kBlockBytes}, from[half],
                    kBlockBytes);
  }
}

// `rows` and `columns` are the source's, in whole squares.
void TransposeMatrix(const Fractals& dst, const Fractals& src, int64_t rows, int64_t columns,
                     int64_t size) {
  const int64_t strips = Strips(kSquareFloats, size);
  for (int64_t column = 0; column < columns; column += kSquareFloats) {
    for (int64_t row = 0; row < rows; row += kFractalRows) {
      std::array<uint8_t*, 2> to{};
      std::array<const uint8_t*, 2> from{};
      std::array<uint8_t*, 2> to_taints{};
      std::array<const uint8_t*, 2> from_taints{};
      for (int64_t i = 0; i < strips; ++i) {
        to[i] = dst.Block(column, row / kSquareFloats * strips + i);
        from[i] = src.Block(row, column / kSquareFloats * strips + i);
        if constexpr (kStrict) {
          from_taints[i] = Core::Current().Read(from[i], kFractalBytes);
          to_taints[i] = Core::Current().Write(to[i], kFractalBytes);
        }
      }
      if constexpr (kStrict) TransposeSquare(to_taints, from_taints, size);
      TransposeSquare(to, from, size);
    }
  }
}

struct Move2D {
  Local dst;
  Local src;
  AscendC::LoadData2DParamsV2 params;

  Fractals From() const {
    return {src.data, kFractalBytes, params.srcStride * kFractalBytes, params.ifTranspose};
  }

  void Run() const {
    const Fractals to = {dst.data, kFractalBytes, params.dstStride * kFractalBytes};
    if (params.ifTranspose) {
      return TransposeMatrix(to, From(), params.mStep * kFractalRows,
                             params.kStep * kBlockBytes / src.size, src.size);
    }
    for (int64_t strip = 0; strip < params.kStep; ++strip) {
      Move(to.Block(0, strip), From().Block(0, strip), params.mStep * kFractalBytes);
    }
  }
};

// Fast mode defers the latest load into L0A and into L0B, and Mmad reads their sources in L1.
// Any call that changes L1 or loads into L0 in another way runs them first.
thread_local std::array<std::optional<Move2D>, 2> deferred_loads;

std::optional<Move2D>& DeferredLoad(Space space) {
  return deferred_loads[space == Space::kL0B ? 1 : 0];
}

void Flush(std::optional<Move2D>& load) {
  if (load) load->Run();
  load.reset();
}
void FlushLoads() {
  if constexpr (!kStrict) std::for_each(deferred_loads.begin(), deferred_loads.end(), Flush);
}

Fractals NzOperand(const Local& tensor, int64_t rows) {
  std::optional<Move2D>& load = DeferredLoad(tensor.space);
  if (load && load->dst.data == tensor.data &&
      load->params.dstStride * kFractalRows == WholeFractals(rows))
    return load->From();
  Flush(load);
  return Fractals::Nz(tensor.data, rows);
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

// What the ND2NZ and DN2NZ copies share. `bursts` says how the matrix lies in GM.
template <typename Params>
void CheckCopyIn(const Local& dst, const uint8_t* base, const uint8_t* src, const Params& params,
                 const Bursts& bursts, Site site) {
  const int64_t strips = Strips(params.dValue, dst.size);
  CheckField(site, "nValue", params.nValue, 1, 16384);
  CheckField(site, "dstNzC0Stride", params.dstNzC0Stride, 1, 16384);
  CheckField(site, "dstNzNStride", params.dstNzNStride, 1, 16384);
  if (strips > 1 && params.dstNzC0Stride <= (params.nValue - 1) * params.dstNzNStride) {
    Refuse(site, "overlap", "the strips of a copy into NZ overlap");
  }
  Core& core = Core::Current();
  core.Issue(Pipe::kMte2, site);
  Expect(dst, Space::kL1, "a copy into NZ", site);
  core.ChargeCopy(bursts.count, bursts.bytes, bursts.global_pitch, true);
  for (int64_t i = 0; i < bursts.count; ++i) {
    core.LoadGlobal(base, src + i * bursts.global_pitch, bursts.bytes);
  }
  for (int64_t row = 0; row < params.nValue; ++row) {
    for (int64_t strip = 0; strip < strips; ++strip) {
      const int64_t block = row * params.dstNzNStride + strip * params.dstNzC0Stride;
      std::memset(core.Write(dst.data + block * kBlockBytes, kBlockBytes), 0, kBlockBytes);
    }
  }
}

// Rounds `count` floats, at most 16.
void StoreNarrowed(uint8_t* to, const uint8_t* from, int64_t count, Type type) {
  constexpr int64_t kLanes = std::min<int64_t>(simd::kLanes, kSquareFloats);
  for (int64_t done = 0; done < count; done += kLanes) {
    simd::F32 sums{};
    std::memcpy(&sums, from + done * sizeof(float), kLanes * sizeof(float));
    const simd::U16 narrow =
        type == Type::kHalf ? simd::ToHalf(sums) : simd::LowHalves(simd::ToBfloat16(sums));
    simd::StoreFirst(to + 2 * done, narrow, 2 * std::min(kLanes, count - done));
  }
}

}  // namespace

void CopyIn(Local dst, const uint8_t* base, const uint8_t* src, const AscendC::Nd2NzParams& params,
            Site site) {
  const int64_t bytes = params.dValue * dst.size;
  const int64_t pitch = params.srcDValue * dst.size;
  if constexpr (kStrict) {
    CheckField(site, "ndNum, of which only 1 is emulated,", params.ndNum, 1, 1);
    params.dValue.Check(site, "dValue", 1);
    params.srcDValue.Check(site, "srcDValue", 1);
    CheckCopyIn(dst, base, src, params, {params.nValue, bytes, pitch, 0}, site);
  }
  FlushLoads();
  const int64_t strip_step = params.dstNzC0Stride * kBlockBytes;
  const int64_t row_step = params.dstNzNStride * kBlockBytes;
  for (int64_t row = 0, rows = params.nValue; row < rows; ++row, src += pitch) {
    uint8_t* to = dst.data + row * row_step;
    if (pitch != bytes) Prefetch<false>(src, 4 * pitch, bytes);
    int64_t done = 0;
    for (; done + kBlockBytes <= bytes; done += kBlockBytes, to += strip_step)
      std::memcpy(to, src + done, kBlockBytes);
    if (done == bytes) continue;
    std::memset(to, 0, kBlockBytes);
    CopyShort<kBlockBytes / 2>(to, src + done, bytes - done);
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
    CheckCopyIn(dst, base, src, params, {params.dValue, params.nValue * dst.size, pitch, 0}, site);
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

void Fill(Local dst, const AscendC::InitConstValueParams<uint16_t>& params, Site site) {
  const int64_t bytes = params.blockNum * kBlockBytes;
  if constexpr (kStrict) {
    CheckField(site, "repeatTimes, of which only 1 is emulated,", params.repeatTimes, 1, 1);
    CheckField(site, "initValue, of which only 0 is emulated,", params.initValue, 0, 0);
    CheckField(site, "blockNum", params.blockNum, 1, INT16_MAX);
    Core& core = Core::Current();
    core.Issue(Pipe::kMte2, site);
    Expect(dst, Space::kL1, "InitConstValue", site);
    core.pipes().Occupy(Pipe::kMte2, kChip.least_copy_cycles + static_cast<double>(bytes) /
                                                                   hardware::kL0ALoadBytesPerCycle);
    std::memset(core.Write(dst.data, bytes), 0, bytes);
  }
  FlushLoads();
  std::memset(dst.data, 0, bytes);
}

void Load(Local dst, Local src, const AscendC::LoadData2DParams& params, Site site) {
  if constexpr (kStrict) {
    params.repeatTimes.Check(site, "repeatTimes");
    params.srcStride.Check(site, "srcStride");
    params.dstGap.Check(site, "dstGap");
    StartLoad(dst, src, params.repeatTimes, site);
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
    StartLoad(dst, src, params.mStep * params.kStep, site);
  }
  if constexpr (kStrict) return Move2D{dst, src, params}.Run();
  Flush(DeferredLoad(dst.space));
  DeferredLoad(dst.space) = {dst, src, params};
}

void Discard(const Buffer& operand) {
  std::optional<Move2D>& load = DeferredLoad(operand.space);
  if (load && load->dst.data >= operand.data && load->dst.data < operand.data + operand.bytes)
    load.reset();
}

void LoadImage(Local dst, Local src, int64_t rows, int64_t channels, int64_t taken_rows,
               int64_t taken_channels, bool transposes, Site site) {
  if constexpr (kStrict) {
    if (kRegBase) Refuse(site, "chip", "the 950's 3-D LoadData needs SetLoadDataRepeat");
    CheckField(site, "l1H x l1W", rows, 1, INT16_MAX);
    CheckField(site, "mExtension", taken_rows, 1, rows);
    CheckField(site, "kExtension", taken_channels, 1, channels);
    if (taken_rows % kFractalRows != 0 || taken_channels % kSquareFloats != 0 ||
        (dst.space == Space::kL0A && !transposes)) {
      Refuse(site, "alignment", "the 3-D LoadData is emulated only to transpose whole squares");
    }
    StartLoad(dst, src, taken_rows / kFractalRows * Strips(taken_channels, src.size), site);
  }
  const Fractals to = dst.space == Space::kL0A
                          ? Fractals::Zz(dst.data, Strips(taken_rows, src.size))
                          : Fractals::Nz(dst.data, taken_channels);
  TransposeMatrix(to, {src.data, kFractalBytes, rows * kBlockBytes}, taken_rows, taken_channels,
                  src.size);
}

void Multiply(Local c, Local a, Local b, Type type, const AscendC::MmadParams& params, Site site) {
  const int64_t strips =
      Strips(params.kDirectionAlign ? WholeFractals(params.k) : params.k.value, a.size);
  const Fractals left = kRegBase ? NzOperand(a, params.m) : Fractals::Zz(a.data, strips);
  const Fractals right = NzOperand(b, params.n);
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
    const int64_t depth = type == Type::kFloat ? kChip.float_depth_per_cycle : kFractalRows;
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
    core.ChargeCopy(params.mSize, params.nSize * size, params.dstStride * size, true);
  }
  const int64_t columns = params.nSize;
  for (int64_t row = 0, rows = params.mSize; row < rows; ++row) {
    Prefetch<true>(dst, (row + 4) * params.dstStride * size, columns * size);
    for (int64_t column = 0; column < columns; column += kSquareFloats) {
      const int64_t count = std::min(kSquareFloats, columns - column);
      const uint8_t* from =
          src.data + (column * params.srcStride + row * kSquareFloats) * sizeof(float);
      uint8_t* to = dst + (row * params.dstStride + column) * size;
      if constexpr (kStrict) {
        const uint8_t* taints = Core::Current().Read(from, count * sizeof(float));
        std::array<uint8_t, kSquareFloats * sizeof(float)> any{
            *std::max_element(taints, taints + count * sizeof(float))};
        Core::Current().StoreGlobal(base, to, any.data(), count * size);
      }
      if (type != Type::kFloat) {
        StoreNarrowed(to, from, count, type);
      } else {
        CopyShort<kSquareFloats * sizeof(float) / 2>(to, from, count * size);
      }
    }
  }
}

}  // namespace emulator::cube
