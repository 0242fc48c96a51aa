// Sound of over 4 GiB, which is too much to put through the command line.
#include <sndfile.h>
#include <sys/mman.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "client/formats/input_file.h"
#include "client/formats/sound/audio.h"
#include "gtest/gtest.h"

namespace gpulane::client {
namespace {

using namespace std::string_view_literals;

void Fail(const std::string& warning) { ADD_FAILURE() << warning; }

TEST(LargeSound, AWavThatCannotTellItsLengthIsRefused) {
  constexpr size_t kSize = 5 * kGiB;
  // Only the pages that are touched take memory.
  void* memory = mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  const absl::Cleanup unmap = [&] { munmap(memory, kSize); };
  char* file = static_cast<char*>(memory);
  const std::string_view header =
      "RIFF\xFF\xFF\xFF\xFFWAVEfmt \x10\0\0\0\1\0\1\0\x40\x1F\0\0\x80\x3E\0\0\2\0\x10\0data"sv;
  header.copy(file, header.size());
  // A placeholder, and a length that has wrapped around.
  for (const std::string_view length : {"\xFF\xFF\xFF\xFF"sv, "\xD4\xFF\xFF\x3F"sv}) {
    length.copy(file + header.size(), length.size());
    const absl::Status status = ReadAudio({file, kSize}, "x.wav", {}, Fail).status();
    EXPECT_NE(status.message().find("more than 4 GiB"), std::string_view::npos) << status;
  }
}

TEST(LargeSound, AnRf64KeepsItsSpeakersAndHoldsNoTimeOfDay) {
  const Dataset sound{.array = Array::Of<float>({0, 0.5, -0.5, 0.25}).Reshaped({1, 4}),
                      .audio = AudioInfo{8000, SF_FORMAT_FLOAT, 4, 0x107}};
  const std::string path = testing::TempDir() + "/large.wav";
  const auto output = OutputFile::Create(path);
  ASSERT_TRUE(output.ok());
  ASSERT_TRUE(WriteAudio(sound, Format::kWav, **output, Fail, /*max_chunk_bytes=*/0).ok());
  ASSERT_TRUE((*output)->Commit().ok());

  const absl::StatusOr<InputFile> written = ReadInputFile(path);
  ASSERT_TRUE(written.ok());
  EXPECT_TRUE(written->view().starts_with("RF64"));
  EXPECT_EQ(written->view().find("PEAK"), std::string_view::npos);
  const absl::StatusOr<Dataset> read = ReadAudio(written->view(), path, {}, Fail);
  ASSERT_TRUE(read.ok()) << read.status();
  EXPECT_EQ(read->audio.value_or(AudioInfo()).speakers, 0x107U);
  EXPECT_TRUE(std::ranges::equal(read->array.bytes(), sound.array.bytes()));
}

}  // namespace
}  // namespace gpulane::client
