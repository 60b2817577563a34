// L0C already has the layout that a micro-kernel wants, and A is read where it lies, even as an
// image. A BLAS would have to be handed copies of all three operands, and would pack them again.
#include "emulator/matmul.h"

#include <algorithm>
#include <array>
#include <vector>

#include "emulator/transpose.h"

#if defined(__AVX512F__) && !ASCOPS_STRICT
#define EMULATOR_MAY_MULTIPLY_PAIRS 1
#endif

namespace emulator::cube {
namespace {

constexpr int64_t kStrip = 8;  // Words in 32 bytes.
// Products are added in runs of this many words, so that no chain of roundings is long.
constexpr int64_t kRun = 256;

constexpr uint32_t kVectorBytes = kStrict ? 16 : simd::kBytes;
using Vector = simd::VectorOf<float, kVectorBytes>::Type;
constexpr int kLanes = kVectorBytes / sizeof(float);
constexpr int kSums = kLanes == 16 ? 24 : 12;  // Vectors, as many as the registers hold.
constexpr int64_t kPanelColumns = kLanes == 16 ? 32 : 16;

// An operand in NZ, as words: floats, or pairs of bfloat16 terms. It has `size` rows, or if it is
// transposed, columns.
struct Words {
  const float* data;
  int64_t width;  // Of a strip: kStrip, or twice that.
  int64_t step;
  int64_t size;
  bool transposed;

  const float* At(int64_t index, int64_t term) const {
    const auto column = static_cast<uint64_t>(transposed ? index : term);
    const uint64_t strip = width == kStrip ? column / kStrip : column / (2 * kStrip);
    return data + strip * (step - width) + column + (transposed ? term : index) * width;
  }
};

Words AsFloats(const Fractals& matrix, Type type, int64_t size, int64_t k, Scratch& memory) {
  const bool transposed = matrix.transposed;
  if (type == Type::kFloat && matrix.band_step == kFractalBytes) {
    return {reinterpret_cast<float*>(matrix.data), kStrip, matrix.strip_step / 4, size, transposed};
  }
  const int64_t rows = WholeFractals(transposed ? k : size);
  const int64_t columns = transposed ? WholeFractals(size) : k;
  const int64_t width = type == Type::kFloat ? kStrip : 2 * kStrip;
  auto* copy = memory.Room<float>(rows * WholeFractals(columns));
  float* to = copy;
  for (int64_t strip = 0; strip * width < columns; ++strip) {
    for (int64_t row = 0; row < rows; row += kFractalRows, to += kFractalRows * width) {
      const uint8_t* from = matrix.Block(row, strip);
      if (type == Type::kFloat) {
        std::memcpy(to, from, kFractalBytes);
        continue;
      }
      for (int64_t i = 0; i < kFractalRows * width; i += simd::kLanes) {
        const auto narrow = simd::Load<simd::U16>(from + 2 * i);
        type == Type::kHalf ? simd::Store(to + i, simd::FromHalf(narrow))
                            : simd::Store(to + i, simd::ZeroExtend(narrow) << 16);
      }
    }
  }
  return {copy, width, rows * width, size, transposed};
}

#ifdef EMULATOR_MAY_MULTIPLY_PAIRS
// The CPU's product of pairs takes subnormal numbers as zeros. None arises if every value is zero
// or at least 2^-50.
bool IsSafeInPairs(const Fractals& matrix, int64_t size, int64_t k) {
  constexpr uint16_t kLeast = (127 - 50) << 7;
  const int64_t rows = matrix.transposed ? k : size;
  const int64_t columns = matrix.transposed ? size : k;
  __m512i least = _mm512_set1_epi16(-1);
  for (int64_t column = 0; column < columns; column += 2 * kStrip) {
    const uint32_t lanes = (1U << std::min(columns - column, 2 * kStrip)) - 1;
    const uint8_t* from = matrix.Block(0, column / (2 * kStrip));
    for (int64_t row = 0; row < rows; row += 2, from += 2 * kBlockBytes) {
      const __m512i values =
          _mm512_maskz_loadu_epi16(row + 1 < rows ? lanes * 0x10001 : lanes, from);
      // Doubling drops the sign, and zero then wraps around.
      least = _mm512_min_epu16(
          least, _mm512_sub_epi16(_mm512_add_epi16(values, values), _mm512_set1_epi16(1)));
    }
  }
  return _mm512_cmplt_epu16_mask(least, _mm512_set1_epi16(2 * kLeast - 1)) == 0;
}

Words AsPairs(const Fractals& matrix, int64_t size, int64_t k, Scratch& memory) {
  if (!matrix.transposed) return AsFloats(matrix, Type::kFloat, size, k / 2, memory);
  using Halves = simd::VectorOf<uint16_t, 64>::Type;
  const Halves numbers = reinterpret_cast<Halves>(simd::LaneNumbers() * 0x10001 + 0x100000);
  auto* copy = memory.Room<float>((k / 2 + 2 * kStrip) * WholeFractals(size));
  float* to = copy;
  for (int64_t strip = 0; strip * 2 * kStrip < size; ++strip) {
    const uint8_t* from = matrix.Block(0, strip);
    for (int64_t row = 0; row < k; row += 2, to += 2 * kStrip, from += 2 * kBlockBytes) {
      simd::Store(to, _mm512_permutexvar_epi16(reinterpret_cast<__m512i>(numbers),
                                               simd::Load<__m512i>(from)));
    }
  }
  return {copy, 2 * kStrip, k * kStrip, size, true};
}
#endif

// `factor` is a vector like the others, or one word for every lane.
template <bool kPairs, typename Lanes, typename Factor>
EMULATOR_INLINE void MultiplyAdd(Lanes& sum, Lanes row, Factor factor) {
#ifdef EMULATOR_MAY_MULTIPLY_PAIRS
  // In assembly, so that the rest of the library runs on a CPU without the instruction.
  if constexpr (kPairs) {
    if constexpr (sizeof(factor) == sizeof(float)) {
      asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(row), "v"(_mm512_set1_ps(factor)));
    } else {
      asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(row), "v"(factor));
    }
    return;
  }
#endif
  sum += row * factor;
}

