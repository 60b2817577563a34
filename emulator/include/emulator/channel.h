// One core's share of the path to global memory, which carries one copy at a time.
#pragma once

#include <algorithm>
#include <iterator>
#include <map>

namespace emulator {

class Channel {
 public:
  // Reserves the first `cycles` that are free from `start` on, and returns when they end. Copies
  // come in program order, so a later one may fill the gaps that earlier ones left.
  double Reserve(double start, double cycles) {
    auto next = reserved_.upper_bound(start);
    double end = start;
    if (next != reserved_.begin() && std::prev(next)->second >= start) {
      start = std::prev(next)->first;
      end = std::prev(next)->second;
    }
    while (next != reserved_.end() && next->first < end + cycles) {
      cycles -= next->first - end;
      end = next->second;
      next = reserved_.erase(next);
    }
    return reserved_[start] = end + cycles;
  }

 private:
  std::map<double, double> reserved_;  // From start to end.
};

}  // namespace emulator
