// Spoils one argument of a valid call at a time. Each entry must give the right status and a
// message, and leave every tensor as it was.
#include <algorithm>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "aclnnop/aclnn_adaptive_avg_pool2d.h"
#include "aclnnop/aclnn_adaptive_avg_pool2d_backward.h"
#include "aclnnop/aclnn_adaptive_avg_pool3d.h"
#include "aclnnop/aclnn_adaptive_avg_pool3d_backward.h"
#include "aclnnop/aclnn_adaptive_max_pool2d.h"
#include "aclnnop/aclnn_adaptive_max_pool2d_backward.h"
#include "aclnnop/aclnn_adaptive_max_pool3d.h"
#include "aclnnop/aclnn_adaptive_max_pool3d_backward.h"
#include "aclnnop/aclnn_avgpool2d.h"
#include "aclnnop/aclnn_avgpool2d_backward.h"
#include "aclnnop/aclnn_avgpool3d.h"
#include "aclnnop/aclnn_avgpool3d_backward.h"
#include "aclnnop/aclnn_convolution.h"
#include "aclnnop/aclnn_convolution_backward.h"
#include "aclnnop/aclnn_global_average_pool.h"
#include "aclnnop/aclnn_max_pool2d_with_indices.h"
#include "aclnnop/aclnn_max_pool2d_with_indices_backward.h"
#include "aclnnop/aclnn_max_pool3d_with_argmax.h"
#include "aclnnop/aclnn_max_pool3d_with_argmax_backward.h"
#include "aclnnop/aclnn_mean.h"
#include "aclnnop/aclnn_pad2d_backward.h"
#include "aclnnop/aclnn_reflection_pad1d_backward.h"
#include "aclnnop/aclnn_reflection_pad3d_backward.h"
#include "aclnnop/aclnn_replication_pad1d_backward.h"
#include "aclnnop/aclnn_replication_pad3d_backward.h"
#include "ascops/avg_pool_grad.h"
#include "ascops/conv_grad.h"
#include "ascops/emulate.h"
#include "tests/cpp/runner.h"