// The left operand. Its word (row, term) is at data + rows[row] + terms[term].
struct Left {
  const float* data;
  int32_t* rows;  // With room for four more.
  int32_t* terms;
  int64_t size;
  bool transposed;
  // Few channels leave lanes of zeros in the last strip of the matrix, or plane of the image.
  int64_t last_strip;
  int64_t width;
  uint32_t zero_lanes;

  bool IsZero(int32_t channel) const {
    return channel >= last_strip && (zero_lanes >> (channel & (width - 1)) & 1) != 0;
  }
};

// A bit for each lane that is zero in all the rows of a strip, or none if the lane `last` is not.
uint32_t ZeroLanes(const float* strip, int64_t rows, int64_t width, int64_t last) {
  using Bits = simd::VectorOf<uint32_t, kBlockBytes>::Type;
  Bits any[2] = {};
  for (int64_t row = 0; row < rows;) {
    for (const int64_t end = std::min(row + kFractalRows, rows); row < end; ++row) {
      any[0] |= simd::Load<Bits>(strip + row * width);
      any[1] |= simd::Load<Bits>(strip + (row + 1) * width - kStrip);
    }
    if (Bits{last < kStrip ? any[0] : any[1]}[last % kStrip] != 0) return 0;
  }
  uint32_t zeros = 0;
  for (int64_t i = 0; i < width; ++i) zeros |= (any[i / kStrip][i % kStrip] == 0 ? 1U : 0U) << i;
  return zeros;
}

