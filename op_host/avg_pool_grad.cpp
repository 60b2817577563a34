#include "op_host/avg_pool_grad.h"

#include "op_host/fold.h"
#include "op_kernel/avg_pool_grad.h"

namespace ascops {

template <>
struct MapTraits<AverageMap> {
  static AverageMap Identity(int64_t size) { return {size, size, {1, 1, 0}, {0, size}, 1}; }
  static bool IsIdentity(const AverageMap& map) {
    return map.windows.span == 1 && map.src_size == map.dst_size &&
           (map.windows.stride == 1 || map.dst_size == 1) && map.Divisor(0) == 1;
  }
  static int64_t MostSources(const AverageMap& map, int64_t outputs) {
    return std::min(map.src_size, map.windows.MostOver(outputs));
  }
  static int64_t MostTerms(const AverageMap& map) { return MostSources(map, 1) + 1; }
  static bool Accumulates(const AverageMap& map) {
    return map.Overlaps() && map.Uncut().size() < map.src_size;
  }
};

Plan PlanAvgPoolGrad(const Layout& grad_output, const Layout& grad_input, const WindowAxes& windows,
                     bool counts_padding, int64_t divisor, const Chip& chip) {
  using Traits = MapTraits<AverageMap>;
  auto problem = FoldProblem<AverageMap>::Between(grad_output, grad_input);
  const size_t leading = grad_input.rank() - windows.size();
  for (size_t axis = grad_input.rank(); axis-- > 0;) {
    const int64_t size = grad_input.sizes[axis];
    AverageMap map = Traits::Identity(size);
    if (axis >= leading) {
      const WindowAxis& window = windows[axis - leading];
      map = {grad_output.sizes[axis],
             size,
             {window.kernel, window.stride, window.front},
             counts_padding ? Range{-window.front, size + window.back} : Range{0, size},
             divisor != 0 ? 1 : 0};
      // A fixed divisor goes on the first axis that has work to do anyway.
      if (divisor != 0 && (!Traits::IsIdentity(map) || axis == leading)) {
        map.divisor = std::exchange(divisor, 1);
      }
    }
    problem.Add(map, grad_output.strides[axis], grad_input.strides[axis]);
  }
  return PlanFold("avg_pool_grad", problem, grad_output, grad_input, chip);
}

}  // namespace ascops
