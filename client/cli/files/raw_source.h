#pragma once

#include <string>

#include "base/descriptor.h"
#include "client/formats/array/raw.h"

namespace gpulane::cli {

// Reads a file or a pipe in blocks of frames.
class RawSource {
 public:
  // "-" is standard input. With no `block_frames`, they suit the kind of file.
  static absl::StatusOr<RawSource> Open(const std::string& path, const client::RawFormat& format,
                                        std::optional<int> block_frames);

  // Waits for a whole block. The last may be shorter, and after that they are empty.
  absl::StatusOr<client::Array> Next();

  // From another thread, makes Next() fail and wait no longer.
  void Interrupt() const;

  // Whether what it reads cannot be read again.
  bool live() const { return live_; }

  // From another thread, ends the input. Next() is then Cancelled after the last frames.
  void End() const;

 private:
  explicit RawSource(const client::RawFormat& format) : format_(format) {}

  // Why there are no more frames.
  absl::Status Ending() const;

  client::RawFormat format_;
  int64_t block_frames_ = 0;
  Descriptor file_;
  Descriptor interruption_;
  Descriptor end_;
  bool live_ = false;
  bool ended_ = false;
  bool signalled_ = false;
  int64_t bytes_read_ = 0;
};

}  // namespace gpulane::cli
