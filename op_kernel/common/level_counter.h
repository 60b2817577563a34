#pragma once

#include "op_kernel/common/basics.h"

namespace ascops {

// A level of partial sums takes this many terms before it is added into the next.
constexpr uint32_t kTermsPerLevel = 32;
constexpr uint32_t kMostLevels = 6;

ASCOPS_SHARED constexpr uint32_t LevelsFor(int64_t terms) {
  uint32_t levels = 0;
  for (; terms > 1 && levels < kMostLevels; ++levels)
    terms = CeilDiv<int64_t>(terms, kTermsPerLevel);
  return levels;
}

// Keeps a long sum accurate by adding in levels, like the digits of a counter. Adder is called as
// add(level, from, accumulate), where `from` is a lower level or kNewTerm.
class LevelCounter {
 public:
  static constexpr uint32_t kNewTerm = kMostLevels;

  ASCOPS_SHARED explicit LevelCounter(uint32_t levels) : levels_(levels) {}

  ASCOPS_SHARED bool IsEmpty() const { return empty_; }

  // With `last` set, the top level holds the total afterwards and the counter starts again.
  template <typename Adder>
  ASCOPS_SHARED void Add(Adder& adder, bool last) {
    empty_ = last;
    for (uint32_t level = 0; level < levels_; ++level) {
      adder.Add(level, level == 0 ? kNewTerm : level - 1, terms_[level] != 0);
      if (!last && (++terms_[level] < kTermsPerLevel || level + 1 == levels_)) return;
      terms_[level] = 0;
    }
  }

 private:
  uint32_t levels_;
  bool empty_ = true;
  uint64_t terms_[kMostLevels] = {};
};

}  // namespace ascops
