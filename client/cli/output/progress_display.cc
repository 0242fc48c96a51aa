#include "client/cli/output/progress_display.h"

#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/byte_size.h"

namespace gpulane::cli {
namespace {

std::string TextOf(const client::Progress& progress) {
  for (const auto& [doing, bytes] :
       {std::pair("sending", &progress.sent), {"receiving", &progress.received}}) {
    const int64_t done = bytes->done;
    const int64_t total = bytes->total;
    if (done >= total) continue;
    return ProgressBar(doing, static_cast<double>(done) / static_cast<double>(total),
                       absl::StrCat(FormatBytes(done), " of ", FormatBytes(total)));
  }
  return "waiting for the daemon";
}

}  // namespace

ProgressDisplay::ProgressDisplay() : line_([this] { return TextOf(progress_); }) {}

client::CallOptions ProgressDisplay::Attach(client::CallOptions options) {
  options.stop = interruption_.token();
  options.progress = &progress_;
  return options;
}

std::string ProgressBar(std::string_view doing, double share, std::string_view detail) {
  return absl::StrFormat("%s |%s| %3d%%  %s", doing, Bar(share, 30), static_cast<int>(100 * share),
                         detail);
}

}  // namespace gpulane::cli
