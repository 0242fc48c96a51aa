// NumPy's .npz files, which are zip archives of .npy files.
#pragma once

#include <string>
#include <vector>

#include "client/array.h"
#include "client/formats/input_file.h"
#include "client/formats/read_options.h"

namespace gpulane::client {

inline constexpr std::string_view kZipMagic = "PK\3\4";

// Only the array that is asked for is unpacked.
class Npz {
 public:
  static absl::StatusOr<Npz> Open(InputFile file, const ReadOptions& options);

  // Of its arrays, of which there is at least one.
  const std::vector<std::string>& names() const { return names_; }

  absl::StatusOr<Array> Read(const std::string& name) const;

 private:
  InputFile file_;
  ReadOptions options_;
  std::vector<std::string> names_;
};

}  // namespace gpulane::client
