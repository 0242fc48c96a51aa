#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/mutex.h"

namespace gpulane::server {

// The bearer tokens in a file, which it reads again when that changes. It keeps only their digests,
// and no error of its holds any of the file's text. Safe from any thread.
class TokenFile {
 public:
  // Told of each change. After an error, the earlier tokens stay.
  using OnReload = std::function<void(const absl::Status&)>;

  static absl::StatusOr<std::unique_ptr<TokenFile>> Open(std::string path, OnReload on_reload);

  // The name that goes with a token, or Unauthenticated. Its time tells nothing of the right ones.
  absl::StatusOr<std::string> NameOf(std::string_view token) const;

 private:
  using Digest = std::array<unsigned char, 32>;
  struct Grant {
    std::string name;
    Digest digest;
    absl::Time expiry;
  };
  using Grants = std::vector<Grant>;

  TokenFile(std::string path, OnReload on_reload)
      : path_(std::move(path)), on_reload_(std::move(on_reload)) {}

  static Digest DigestOf(std::string_view text);
  static absl::StatusOr<Grant> ParseLine(std::string_view line);
  std::shared_ptr<const Grants> CurrentGrants() const;
  absl::Status Take(const absl::StatusOr<std::string>& text);
  void Poll();

  const std::string path_;
  const OnReload on_reload_;

  mutable Mutex mutex_;
  std::shared_ptr<const Grants> grants_ ABSL_GUARDED_BY(mutex_);

  // Of the file, as last taken and as last seen. Only `poller_` touches these.
  Digest taken_ = {};
  Digest seen_ = {};
  std::jthread poller_;
};

}  // namespace gpulane::server
