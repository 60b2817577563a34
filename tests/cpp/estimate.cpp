// Small kernels like those with published timings. Runs the one that the arguments name, and prints
// its estimated microseconds and counted bytes. benchmarks/estimate.py drives it.
#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "kernel_operator.h"

using namespace AscendC;

void DivideInThreads(uint32_t* to, const uint32_t* from, uint32_t count);

namespace {

using Bytes = LocalTensor<uint8_t>;
using Settings = std::map<std::string, int64_t>;

struct Work {
  Settings settings;
  std::vector<uint8_t> input;
  std::vector<uint8_t> output;

  int64_t operator[](const char* name) const { return settings.at(name); }
};

GlobalTensor<uint8_t> Global(std::vector<uint8_t>& memory) {
  GlobalTensor<uint8_t> tensor;
  tensor.SetGlobalBuffer(memory.data());
  return tensor;
}

template <HardEvent event>
void Order() {
  SetFlag<event>(0);
  WaitFlag<event>(0);
}

// One tile of each operand.
struct Tiles {
  Bytes out, x, y;
  LocalTensor<float> wide_x, wide_y;
  int32_t count;
  int32_t bytes;  // Of an input.
};

// A repeat costs the same for every type, so floats of as many bytes stand in for halves.
void AddVectors(const Tiles& t) {
  Add(t.out.ReinterpretCast<float>(), t.x.ReinterpretCast<float>(), t.y.ReinterpretCast<float>(),
      t.bytes / 4);
}

void AddScalars(const Tiles& t) {
  const auto x = t.x.ReinterpretCast<int16_t>();
  const auto y = t.y.ReinterpretCast<int16_t>();
  Order<HardEvent::V_S>();
  for (int32_t i = 0; i < t.count; ++i) {
    t.out.ReinterpretCast<int16_t>().SetValue(i, x.GetValue(i) + y.GetValue(i));
  }
  Order<HardEvent::S_V>();
}

void AddBfloat16(const Tiles& t) {
  Cast(t.wide_x, t.x.ReinterpretCast<bfloat16_t>(), RoundMode::CAST_NONE, t.count);
  Cast(t.wide_y, t.y.ReinterpretCast<bfloat16_t>(), RoundMode::CAST_NONE, t.count);
  PipeBarrier<PIPE_V>();
  Add(t.wide_x, t.wide_x, t.wide_y, t.count);
  PipeBarrier<PIPE_V>();
  Cast(t.out.ReinterpretCast<bfloat16_t>(), t.wide_x, RoundMode::CAST_RINT, t.count);
  PipeBarrier<PIPE_V>();
}

template <typename To, typename From, RoundMode mode>
void Convert(const Tiles& t) {
  Cast(t.out.ReinterpretCast<To>(), t.x.ReinterpretCast<From>(), mode, t.count);
}

struct Elementwise {
  void (*compute)(const Tiles&);
  int64_t inputs, in_size, out_size;
};

const std::map<std::string, Elementwise> kElementwise = {
    {"add_scalars", {AddScalars, 2, 2, 2}},
    {"add_float16", {AddVectors, 2, 2, 2}},
    {"add_float32", {AddVectors, 2, 4, 4}},
    {"add_bfloat16", {AddBfloat16, 2, 2, 2}},
    {"float32->bfloat16", {Convert<bfloat16_t, float, RoundMode::CAST_RINT>, 1, 4, 2}},
    {"bfloat16->float32", {Convert<float, bfloat16_t, RoundMode::CAST_NONE>, 1, 2, 4}},
    {"int64->int32", {Convert<int32_t, int64_t, RoundMode::CAST_NONE>, 1, 8, 4}},
#if ASCOPS_REGBASE
    {"simt_divide",
     {[](const Tiles& t) {
        DivideInThreads(t.out.ReinterpretCast<uint32_t>().GetPhyAddr(),
                        t.x.ReinterpretCast<uint32_t>().GetPhyAddr(), t.count);
      },
      1, 4, 4}},
#endif
};

// Each core takes `count` elements, `tile` at a time. All cores read the same input.
void RunElementwise(const Elementwise& kernel, Work& work) {
  const int64_t count = work["count"];
  const int64_t tile = work["tile"];
  TPipe pipe;
  SetCtrlSpr<48, 48>(1);
  TQue<TPosition::VECIN, 1> inputs;
  TQue<TPosition::VECOUT, 1> outputs;
  TBuf<TPosition::VECCALC> wide;
  pipe.InitBuffer(inputs, work["buffers"], kernel.inputs * tile * kernel.in_size);
  pipe.InitBuffer(outputs, work["buffers"], tile * kernel.out_size);
  pipe.InitBuffer(wide, kernel.compute == AddBfloat16 ? 2 * tile * sizeof(float) : 1);
  for (int64_t done = 0; done < count; done += tile) {
    const auto now = static_cast<int32_t>(std::min(tile, count - done));
    const auto bytes = static_cast<int32_t>(now * kernel.in_size);
    Bytes in = inputs.AllocTensor<uint8_t>();
    for (int64_t i = 0; i < kernel.inputs; ++i) {
      DataCopyPad(in[i * tile * kernel.in_size], Global(work.input)[done * kernel.in_size],
                  {1, bytes, 0, 0}, {});
    }
    inputs.EnQue(in);
    in = inputs.DeQue<uint8_t>();
    Bytes out = outputs.AllocTensor<uint8_t>();
    kernel.compute({out, in, in[tile * kernel.in_size], wide.Get<float>(), wide.Get<float>()[tile],
                    now, bytes});
    inputs.FreeTensor(in);
    outputs.EnQue(out);
    out = outputs.DeQue<uint8_t>();
    DataCopyPad(Global(work.output)[(GetBlockIdx() * count + done) * kernel.out_size], out,
                {1, now * kernel.out_size, 0, 0});
    outputs.FreeTensor(out);
  }
}

// Each core loads `count` bytes, in copies of `bursts` bursts, into two buffers of `tile` bytes.
template <TPosition position>
void RunLoads(Work& work) {
  const int64_t bytes = work["burst_bytes"];
  const int64_t pitch = work["pitch"];
  const int64_t tile = work["tile"];
  const int64_t bursts = std::min(work["bursts"], tile / bytes);
  TPipe pipe;
  TQue<position, 1> queue;
  pipe.InitBuffer(queue, 2, tile);
  for (int64_t done = 0, count = work["count"]; done < count; done += tile) {
    Bytes local = queue.template AllocTensor<uint8_t>();
    for (int64_t at = 0; at < tile; at += bursts * bytes) {
      if constexpr (position == TPosition::VECIN) {
        DataCopyPad(local[at], Global(work.input), {bursts, bytes, pitch - bytes, 0}, {});
      } else {
        DataCopy(local[at], Global(work.input),
                 Nd2NzParams{1, bursts, bytes, 0, pitch, bursts, 1, 0});
      }
    }
    queue.EnQue(local);
    local = queue.template DeQue<uint8_t>();
    queue.FreeTensor(local);
  }
}

}  // namespace

