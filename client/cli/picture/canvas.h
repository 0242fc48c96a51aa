#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "client/array.h"

namespace gpulane::cli {

using Color = std::array<uint8_t, 3>;

// In pixels from the top left corner.
struct Box {
  constexpr int right() const { return left + width; }
  constexpr int bottom() const { return top + height; }

  int left;
  int top;
  int width;
  int height;
};

// A picture that starts out black. What is drawn outside it is left out.
class Canvas {
 public:
  static constexpr int kLetterWidth = 12;
  static constexpr int kLetterHeight = 14;

  Canvas(int width, int height);

  void Fill(const Box& box, Color color);

  // The font has only numbers and the letters of ms, kHz and dB. Any other is a space.
  void Write(int left, int top, std::string_view text, Color color);

  // Rows by columns by red, green and blue.
  client::Array Finish() &&;

 private:
  int width_;
  int height_;
  std::vector<uint8_t> levels_;
};

}  // namespace gpulane::cli
