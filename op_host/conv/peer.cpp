// What convolutions cost in PyTorch's CPU kernels, of which some are tuned and some far from it.
#include "op_host/common/peer.h"

#include <algorithm>
#include <cmath>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "op_host/conv/conv.h"

namespace ascops {
namespace {

constexpr Peer kCann = {0, "convolutions stay with CANN unless they are asked for"};
constexpr double kPriceScale = 0.56;

enum class Product { kWindows, kCells, kWeight };  // What is made from the other two.

// In nanoseconds, with AVX-512.
struct Rates {
  double multiply_add[2];  // In float32 and in 16 bits, with the channels that pad a block.
  double column;           // Each element of the matrix that im2col makes.
  double element;
  double reordered;  // Each element of a channels-first image that goes into blocks.
  double weight;
  double position;  // Each cell of an image's plane, where the cells are made.
};

// oneDNN's kernels, on blocks of channels.
constexpr Rates kBlocked = {{0.0075, 0.004}, 0.018, 0.077, 0.21, 0.25, 0};
constexpr Rates kStrided = {{0.0081, 0.0033}, 0, 0.15, 0.53, 0.57, 0};
constexpr Rates kStridedGroups = {{0.015, 0.0016}, 0.12, 0, 0, 1, 4.7};
constexpr Rates kNarrowGroups = {{0.00064, 0.0018}, 0, 0.45, 0, 0.13, 1};
constexpr Rates kDepthwise = {{0.013, 0.012}, 0, 0.042, 0.19, 0, 0.039};
// im2col and a matrix product: oneDNN's, PyTorch's for small calls, and its plain loops.
constexpr Rates kGemm = {{0.0081, 0.003}, 0.54, 0.13, 0, 0, 0};
constexpr Rates kSmall = {{0.0092, 0}, 0.65, 0.4, 0, 0, 0};
constexpr Rates kSmall3d = {{0.017, 0}, 0.93, 0.21, 0, 0, 0};
constexpr Rates kLoops = {{0, 0.28}, 1.8, 0, 0, 0, 0};
constexpr Rates kCellLoops = {{0, 0.08}, 1.8, 0, 0, 0, 0};
constexpr Rates kDotLoops = {{0, 0.1}, 1.2, 1.2, 0, 15, 0};

enum class Support { kUnknown, kOneDnn, kLoops };

// Which kernels PyTorch has for this dtype on this CPU. Those that nobody timed are unknown.
Support FindSupport([[maybe_unused]] Dtype dtype) {
#if defined(__x86_64__)
  if (dtype == Dtype::kFloat32) return Support::kOneDnn;
  constexpr unsigned kAmxBf16 = 1U << 22, kAvx512Fp16 = 1U << 23, kAvxNeConvert = 1U << 5;
  unsigned unused = 0, first = 0, second = 0;
  __get_cpuid_count(7, 0, &unused, &unused, &unused, &first);
  __get_cpuid_count(7, 1, &unused, &unused, &unused, &second);
  const bool half = dtype == Dtype::kFloat16;
  if ((first & (half ? kAvx512Fp16 : kAmxBf16)) != 0 || (second & kAvxNeConvert) != 0)
    return Support::kUnknown;
  return !half && __builtin_cpu_supports("avx512bw") ? Support::kOneDnn : Support::kLoops;
#else
  return Support::kUnknown;
#endif
}

class PyTorchConv {
 public:
  PyTorchConv(const Conv& conv, const Layout& output, const Chip& chip)
      : conv_(conv),
        cells_(conv.transposed ? output : conv.input),
        windows_(conv.transposed ? conv.input : output),
        support_(FindSupport(conv.input.dtype)),
        lanes_(chip.costs->lanes),
        cell_channels_(conv.weight.sizes[1]),
        window_channels_(conv.weight.sizes[0] / conv.groups),
        axes_(conv.weight.rank() - 2),
        narrow_(SizeOf(conv.input.dtype) == 2),
        last_(HasChannelsLast(conv.input) || HasChannelsLast(conv.weight)),
        strided_(*std::max_element(conv.stride.begin(), conv.stride.end()) > 1) {}

