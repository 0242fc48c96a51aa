// Locks that clang's thread-safety analysis understands. tools/lint runs it, and refuses the
// standard library's locks anywhere else.
//
// They wrap std::mutex, because ThreadSanitizer cannot see into the packaged Abseil's.
#pragma once

#include <condition_variable>
#include <mutex>

#include "absl/base/thread_annotations.h"

namespace gpulane {

// Mark what it guards with ABSL_GUARDED_BY, and what needs it with ABSL_EXCLUSIVE_LOCKS_REQUIRED.
class ABSL_LOCKABLE Mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

  // For a lambda that runs under its caller's lock, which the analysis cannot follow.
  void AssumeHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() {}

 private:
  friend class CondVar;

  std::mutex mutex_;
};

// Holds a mutex until the end of its scope, or until Unlock().
class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : lock_(mutex) {}
  ~MutexLock() ABSL_UNLOCK_FUNCTION() {}  // NOLINT(modernize-use-equals-default)

  void Unlock() ABSL_UNLOCK_FUNCTION() { lock_.unlock(); }

 private:
  std::unique_lock<Mutex> lock_;
};

// Clang sees that a scope takes the mutex back only by this attribute, which Abseil lacks.
#ifdef __clang__
#define GPULANE_RELEASES(...) __attribute__((release_capability(__VA_ARGS__)))
#else
#define GPULANE_RELEASES(...)
#endif

// Releases a mutex that is held, until the end of its scope.
class ABSL_SCOPED_LOCKABLE MutexUnlock {
 public:
  explicit MutexUnlock(Mutex& mutex) GPULANE_RELEASES(mutex) : mutex_(mutex) { mutex.unlock(); }
  MutexUnlock(const MutexUnlock&) = delete;
  MutexUnlock& operator=(const MutexUnlock&) = delete;
  ~MutexUnlock() GPULANE_RELEASES() { mutex_.lock(); }

 private:
  Mutex& mutex_;
};

// Wait in a loop that tests the condition. The analysis could not see into a predicate's lambda.
class CondVar {
 public:
  void Wait(Mutex& mutex) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    variable_.wait(lock);
    lock.release();
  }

  void NotifyOne() { variable_.notify_one(); }
  void NotifyAll() { variable_.notify_all(); }

 private:
  std::condition_variable variable_;
};

}  // namespace gpulane
