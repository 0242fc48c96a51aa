#pragma once

#include <csignal>
#include <cstdint>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

namespace gpulane::cli {

// While it lives, the first SIGINT or SIGTERM only stops its token, so that work can be wound up. A
// second one ends the process. One at a time.
class Interruption {
 public:
  // What DieIfInterrupted() does about that signal.
  enum class Then : uint8_t { kDie, kGoOn };

  explicit Interruption(Then then = Then::kDie);
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  std::stop_token token() const { return source_.get_token(); }

 private:
  const Then then_;
  std::stop_source source_;
  std::vector<std::pair<int, struct sigaction>> earlier_;
  std::thread waiter_;
};

// Ends the process by the signal that was caught, if any, which is what stops a shell's loop too.
void DieIfInterrupted();

}  // namespace gpulane::cli
