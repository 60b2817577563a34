// L0C already has the layout that a micro-kernel wants, and so has a float A in NZ. A BLAS would
// have to be handed copies of all three operands, and would then pack them again.
#include "emulator/matmul.h"

#include <algorithm>
#include <vector>

#include "emulator/transpose.h"

namespace emulator::cube {
namespace {

constexpr int64_t kStrip = 8;  // Floats in 32 bytes.
// Products are added in runs of this many, so that no chain of roundings is long.
constexpr int64_t kRun = 128;

constexpr uint32_t kVectorBytes = kStrict ? 16 : simd::kBytes;
using Vector = simd::VectorOf<float, kVectorBytes>::Type;
constexpr int kLanes = kVectorBytes / sizeof(float);
constexpr int kSums = 12;  // So many vectors of sums hide the latency of two FMA units.

// `count` is a whole number of fractals.
void Widen(float* to, const uint8_t* from, int64_t count, Type type) {
  for (int64_t i = 0; i < count; i += simd::kLanes) {
    const auto narrow = simd::Load<simd::U16>(from + 2 * i);
    if (type == Type::kHalf) {
      simd::Store(to + i, simd::FromHalf(narrow));
    } else {
      simd::Store(to + i, simd::ZeroExtend(narrow) << 16);
    }
  }
}

// An operand as floats in NZ, with strips `width` wide.
struct Strips {
  const float* data;
  int64_t width;
  int64_t step;

  const float* At(int64_t row, int64_t column) const {
    const int64_t strip = width == kStrip ? column / kStrip : column / (2 * kStrip);
    return data + strip * step + (row - strip) * width + column;
  }
};

Strips AsStrips(const Fractals& matrix, Type type, int64_t rows, int64_t columns,
                std::vector<float>& copy) {
  const int64_t width = type == Type::kFloat ? kStrip : 2 * kStrip;
  const int64_t step = WholeFractals(rows) * width;
  if (type == Type::kFloat && matrix.band_step == kFractalBytes) {
    return {reinterpret_cast<float*>(matrix.data), width,
            matrix.strip_step / int64_t{sizeof(float)}};
  }
  const int64_t strips = (columns + width - 1) / width;
  copy.resize(std::max<size_t>(copy.size(), strips * step));
  for (int64_t strip = 0; strip < strips; ++strip) {
    for (int64_t row = 0; row < rows; row += kFractalRows) {
      float* to = copy.data() + strip * step + row * width;
      if (type == Type::kFloat) {
        std::memcpy(to, matrix.Block(row, strip), kFractalBytes);
      } else {
        Widen(to, matrix.Block(row, strip), kFractalRows * width, type);
      }
    }
  }
  return {copy.data(), width, step};
}

// Gives `depth` terms for each of 16 columns of the product, as rows of 16.
const float* PackPanel(float* panel, const Strips& b, bool transposed, int64_t column, int64_t term,
                       int64_t depth) {
  if (transposed && b.width == kFractalRows) return b.At(term, column);
  if (transposed) {
    const float* from = b.At(term, column);
    for (int64_t i = 0; i < depth; ++i, from += kStrip) {
      std::memcpy(panel + i * kFractalRows, from, kBlockBytes);
      std::memcpy(panel + i * kFractalRows + kStrip, from + b.step, kBlockBytes);
    }
    return panel;
  }
  for (int64_t done = 0; done < depth; done += kStrip) {
    TransposeRepeat(
        {reinterpret_cast<uint8_t*>(panel + done * kFractalRows), kBlockBytes, 2 * kBlockBytes},
        reinterpret_cast<const uint8_t*>(b.At(column, term + done)), b.width * 4);
  }
  return panel;
}

// Some terms of the product, for one strip of its columns.
struct Panel {
  float* c;
  const float* a;  // At the first term.
  int64_t a_step;
  const float* b;
  int64_t rows;  // An even number, which whole fractals have room for.
  int64_t depth;
  bool accumulate;
};

// kWidth is that of a's strips.
template <int kHeight, int kVectors, int kWidth, bool kTransposed>
EMULATOR_INLINE void MultiplyRows(const Panel& panel, int64_t first) {
  Vector sums[kHeight][kVectors] = {};
  const float* a = panel.a + (kTransposed ? 0 : first * kWidth);
  const float* b = panel.b;
  int64_t places[kHeight];
#pragma GCC unroll 12
  for (int64_t row = 0; row < kHeight; ++row) {
    places[row] =
        kTransposed ? (first + row) / kWidth * panel.a_step + (first + row) % kWidth : row * kWidth;
  }
  const auto step = [&](int64_t i) __attribute__((always_inline)) {
#pragma GCC unroll 12
    for (int row = 0; row < kHeight; ++row) {
#pragma GCC unroll 4
      for (int64_t v = 0; v < kVectors; ++v) {
        sums[row][v] += simd::Load<Vector>(b + i * kFractalRows + v * kLanes) *
                        a[places[row] + i * (kTransposed ? kWidth : 1)];
      }
    }
  };
  int64_t depth = panel.depth;
  const int64_t a_step = kTransposed ? int64_t{kWidth} * kWidth : panel.a_step;
  for (; depth >= kWidth; depth -= kWidth, a += a_step, b += kWidth * kFractalRows) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < kWidth; ++i) step(i);
  }
  for (int64_t i = 0; i < depth; ++i) step(i);
  float* c = panel.c + first * kFractalRows;
  const bool accumulate = panel.accumulate;
#pragma GCC unroll 12
  for (int64_t row = 0; row < kHeight; ++row) {
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) {
      float* to = c + row * kFractalRows + v * kLanes;
      simd::Store(to, accumulate ? simd::Load<Vector>(to) + sums[row][v] : sums[row][v]);
    }
  }
}