// `words` are those of the matrix, or of the image that it is unfolded from.
Left LeftOf(const Words& words, const Unfolded* image, bool transposed, int64_t m, int64_t k) {
  thread_local std::array<Scratch, 2> memory;
  const int64_t width = words.width;
  const int64_t pixel_count = transposed ? k : m;
  const int64_t channel_count = transposed ? m : k;
  auto* pixels = memory[0].Room<int32_t>(pixel_count + 4);
  auto* channels = memory[1].Room<int32_t>(channel_count + 4 * kStrip);
  // A product of one row is given two.
  const int64_t listed =
      image != nullptr ? std::min(pixel_count, static_cast<int64_t>(image->rows.size())) : 0;
  for (int64_t i = 0; i < listed; ++i) pixels[i] = image->rows[i] * static_cast<int32_t>(width);
  for (int64_t i = listed; i < pixel_count; ++i)
    pixels[i] = image != nullptr ? 0 : static_cast<int32_t>(i * width);
  for (int64_t first = 0, strip = 0; first < channel_count; first += width, ++strip) {
    const int64_t offset = image != nullptr ? image->strips[strip] * width : strip * words.step;
    for (int64_t i = 0; i < 2 * kStrip; ++i) channels[first + i] = static_cast<int32_t>(offset + i);
  }
  const int64_t last = channels[channel_count - 1];
  const int64_t last_strip = last / words.step * words.step;
  const uint32_t zeros = ZeroLanes(
      words.data + last_strip, image != nullptr ? image->pixels : pixel_count, width, last % width);
  return {words.data,
          transposed ? channels : pixels,
          transposed ? pixels : channels,
          m,
          transposed,
          last_strip,
          width,
          zeros};
}

// Lays 16 columns of the product out as rows of the panel, one for each of `depth` terms.
void Pack(float* panel, const Words& b, int64_t column, int64_t term, int64_t depth) {
  if (b.transposed) {
    const float* from = b.At(column, term);
    const int64_t second = b.width == kStrip ? b.step : kStrip;
    for (int64_t i = 0; i < depth; ++i, from += b.width, panel += kPanelColumns) {
      std::memcpy(panel, from, kBlockBytes);
      std::memcpy(panel + kStrip, from + second, kBlockBytes);
    }
    return;
  }
  for (int64_t done = 0; done < depth; done += kStrip) {
    TransposeRepeat({reinterpret_cast<uint8_t*>(panel + done * kPanelColumns), kBlockBytes,
                     kPanelColumns * sizeof(float)},
                    reinterpret_cast<const uint8_t*>(b.At(column, term + done)),
                    b.width * static_cast<int64_t>(sizeof(float)));
  }
}

// Drops the terms that are zero in both operands from a panel, and lists the others.
int64_t DropZeros(float* panel, int32_t* kept, const Left& a, const int32_t* terms, int64_t depth,
                  int64_t columns) {
  int64_t count = 0;
  for (int64_t i = 0; i < depth; ++i) {
    const float* row = panel + i * kPanelColumns;
    uint32_t any = a.IsZero(terms[i]) ? 0 : 1;
    for (int64_t j = 0, end = any != 0 ? 0 : columns; j < end; ++j)
      any |= simd::Load<uint32_t>(row + j);
    if (any == 0) continue;
    std::memmove(panel + count * kPanelColumns, row, kPanelColumns * sizeof(float));
    kept[count++] = terms[i];
  }
  return count;
}

// Some terms of the product, for some of its columns.
struct Panel {
  float* c;
  int64_t c_step;  // Between its strips.
  const Left& a;
  const float* b;
  const int32_t* terms;
  int64_t count;
  bool accumulate;
};

// Keeps an address in a register of its own. The compiler would otherwise add it up for each term.
EMULATOR_INLINE const float* Pinned(const float* address) {
  asm("" : "+r"(address));
  return address;
}

template <int kHeight, int kVectors, bool kPairs>
EMULATOR_INLINE void MultiplyRows(const Panel& panel, int64_t first) {
  Vector sums[kHeight][kVectors] = {};
  const float* rows[kHeight];
#pragma GCC unroll 12
  for (int64_t row = 0; row < kHeight; ++row)
    rows[row] = Pinned(panel.a.data + panel.a.rows[first + row]);
  const float* factors = panel.b;
#pragma GCC unroll 2
  for (const int32_t *term = panel.terms, *end = term + panel.count; term != end; ++term) {
    Vector b[kVectors];
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) b[v] = simd::Load<Vector>(factors + v * kLanes);
    factors += kPanelColumns;
#pragma GCC unroll 12
    for (int64_t row = 0; row < kHeight; ++row) {
#pragma GCC unroll 4
      for (int64_t v = 0; v < kVectors; ++v)
        MultiplyAdd<kPairs>(sums[row][v], b[v], rows[row][*term]);
    }
  }
  float* c = panel.c + first * kFractalRows;
  const int64_t c_step = panel.c_step;
  const bool accumulate = panel.accumulate;
