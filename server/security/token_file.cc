#include "server/security/token_file.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/lines.h"
#include "base/periodic.h"
#include "base/small_file.h"

namespace gpulane::server {
namespace {

constexpr std::chrono::milliseconds kPollPeriod{250};
constexpr size_t kMinTokenLength = 16;

}  // namespace

absl::StatusOr<std::unique_ptr<TokenFile>> TokenFile::Open(std::string path, OnReload on_reload) {
  std::unique_ptr<TokenFile> file(new TokenFile(std::move(path), std::move(on_reload)));
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(file->path_));
  RETURN_IF_ERROR(file->Take(text));
  if (file->CurrentGrants()->empty()) return InvalidArgument("the file has no tokens");
  file->taken_ = file->seen_ = DigestOf(text);
  file->poller_ = Periodically(kPollPeriod, [raw = file.get()] { raw->Poll(); });
  return file;
}

std::shared_ptr<const TokenFile::Grants> TokenFile::CurrentGrants() const {
  const MutexLock lock(mutex_);
  return grants_;
}

absl::StatusOr<std::string> TokenFile::NameOf(std::string_view token) const {
  const std::shared_ptr<const Grants> grants = CurrentGrants();
  const Digest digest = DigestOf(token);
  const Grant* match = nullptr;
  for (const Grant& grant : *grants) {
    if (CRYPTO_memcmp(grant.digest.data(), digest.data(), digest.size()) == 0) match = &grant;
  }
  if (match == nullptr) return absl::UnauthenticatedError("the token is not known");
  if (absl::Now() >= match->expiry) return absl::UnauthenticatedError("the token has expired");
  return match->name;
}

TokenFile::Digest TokenFile::DigestOf(std::string_view text) {
  Digest digest;
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return digest;
}

absl::StatusOr<TokenFile::Grant> TokenFile::ParseLine(std::string_view line) {
  const std::vector<std::string> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (words.size() < 2 || words.size() > 3) return InvalidArgument("expected NAME TOKEN [EXPIRY]");
  const std::string& token = words[1];
  if (token.size() < kMinTokenLength || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return InvalidArgument("a token must have at least ", kMinTokenLength,
                           " characters, all printable ASCII");
  }
  Grant grant{words[0], DigestOf(token), absl::InfiniteFuture()};
  if (words.size() == 3 && !absl::ParseTime(absl::RFC3339_full, words[2], &grant.expiry, nullptr))
    return InvalidArgument("an expiry must be a time such as 2030-01-31T12:00:00Z");
  return grant;
}

absl::Status TokenFile::Take(const absl::StatusOr<std::string>& text) {
  RETURN_IF_ERROR(text.status());
  auto grants = std::make_shared<Grants>();
  int number = 0;
  for (std::string_view line : LinesOf(*text)) {
    const std::string where = absl::StrCat("line ", ++number);
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.starts_with('#')) continue;
    ASSIGN_OR_RETURN(Grant grant, Within(where, ParseLine(line)));
    if (std::ranges::count(*grants, grant.digest, &Grant::digest) > 0)
      return InvalidArgument(where, ": an earlier line has the same token");
    grants->push_back(std::move(grant));
  }
  const MutexLock lock(mutex_);
  grants_ = std::move(grants);
  return absl::OkStatus();
}

void TokenFile::Poll() {
  const absl::StatusOr<std::string> text = ReadSmallFile(path_);
  const Digest now = DigestOf(text.ok() ? *text : text.status().message());
  // Only what is seen twice counts, so that a file is not taken while it is being written.
  if (std::exchange(seen_, now) == now && std::exchange(taken_, now) != now) on_reload_(Take(text));
}

}  // namespace gpulane::server
