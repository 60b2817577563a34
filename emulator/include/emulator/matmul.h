// The arithmetic of Mmad, on operands in the cube's layouts.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "emulator/cube.h"

namespace emulator::cube {

constexpr int64_t kFractalRows = 16;
constexpr int64_t kFractalBytes = 512;

constexpr int64_t WholeFractals(int64_t rows) {
  return (rows + kFractalRows - 1) / kFractalRows * kFractalRows;
}

// Memory that is aligned to a cache line, and only grows.
class Scratch {
 public:
  template <typename T>
  T* Room(int64_t count) {
    lines_.resize(std::max(lines_.size(), count * sizeof(T) / sizeof(Line) + 1));
    return reinterpret_cast<T*>(lines_.data());
  }

 private:
  struct alignas(64) Line {
    uint8_t bytes[64];
  };
  std::vector<Line> lines_;
};

struct Unfolded;

// A matrix made of fractals, whichever way they are ordered.
struct Fractals {
  uint8_t* data;
  int64_t band_step;                   // Bytes between fractals 16 rows apart.
  int64_t strip_step;                  // Bytes between fractals 32 bytes apart.
  bool transposed = false;             // As an operand, it is summed along its rows.
  const Unfolded* unfolded = nullptr;  // If set, the matrix is this, and has no fractals yet.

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

// The matrix of an im2col. Its block (row, strip) is number rows[row] + strips[strip] of a padded
// image, so a product can read it without its being written out.
struct Unfolded {
  Fractals image;  // A row for each pixel, and a strip for each plane.
  int64_t pixels;
  int64_t planes;
  std::vector<int32_t> rows;
  std::vector<int32_t> strips;
  Scratch memory;
};

// In NZ, if it is unfolded. In strict mode, `filler` is in the rest of its last fractals.
Fractals WrittenOut(const Fractals& matrix, Scratch& memory, uint8_t filler = 0);

// c, in NZ with strips of 16 floats, becomes or gains a * transpose(b). Only a may be
// unfolded.
void MultiplyFractals(float* c, const Fractals& a, const Fractals& b, Type type, int64_t m,
                      int64_t n, int64_t k, bool accumulate);

}  // namespace emulator::cube