  // `with_bias` is whether a forward pass adds one, or a backward pass makes its gradient.
  Peer Price(const std::vector<Product>& products, bool with_bias) const {
    if (support_ == Support::kUnknown || cells_.Count() == 0 || windows_.Count() == 0) return {};
    double total = PackingNanoseconds(conv_.input);
    if (axes_ == 1 && HasChannelsLast(conv_.input)) total += ElementsOf(conv_.input);
    const double onednn_call_us = last_ ? 12 : 35;  // It also sets up each change of layout.
    double serial_us = 0;
    for (const Product product : products) {
      total += Nanoseconds(product, with_bias);
      serial_us += IsOneDnn(Choose(product)) ? onednn_call_us : 0;
      // The plain loops make a call of their own for each group.
      if (support_ == Support::kLoops) serial_us += 4.5 * static_cast<double>(conv_.groups - 1);
    }
    Peer peer = PyTorchKernel(total, kPriceScale);
    peer.serial_us = serial_us;
    return peer;
  }

 private:
  bool IsOneDnn(const Rates& rates) const {
    return support_ == Support::kOneDnn && &rates != &kSmall && &rates != &kSmall3d;
  }
  bool Fills(int64_t block) const {
    return cell_channels_ % block == 0 && window_channels_ % block == 0;
  }
  double Padding(int64_t channels) const {
    const auto count = static_cast<double>(channels);
    return std::ceil(count / lanes_) * lanes_ / count;
  }

  // As PyTorch 2.13 and its oneDNN were seen to choose.
  const Rates& Choose(Product product) const {
    if (support_ == Support::kLoops)
      return product == Product::kWeight ? kDotLoops
                                         : (product == Product::kCells ? kCellLoops : kLoops);
    const Sizes& input = conv_.input.sizes;
    const int64_t width = conv_.weight.sizes.back();
    const bool grouped = conv_.groups > 1, wide = width > 14;
    constexpr int64_t kMostSmallElements = 20480;
    if (!narrow_ && !grouped && input[0] == 1 && (axes_ == 1 || width <= 3) &&
        conv_.input.Count() / (axes_ == 3 ? input[4] : 1) <= kMostSmallElements)
      return axes_ == 3 ? kSmall3d : kSmall;
    if (product == Product::kCells && strided_) {
      if (!grouped) return kStrided;
      if (Fills(16) || (narrow_ && !Fills(8))) return kStridedGroups;
    }
    if (grouped && cell_channels_ == 1 && window_channels_ == 1) {
      if (product == Product::kWindows ? !wide
                                       : axes_ < 3 && (product == Product::kCells || width <= 3))
        return kDepthwise;
    }
    if (grouped && !Fills(4)) return last_ && !wide ? kNarrowGroups : kGemm;
    const bool of_weight = product == Product::kWeight;
    if (wide && axes_ == 1 && (of_weight || (!narrow_ && !last_ && cell_channels_ > 3)))
      return kGemm;
    const bool odd_groups = grouped && !Fills(16) && (narrow_ || !Fills(8) || axes_ == 3);
    return of_weight && !last_ && odd_groups ? kGemm : kBlocked;
  }

