#include "op_host/pad_grad.h"

#include "op_host/fold.h"
#include "op_kernel/pad_grad.h"

namespace ascops {

template <>
struct MapTraits<PadMap> {
  static PadMap Identity(int64_t size) { return {size, size, 0, false}; }
  static bool IsIdentity(const PadMap& map) {
    return map.lead == 0 && map.src_size == map.dst_size;
  }

  // A reflected tile may also span the gap between itself and its mirror image.
  static int64_t MostSources(const PadMap& map, int64_t outputs) {
    return std::min(map.src_size, outputs + (map.reflects ? 2 : 1) * (Front(map) + Back(map)));
  }
  static int64_t MostTerms(const PadMap& map) {
    return map.reflects ? 3 : 1 + Front(map) + Back(map);
  }
  static bool Accumulates(const PadMap& map) { return map.reflects && Front(map) + Back(map) > 0; }

 private:
  static int64_t Front(const PadMap& map) { return std::max<int64_t>(map.lead, 0); }
  static int64_t Back(const PadMap& map) {
    return std::max<int64_t>(map.src_size - map.dst_size - map.lead, 0);
  }
};

Plan PlanPadGrad(const Layout& grad_output, const Layout& grad_input, const Sizes& padding,
                 bool reflects, const Chip& chip) {
  auto problem = FoldProblem<PadMap>::Between(grad_output, grad_input);
  for (size_t axis = 0; axis < grad_input.rank(); ++axis) {
    const size_t pair = 2 * (grad_input.rank() - 1 - axis);
    const int64_t lead = pair < padding.size() ? padding[pair] : 0;
    problem.Add({grad_output.sizes[axis], grad_input.sizes[axis], lead, reflects},
                grad_output.strides[axis], grad_input.strides[axis]);
  }
  return PlanFold("pad_grad", problem, grad_output, grad_input, chip);
}

}  // namespace ascops
