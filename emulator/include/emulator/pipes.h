// One core's concurrent pipes: which instructions are ordered before which, and when each would
// run.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "emulator/costs.h"
#include "emulator/launch_context.h"

namespace emulator {

// Instructions are numbered from 1 on each pipe. A clock holds, for every pipe, the last
// instruction known to have finished.
using Clock = std::array<uint32_t, kPipeCount>;

// A flag on its way from one pipe to another.
struct Event {
  Clock finished{};
  double cycle = 0;
};

// Scalar instructions that the kernel has run since the scalar pipe was last charged.
inline thread_local uint64_t uncharged_instructions;

class Pipes {
 public:
  // The scalar unit issues every instruction, so its work delays them all.
  void RunScalar(double cycles) {
    const auto instructions = static_cast<double>(std::exchange(uncharged_instructions, 0));
    Occupy(Pipe::kScalar, cycles + instructions * cost::kScalarInstructionCycles);
  }

  // Puts an instruction, a flag or a barrier in a pipe's queue, where it stays until the pipe gets
  // to it. The scalar unit waits while the queue is full.
  void Enqueue(Pipe pipe, double scalar_cycles) {
    RunScalar(scalar_cycles);
    State& state = At(pipe);
    double& now = At(Pipe::kScalar).free_at;
    double& leaves_at = state.queue[state.enqueued++ % hardware::kQueueDepth];
    now = std::max(now, leaves_at);
    leaves_at = std::max(now, state.free_at);
  }

  // Starts an instruction and returns its number.
  uint32_t Issue(Pipe pipe) {
    const State& scalar = At(Pipe::kScalar);
    State& state = At(pipe);
    Merge(state.known, scalar.known);
    state.free_at = std::max(state.free_at, scalar.free_at);
    return ++state.issued;
  }

  // The current instruction holds its pipe for `cycles`; its result comes `latency` later.
  void Occupy(Pipe pipe, double cycles, double latency = 0) {
    State& state = At(pipe);
    if (!state.intervals.empty() && state.intervals.back().second == state.free_at) {
      state.intervals.back().second += cycles;
    } else if (state.intervals.size() < kMostIntervals) {
      state.intervals.emplace_back(state.free_at, state.free_at + cycles);
    }
    state.free_at += cycles;
    state.busy += cycles;
    state.done_at = std::max(state.done_at, state.free_at + latency);
  }

  Event Signal(Pipe pipe) {
    const State& state = At(pipe);
    Event event{state.known, std::max({state.done_at, state.free_at, At(Pipe::kScalar).free_at})};
    event.finished[static_cast<int>(pipe)] = state.issued;
    return event;
  }

  void Await(Pipe pipe, const Event& event) {
    State& state = At(pipe);
    Merge(state.known, event.finished);
    state.free_at = std::max(state.free_at, event.cycle);
  }

  void Barrier(Pipe pipe) { Await(pipe, Signal(pipe)); }

  const Clock& Known(Pipe pipe) { return At(pipe).known; }
  double FreeAt(Pipe pipe) { return At(pipe).free_at; }
  double BusyCycles(Pipe pipe) { return At(pipe).busy; }

  std::vector<Span> Timeline(double start_us, double mhz) const {
    std::vector<Span> spans;
    for (int pipe = 0; pipe < kPipeCount; ++pipe) {
      for (const auto& [begin, end] : states_[pipe].intervals) {
        spans.push_back({static_cast<Pipe>(pipe), start_us + begin / mhz, (end - begin) / mhz});
      }
    }
    return spans;
  }

  double FinishCycle() const {
    double finish = 0;
    for (const State& state : states_) finish = std::max(finish, state.done_at);
    return finish;
  }

 private:
  static constexpr size_t kMostIntervals = 1000;  // For each pipe; a timeline shows only the start.

  struct State {
    Clock known{};
    uint32_t issued = 0;
    double free_at = 0;
    double done_at = 0;
    double busy = 0;
    uint32_t enqueued = 0;
    std::array<double, hardware::kQueueDepth>
        queue{};  // When each of the latest entries leaves it.
    std::vector<std::pair<double, double>> intervals;
  };

  State& At(Pipe pipe) { return states_[static_cast<int>(pipe)]; }

  static void Merge(Clock& into, const Clock& from) {
    for (int pipe = 0; pipe < kPipeCount; ++pipe) into[pipe] = std::max(into[pipe], from[pipe]);
  }

  std::array<State, kPipeCount> states_;
};

}  // namespace emulator
