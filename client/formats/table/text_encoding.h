#pragma once

#include "client/formats/input_file.h"

namespace gpulane::client {

// A text file with no byte order mark and with \n ending its lines, which may be `file` altered.
// `encoding`, which iconv must know, or else UTF-16, becomes UTF-8. Refuses what is not text.
absl::StatusOr<InputFile> DecodeText(InputFile file, std::string encoding);

}  // namespace gpulane::client