namespace {

using testing::Expect;
using testing::ExpectContains;
using Ints = std::vector<int64_t>;

constexpr aclnnStatus kNull = 161001;
constexpr aclnnStatus kInvalid = 161002;
constexpr uint8_t kUntouched = 0xa5;

struct Tensor {
  Ints shape;
  aclDataType dtype = ACL_FLOAT;
  aclFormat format = ACL_FORMAT_ND;
  Ints strides = {};  // Empty for a contiguous tensor.
  int64_t offset = 0;
  int shares_memory_with = -1;
  bool null = false;
};

struct Array {
  Ints values;
  bool null = false;
};

// What a first phase receives.
struct Arguments {
  std::vector<aclTensor*> t;
  std::vector<aclIntArray*> a;
  aclBoolArray* mask;
  uint64_t* size;
  aclOpExecutor** executor;
};

struct Call {
  std::string name;
  aclnnStatus (*second)(void*, uint64_t, aclOpExecutor*, aclrtStream);
  std::vector<Tensor> tensors;  // The outputs come last.
  std::vector<Array> arrays;
  std::function<aclnnStatus(const Arguments&)> first;
  size_t outputs = 1;
  uint64_t mask_length = 3;
  bool null_size = false;
  bool null_executor = false;
  bool null_workspace = false;
  uint64_t workspace_shortfall = 0;
};

#define ENTRY(entry) #entry, entry
#define FIRST(entry, ...) \
  [](const Arguments& x) { return entry##GetWorkspaceSize(__VA_ARGS__, x.size, x.executor); }
#define PAD(entry, padded, shape, ...)                             \
  Call {                                                           \
    ENTRY(entry), {{padded}, {shape}, {shape}}, {{{__VA_ARGS__}}}, \
        FIRST(entry, x.t[0], x.t[1], x.a[0], x.t[2])               \
  }

// Each max pool has one window, so that index 0 is valid.
std::vector<Call> ValidCalls() {
  const Ints line{2, 3, 4}, image{2, 3, 4, 4}, volume{2, 3, 4, 4, 4};
  const Ints padded_line{2, 3, 7}, padded_image{2, 3, 7, 7}, padded_volume{2, 3, 7, 7, 7};
  const Ints pixel{2, 3, 1, 1}, voxel{2, 3, 1, 1, 1};
  const Ints features{2, 5, 2, 2}, filters{5, 3, 3, 3};
  return {
      {ENTRY(aclnnMean),
       {{line}, {{2, 4}}},
       {{{1}}},
       FIRST(aclnnMean, x.t[0], x.a[0], false, ACL_FLOAT, x.t[1])},
      {ENTRY(aclnnMeanV2),
       {{line}, {{2, 4}}},
       {{{1}}},
       FIRST(aclnnMeanV2, x.t[0], x.a[0], false, true, x.t[1])},
      {ENTRY(aclnnGlobalAveragePool),
       {{image}, {pixel}},
       {},
       FIRST(aclnnGlobalAveragePool, x.t[0], x.t[1])},
      PAD(aclnnReplicationPad1dBackward, padded_line, line, 1, 2),
      PAD(aclnnReplicationPad2dBackward, padded_image, image, 1, 2, 1, 2),
      PAD(aclnnReplicationPad3dBackward, padded_volume, volume, 1, 2, 1, 2, 1, 2),
      PAD(aclnnReflectionPad1dBackward, padded_line, line, 1, 2),
      PAD(aclnnReflectionPad2dBackward, padded_image, image, 1, 2, 1, 2),
      PAD(aclnnReflectionPad3dBackward, padded_volume, volume, 1, 2, 1, 2, 1, 2),
      {ENTRY(aclnnAvgPool2d),
       {{image}, {pixel}},
       {{{4}}, {{4}}, {{0}}},
       FIRST(aclnnAvgPool2d, x.t[0], x.a[0], x.a[1], x.a[2], false, true, 0, 0, x.t[1])},
      {ENTRY(aclnnAvgPool3d),
       {{volume}, {voxel}},
       {{{4}}, {{4}}, {{0}}},
       FIRST(aclnnAvgPool3d, x.t[0], x.a[0], x.a[1], x.a[2], false, true, 0, x.t[1])},
      {ENTRY(aclnnAdaptiveAvgPool2d),
       {{image}, {pixel}},
       {{{1, 1}}},
       FIRST(aclnnAdaptiveAvgPool2d, x.t[0], x.a[0], x.t[1])},
      {ENTRY(aclnnAdaptiveAvgPool3d),
       {{volume}, {voxel}},
       {{{1, 1, 1}}},
       FIRST(aclnnAdaptiveAvgPool3d, x.t[0], x.a[0], x.t[1])},
      {ENTRY(aclnnAdaptiveAvgPool2dBackward),
       {{pixel}, {image}, {image}},
       {},
       FIRST(aclnnAdaptiveAvgPool2dBackward, x.t[0], x.t[1], x.t[2])},
      {ENTRY(aclnnAdaptiveAvgPool3dBackward),
       {{voxel}, {volume}, {volume}},
       {},
       FIRST(aclnnAdaptiveAvgPool3dBackward, x.t[0], x.t[1], x.t[2])},
      {ENTRY(aclnnAvgPool2dBackward),
       {{pixel}, {image}, {image}},
       {{{4}}, {{4}}, {{0}}},
       FIRST(aclnnAvgPool2dBackward, x.t[0], x.t[1], x.a[0], x.a[1], x.a[2], false, true, 0, 0,
             x.t[2])},
      {ENTRY(aclnnAvgPool3dBackward),
       {{voxel}, {volume}, {volume}},
       {{{4}}, {{4}}, {{0}}},
       FIRST(aclnnAvgPool3dBackward, x.t[0], x.t[1], x.a[0], x.a[1], x.a[2], false, true, 0,
             x.t[2])},
      {ENTRY(ascopsAvgPoolGrad),
       {{pixel}, {image}},
       {{image}, {{4}}, {{4}}},
       FIRST(ascopsAvgPoolGrad, x.t[0], x.a[0], x.a[1], x.a[2], "VALID", "NCHW", x.t[1])},
      {ENTRY(ascopsAvgPoolV2Grad),
       {{pixel}, {image}},
       {{image}, {{4}}, {{4}}, {{0, 0, 0, 0}}},
       FIRST(ascopsAvgPoolV2Grad, x.t[0], x.a[0], x.a[1], x.a[2], "CALCULATED", x.a[3], "NCHW",
             false, false, true, 0, x.t[1])},
      {ENTRY(aclnnAdaptiveMaxPool2d),
       {{image}, {pixel}, {pixel, ACL_INT64}},
       {{{1, 1}}},
       FIRST(aclnnAdaptiveMaxPool2d, x.t[0], x.a[0], x.t[1], x.t[2]),
       2},
      {ENTRY(aclnnAdaptiveMaxPool3d),
       {{volume}, {voxel}, {voxel, ACL_INT32}},
       {{{1, 1, 1}}},
       FIRST(aclnnAdaptiveMaxPool3d, x.t[0], x.a[0], x.t[1], x.t[2]),
       2},
      {ENTRY(aclnnMaxPool2dWithIndices),
       {{image}, {pixel}, {pixel, ACL_INT32}},
       {{{4}}, {{4}}, {{0}}, {{1}}},
       FIRST(aclnnMaxPool2dWithIndices, x.t[0], x.a[0], x.a[1], x.a[2], x.a[3], false, x.t[1],
             x.t[2]),
       2},
      {ENTRY(aclnnMaxPool3dWithArgmax),
       {{volume}, {voxel}, {voxel, ACL_INT64}},
       {{{4}}, {{4}}, {{0}}, {{1}}},
       FIRST(aclnnMaxPool3dWithArgmax, x.t[0], x.a[0], x.a[1], x.a[2], x.a[3], false, x.t[1],
             x.t[2]),
       2},
      {ENTRY(aclnnMaxPool2dWithIndicesBackward),
       {{pixel}, {image}, {pixel, ACL_INT32}, {image}},
       {{{4}}, {{4}}, {{0}}, {{1}}},
       FIRST(aclnnMaxPool2dWithIndicesBackward, x.t[0], x.t[1], x.t[2], x.a[0], x.a[1], x.a[2],
             x.a[3], false, x.t[3])},
      {ENTRY(aclnnAdaptiveMaxPool2dBackward),
       {{pixel}, {image}, {pixel, ACL_INT64}, {image}},
       {},
       FIRST(aclnnAdaptiveMaxPool2dBackward, x.t[0], x.t[1], x.t[2], x.t[3])},
      {ENTRY(aclnnAdaptiveMaxPool3dBackward),
       {{voxel}, {volume}, {voxel, ACL_INT32}, {volume}},
       {},
       FIRST(aclnnAdaptiveMaxPool3dBackward, x.t[0], x.t[1], x.t[2], x.t[3])},
      {ENTRY(aclnnMaxPool3dWithArgmaxBackward),
       {{voxel}, {volume}, {voxel, ACL_INT32}, {volume}},
       {{{4}}, {{4}}, {{0}}, {{1}}},
       FIRST(aclnnMaxPool3dWithArgmaxBackward, x.t[0], x.t[1], x.t[2], x.a[0], x.a[1], x.a[2],
             x.a[3], false, x.t[3])},
      {ENTRY(aclnnConvolution),
       {{features}, {filters}, {image}},
       {{{1}}, {{0}}, {{1}}, {{0}}},
       FIRST(aclnnConvolution, x.t[0], x.t[1], nullptr, x.a[0], x.a[1], x.a[2], true, x.a[3], 1,
             x.t[2], 0)},
      {ENTRY(aclnnConvolutionBackward),
       {{features}, {image}, {filters}, {image}, {filters}, {{5}}},
       {{{1}}, {{0}}, {{1}}, {{0}}},
       FIRST(aclnnConvolutionBackward, x.t[0], x.t[1], x.t[2], nullptr, x.a[0], x.a[1], x.a[2],
             false, x.a[3], 1, x.mask, 0, x.t[3], x.t[4], x.t[5]),
       3},
      {ENTRY(ascopsConvolutionInputGrad),
       {{features}, {filters}, {image}},
       {{image}, {{1}}, {{0}}, {{1}}},
       FIRST(ascopsConvolutionInputGrad, x.t[0], x.t[1], x.a[0], x.a[1], x.a[2], x.a[3], 1,
             x.t[2])},
  };
}

Call Valid(const std::string& name) {
  const std::vector<Call> calls = ValidCalls();
  return *std::find_if(calls.begin(), calls.end(), [&](const Call& c) { return c.name == name; });
}

struct Outcome {
  aclnnStatus status;
  bool touched;
  uint64_t workspace_size;
};

Outcome RunBothPhases(const Call& call) {
  Outcome outcome{};
  aclOpExecutor* executor = nullptr;
  const bool all[] = {true, true, true};
  Arguments x{{},
              {},
              aclCreateBoolArray(all, call.mask_length),
              call.null_size ? nullptr : &outcome.workspace_size,
              call.null_executor ? nullptr : &executor};
  std::vector<std::vector<uint8_t>> memory;
  for (const Tensor& tensor : call.tensors) {
    const int64_t count =
        std::accumulate(tensor.shape.begin(), tensor.shape.end(), int64_t{1}, std::multiplies<>());
    const bool output = memory.size() + call.outputs >= call.tensors.size();
    memory.emplace_back(std::max<int64_t>(8 * count, 1 << 14), output ? kUntouched : 0);
    auto& own = tensor.shares_memory_with < 0 ? memory.back() : memory[tensor.shares_memory_with];
    x.t.push_back(tensor.null
                      ? nullptr
                      : aclCreateTensor(tensor.shape.data(), tensor.shape.size(), tensor.dtype,
                                        tensor.strides.empty() ? nullptr : tensor.strides.data(),
                                        tensor.offset, tensor.format, &count, 1, own.data()));
  }
  for (const Array& array : call.arrays) {
    x.a.push_back(array.null ? nullptr
                             : aclCreateIntArray(array.values.data(), array.values.size()));
  }
  const auto before = memory;
  outcome.status = call.first(x);
  const bool plans = outcome.status == ACLNN_SUCCESS && call.tensors.back().shape != Ints{-2};
  Expect(plans == (executor != nullptr), call.name + ": only a success may give an executor");
  // The executor must not depend on its descriptors.
  for (const aclTensor* tensor : x.t) aclDestroyTensor(tensor);
  for (const aclIntArray* array : x.a) aclDestroyIntArray(array);
  aclDestroyBoolArray(x.mask);
  if (plans) {
    std::vector<uint8_t> workspace(outcome.workspace_size);
    outcome.status = call.second(call.null_workspace ? nullptr : workspace.data(),
                                 workspace.size() - call.workspace_shortfall, executor, nullptr);
  }
  outcome.touched = memory != before;
  return outcome;
}

void ExpectRefused(Call call, aclnnStatus status, const std::string& phrase,
                   const std::function<void(Call&)>& spoil) {
  spoil(call);
  const Outcome outcome = RunBothPhases(call);
  Expect(outcome.status == status, call.name + " gives " + std::to_string(outcome.status) +
                                       " where '" + phrase + "' is expected");
  ExpectContains(aclGetRecentErrMsg(), call.name + ": ");
  ExpectContains(ascopsGetLastError(), phrase);
  Expect(!outcome.touched, call.name + " writes memory and then fails");
}

void SpoilEachTensor(aclnnStatus status, const std::string& phrase, void (*spoil)(Tensor&)) {
  for (const Call& call : ValidCalls()) {
    for (size_t i = 0; i < call.tensors.size(); ++i) {
      ExpectRefused(call, status, phrase, [&](Call& c) { spoil(c.tensors[i]); });
    }
  }
}

void SpoilEachArray(aclnnStatus status, const std::string& phrase, void (*spoil)(Array&)) {
  for (const Call& call : ValidCalls()) {
    for (size_t i = 0; i < call.arrays.size(); ++i) {
      ExpectRefused(call, status, phrase, [&](Call& c) { spoil(c.arrays[i]); });
    }
  }
}

void ExpectArrayRefused(const std::string& entry, size_t index, const Ints& values,
                        const std::string& phrase) {
  ExpectRefused(Valid(entry), kInvalid, phrase, [&](Call& c) { c.arrays[index].values = values; });
}

}  // namespace

TEST(ValidCallsRunInEveryMode) {
  for (const char* soc : {"Ascend910B1", "Ascend950PR_9579", static_cast<const char*>(nullptr)}) {
    Expect(ascopsEmulate(soc) == ACLNN_SUCCESS, "the chip is unknown");
    for (const Call& call : ValidCalls()) {
      const Outcome outcome = RunBothPhases(call);
      Expect(outcome.status == ACLNN_SUCCESS, ascopsGetLastError());
      Expect(outcome.touched, call.name + " writes nothing");
    }
  }
}

TEST(EveryEntryInfersItsOutputShapes) {
  for (Call call : ValidCalls()) {
    std::string expected;
    for (size_t i = call.tensors.size() - call.outputs; i < call.tensors.size(); ++i) {
      std::string sizes;
      for (const int64_t size : std::exchange(call.tensors[i].shape, {-2}))
        sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
      expected += (expected.empty() ? "[[" : ", [") + sizes + "]";
    }
    const Outcome outcome = RunBothPhases(call);
    Expect(outcome.status == ACLNN_SUCCESS && !outcome.touched, ascopsGetLastError());
    ExpectContains(ascopsDescribeShapes(), expected + "]");
    ExpectRefused(call, kInvalid, "must", [](Call& c) { c.tensors[0].shape[0] = -1; });
  }
}

TEST(NullTensor) {
  SpoilEachTensor(kNull, "must not be null", [](Tensor& t) { t.null = true; });
}

TEST(NullArray) {
  SpoilEachArray(kNull, "must not be null", [](Array& a) { a.null = true; });
}

TEST(NullSizeOrExecutor) {
  for (const Call& call : ValidCalls()) {
    ExpectRefused(call, kNull, "workspaceSize", [](Call& c) { c.null_size = true; });
    ExpectRefused(call, kNull, "executor", [](Call& c) { c.null_executor = true; });
    Expect(call.second(nullptr, 0, nullptr, nullptr) == kNull, call.name + " takes no executor");
  }
}

TEST(NullsAreTestedFirst) {
  for (const Call& call : ValidCalls()) {
    ExpectRefused(call, kNull, "must not be null", [](Call& c) {
      c.tensors.front().dtype = ACL_STRING;
      c.tensors.back().null = true;
    });
  }
}

TEST(WrongRank) {
  SpoilEachTensor(kInvalid, "must", [](Tensor& t) { t.shape.resize(6, 1); });
  SpoilEachTensor(kInvalid, "rank 65", [](Tensor& t) { t.shape.resize(65, 1); });
}

TEST(WrongShape) {
  SpoilEachTensor(kInvalid, "shape", [](Tensor& t) { ++t.shape[0]; });
  SpoilEachTensor(kInvalid, "negative", [](Tensor& t) { t.shape[0] = -1; });
}

TEST(WrongDtype) {
  SpoilEachTensor(kInvalid, "aclDataType 13", [](Tensor& t) { t.dtype = ACL_STRING; });
  for (const Call& call : ValidCalls()) {
    ExpectRefused(call, kInvalid, "int8", [](Call& c) { c.tensors.back().dtype = ACL_INT8; });
  }
  ExpectRefused(Valid("aclnnAdaptiveMaxPool2dBackward"), kInvalid, "int32 or int64",
                [](Call& c) { c.tensors[2].dtype = ACL_FLOAT; });
}

TEST(PrivateFormat) {
  SpoilEachTensor(kInvalid, "private format", [](Tensor& t) { t.format = ACL_FORMAT_FRACTAL_NZ; });
}

TEST(ViewLeavesItsStorage) {
  SpoilEachTensor(kInvalid, "past its storage", [](Tensor& t) { t.offset = 1; });
  SpoilEachTensor(kInvalid, "negative", [](Tensor& t) { t.offset = -1; });
  SpoilEachTensor(kInvalid, "past its storage",
                  [](Tensor& t) { t.strides.assign(t.shape.size(), INT64_MAX); });
}

TEST(AbsurdAttributes) {
  SpoilEachArray(kInvalid, "limit", [](Array& a) { a.values[0] = INT64_MIN; });
  SpoilEachArray(kInvalid, "limit", [](Array& a) { a.values[0] = INT64_MAX; });
  SpoilEachArray(kInvalid, "limit", [](Array& a) { a.values.resize(100, 1); });
}

TEST(WrongAxis) {
  for (const char* entry : {"aclnnMean", "aclnnMeanV2"}) {
    ExpectArrayRefused(entry, 0, {3}, "[-3, 2]");
    ExpectArrayRefused(entry, 0, {-4}, "[-3, 2]");
    ExpectArrayRefused(entry, 0, {1, -2}, "only once");
  }
}

TEST(WrongPadding) {
  ExpectArrayRefused("aclnnReplicationPad2dBackward", 0, {1, 2}, "4 values");
  ExpectArrayRefused("aclnnReplicationPad1dBackward", 0, {1, 1}, "gradOutput has shape");
  ExpectArrayRefused("aclnnReplicationPad1dBackward", 0, {-3, -2}, "crop at most");
  ExpectArrayRefused("aclnnReflectionPad1dBackward", 0, {4, -1}, "must be shorter");
}

TEST(WrongWindow) {
  for (const char* entry :
       {"aclnnAvgPool2dBackward", "aclnnAvgPool3dBackward", "aclnnMaxPool3dWithArgmaxBackward"}) {
    ExpectArrayRefused(entry, 0, {0}, "at least 1");
    ExpectArrayRefused(entry, 1, {0}, "at least 1");
    ExpectArrayRefused(entry, 2, {-1}, "at least 0");
    ExpectArrayRefused(entry, 2, {3}, "half of the kernel");
  }
}

TEST(WrongConvolution) {
  const char* entry = "aclnnConvolutionBackward";
  ExpectArrayRefused(entry, 0, {0}, "stride");
  ExpectArrayRefused(entry, 0, {2}, "gradOutput has shape");
  ExpectArrayRefused(entry, 1, {-1}, "padding");
  ExpectArrayRefused(entry, 2, {0}, "dilation");
  ExpectArrayRefused(entry, 3, {1}, "outputPadding");
  ExpectRefused(Valid(entry), kNull, "outputMask", [](Call& c) { c.mask_length = 2; });
  ExpectRefused(Valid(entry), kInvalid, "overlaps",
                [](Call& c) { c.tensors[4].shares_memory_with = 3; });
}

TEST(WrongTransposedConvolution) {
  const char* entry = "aclnnConvolution";
  ExpectArrayRefused(entry, 0, {2}, "output has shape");
  ExpectArrayRefused(entry, 1, {2}, "its total must be below the 4 cells");
  ExpectArrayRefused(entry, 3, {1}, "below the stride of 1 or the dilation of 1");
}

TEST(OutputOverlaps) {
  for (const Call& call : ValidCalls()) {
    ExpectRefused(call, kInvalid, "overlaps",
                  [](Call& c) { c.tensors.back().shares_memory_with = 0; });
    ExpectRefused(call, kInvalid, "overlap itself", [](Call& c) {
      c.tensors.back().strides.assign(c.tensors.back().shape.size(), 0);
    });
  }
}

TEST(WorkspaceTooSmall) {
  Call split = Valid("aclnnMean");
  split.tensors = {{{1, 1 << 20, 2}}, {{1, 2}}};
  Expect(RunBothPhases(split).workspace_size > 0, "a long reduction needs no workspace");
  ExpectRefused(split, kInvalid, "workspaceSize", [](Call& c) { c.workspace_shortfall = 1; });
  ExpectRefused(split, kNull, "workspace", [](Call& c) { c.null_workspace = true; });
}

// Plans a call on A2, and asks the default rule about it.
void ExpectVerdict(Call call, double overhead_us, bool wins, const std::string& reason) {
  call.first = [&, first = call.first](const Arguments& x) {
    Expect(first(x) == ACLNN_SUCCESS, ascopsGetLastError());
    Expect(ascopsExpectsWin(*x.executor, overhead_us) == wins, call.name + ": " + reason);
    ExpectContains(ascopsDescribeExecutor(*x.executor), reason);
    ascopsDestroyExecutor(std::exchange(*x.executor, nullptr));
    return kInvalid;  // So that nothing runs.
  };
  ascopsEmulate("Ascend910B1");
  RunBothPhases(call);
  ascopsEmulate(nullptr);
}

TEST(TheDefaultRuleNeedsGroundsAndEnoughWork) {
  Call pad = Valid("aclnnReflectionPad2dBackward");
  pad.tensors = {{{8, 64, 64, 64}}, {{8, 64, 61, 61}}, {{8, 64, 61, 61}}};
  ExpectVerdict(pad, 0, false, "one pass");
  for (Tensor& tensor : pad.tensors) tensor.dtype = ACL_BF16;
  ExpectVerdict(pad, 0, true, "casts to float32");
  ExpectVerdict(pad, 1000, false, "casts to float32");
  for (Tensor& tensor : pad.tensors) tensor.dtype = ACL_DOUBLE;
  ExpectVerdict(pad, 0, false, "no vector kernel");
  ExpectVerdict(Valid("aclnnConvolutionBackward"), 0, false, R"("peer_us": 0,)");
  Expect(!ascopsExpectsWin(nullptr, 0), "a null executor wins");
}

TEST(UnknownChip) {
  Expect(ascopsEmulate("Ascend310") == kInvalid, "an unknown chip is taken");
  ExpectContains(ascopsGetLastError(), "Ascend910B1");
}