  double Nanoseconds(Product product, bool with_bias) const {
    const Rates& rates = Choose(product);
    const bool to_cells = product == Product::kCells;
    double cell_padding = Padding(&rates == &kDepthwise ? conv_.groups : cell_channels_);
    double window_padding = Padding(&rates == &kDepthwise ? conv_.groups : window_channels_);
    double padding = 1;
    if (&rates == &kBlocked && conv_.groups > 1 && !Fills(static_cast<int64_t>(lanes_))) {
      cell_padding = window_padding = 1;  // Smaller blocks, in half-empty vectors.
      padding = 2;
    } else if (&rates == &kBlocked || &rates == &kStrided || &rates == &kDepthwise) {
      padding = to_cells ? cell_padding : window_padding;
    } else if (&rates == &kNarrowGroups || &rates == &kStridedGroups) {
      padding = cell_padding * window_padding;
    }
    const double weights = ElementsOf(conv_.weight);
    const double filter = weights / static_cast<double>(conv_.weight.sizes[0]);
    const double multiply_adds = ElementsOf(windows_) * filter;
    const bool in_place = !strided_ && filter == static_cast<double>(cell_channels_);
    const bool first_layer = !to_cells && cell_channels_ <= 3 && conv_.groups == 1;
    const double blocked = ElementsOf(cells_) * (first_layer ? 1 : cell_padding) +
                           ElementsOf(windows_) * window_padding;
    const bool in_onednn = IsOneDnn(rates);
    // The plain loops and the small 3-D kernel take as long with AVX2 as with AVX-512.
    const bool at_any_width = support_ == Support::kLoops || &rates == &kSmall3d;
    // With a short filter, the plain loops spend most of their time on each result.
    const double results = &rates == &kLoops       ? 3 * ElementsOf(windows_)
                           : &rates == &kCellLoops ? 0.8 * ElementsOf(cells_)
                                                   : 0;
    return (in_onednn && with_bias ? BiasNanoseconds(product, rates) : 0) + results +
           rates.multiply_add[narrow_ ? 1 : 0] * multiply_adds * padding *
               (at_any_width ? 1 : std::min(16 / lanes_, 2.0)) +
           (in_place ? 0 : rates.column * multiply_adds / static_cast<double>(window_channels_)) +
           rates.element * (ElementsOf(cells_) + ElementsOf(windows_)) +
           (last_ ? 0 : rates.reordered * blocked) +
           rates.weight * weights * (in_onednn ? cell_padding * window_padding : 1) +
           (to_cells ? rates.position * ElementsOf(cells_) / static_cast<double>(cell_channels_)
                     : 0);
  }

  // Most transposed kernels leave the bias and its gradient to a reference loop.
  double BiasNanoseconds(Product product, const Rates& rates) const {
    if (!conv_.transposed) {
      const bool slow = product == Product::kWeight && narrow_ && &rates == &kGemm;
      return slow ? 2.4 * ElementsOf(windows_) : 0;
    }
    if (product == Product::kWindows) return 0;
    if (product == Product::kWeight)
      return ElementsOf(cells_) * (narrow_ ? (last_ || conv_.groups > 1 ? 2.8 : 1.2) : 0.3);
    const int64_t width = conv_.weight.sizes.back();
    const bool fused = &rates == &kStrided
                           ? width > 1 && width % conv_.stride.back() == 0
                           : last_ && !strided_ && (conv_.groups == 1 || !narrow_) &&
                                 (&rates == &kBlocked || &rates == &kNarrowGroups);
    return fused ? 0 : ElementsOf(cells_) * (narrow_ ? 13 : 2);
  }

  const Conv& conv_;
  const Layout& cells_;
  const Layout& windows_;
  Support support_;
  double lanes_;
  int64_t cell_channels_;  // In one group, like the next.
  int64_t window_channels_;
  size_t axes_;
  bool narrow_;
  bool last_;
  bool strided_;
};

}  // namespace

Peer Conv::PeerCost(const Outputs& outputs, const Chip& chip) const {
  if (!chip.is_host) return kCann;
  return PyTorchConv(*this, Wanted(outputs), chip)
      .Price({transposed ? Product::kCells : Product::kWindows}, bias.has_value());
}

Peer ConvGrad::PeerCost(const Outputs& outputs, const Chip& chip) const {
  if (!chip.is_host) return kCann;
  std::vector<Product> products;
  if (outputs[0]) products.push_back(transposed ? Product::kWindows : Product::kCells);
  if (outputs[1]) products.push_back(Product::kWeight);
  const Conv forward = Forward();
  return PyTorchConv(forward, grad, chip).Price(products, outputs[2].has_value());
}

}  // namespace ascops
