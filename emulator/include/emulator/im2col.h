// The matrix that LoadData 3D makes of an image in NC1HWC0.
#pragma once

#include <cstdint>
#include <vector>

#include "emulator/matmul.h"

namespace emulator::cube {

class ImageMatrix {
 public:
  // `size` is that of an element.
  ImageMatrix(const ImageParams& params, int64_t size);

  int64_t rows() const { return height_ * width_; }
  int64_t columns() const { return params_.channelSize * params_.filterH * params_.filterW; }

  // The part that the load asks for. With `taints`, it holds those of its bytes instead.
  void Unfold(Unfolded& result, const uint8_t* image, bool taints = false) const;

  // For one strip, where a fractal of a plain matrix would take `more` cycles than into L0A.
  double Cycles(double more) const;

  void CheckFields(Site site) const;

 private:
  const ImageParams& params_;
  int64_t size_;
  int64_t height_;
  int64_t width_;
};

}  // namespace emulator::cube
