// Runs the tests whose names contain the first argument, or all of them.
#include "tests/cpp/runner.h"

#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <utility>
#include <vector>

namespace testing {

static auto& Tests() {
  static std::vector<std::pair<const char*, void (*)()>> tests;
  return tests;
}

bool Register(const char* name, void (*test)()) {
  Tests().emplace_back(name, test);
  return true;
}

void Expect(bool condition, const std::string& otherwise) {
  if (!condition) throw std::logic_error(otherwise);
}

void ExpectContains(const std::string& text, const std::string& part) {
  Expect(text.find(part) != std::string::npos, "'" + part + "' is not in '" + text + "'");
}

}  // namespace testing

int main(int count, char** arguments) {
  int passed = 0;
  int failed = 0;
  for (const auto& [name, test] : testing::Tests()) {
    if (count > 1 && std::strstr(name, arguments[1]) == nullptr) continue;
    try {
      test();
      ++passed;
    } catch (const std::exception& error) {
      std::printf("FAILED %s: %s\n", name, error.what());
      ++failed;
    }
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed == 0 && passed > 0 ? 0 : 1;
}
