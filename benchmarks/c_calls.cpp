// Times both phases of a C entry, on a tiny tensor and a large one, with and without a known plan.
#include <chrono>
#include <cstdio>
#include <vector>

#include "aclnnop/aclnn_mean.h"

namespace {

double MicrosecondsForMean(int64_t rows, int64_t columns, int calls, bool fresh_shapes) {
  std::vector<float> input((rows + calls) * columns, 1);
  std::vector<float> output(rows + calls);
  std::vector<char> workspace(16 << 20);
  const int64_t axis = 1;
  aclIntArray* dim = aclCreateIntArray(&axis, 1);
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) {
    const int64_t shape[] = {rows + (fresh_shapes ? call : 0), columns};
    aclTensor* self =
        aclCreateTensor(shape, 2, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, shape, 2, input.data());
    aclTensor* out =
        aclCreateTensor(shape, 1, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, shape, 1, output.data());
    uint64_t bytes = 0;
    aclOpExecutor* executor = nullptr;
    if (aclnnMeanGetWorkspaceSize(self, dim, false, ACL_FLOAT, out, &bytes, &executor) !=
            ACLNN_SUCCESS ||
        aclnnMean(workspace.data(), workspace.size(), executor, nullptr) != ACLNN_SUCCESS) {
      std::puts(ascopsGetLastError());
      std::exit(1);
    }
    aclDestroyTensor(self);
    aclDestroyTensor(out);
  }
  const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
  aclDestroyIntArray(dim);
  return taken.count() / calls;
}

}  // namespace

int main() {
  for (const int64_t rows : {8, 8192}) {
    const int64_t columns = rows == 8 ? 8 : 768;
    const double warm = MicrosecondsForMean(rows, columns, 2000, false);
    const double cold = MicrosecondsForMean(rows + 1, columns, 100, true);
    std::printf("aclnnMean %5ld x %3ld: %7.1f us warm, %7.1f us cold\n", static_cast<long>(rows),
                static_cast<long>(columns), warm, cold);
  }
}
