#include "emulator/im2col.h"

#include <algorithm>
#include <cstring>

#include "emulator/core.h"

namespace emulator::cube {
namespace {

int64_t Places(int64_t padded, int64_t taps, int64_t dilation, int64_t stride) {
  const int64_t room = padded - (taps - 1) * dilation - 1;
  return room < 0 ? 0 : room / stride + 1;
}

}  // namespace

ImageMatrix::ImageMatrix(const ImageParams& params, int64_t size)
    : params_(params),
      size_(size),
      height_(Places(params.l1H + params.padList[2] + params.padList[3], params.filterH,
                     params.dilationFilterH, params.strideH)),
      width_(Places(params.l1W + params.padList[0] + params.padList[1], params.filterW,
                    params.dilationFilterW, params.strideW)) {}

void ImageMatrix::Unfold(Unfolded& result, const uint8_t* image, bool taints) const {
  const ImageParams& p = params_;
  // The rectangle of the padded image that these rows read.
  const int64_t first = p.mStartPt;
  const int64_t last = std::min(first + p.mExtension, rows()) - 1;
  const int64_t lines = last / width_ - first / width_;
  const int64_t origin = lines == 0 ? first % width_ : 0;
  const int64_t top = first / width_ * p.strideH - p.padList[2];
  const int64_t left = origin * p.strideW - p.padList[0];
  const int64_t height = lines * p.strideH + (p.filterH - 1) * p.dilationFilterH + 1;
  const int64_t width = (lines == 0 ? last - first : width_ - 1) * p.strideW +
                        (p.filterW - 1) * p.dilationFilterW + 1;
  result.pixels = height * width;
  const int64_t plane_blocks = WholeFractals(result.pixels);

  result.rows.resize(last + 1 - first);
  int64_t x = first % width_;
  int64_t line = -origin * p.strideW;
  for (int32_t& row : result.rows) {
    row = static_cast<int32_t>(line + x * p.strideW);
    if (++x == width_) x = 0, line += p.strideH * width;
  }
  const int64_t taps = p.filterH * p.filterW;
  const int64_t first_strip = p.kStartPt * size_ / kBlockBytes;
  result.strips.resize(p.kExtension * size_ / kBlockBytes);
  int64_t column = first_strip % p.filterW;
  int64_t row = first_strip % taps / p.filterW;
  int64_t plane = 0;
  for (int32_t& strip : result.strips) {
    strip = static_cast<int32_t>(plane * plane_blocks + row * p.dilationFilterH * width +
                                 column * p.dilationFilterW);
    result.planes = plane + 1;
    if (++column == p.filterW) column = 0, ++row;
    if (row == p.filterH) row = 0, ++plane;
  }

  auto* planes = result.memory.Room<uint8_t>(result.planes * plane_blocks * kBlockBytes);
  const int64_t begin = std::clamp<int64_t>(-left, 0, width);
  const int64_t end = std::clamp<int64_t>(p.l1W - left, begin, width);
  for (plane = 0; plane < result.planes; ++plane) {
    uint8_t* to = planes + plane * plane_blocks * kBlockBytes;
    for (int64_t y = top; y < top + height; ++y, to += width * kBlockBytes) {
      const int64_t count = y >= 0 && y < p.l1H ? end - begin : 0;
      for (int64_t i = 0; i < begin; ++i) std::memset(to + i * kBlockBytes, 0, kBlockBytes);
      for (int64_t i = begin + count; i < width; ++i)
        std::memset(to + i * kBlockBytes, 0, kBlockBytes);
      if (count == 0) continue;
      const int64_t pixel = ((first_strip / taps + plane) * p.l1H + y) * p.l1W + left + begin;
      const uint8_t* from = image + pixel * kBlockBytes;
      if constexpr (kStrict) {
        if (taints) from = Core::Current().Read(from, count * kBlockBytes);
      }
      std::memcpy(to + begin * kBlockBytes, from, count * kBlockBytes);
    }
  }
  result.image = Fractals::Nz(planes, plane_blocks);
}

// The vendor's table gives each fractal's rate by its stride, and by the number of the image's rows
// that it comes from.
double ImageMatrix::Cycles(double more) const {
  const int64_t stride = params_.strideW;
  const bool quick = stride == 1 || stride == 2 || stride == 4 || stride == 8;
  double cycles = 0;
  for (int64_t done = 0; done < params_.mExtension; done += kFractalRows) {
    const int64_t first = params_.mStartPt + done;
    const int64_t lines = (std::min(first + kFractalRows, rows()) - 1) / width_ - first / width_;
    const int64_t reading = quick ? 2 * stride + (lines > 0 ? lines + 1 : 0) : kFractalRows;
    cycles += static_cast<double>(std::min(reading, kFractalRows)) + more;
  }
  return cycles;
}

void ImageMatrix::CheckFields(Site site) const {
  const ImageParams& params = params_;
  CheckField(site, "mStartPt", params.mStartPt, 0, std::min<int64_t>(rows() - 1, INT16_MAX));
  CheckField(site, "mExtension", params.mExtension, 1,
             std::min<int64_t>(WholeFractals(rows()) - params.mStartPt, UINT16_MAX));
  params.kStartPt.Check(site, "kStartPt");
  CheckField(site, "kExtension", params.kExtension, 1,
             std::min<int64_t>(columns() - params.kStartPt, UINT16_MAX));
  if ((params.mStartPt | params.mExtension) % kFractalRows != 0 ||
      (params.channelSize | params.kStartPt | params.kExtension) * size_ % kBlockBytes != 0) {
    Refuse(site, "alignment", "the 3-D LoadData is emulated only for whole fractals");
  }
}

Fractals WrittenOut(const Fractals& matrix, Scratch& memory, uint8_t filler) {
  const Unfolded* unfolded = matrix.unfolded;
  if (unfolded == nullptr) return matrix;
  const int64_t rows = WholeFractals(static_cast<int64_t>(unfolded->rows.size()));
  // A transpose takes floats two strips at a time.
  const int64_t bytes = rows * static_cast<int64_t>(unfolded->strips.size() + 1) * kBlockBytes;
  Fractals plain = Fractals::Nz(memory.Room<uint8_t>(bytes), rows);
  plain.transposed = matrix.transposed;
  if constexpr (kStrict) std::memset(plain.data, filler, bytes);
  for (size_t strip = 0; strip < unfolded->strips.size(); ++strip) {
    const uint8_t* from = unfolded->image.data + int64_t{unfolded->strips[strip]} * kBlockBytes;
    uint8_t* to = plain.Block(0, static_cast<int64_t>(strip));
    for (const int64_t row : unfolded->rows) {
      std::memcpy(to, from + row * kBlockBytes, kBlockBytes);
      to += kBlockBytes;
    }
  }
  return plain;
}

}  // namespace emulator::cube
