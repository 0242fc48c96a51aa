#pragma once

#include <map>
#include <string>

#include "base/mutex.h"
#include "client/cli/files/connection.h"
#include "client/cli/layout/layout.h"

namespace gpulane::cli {

// Asks the daemon for layouts, once for all inputs of one type and shape. Safe from any thread.
class LayoutFinder {
 public:
  explicit LayoutFinder(LazyConnection& connection) : connection_(connection) {}

  // Fails as the request itself would, if that is invalid. The result has at least one output.
  absl::StatusOr<Layouts> Find(const Arguments& arguments, const Dataset& input,
                               const Request& request) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  LazyConnection& connection_;
  Mutex mutex_;
  std::map<std::string, v1::Description> described_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gpulane::cli
