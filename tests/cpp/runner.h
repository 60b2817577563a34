// The least that C++ tests need. A test fails by throwing.
#pragma once

#include <string>

namespace testing {

bool Register(const char* name, void (*test)());
void Expect(bool condition, const std::string& otherwise);
void ExpectContains(const std::string& text, const std::string& part);

}  // namespace testing

#define TEST(name)                                                                     \
  static void Test##name();                                                            \
  [[maybe_unused]] static const bool k##name = ::testing::Register(#name, Test##name); \
  static void Test##name()
