#include "client/cli/picture/canvas.h"

#include <algorithm>
#include <utility>

namespace gpulane::cli {
namespace {

constexpr int kGlyphColumns = 5;
constexpr int kGlyphRows = 7;
constexpr int kDot = Canvas::kLetterHeight / kGlyphRows;

struct Glyph {
  char letter;
  std::array<uint8_t, kGlyphRows> rows;
};

constexpr auto kFont = std::to_array<Glyph>({
    {'0', {0b01110, 0b10001, 0b10001, 0b10001, 0b10001, 0b10001, 0b01110}},
    {'1', {0b00100, 0b01100, 0b00100, 0b00100, 0b00100, 0b00100, 0b01110}},
    {'2', {0b01110, 0b10001, 0b00001, 0b00010, 0b00100, 0b01000, 0b11111}},
    {'3', {0b01110, 0b10001, 0b00001, 0b00110, 0b00001, 0b10001, 0b01110}},
    {'4', {0b00010, 0b00110, 0b01010, 0b10010, 0b11111, 0b00010, 0b00010}},
    {'5', {0b11111, 0b10000, 0b11110, 0b00001, 0b00001, 0b10001, 0b01110}},
    {'6', {0b00110, 0b01000, 0b10000, 0b11110, 0b10001, 0b10001, 0b01110}},
    {'7', {0b11111, 0b00001, 0b00010, 0b00100, 0b01000, 0b01000, 0b01000}},
    {'8', {0b01110, 0b10001, 0b10001, 0b01110, 0b10001, 0b10001, 0b01110}},
    {'9', {0b01110, 0b10001, 0b10001, 0b01111, 0b00001, 0b00010, 0b01100}},
    {'.', {0b00000, 0b00000, 0b00000, 0b00000, 0b00000, 0b01100, 0b01100}},
    {'-', {0b00000, 0b00000, 0b00000, 0b01111, 0b00000, 0b00000, 0b00000}},
    {'+', {0b00000, 0b00100, 0b00100, 0b11111, 0b00100, 0b00100, 0b00000}},
    {'B', {0b11110, 0b10001, 0b10001, 0b11110, 0b10001, 0b10001, 0b11110}},
    {'H', {0b10001, 0b10001, 0b10001, 0b11111, 0b10001, 0b10001, 0b10001}},
    {'d', {0b00001, 0b00001, 0b01111, 0b10001, 0b10001, 0b10001, 0b01111}},
    {'e', {0b00000, 0b00000, 0b01110, 0b10001, 0b11111, 0b10000, 0b01110}},
    {'k', {0b10000, 0b10000, 0b10010, 0b10100, 0b11000, 0b10100, 0b10010}},
    {'m', {0b00000, 0b00000, 0b11110, 0b10101, 0b10101, 0b10101, 0b10101}},
    {'s', {0b00000, 0b00000, 0b01111, 0b10000, 0b01110, 0b00001, 0b11110}},
    {'z', {0b00000, 0b00000, 0b11111, 0b00010, 0b00100, 0b01000, 0b11111}},
});

constexpr int64_t kChannels = std::tuple_size_v<Color>;

}  // namespace

Canvas::Canvas(int width, int height)
    : width_(width), height_(height), levels_(kChannels * width * height) {}

void Canvas::Fill(const Box& box, Color color) {
  for (int64_t y = std::max(box.top, 0); y < std::min(box.bottom(), height_); ++y) {
    for (int64_t x = std::max(box.left, 0); x < std::min(box.right(), width_); ++x)
      std::ranges::copy(color, &levels_[kChannels * (y * width_ + x)]);
  }
}

void Canvas::Write(int left, int top, std::string_view text, Color color) {
  for (const char letter : text) {
    const auto glyph = std::ranges::find(kFont, letter, &Glyph::letter);
    for (int row = 0; glyph != kFont.end() && row < kGlyphRows; ++row) {
      for (int column = 0; column < kGlyphColumns; ++column) {
        if (((glyph->rows[row] >> (kGlyphColumns - 1 - column)) & 1) != 0)
          Fill({left + kDot * column, top + kDot * row, kDot, kDot}, color);
      }
    }
    left += kLetterWidth;
  }
}

client::Array Canvas::Finish() && {
  return client::Array::Of(std::move(levels_)).Reshaped({height_, width_, kChannels});
}

}  // namespace gpulane::cli
