#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace gpulane {

// A device's fixed properties. proto/gpulane/v1/device.proto explains each.
struct DeviceInfo {
  std::string kind;
  int index = 0;
  std::string name;
  std::string uuid;
  std::string compute_capability;
  int multiprocessors = 0;
  int64_t memory_bytes = 0;
  int copy_engines = 0;
  bool concurrent_kernels = false;

  int warp_size = 0;
  int max_threads_per_block = 0;
  std::array<int, 3> max_block_size = {};
  std::array<int, 3> max_grid_size = {};
  int64_t shared_memory_per_block = 0;
  int64_t shared_memory_per_multiprocessor = 0;
  int64_t constant_memory = 0;
  int64_t l2_cache = 0;
  int clock_khz = 0;
  int memory_clock_khz = 0;
  int memory_bus_bits = 0;
  std::vector<int> peers;
  std::string driver_version;
  std::string runtime_version;

  // How much of its memory jobs may hold at once.
  int64_t memory_budget = 0;
};

}  // namespace gpulane
