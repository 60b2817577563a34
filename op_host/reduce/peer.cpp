// What a mean costs in CANN and in PyTorch.
#include "op_host/common/peer.h"

#include "op_host/reduce/mean.h"

namespace ascops {
namespace {

// It goes through runs of packed elements that are all reduced or all kept. A 16-bit input is
// converted first.
Peer PyTorchMean(const Layout& input, const std::vector<bool>& reduced, const Layout& output) {
  struct Rates {  // In nanoseconds.
    double element, reduced_run, kept_run, element_of_short_run, scattered_element, output;
  };
  constexpr Rates kWide = {0.041, 2.4, 0.43, 0.05, 0.53, 0.3};
  constexpr Rates kNarrow = {0.13, 3.1, 2.2, 0.28, 0.52, 0.42};
  constexpr double kPriceScale = 0.2;
  constexpr int64_t kShortRun = 16;
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    if (input.sizes[axis] > 1 && input.strides[axis] > 0) axes.push_back(axis);
  }
  if (axes.empty()) return {};
  std::sort(axes.begin(), axes.end(),
            [&](size_t a, size_t b) { return input.strides[a] < input.strides[b]; });
  const bool reduces = reduced[axes[0]];
  int64_t run = 1;
  bool scatters = false;  // Whether the run's outputs lie apart.
  for (const size_t axis : axes) {
    if (reduced[axis] == reduces && input.strides[axis] == run * input.strides[axes[0]])
      run *= input.sizes[axis];
    scatters = scatters || (!reduces && !reduced[axis] && axis > axes[0]);
  }
  const Rates& rates = SizeOf(input.dtype) == 2 ? kNarrow : kWide;
  const double each = rates.element + (run < kShortRun ? rates.element_of_short_run : 0) +
                      (scatters ? rates.scattered_element : 0) +
                      (reduces ? rates.reduced_run : rates.kept_run) / static_cast<double>(run);
  return PyTorchKernel(each * ElementsOf(input) + rates.output * ElementsOf(output), kPriceScale);
}

}  // namespace

Peer Mean::PeerCost(const Outputs& outputs, const Chip& chip) const {
  const Dtype added = cast.value_or(input).dtype;
  if (chip.is_host) return PyTorchMean(input, Reduced(), Wanted(outputs));
  const double summed_bytes = ElementsOf(input) * SizeOf(added);
  CannKernels cann(chip, summed_bytes + BytesOf(Wanted(outputs)));
  // The 950 reads some strided float32 tensors in place.
  if (!chip.regbase || input.dtype != Dtype::kFloat32) cann.Pack(input);
  if (added != input.dtype) cann.Add("CANN casts the input first", BytesOf(input) + summed_bytes);
  return cann.Total();
}

Peer GlobalAveragePool::PeerCost(const Outputs& outputs, const Chip& chip) const {
  return AsMean().PeerCost(outputs, chip);
}

}  // namespace ascops
