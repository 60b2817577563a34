#pragma once

#include <cstdint>
#include <functional>

namespace emulator {

// Calls `work` for each index, spread over the threads. Throws std::bad_alloc if any call did.
void ForEachOnThreads(int64_t count, const std::function<void(int64_t)>& work);

}  // namespace emulator
