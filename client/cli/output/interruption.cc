#include "client/cli/output/interruption.h"

#include <semaphore.h>

#include <atomic>

namespace gpulane::cli {
namespace {

// A handler may post a semaphore, and do little else.
sem_t woken;
std::atomic<int> caught = 0;

void Catch(int number) {
  if (caught.exchange(number) != 0) {
    std::signal(number, SIG_DFL);
    std::raise(number);
  }
  sem_post(&woken);
}

}  // namespace

Interruption::Interruption(Then then) : then_(then) {
  sem_init(&woken, 0, 0);
  waiter_ = std::thread([this] {
    while (sem_wait(&woken) != 0) continue;
    if (caught != 0) source_.request_stop();
  });
  for (const int number : {SIGINT, SIGTERM}) {
    struct sigaction action = {};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) continue;
    earlier_.emplace_back(number, action);
    action.sa_handler = Catch;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

Interruption::~Interruption() {
  for (const auto& [number, action] : earlier_) sigaction(number, &action, nullptr);
  sem_post(&woken);
  waiter_.join();
  if (then_ == Then::kGoOn) caught = 0;
}

void DieIfInterrupted() {
  if (caught != 0) std::raise(caught);
}

}  // namespace gpulane::cli
