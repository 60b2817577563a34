// L0C already has the layout that a micro-kernel wants, and so has a float A in NZ. A BLAS would
// have to be handed copies of all three operands, and would then pack them again.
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
constexpr int64_t kRun = 128;

constexpr uint32_t kVectorBytes = kStrict ? 16 : simd::kBytes;
using Vector = simd::VectorOf<float, kVectorBytes>::Type;
constexpr int kLanes = kVectorBytes / sizeof(float);
constexpr int kSums = kLanes == 16 ? 24 : 12;  // Vectors, as many as the registers hold.
constexpr int64_t kPanelColumns = kLanes == 16 ? 32 : 16;

// An operand in NZ, as words: floats, or pairs of bfloat16 terms. It has `size` rows, or if it is
// transposed, columns.
struct Words {
  const float* data;
  int64_t width;  // Of a strip. Only a transposed one has any but kStrip.
  int64_t step;
  int64_t size;
  bool transposed;

  int64_t Offset(int64_t index, int64_t term) const {
    const auto column = static_cast<uint64_t>(transposed ? index : term);
    const uint64_t strip = width == kStrip ? column / kStrip : column / (2 * kStrip);
    return static_cast<int64_t>(strip * (step - width) + column) +
           (transposed ? term : index) * width;
  }
  const float* At(int64_t index, int64_t term) const { return data + Offset(index, term); }
};

struct alignas(64) Line {
  float words[16];
};

float* Room(std::vector<Line>& memory, int64_t words) {
  memory.resize(std::max<size_t>(memory.size(), words / 16 + 1));
  return memory.front().words;
}

// One fractal. Its left halves go to `to` and its right halves `half_step` further.
void Widen(float* to, int64_t pitch, int64_t half_step, const uint8_t* from, Type type) {
  float wide[kFractalRows * 2 * kStrip];
  float* into = half_step == kStrip ? to : wide;
  for (int64_t i = 0; i < kFractalRows * 2 * kStrip; i += simd::kLanes) {
    const auto narrow = simd::Load<simd::U16>(from + 2 * i);
    type == Type::kHalf ? simd::Store(into + i, simd::FromHalf(narrow))
                        : simd::Store(into + i, simd::ZeroExtend(narrow) << 16);
  }
  for (int64_t row = 0; row < kFractalRows && into == wide; ++row, to += pitch) {
    std::memcpy(to, wide + row * 2 * kStrip, kBlockBytes);
    std::memcpy(to + half_step, wide + (row * 2 + 1) * kStrip, kBlockBytes);
  }
}

