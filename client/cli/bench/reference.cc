#include "client/cli/bench/reference.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/hash/hash.h"
#include "absl/random/random.h"
#include "client/formats/elements.h"
#include "google/protobuf/util/message_differencer.h"

namespace gpulane::cli {
namespace {

using client::Array;
using Floats = std::span<const float>;
using google::protobuf::util::MessageDifferencer;

// The same elements give the same number, in any order.
uint64_t Fingerprint(Floats elements) {
  uint64_t sum = 0;
  for (const float each : elements) sum += absl::HashOf(std::bit_cast<uint32_t>(each));
  return sum;
}

bool IsSorted(Floats input, Floats result, size_t line) {
  for (size_t first = 0; first < input.size(); first += line) {
    const Floats sorted = result.subspan(first, line);
    if (!std::ranges::is_sorted(sorted) ||
        Fingerprint(sorted) != Fingerprint(input.subspan(first, line)))
      return false;
  }
  return true;
}

// `result` has the last so many of the running sums.
bool IsRunningSum(Floats input, Floats result) {
  const size_t skipped = input.size() - result.size();
  double sum = 0;
  for (size_t i = 0; i < input.size(); ++i) {
    sum += input[i];
    const double allowed = 1e-7 * std::abs(sum) + 1e-12 * static_cast<double>(i);
    if (i >= skipped && !(std::abs(result[i - skipped] - sum) <= allowed)) return false;
  }
  return true;
}

// In mode same with a zero boundary, over the last axes. It checks some hundred outputs.
bool IsConvolved(const Array& input, const Array& mask, Floats result) {
  const Floats x = input.elements<const float>();
  const Array doubles = client::ConvertTo(mask, v1::DTYPE_FLOAT64).value_or(Array());
  const std::span<const double> weights = doubles.elements<const double>();
  const int64_t columns = input.shape().back();
  const int64_t rows = mask.rank() == 2 ? input.shape()[input.rank() - 2] : 1;
  const int64_t wide = mask.shape().back();
  const int64_t tall = mask.count() / wide;
  absl::InsecureBitGen random;
  for (int sample = 0; sample < 256; ++sample) {
    const int64_t at = sample < 2 ? sample * (input.count() - 1)
                                  : absl::Uniform<int64_t>(random, 0, input.count());
    double sum = 0;
    double norm = 0;
    for (int64_t tap = 0; tap < std::ssize(weights); ++tap) {
      const int64_t down = (tall - 1) / 2 - tap / wide;
      const int64_t across = (wide - 1) / 2 - tap % wide;
      const int64_t row = at / columns % rows + down;
      const int64_t column = at % columns + across;
      if (row >= 0 && row < rows && column >= 0 && column < columns)
        sum += weights[tap] * x[at + down * columns + across];
      norm += std::abs(weights[tap]);
    }
    if (!(std::abs(result[at] - sum) <= 1e-5 * norm)) return false;
  }
  return true;
}

std::optional<bool> IsRight(const client::Request& request, const Array& result) {
  v1::Step step = request.steps[0];
  const Array& input = request.inputs[0].array;
  const Floats x = input.elements<const float>();
  const Floats y = result.elements<const float>();
  const auto plain = [](const auto& how) {
    return MessageDifferencer::Equals(how, how.default_instance());
  };
  const bool whole = result.count() == input.count();

  if (step.has_copy()) return std::ranges::equal(x, y);
  if (step.has_increment() && plain(step.increment())) {
    return std::ranges::equal(x, y, {}, [](float each) { return each + 1; });
  }
  if (step.has_sort() && plain(step.sort())) return whole && IsSorted(x, y, input.shape().back());
  if (step.has_scan() && plain(step.scan())) return whole && IsRunningSum(x, y);
  if (step.reduce().op() == v1::REDUCTION_SUM && !step.reduce().has_axis())
    return y.size() == 1 && IsRunningSum(x, y);
  if (step.has_convolve()) {
    step.mutable_convolve()->clear_mask();
    step.mutable_convolve()->clear_algorithm();
    const client::NamedArray& mask = request.inputs.back();
    if (plain(step.convolve()) && mask.handle.empty() && mask.array.rank() <= 2)
      return whole && IsConvolved(input, mask.array, y);
  }
  return std::nullopt;
}

}  // namespace

void FillRandomly(const Array& array) {
  absl::InsecureBitGen random;
  const Array parts = array.Parts();
  client::DispatchAny(parts.dtype(), [&]<typename T>() {
    for (T& element : parts.elements<T>()) {
      if constexpr (std::is_floating_point_v<T>) {
        element = absl::Uniform<T>(random, -1, 1);
      } else if constexpr (client::IsHalf(client::DtypeOf<T>())) {
        // Without the top bit of its exponent, a 16-bit float is under 2 in size.
        element = {static_cast<uint16_t>(random() & 0xbfff)};
      } else if constexpr (std::is_integral_v<T>) {
        element = static_cast<T>(std::is_same_v<T, bool> ? random() & 1 : random());
      }
    }
  });
}

std::optional<absl::Status> CheckByDefinition(const client::Request& request, const Array& result) {
  if (request.steps.size() != 1 || request.inputs[0].array.dtype() != v1::DTYPE_FLOAT32 ||
      result.dtype() != v1::DTYPE_FLOAT32) {
    return std::nullopt;
  }
  const std::optional<bool> right = IsRight(request, result);
  if (!right) return std::nullopt;
  return *right ? absl::OkStatus() : absl::DataLossError("the daemon gave a wrong answer");
}

}  // namespace gpulane::cli
