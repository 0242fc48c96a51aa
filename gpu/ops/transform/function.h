#pragma once

#include <array>
#include <optional>
#include <utility>

#include "gpu/ops/transform/functions.h"

namespace gpulane {

// The table, by number. A number that no function has gives an empty name.
inline constexpr auto kFunctions = []<int... kNumber>(std::integer_sequence<int, kNumber...>) {
  return std::array{FunctionRow<kNumber>::kInfo...};
}(std::make_integer_sequence<int, kFunctionNumbers>());

// One row of that table.
class Function {
 public:
  // A name that is not in the table does not compile.
  consteval Function(const char* name) {  // NOLINT(google-explicit-constructor)
    while (kFunctions.at(number_).name != name) ++number_;
  }

  // The one that has this number in the contract, if any has.
  static std::optional<Function> FromWire(int number) {
    if (number < 0 || number >= kFunctionNumbers || kFunctions[number].name.empty())
      return std::nullopt;
    Function function;
    function.number_ = static_cast<uint8_t>(number);
    return function;
  }

  constexpr uint8_t number() const { return number_; }
  const FunctionInfo* operator->() const { return &kFunctions[number_]; }

  bool operator==(const Function&) const = default;

 private:
  Function() = default;

  uint8_t number_ = 0;
};

}  // namespace gpulane
