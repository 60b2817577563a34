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
constexpr int kVectors = kFractalRows / kLanes;
constexpr int kRows = 12 / kVectors;  // Twelve sums hide the latency of two FMA units.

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
    return data + column / width * step + row * width + column % width;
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

// Turns 16 rows of b into `depth` rows of 16.
void PackPanel(float* panel, const Strips& b, int64_t row, int64_t column, int64_t depth) {
  uint64_t to[kFractalRows];
  uint64_t from[kFractalRows];
  for (int64_t i = 0; i < kFractalRows; ++i) {
    to[i] = reinterpret_cast<uint64_t>(panel + i * kStrip);
    from[i] = reinterpret_cast<uint64_t>(b.At(row + i, 0));
  }
  for (int64_t done = 0; done < depth; done += kStrip) {
    TransposeRepeat(to, done * kFractalRows * 4, from, (b.At(0, column + done) - b.data) * 4);
  }
}

template <int kHeight, int kWidth>
void MultiplyRows(float* c, const float* a, int64_t a_step, const float* panel, int64_t depth,
                  bool accumulate) {
  Vector sums[kHeight][kVectors] = {};
  const auto step = [&](int64_t i) __attribute__((always_inline)) {
#pragma GCC unroll 12
    for (int row = 0; row < kHeight; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        sums[row][v] +=
            simd::Load<Vector>(panel + i * kFractalRows + v * kLanes) * a[row * kWidth + i];
      }
    }
  };
  for (; depth >= kWidth; depth -= kWidth, a += a_step, panel += kWidth * kFractalRows) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < kWidth; ++i) step(i);
  }
  for (int64_t i = 0; i < depth; ++i) step(i);
#pragma GCC unroll 12
  for (int row = 0; row < kHeight; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      float* to = c + row * kFractalRows + v * kLanes;
      simd::Store(to, accumulate ? simd::Load<Vector>(to) + sums[row][v] : sums[row][v]);
    }
  }
}

template <int kWidth>
void MultiplyPanel(float* c, const float* a, int64_t a_step, const float* panel, int64_t rows,
                   int64_t depth, bool accumulate) {
  int64_t row = 0;
  for (; row + kRows <= rows; row += kRows) {
    MultiplyRows<kRows, kWidth>(c + row * kFractalRows, a + row * kWidth, a_step, panel, depth,
                                accumulate);
  }
  for (; row + 2 <= rows; row += 2) {
    MultiplyRows<2, kWidth>(c + row * kFractalRows, a + row * kWidth, a_step, panel, depth,
                            accumulate);
  }
  if (row < rows)
    MultiplyRows<1, kWidth>(c + row * kFractalRows, a + row * kWidth, a_step, panel, depth,
                            accumulate);
}

}  // namespace

void MultiplyFractals(float* c, const Fractals& a, const Fractals& b, Type type, int64_t m,
                      int64_t n, int64_t k, bool accumulate) {
  thread_local std::vector<float> a_copy;
  thread_local std::vector<float> b_copy;
  const Strips left = AsStrips(a, type, m, k, a_copy);
  const Strips right = AsStrips(b, type, n, k, b_copy);
  const auto multiply = left.width == kStrip ? MultiplyPanel<kStrip> : MultiplyPanel<2 * kStrip>;
  alignas(64) float panel[kRun * kFractalRows];
  for (int64_t done = 0; done < k; done += kRun) {
    const int64_t depth = std::min(kRun, k - done);
    for (int64_t column = 0; column < n; column += kFractalRows) {
      PackPanel(panel, right, column, done, depth);
      multiply(c + column * WholeFractals(m), left.At(0, done), left.step, panel, m, depth,
               accumulate || done > 0);
    }
  }
}

}  // namespace emulator::cube