// The arguments are a kernel's name, then pairs of a setting's name and its value.
int main(int count, char** arguments) {
  const std::string name = count > 1 ? arguments[1] : "";
  Work work;
  for (int i = 2; i + 1 < count; i += 2) work.settings[arguments[i]] = std::stoll(arguments[i + 1]);
  const auto cores = static_cast<uint32_t>(work["cores"]);

  std::function<void()> kernel;
  if (name == "load_ub" || name == "load_l1") {
    work.input.resize(work["bursts"] * work["pitch"]);
    kernel = [&] {
      name == "load_ub" ? RunLoads<TPosition::VECIN>(work) : RunLoads<TPosition::A1>(work);
    };
  } else {
    const Elementwise& elementwise = kElementwise.at(name);
    work.input.resize(work["count"] * elementwise.in_size);
    work.output.resize(cores * work["count"] * elementwise.out_size);
    kernel = [&] { RunElementwise(elementwise, work); };
  }

  emulator::LaunchContext context;
  // The timings name chips that the chip table lacks, so the caller describes the machine.
  context.machine = {cores,
                     256 << 10,
                     static_cast<uint32_t>(work["mhz"]),
                     static_cast<uint32_t>(work["hbm_gb_per_s"]),
                     cores,
                     {512 << 10}};
  context.regions = {{work.input.data(), work.input.size(), work.input.size(), false},
                     {work.output.data(), work.output.size(), work.output.size(), true}};
  const uint64_t declared_ub_bytes = name == "simt_divide" ? 32 << 10 : 0;
  emulator::Launch({emulator::Processor::kAiCore, cores, declared_ub_bytes}, &context, kernel);
  if (!context.refusal.empty()) {
    std::fprintf(stderr, "%s\n", context.refusal.c_str());
    return 1;
  }
  const emulator::LaunchReport& report = context.report;
  std::printf("%.6f %.0f\n", report.estimated_us,
              static_cast<double>(report.bytes_read + report.bytes_written));
}