template <int kColumns, int kWidth, bool kTransposed>
void MultiplyPanel(const Panel& panel) {
  constexpr int kVectors = std::max(kColumns / kLanes, 1);
  constexpr int kRows = std::max(kSums / kVectors, 4);

  int64_t row = 0;
  // Two blocks of four rows are quicker than one of six and one of two.
  const int64_t spared = kRows == 6 && panel.rows % 6 == 2 ? kRows : 0;
  for (; row + kRows + spared <= panel.rows; row += kRows)
    MultiplyRows<kRows, kVectors, kWidth, kTransposed>(panel, row);
  for (; kRows > 4 && row + 4 <= panel.rows; row += 4)
    MultiplyRows<4, kVectors, kWidth, kTransposed>(panel, row);
  for (; row < panel.rows; row += 2) MultiplyRows<2, kVectors, kWidth, kTransposed>(panel, row);
}

template <int kColumns>
void MultiplyPanel(const Panel& panel, int64_t width, bool transposed) {
  if (width == kStrip) {
    (transposed ? MultiplyPanel<kColumns, kStrip, true>
                : MultiplyPanel<kColumns, kStrip, false>)(panel);
  } else {
    (transposed ? MultiplyPanel<kColumns, 2 * kStrip, true>
                : MultiplyPanel<kColumns, 2 * kStrip, false>)(panel);
  }
}

}  // namespace

void MultiplyFractals(float* c, const Fractals& a, const Fractals& b, Type type, int64_t m,
                      int64_t n, int64_t k, bool accumulate) {
  thread_local std::vector<float> a_copy;
  thread_local std::vector<float> b_copy;
  const Strips left = a.transposed ? AsStrips(a, type, k, WholeFractals(m), a_copy)
                                   : AsStrips(a, type, m, k, a_copy);
  const Strips right = b.transposed ? AsStrips(b, type, k, WholeFractals(n), b_copy)
                                    : AsStrips(b, type, n, k, b_copy);
  alignas(64) float packed[kRun * kFractalRows];
  for (int64_t done = 0; done < k; done += kRun) {
    const int64_t depth = std::min(kRun, k - done);
    for (int64_t column = 0; column < n; column += kFractalRows) {
      const Panel panel = {c + column * WholeFractals(m),
                           a.transposed ? left.At(done, 0) : left.At(0, done),
                           left.step,
                           PackPanel(packed, right, b.transposed, column, done, depth),
                           m + m % 2,
                           depth,
                           accumulate || done > 0};
      if (n - column > kStrip) {
        MultiplyPanel<kFractalRows>(panel, left.width, a.transposed);
      } else {
        MultiplyPanel<kStrip>(panel, left.width, a.transposed);
      }
    }
  }
}

}  // namespace emulator::cube
