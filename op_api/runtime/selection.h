// What the user asks of the vendor package through the environment. See docs/drop-in.md.
#pragma once

#include <fnmatch.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

namespace ascops {

enum class Take { kNever, kByRule, kAlways };

inline bool WantsReport() {
  const char* value = std::getenv("ASCOPS_REPORT");
  return value != nullptr && *value != '\0' && std::string(value) != "0";
}

// ASCOPS_OPERATORS: patterns between commas, each after `+`, `-` or no sign. The last match counts.
class Selection {
 public:
  Selection() {
    const char* value = std::getenv("ASCOPS_OPERATORS");
    std::istringstream text(value != nullptr ? value : "");
    for (std::string word; std::getline(text >> std::ws, word, ',');) {
      word.erase(word.find_last_not_of(' ') + 1);
      if (word.empty()) continue;
      const Take take = word[0] == '+'   ? Take::kAlways
                        : word[0] == '-' ? Take::kNever
                                         : Take::kByRule;
      words_.push_back({word.substr(take == Take::kByRule ? 0 : 1), take});
    }
  }

  Take Of(const char* name) const {
    Take take = !words_.empty() && words_[0].take == Take::kByRule ? Take::kNever : Take::kByRule;
    for (const Word& word : words_) take = word.Matches(name) ? word.take : take;
    return take;
  }

  // The entries and the graph operators are in different libraries, and each checks its own words.
  void WarnOfUnknown(const std::vector<const char*>& names, bool of_graphs) const {
    for (const Word& word : words_) {
      bool known = (word.pattern.rfind("Ascops", 0) == 0) != of_graphs;
      for (const char* name : names) known = known || word.Matches(name);
      if (known) continue;
      std::fprintf(stderr, "ascops: ASCOPS_OPERATORS holds '%s', which matches no %s\n",
                   word.pattern.c_str(), of_graphs ? "graph operator" : "aclnn entry of ascops");
    }
  }

 private:
  struct Word {
    bool Matches(const char* name) const { return fnmatch(pattern.c_str(), name, 0) == 0; }
    std::string pattern;
    Take take;
  };
  std::vector<Word> words_;
};

}  // namespace ascops
