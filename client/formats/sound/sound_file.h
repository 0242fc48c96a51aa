#pragma once

#include <sndfile.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "base/status_macros.h"

namespace gpulane::client {

struct SoundCloser {
  void operator()(SNDFILE* file) const { sf_close(file); }
};
using SoundFile = std::unique_ptr<SNDFILE, SoundCloser>;

// libsndfile keeps the reason for a failure to open in one place for all threads.
inline Mutex sound_opening;

// `open` calls one of the sf_open() family. If that fails, the error begins with `failure`.
template <typename Open>
absl::StatusOr<SoundFile> OpenSound(const char* failure, Open open) {
  const MutexLock lock(sound_opening);
  if (SoundFile file{open()}) return file;
  return InvalidArgument(failure, ": ", sf_strerror(nullptr));
}

}  // namespace gpulane::client
