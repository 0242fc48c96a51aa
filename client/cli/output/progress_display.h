#pragma once

#include "client/cli/output/interruption.h"
#include "client/cli/output/messages.h"
#include "client/client.h"

namespace gpulane::cli {

// Lasts for one call: shows its progress, and lets Ctrl-C cancel it.
class ProgressDisplay {
 public:
  ProgressDisplay();

  client::CallOptions Attach(client::CallOptions options);

 private:
  client::Progress progress_;
  Interruption interruption_;
  StatusLine line_;
};

// Such as "sending |###   | 50%  3 of 6".
std::string ProgressBar(std::string_view doing, double share, std::string_view detail);

}  // namespace gpulane::cli
