#include "client/formats/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <optional>

#include "absl/random/random.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

namespace fs = std::filesystem;

absl::Status WriteFailed() {
  return absl::DataLossError(absl::StrCat("cannot write: ", std::strerror(errno)));
}

// The file behind such a name may be open for appending, so it is not ours to replace.
std::optional<int> DescriptorNamed(std::string_view path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  int number = 0;
  const bool numbered =
      absl::ConsumePrefix(&path, "/dev/fd/") || absl::ConsumePrefix(&path, "/proc/self/fd/");
  return numbered && absl::SimpleAtoi(path, &number) ? std::optional(number) : std::nullopt;
}

}  // namespace

absl::StatusOr<fs::path> TargetOf(const fs::path& path) {
  std::error_code error;
  // This fails on a loop of links.
  fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) return InvalidArgument("cannot write: ", error.message());
  const fs::path link = fs::read_symlink(target, error);
  return error ? target : TargetOf(target.parent_path() / link);
}

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(const std::string& path) {
  std::unique_ptr<OutputFile> file(new OutputFile);
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (const std::optional<int> inherited = DescriptorNamed(path)) {
    file->descriptor_ = fcntl(*inherited, F_DUPFD_CLOEXEC, 0);
  } else if (exists && !S_ISREG(old.st_mode)) {
    file->descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (!exists || access(path.c_str(), W_OK) == 0) {
    ASSIGN_OR_RETURN(file->target_, TargetOf(path));
    const fs::path folder = file->target_.parent_path();
    file->staging_ =
        folder / absl::StrFormat(".gpulane-%016x", absl::Uniform<uint64_t>(absl::BitGen()));
    // A file without a name vanishes even if the process is killed. Not every file system has them.
    file->descriptor_ = open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (file->descriptor_ < 0) {
      file->descriptor_ = open(file->staging_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
      file->named_ = file->descriptor_ >= 0;
    }
    if (exists && file->descriptor_ >= 0) fchmod(file->descriptor_, old.st_mode & 0777);
  }
  if (file->descriptor_ < 0) return InvalidArgument("cannot write: ", std::strerror(errno));
  return file;
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (named_) unlink(staging_.c_str());
}

absl::Status OutputFile::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return WriteFailed();
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return absl::OkStatus();
}

absl::Status OutputFile::Commit() {
  if (target_.empty()) return absl::OkStatus();
  // Some file systems report a full disk only here, and it must not cost the older file.
  if (fdatasync(descriptor_) != 0) return WriteFailed();
  if (!named_) {
    const std::string self = absl::StrCat("/proc/self/fd/", descriptor_);
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, staging_.c_str(), AT_SYMLINK_FOLLOW) != 0)
      return WriteFailed();
    named_ = true;
  }
  if (rename(staging_.c_str(), target_.c_str()) != 0) return WriteFailed();
  named_ = false;
  return absl::OkStatus();
}

}  // namespace gpulane::client