#pragma GCC unroll 12
  for (int64_t row = 0; row < kHeight; ++row) {
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) {
      float* to = c + row * kFractalRows + v * (kLanes == kFractalRows ? c_step : kLanes);
      simd::Store(to, accumulate ? simd::Load<Vector>(to) + sums[row][v] : sums[row][v]);
    }
  }
}

template <int kColumns, bool kPairs>
void MultiplyPanel(const Panel& panel) {
  constexpr int kVectors = std::max(kColumns / kLanes, 1);
  // Each row takes a general register too.
  constexpr int kRows = std::clamp(kSums / kVectors, 4, kVectors == 1 ? 8 : 10);
  const int64_t rows = panel.a.size;  // Whole fractals have room for one more.
  int64_t row = 0;
  // Two blocks of four rows are quicker than one of six and one of two.
  const int64_t spared = kRows == 6 && (rows + 1) % 6 / 2 == 1 ? kRows : 0;
  for (; row + kRows + spared <= rows + 1; row += kRows)
    MultiplyRows<kRows, kVectors, kPairs>(panel, row);
  for (; kRows > 4 && row + 4 <= rows + 1; row += 4) MultiplyRows<4, kVectors, kPairs>(panel, row);
  for (; row < rows; row += 2) MultiplyRows<2, kVectors, kPairs>(panel, row);
}

// With few columns, the lanes take terms instead. `k` is whole strips of an a that is not
// transposed.
template <int kColumns, bool kPairs>
void MultiplyFewColumns(float* c, const Left& a, const Words& b, int64_t k, bool accumulate) {
  using Strip = simd::VectorOf<float, kBlockBytes>::Type;
  constexpr int kRows = kColumns == 4 && kSums < 16 ? 3 : 4;
  thread_local Scratch memory;
  auto* columns = memory.Room<float>(k * kColumns);  // As [strip][column][term].
  const int64_t term_step = b.transposed ? b.width : 1;
  for (int64_t i = 0; i < k / kStrip * kColumns; ++i) {
    const float* from = b.At(i % kColumns, i / kColumns * kStrip);
    for (int64_t term = 0; term < kStrip; ++term)
      columns[i * kStrip + term] = from[term * term_step];
  }
  for (int64_t first = 0; first < a.size; first += kRows, c += kRows * kFractalRows) {
    Strip sums[kRows][kColumns] = {};
    const float* rows[kRows];
#pragma GCC unroll 4
    for (int64_t row = 0; row < kRows; ++row) rows[row] = Pinned(a.data + a.rows[first + row]);
    for (int64_t term = 0; term < k; term += kStrip) {
#pragma GCC unroll 16
      for (int64_t i = 0; i < int64_t{kRows} * kColumns; ++i) {
        MultiplyAdd<kPairs>(sums[i % kRows][i / kRows],
                            simd::Load<Strip>(rows[i % kRows] + a.terms[term]),
                            simd::Load<Strip>(columns + term * kColumns + i / kRows * kStrip));
      }
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < int64_t{kRows} * kColumns; ++i) {
      if (first + i / kColumns >= a.size) continue;
      const Strip sum = sums[i / kColumns][i % kColumns];
      const auto half = simd::HalfOf<float, 0>(sum) + simd::HalfOf<float, 1>(sum);
      float& to = c[i / kColumns * kFractalRows + i % kColumns];
      to = (accumulate ? to : 0) + ((half[0] + half[2]) + (half[1] + half[3]));
    }
  }
}

