// The C++ of the manual's pages, one after the other, against the daemon that the argument names.
#include <iostream>

#include "absl/strings/str_join.h"
#include "client/client.h"

namespace {

absl::Status RunSnippets(const char* address) {
#include "tests/docs/snippets.inc"
  std::cout << absl::StrJoin(result, " ") << " " << (kernel_ms > 0) << " " << sorted.status()
            << "\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) { return argc == 2 && RunSnippets(argv[1]).ok() ? 0 : 1; }
