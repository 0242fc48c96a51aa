#include "base/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <new>

#include "base/openssl_at_exit.h"
#include "base/try_thread.h"

namespace gpulane {
namespace {

constexpr int kWriteWaitMs = 1000;

std::string_view program_name;

void FillStandardDescriptors() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // open() takes the lowest number that is free.
    if (fcntl(number, F_GETFD) < 0 &&
        open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY) != number) {
      ExitNow(1, "a standard descriptor is closed, and /dev/null cannot be opened in its place");
    }
  }
}

[[noreturn]] void ExitOutOfMemory() {
  ExitNow(1, "out of memory; free some, or raise the limit (ulimit -v)");
}

// When malloc() fails, gRPC aborts without a word, and some of its libraries use the null pointer.
// tcmalloc traps if it has no memory for its own records.
template <int kSignal>
void ExplainCrashAfterFailedMalloc() {
  static struct sigaction earlier;
  struct sigaction action = {};
  action.sa_handler = [](int) {
    if (errno == ENOMEM) ExitOutOfMemory();
    sigaction(kSignal, &earlier, nullptr);
    raise(kSignal);
  };
  sigaction(kSignal, &action, &earlier);
}

void GuardMemory(int, char** arguments, char**) {
  program_name = basename(arguments[0]);
  std::set_new_handler(ExitOutOfMemory);
  ExplainCrashAfterFailedMalloc<SIGABRT>();
  ExplainCrashAfterFailedMalloc<SIGILL>();
  ExplainCrashAfterFailedMalloc<SIGSEGV>();
}

// The loader calls it before the libraries' constructors, which already allocate.
[[gnu::used, gnu::section(".preinit_array")]] constexpr auto kGuardMemory = GuardMemory;

iovec Piece(std::string_view text) { return {const_cast<char*>(text.data()), text.size()}; }

}  // namespace

void GuardProcess(std::string_view program) {
  program_name = program;
  FillStandardDescriptors();
  KeepOpenSslAtExit();
}

void ExitNow(int status, std::string_view why) {
  // Several threads may run out of memory together, and one of them speaks.
  static std::atomic_flag exiting;
  if (exiting.test_and_set()) {
    while (true) pause();
  }
  const std::array line = {Piece(program_name), Piece(": "), Piece(why), Piece("\n")};
  if (pollfd log{STDERR_FILENO, POLLOUT, 0}; poll(&log, 1, kWriteWaitMs) > 0) {
    [[maybe_unused]] const ssize_t written = writev(STDERR_FILENO, line.data(), line.size());
  }
  _exit(status);
}

}  // namespace gpulane

// Stands before the C library's, for the whole process. gRPC ignores a thread that fails to start
// and then waits for it for ever, so no handler of exceptions would learn of that.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*run)(void*), void* argument) noexcept {
  static const auto create =
      reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  const int error = create(thread, attributes, run, argument);
  if ((error == EAGAIN || error == ENOMEM) && !gpulane::new_thread_is_optional) {
    gpulane::ExitNow(1,
                     "cannot start a thread; raise the limit on memory (ulimit -v) or on threads "
                     "(ulimit -u)");
  }
  return error;
}
