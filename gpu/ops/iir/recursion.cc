#include "gpu/ops/iir/recursion.h"

#include <algorithm>
#include <cmath>

#include "base/status_macros.h"

namespace gpulane {
namespace {

absl::Status CheckFinite(std::string_view field, std::span<const double> numbers) {
  if (std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); }))
    return absl::OkStatus();
  return InvalidArgument(field, " has a NaN or an infinity");
}

absl::Status CheckOrder(size_t order) {
  if (order <= Recursion::kMaxOrder) return absl::OkStatus();
  return InvalidArgument("the filter's order is ", order, " but may be ", Recursion::kMaxOrder,
                         " at most");
}

// Appends that of one stage for a constant input `level`, and gives its output.
double AddSteadyState(double b0, std::span<const std::pair<double, double>> b_and_a, double level,
                      std::vector<double>& state) {
  double numerator = b0;
  double denominator = 1;
  for (const auto& [b, a] : b_and_a) numerator += b, denominator += a;
  const double output = level * numerator / denominator;
  state.resize(state.size() + b_and_a.size());
  double sum = 0;
  for (size_t i = 1; i <= b_and_a.size(); ++i) {
    const auto [b, a] = b_and_a[b_and_a.size() - i];
    state[state.size() - i] = sum += b * level - a * output;
  }
  return output;
}

}  // namespace

absl::StatusOr<Recursion> Recursion::OfSections(std::span<const double> sos) {
  if (sos.size() % 6 != 0)
    return InvalidArgument("sos has ", sos.size(), " numbers but needs six for each section");
  RETURN_IF_ERROR(CheckOrder(sos.size() / 3));
  RETURN_IF_ERROR(CheckFinite("sos", sos));
  Recursion filter{.sections = true, .order = static_cast<int>(sos.size() / 3)};
  double* next = filter.coefficients;
  for (; !sos.empty(); sos = sos.subspan(6)) {
    if (sos[3] == 0) return InvalidArgument("a0, the fourth number of a section, is 0");
    for (const int i : {0, 1, 2, 4, 5}) *next++ = sos[i] / sos[3];
  }
  return filter;
}

absl::StatusOr<Recursion> Recursion::OfPolynomials(std::span<const double> b,
                                                   std::span<const double> a) {
  const size_t order = std::max(b.size(), a.size()) - 1;
  RETURN_IF_ERROR(CheckOrder(order));
  RETURN_IF_ERROR(CheckFinite("b", b));
  RETURN_IF_ERROR(CheckFinite("a", a));
  const double first = a.empty() ? 1 : a[0];
  if (first == 0) return InvalidArgument("a[0] is 0, so the filter has no output");
  Recursion filter{
      .sections = false, .order = static_cast<int>(order), .coefficients = {b[0] / first}};
  for (size_t i = 1; i < b.size(); ++i) filter.coefficients[2 * i - 1] = b[i] / first;
  for (size_t i = 1; i < a.size(); ++i) filter.coefficients[2 * i] = a[i] / first;
  return filter;
}

std::vector<double> Recursion::SteadyState() const {
  std::vector<double> state;
  if (sections) {
    double level = 1;
    for (const double* c = coefficients; std::ssize(state) < order; c += 5)
      level = AddSteadyState(c[0], std::vector{std::pair(c[1], c[3]), std::pair(c[2], c[4])}, level,
                             state);
    return state;
  }
  std::vector<std::pair<double, double>> b_and_a;
  for (const double* c = coefficients + 1; std::ssize(b_and_a) < order; c += 2)
    b_and_a.emplace_back(c[0], c[1]);
  AddSteadyState(coefficients[0], b_and_a, 1, state);
  return state;
}

}  // namespace gpulane
