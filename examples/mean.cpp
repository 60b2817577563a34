// The mean of each row of a 2x3 matrix, through the two-phase aclnn interface.
#include <cstdio>
#include <cstdlib>

#include "acl/acl.h"
#include "aclnnop/aclnn_mean.h"

static void Check(int status) {
  if (status == 0) return;
  std::fprintf(stderr, "status %d. %s\n", status, ascopsGetLastError());
  aclFinalize();
  std::exit(1);
}

static void* Allocate(size_t bytes) {
  void* memory = nullptr;
  Check(aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  return memory;
}

int main() {
  aclrtStream stream = nullptr;
  Check(aclInit(nullptr));
  Check(aclrtSetDevice(0));
  Check(aclrtCreateStream(&stream));

  const float matrix[2][3] = {{1, 2, 3}, {10, 20, 60}};
  float means[2] = {};
  void* input = Allocate(sizeof(matrix));
  void* output = Allocate(sizeof(means));
  Check(aclrtMemcpy(input, sizeof(matrix), matrix, sizeof(matrix), ACL_MEMCPY_HOST_TO_DEVICE));

  const int64_t shape[] = {2, 3};
  const int64_t strides[] = {3, 1};
  const int64_t axis = 1;
  aclTensor* self =
      aclCreateTensor(shape, 2, ACL_FLOAT, strides, 0, ACL_FORMAT_ND, shape, 2, input);
  aclTensor* out =
      aclCreateTensor(shape, 1, ACL_FLOAT, strides + 1, 0, ACL_FORMAT_ND, shape, 1, output);
  aclIntArray* dim = aclCreateIntArray(&axis, 1);

  // The first phase validates and plans. The second launches, and uses up the executor.
  uint64_t workspace_size = 0;
  aclOpExecutor* executor = nullptr;
  Check(aclnnMeanGetWorkspaceSize(self, dim, false, ACL_FLOAT, out, &workspace_size, &executor));
  void* workspace = workspace_size > 0 ? Allocate(workspace_size) : nullptr;
  Check(aclnnMean(workspace, workspace_size, executor, stream));
  Check(aclrtSynchronizeStream(stream));

  Check(aclrtMemcpy(means, sizeof(means), output, sizeof(means), ACL_MEMCPY_DEVICE_TO_HOST));
  std::printf("%g %g\n", means[0], means[1]);

  aclDestroyIntArray(dim);
  aclDestroyTensor(out);
  aclDestroyTensor(self);
  if (workspace != nullptr) Check(aclrtFree(workspace));
  Check(aclrtFree(output));
  Check(aclrtFree(input));
  Check(aclrtDestroyStream(stream));
  Check(aclrtResetDevice(0));
  Check(aclFinalize());
}
