// One core's share of the path to global memory, which its loads and stores take turns on.
#pragma once

#include <algorithm>
#include <iterator>
#include <map>

namespace emulator {

class Channel {
 public:
  // Takes the first `cycles` that are free from `start` on, and returns when they end. Copies come
  // in program order, so a later one may fill the gaps that earlier ones left.
  double Book(double start, double cycles) {
    auto next = booked_.upper_bound(start);
    double end = start;
    if (next != booked_.begin() && std::prev(next)->second >= start) {
      start = std::prev(next)->first;
      end = std::prev(next)->second;
    }
    while (next != booked_.end() && next->first < end + cycles) {
      cycles -= next->first - end;
      end = next->second;
      next = booked_.erase(next);
    }
    return booked_[start] = end + cycles;
  }

 private:
  std::map<double, double> booked_;  // From start to end.
};

}  // namespace emulator
