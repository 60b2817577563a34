// The arithmetic of Mmad, on operands in the cube's layouts.
#pragma once

#include <cstdint>

#include "emulator/cube.h"

namespace emulator::cube {

constexpr int64_t kFractalRows = 16;
constexpr int64_t kFractalBytes = 512;

constexpr int64_t WholeFractals(int64_t rows) {
  return (rows + kFractalRows - 1) / kFractalRows * kFractalRows;
}

// A matrix made of fractals, whichever way they are ordered.
struct Fractals {
  uint8_t* data;
  int64_t band_step;        // Bytes between fractals 16 rows apart.
  int64_t strip_step;       // Bytes between fractals 32 bytes apart.
  bool transposed = false;  // As an operand, it is summed along its rows.

  static Fractals Nz(uint8_t* data, int64_t rows) {
    return {data, kFractalBytes, WholeFractals(rows) * kBlockBytes};
  }
  static Fractals Zz(uint8_t* data, int64_t strips) {
    return {data, strips * kFractalBytes, kFractalBytes};
  }

  uint8_t* Block(int64_t row, int64_t strip) const {
    return data + row / kFractalRows * band_step + strip * strip_step +
           row % kFractalRows * kBlockBytes;
  }
};

// c, in NZ with strips of 16 floats, becomes or gains a * transpose(b).
void MultiplyFractals(float* c, const Fractals& a, const Fractals& b, Type type, int64_t m,
                      int64_t n, int64_t k, bool accumulate);

}  // namespace emulator::cube