template <bool kPairs>
void MultiplyWords(float* c, const Left& a, const Words& b, int64_t k, bool accumulate) {
  std::fill_n(a.rows + a.size, 4, a.rows[0]);
  if (!a.transposed && b.size <= 4 && k % kStrip == 0 && k <= kStrip * kRun / 2) {
    constexpr std::array kByColumns = {MultiplyFewColumns<1, kPairs>, MultiplyFewColumns<2, kPairs>,
                                       MultiplyFewColumns<3, kPairs>,
                                       MultiplyFewColumns<4, kPairs>};
    return kByColumns[b.size - 1](c, a, b, k, accumulate);
  }
  alignas(64) float packed[kRun * kPanelColumns];
  int32_t kept[kRun];
  const int64_t height = WholeFractals(a.size);
  for (int64_t done = 0; done < k; done += kRun) {
    const int64_t depth = std::min(kRun, k - done);
    for (int64_t column = 0; column < b.size; column += kPanelColumns) {
      const int64_t columns = std::min(b.size - column, kPanelColumns);
      for (int64_t i = 0; i < columns; i += kFractalRows)
        Pack(packed + i, b, column + i, done, depth);
      Panel panel = {c + column * height,   height * kFractalRows, a, packed, a.terms + done, depth,
                     accumulate || done > 0};
      if (!a.transposed && a.zero_lanes != 0) {
        panel.count = DropZeros(packed, kept, a, panel.terms, depth, columns);
        panel.terms = kept;
      }
      (2 * columns > kPanelColumns ? MultiplyPanel<kPanelColumns, kPairs>
                                   : MultiplyPanel<kPanelColumns / 2, kPairs>)(panel);
    }
  }
}

// A transposed image of few channels is mostly rows of zeros. One of them then stands for all.
template <bool kPairs>
void Multiply(float* c, const Left& a, const Words& b, int64_t k, bool accumulate) {
  const auto is_zero = [&](int32_t row) { return a.IsZero(row); };
  if (!a.transposed || a.zero_lanes == 0 ||
      5 * std::count_if(a.rows, a.rows + a.size, is_zero) < a.size)
    return MultiplyWords<kPairs>(c, a, b, k, accumulate);
  thread_local Scratch row_memory, sum_memory;
  Left fewer = a;
  fewer.rows = row_memory.Room<int32_t>(a.size + 4);
  fewer.rows[0] = *std::find_if(a.rows, a.rows + a.size, is_zero);
  fewer.size = std::remove_copy_if(a.rows, a.rows + a.size, fewer.rows + 1, is_zero) - fewer.rows;
  const int64_t height = WholeFractals(fewer.size);
  auto* sums = sum_memory.Room<float>(height * WholeFractals(b.size));
  MultiplyWords<kPairs>(sums, fewer, b, k, false);
  for (int64_t column = 0; column < b.size; column += kFractalRows) {
    float* to = c + column * WholeFractals(a.size);
    for (int64_t row = 0, place = 0; row < a.size; ++row) {
      const float* from =
          sums + column * height + (is_zero(a.rows[row]) ? 0 : ++place) * kFractalRows;
      for (int64_t i = 0; i < kFractalRows; i += kLanes, to += kLanes) {
        const auto sum = simd::Load<Vector>(from + i);
        simd::Store(to, accumulate ? simd::Load<Vector>(to) + sum : sum);
      }
    }
  }
}

}  // namespace

void MultiplyFractals(float* c, const Fractals& a, const Fractals& b, Type type, int64_t m,
                      int64_t n, int64_t k, bool accumulate) {
  thread_local Scratch a_copy, b_copy;
  const Unfolded* image = a.unfolded;
  // What is stored of a.
  const Fractals& stored = image != nullptr ? image->image : a;
  const int64_t size = image != nullptr ? image->pixels : m;
  const int64_t depth =
      image != nullptr ? image->planes * (type == Type::kFloat ? kStrip : 2 * kStrip) : k;
#ifdef EMULATOR_MAY_MULTIPLY_PAIRS
  if (type == Type::kBfloat16 && k % 2 == 0 && __builtin_cpu_supports("avx512bf16") &&
      IsSafeInPairs(stored, size, depth) && IsSafeInPairs(b, n, k)) {
    thread_local Scratch written;  // Pairs of pixels must be interleaved.
    const Left left =
        a.transposed
            ? LeftOf(AsPairs(WrittenOut(a, written), m, k, a_copy), nullptr, true, m, k / 2)
            : LeftOf(AsPairs(stored, size, depth, a_copy), image, false, m, k / 2);
    return Multiply<true>(c, left, AsPairs(b, n, k, b_copy), k / 2, accumulate);
  }
#endif
  Multiply<false>(c, LeftOf(AsFloats(stored, type, size, depth, a_copy), image, a.transposed, m, k),
                  AsFloats(b, type, n, k, b_copy), k, accumulate);
}

}  // namespace emulator::cube
