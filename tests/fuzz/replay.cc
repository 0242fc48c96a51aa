// Runs a target without libFuzzer: on each file that is named, and on damaged copies of it.
#include <random>
#include <span>
#include <vector>

#include "absl/log/check.h"
#include "base/small_file.h"
#include "tests/fuzz/target.h"

int main(int argc, char** argv) {
  CHECK_GT(argc, 1) << "name some files";
  std::mt19937 random(1);
  for (const char* path : std::span(argv + 1, argc - 1)) {
    const absl::StatusOr<std::string> text = gpulane::ReadSmallFile(path);
    CHECK_OK(text) << path;
    for (int turn = 0; turn < 200; ++turn) {
      std::vector<uint8_t> bytes(text->begin(), text->end());
      for (int i = 0; i < turn % 8 && !bytes.empty(); ++i)
        bytes[random() % bytes.size()] = random();
      LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
    }
  }
}
