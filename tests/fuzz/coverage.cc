// Lets libFuzzer guide itself through code that GCC has compiled. GCC only calls a function in each
// basic block, where libFuzzer wants a table of counters.
#include <cstdint>

namespace {

constexpr int kBits = 16;
[[gnu::section("__libfuzzer_extra_counters"), gnu::used]] uint8_t counters[1 << kBits];

}  // namespace

extern "C" {

[[gnu::no_sanitize_address]] void __wrap___sanitizer_cov_trace_pc() {
  const auto block = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  ++counters[block * 0x9E3779B97F4A7C15 >> (64 - kBits)];
}

// libFuzzer has nothing for comparisons of floats.
void __sanitizer_cov_trace_cmpf(float, float) {}
void __sanitizer_cov_trace_cmpd(double, double) {}
}
