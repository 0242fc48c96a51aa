#pragma once

#include <cstddef>
#include <cstdint>

// What each target defines. It gives 0, and crashes if it finds a fault.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