Words AsFloats(const Fractals& matrix, Type type, int64_t size, int64_t k,
               std::vector<Line>& memory) {
  const bool transposed = matrix.transposed;
  if (type == Type::kFloat && matrix.band_step == kFractalBytes) {
    return {reinterpret_cast<float*>(matrix.data), kStrip, matrix.strip_step / 4, size, transposed};
  }
  const int64_t rows = WholeFractals(transposed ? k : size);
  const int64_t columns = transposed ? WholeFractals(size) : k;
  const int64_t each = type == Type::kFloat ? kStrip : 2 * kStrip;
  const int64_t width = transposed ? each : kStrip;
  float* copy = Room(memory, rows * WholeFractals(columns));
  for (int64_t column = 0; column < columns; column += each) {
    for (int64_t row = 0; row < rows; row += kFractalRows) {
      float* to = copy + column * rows + row * width;
      const uint8_t* from = matrix.Block(row, column / each);
      if (type == Type::kFloat) {
        std::memcpy(to, from, kFractalBytes);
      } else {
        Widen(to, width, transposed ? kStrip : rows * kStrip, from, type);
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

Words AsPairs(const Fractals& matrix, int64_t size, int64_t k, std::vector<Line>& memory) {
  if (!matrix.transposed) return AsFloats(matrix, Type::kFloat, size, k / 2, memory);
  using Halves = simd::VectorOf<uint16_t, 64>::Type;
  const Halves numbers = reinterpret_cast<Halves>(simd::LaneNumbers() * 0x10001 + 0x100000);
  float* copy = Room(memory, (k / 2 + 2 * kStrip) * WholeFractals(size));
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

// Bit i is set where term `first` + i is zero all through the operand.
uint32_t ZeroTerms(const Words& operand, int64_t first) {
  using Bits = simd::VectorOf<uint32_t, kBlockBytes>::Type;
  Bits any = {};
  if (operand.transposed) {
    for (int64_t i = 0; i < kStrip; ++i) {
      Bits row = {};
      for (int64_t index = 0; index < operand.size; index += kStrip)
        row |= simd::Load<Bits>(operand.At(index, first + i));
      for (int64_t lane = 0; lane < kStrip; ++lane) any[i] |= row[lane];
    }
  } else {
    const float* from = operand.At(0, first);
    // Whole fractals have room for the last four rows, which can only hide a zero.
    Bits rows[4] = {};
    for (int64_t row = 0; row < operand.size; row += 4) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < 4; ++i) rows[i] |= simd::Load<Bits>(from + (row + i) * kStrip);
    }
    any = rows[0] | rows[1] | rows[2] | rows[3];
  }
  uint32_t zeros = 0;
  for (int64_t i = 0; i < kStrip; ++i) zeros |= (any[i] == 0 ? 1U : 0U) << i;
  return zeros;
}

// Where one term lies in a, and in a panel of b.
struct Term {
  int32_t a;
  int32_t b;
};

// Leaves out the terms that are zero in both operands, as the ends of strips often are.
int64_t ListTerms(Term* terms, const Words& a, const Words& b, int64_t first, int64_t depth) {
  int64_t count = 0;
  for (int64_t done = 0; done < depth; done += kStrip) {
    const int64_t last = first + done + kStrip - 1;
    const bool likely =
        done + kStrip <= depth && !a.transposed &&
        (simd::Load<uint32_t>(a.At(0, last)) | simd::Load<uint32_t>(b.At(0, last))) == 0;
    const uint32_t zeros = likely ? ZeroTerms(a, first + done) & ZeroTerms(b, first + done) : 0;
    const int64_t origin = a.Offset(0, first + done);
    for (int64_t i = 0; i < std::min(kStrip, depth - done); ++i) {
      terms[count] = {static_cast<int32_t>(origin + i * (a.transposed ? a.width : 1)),
                      static_cast<int32_t>((done + i) * kPanelColumns)};
      count += 1 - (zeros >> i & 1);
    }
  }
  return count;
}

// Lays 16 columns of the product out as rows of the panel, one for each of `depth` terms.
void Pack(float* panel, const Words& b, int64_t column, int64_t term, int64_t depth) {
  const float* from = b.At(column, term);
  if (b.transposed) {
    const int64_t second = b.width == kStrip ? b.step : kStrip;
    for (int64_t i = 0; i < depth; ++i, from += b.width, panel += kPanelColumns) {
      std::memcpy(panel, from, kBlockBytes);
      std::memcpy(panel + kStrip, from + second, kBlockBytes);
    }
    return;
  }
  for (int64_t done = 0; done < depth; done += kStrip, from += b.step) {
    TransposeRepeat({reinterpret_cast<uint8_t*>(panel + done * kPanelColumns), kBlockBytes,
                     kPanelColumns * sizeof(float)},
                    reinterpret_cast<const uint8_t*>(from), kBlockBytes);
  }
}

// Some terms of the product, for some of its columns.
struct Panel {
  float* c;
  int64_t c_step;  // Between its strips.
  const Words& a;
  const float* b;
  const Term* terms;
  int64_t count;
  bool accumulate;
};

// A transposed a has its kHeight rows side by side in one strip.
template <int kHeight, int kVectors, bool kTransposed, bool kPairs>
EMULATOR_INLINE void MultiplyRows(const Panel& panel, int64_t first) {
  Vector sums[kHeight][kVectors] = {};
  const float* rows = panel.a.At(first, 0);
  for (const Term *term = panel.terms, *end = term + panel.count; term != end; ++term) {
    const float* a = rows + term->a;
    Vector b[kVectors];
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v)
      b[v] = simd::Load<Vector>(panel.b + term->b + v * kLanes);
#pragma GCC unroll 12
    for (int64_t row = 0; row < kHeight; ++row) {
#pragma GCC unroll 4
      for (int64_t v = 0; v < kVectors; ++v)
        MultiplyAdd<kPairs>(sums[row][v], b[v], a[row * (kTransposed ? 1 : kStrip)]);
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

template <int kColumns, bool kTransposed, bool kPairs>
void MultiplyPanel(const Panel& panel) {
  constexpr int kVectors = std::max(kColumns / kLanes, 1);
  constexpr int kMost = std::clamp(kSums / kVectors, 4, 12);
  constexpr int kRows = kTransposed ? (kMost >= 8 ? 8 : 4) : kMost;
  const int64_t rows = panel.a.size;  // Whole fractals have room for one more.
  int64_t row = 0;
  // Two blocks of four rows are quicker than one of six and one of two.
  const int64_t spared = kRows == 6 && (rows + 1) % 6 / 2 == 1 ? kRows : 0;
  for (; row + kRows + spared <= rows + 1; row += kRows)
    MultiplyRows<kRows, kVectors, kTransposed, kPairs>(panel, row);
  for (; kRows > 4 && row + 4 <= rows + 1; row += 4)
    MultiplyRows<4, kVectors, kTransposed, kPairs>(panel, row);
  for (; row < rows; row += 2) MultiplyRows<2, kVectors, kTransposed, kPairs>(panel, row);
}

// With few columns, the lanes take terms instead. `k` is whole strips of an a that is not
// transposed.
template <int kColumns, bool kPairs>
void MultiplyFewColumns(float* c, const Words& a, const Words& b, int64_t k, bool accumulate) {
  using Strip = simd::VectorOf<float, kBlockBytes>::Type;
  constexpr int kRows = kColumns > 2 && kSums < 16 ? 2 : 4;
  thread_local std::vector<Line> memory;
  float* columns = Room(memory, k * kColumns);  // As [strip][column][term].
  for (int64_t term = 0; term < k; ++term) {
    for (int64_t j = 0; j < kColumns; ++j)
      columns[(term / kStrip * kColumns + j) * kStrip + term % kStrip] = *b.At(j, term);
  }
  for (int64_t row = 0; row < a.size; row += kRows, c += kRows * kFractalRows) {
    Strip sums[kRows][kColumns] = {};
    const float* from = a.At(row, 0);
    for (int64_t term = 0; term < k; term += kStrip, from += a.step) {
#pragma GCC unroll 16
      for (int64_t i = 0; i < int64_t{kRows} * kColumns; ++i) {
        MultiplyAdd<kPairs>(sums[i / kColumns][i % kColumns],
                            simd::Load<Strip>(from + i / kColumns * kStrip),
                            simd::Load<Strip>(columns + term * kColumns + i % kColumns * kStrip));
      }
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < int64_t{kRows} * kColumns; ++i) {
      const Strip sum = sums[i / kColumns][i % kColumns];
      const auto half = simd::HalfOf<float, 0>(sum) + simd::HalfOf<float, 1>(sum);
      float& to = c[i / kColumns * kFractalRows + i % kColumns];
      to = (accumulate ? to : 0) + ((half[0] + half[2]) + (half[1] + half[3]));
    }
  }
}

template <bool kTransposed, bool kPairs>
void MultiplyWords(float* c, const Words& a, const Words& b, int64_t k, bool accumulate) {
  if (!kTransposed && b.size <= 4 && k % kStrip == 0 && k <= kStrip * kRun) {
    constexpr std::array kByColumns = {MultiplyFewColumns<1, kPairs>, MultiplyFewColumns<2, kPairs>,
                                       MultiplyFewColumns<3, kPairs>,
                                       MultiplyFewColumns<4, kPairs>};
    return kByColumns[b.size - 1](c, a, b, k, accumulate);
  }
  alignas(64) float packed[kRun * kPanelColumns];
  Term terms[kRun + 1];
  const int64_t height = WholeFractals(a.size);
  for (int64_t done = 0; done < k; done += kRun) {
    const int64_t depth = std::min(kRun, k - done);
    const int64_t count = ListTerms(terms, a, b, done, depth);
    for (int64_t column = 0; column < b.size; column += kPanelColumns) {
      const int64_t columns = std::min(b.size - column, kPanelColumns);
      for (int64_t i = 0; i < columns; i += kFractalRows)
        Pack(packed + i, b, column + i, done, depth);
      const Panel panel = {c + column * height,   height * kFractalRows, a, packed, terms, count,
                           accumulate || done > 0};
      (2 * columns > kPanelColumns ? MultiplyPanel<kPanelColumns, kTransposed, kPairs>
                                   : MultiplyPanel<kPanelColumns / 2, kTransposed, kPairs>)(panel);
    }
  }
}

// A transposed image of few channels is mostly rows of zeros, which fill its strips up. Lists the
// other rows and one of those, and says for each row which of the listed ones it equals.
bool ListRows(const Words& a, int64_t k, std::vector<int64_t>& listed,
              std::vector<int64_t>& places) {
  using Bits = simd::VectorOf<uint32_t, kBlockBytes>::Type;
  for (int64_t term = 0; term < k; term += kStrip) {
    if (simd::Load<uint32_t>(a.At(std::min(a.width, a.size) - 1, term)) != 0) return false;
  }
  listed.clear();
  places.resize(a.size);
  int64_t zeros = -1;
  for (int64_t first = 0; first < a.size; first += kStrip) {
    Bits any = {};
    const float* from = a.At(first, 0);
    for (int64_t term = 0; term < k; ++term) any |= simd::Load<Bits>(from + term * a.width);
    for (int64_t row = first; row < std::min(first + kStrip, a.size); ++row) {
      const bool is_zero = any[row - first] == 0;
      places[row] = is_zero && zeros >= 0 ? zeros : static_cast<int64_t>(listed.size());
      if (!is_zero || zeros < 0) listed.push_back(row);
      if (is_zero) zeros = places[row];
    }
  }
  return 3 * static_cast<int64_t>(listed.size()) <= 2 * a.size;
}

template <bool kPairs>
void Multiply(float* c, const Words& a, const Words& b, int64_t k, bool accumulate) {
  if (!a.transposed) return MultiplyWords<false, kPairs>(c, a, b, k, accumulate);
  thread_local std::vector<int64_t> listed, places;
  if (!ListRows(a, k, listed, places)) return MultiplyWords<true, kPairs>(c, a, b, k, accumulate);
  thread_local std::vector<Line> row_memory, sum_memory;
  const auto count = static_cast<int64_t>(listed.size());
  const int64_t height = WholeFractals(count);
  float* rows = Room(row_memory, height * WholeFractals(k));
  float* sums = Room(sum_memory, height * WholeFractals(b.size));
  for (int64_t row = 0; row < count; ++row) {
    const float* from = a.At(listed[row], 0);
    for (int64_t term = 0; term < k; term += kStrip) {
      float* to = rows + term * height + row * kStrip;
      // Every operand has room for its last strip of terms.
#pragma GCC unroll 8
      for (int64_t i = 0; i < kStrip; ++i, from += a.width) to[i] = *from;
    }
  }
  MultiplyWords<false, kPairs>(sums, {rows, kStrip, height * kStrip, count, false}, b, k, false);
  for (int64_t column = 0; column < b.size; column += kFractalRows) {
    float* to = c + column * WholeFractals(a.size);
    for (int64_t row = 0; row < a.size; ++row) {
      const float* from = sums + column * height + places[row] * kFractalRows;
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
  thread_local std::vector<Line> a_copy;
  thread_local std::vector<Line> b_copy;
#ifdef EMULATOR_MAY_MULTIPLY_PAIRS
  if (type == Type::kBfloat16 && k % 2 == 0 && __builtin_cpu_supports("avx512bf16") &&
      IsSafeInPairs(a, m, k) && IsSafeInPairs(b, n, k)) {
    return Multiply<true>(c, AsPairs(a, m, k, a_copy), AsPairs(b, n, k, b_copy), k / 2, accumulate);
  }
#endif
  Multiply<false>(c, AsFloats(a, type, m, k, a_copy), AsFloats(b, type, n, k, b_copy), k,
                  accumulate);
}

}  // namespace emulator::cube
