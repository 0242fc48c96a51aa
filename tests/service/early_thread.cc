// Starts a thread as it is loaded, as the libraries of profilers and sanitizers do.
#include <unistd.h>

#include <thread>

namespace {

[[gnu::constructor]] void StartThread() {
  std::thread([] {
    while (true) pause();
  }).detach();
}

}  // namespace
