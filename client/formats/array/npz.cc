#include "client/formats/array/npz.h"

#include <zip.h>

#include <algorithm>
#include <limits>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "client/formats/array/npy.h"

namespace gpulane::client {
namespace {

constexpr std::string_view kExtension = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

absl::Status Damaged(std::string_view why) {
  return InvalidArgument("this .npz or zip archive is cut short or damaged: ", why);
}

absl::StatusOr<Archive> OpenArchive(const InputFile& file) {
  zip_error_t error;
  zip_error_init(&error);
  const absl::Cleanup free_error = [&] { zip_error_fini(&error); };
  zip_source_t* source = zip_source_buffer_create(file.data.get(), file.size, 0, &error);
  Archive archive(source != nullptr ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr,
                  zip_discard);
  if (archive) return archive;
  zip_source_free(source);
  return Damaged(zip_error_strerror(&error));
}

}  // namespace

absl::StatusOr<Npz> Npz::Open(InputFile file, const ReadOptions& options) {
  ASSIGN_OR_RETURN(const Archive archive, OpenArchive(file));
  Npz npz;
  npz.file_ = std::move(file);
  npz.options_ = options;
  for (int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    std::string_view name = absl::NullSafeStringView(zip_get_name(archive.get(), i, 0));
    if (absl::ConsumeSuffix(&name, kExtension)) npz.names_.emplace_back(name);
  }
  if (!npz.names_.empty()) return npz;
  return InvalidArgument("this is a zip archive with no .npy in it, such as .xlsx; save it as CSV");
}

absl::StatusOr<Array> Npz::Read(const std::string& name) const {
  ASSIGN_OR_RETURN(const Archive archive, OpenArchive(file_));
  zip_stat_t entry;
  if (zip_stat(archive.get(), absl::StrCat(name, kExtension).c_str(), 0, &entry) != 0)
    return Damaged(zip_strerror(archive.get()));
  const auto size =
      static_cast<int64_t>(std::min<uint64_t>(entry.size, std::numeric_limits<int64_t>::max() - 1));
  if (entry.size > file_.size) RETURN_IF_ERROR(options_.CheckSize(size));
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
      zip_fopen_index(archive.get(), entry.index, 0), zip_fclose);
  if (!member) return InvalidArgument("cannot unpack it: ", zip_strerror(archive.get()));

  // The checksum is tested by the read that finds the end, for which there is a byte to spare.
  ASSIGN_OR_RETURN(Array buffer, Array::Allocate(v1::DTYPE_UINT8, {size + 1}));
  int64_t filled = 0;
  while (const int64_t count =
             zip_fread(member.get(), buffer.bytes().data() + filled, size + 1 - filled)) {
    if (count < 0) return Damaged(zip_file_strerror(member.get()));
    filled += count;
  }
  if (filled != size) return Damaged("an array is not as long as the directory says");
  return ReadNpy(InputFile::In(buffer, filled));
}

}  // namespace gpulane::client
