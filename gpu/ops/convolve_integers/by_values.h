// What both devices do for a ConvolveIntegers. `Context` is a device's, and has a ReadBack() and an
// Await().
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "gpu/ops/convolve_integers/convolve_integers.h"
#include "gpu/ops/reduce/reduce.h"
#include "gpu/ops/stages.h"
#include "gpu/ops/transform/elementwise.h"

namespace gpulane::by_values {

inline constexpr std::string_view kAlgorithm = "fft-if-exact";

inline std::array<Operand, 2> InFloats(Operands operands) {
  return {Operand{{DType::kFloat64, operands[0].spec.shape}},
          Operand{{DType::kFloat64, operands[1].spec.shape}}};
}

// Tells whether the values allowed it.
template <typename Context>
absl::StatusOr<bool> RunInFloats(Stages<Context>& stages, const Op& op,
                                 const IntegerConvolution& bound, const KernelArgs& args) {
  const auto floats_like = [&](const View& view) {
    return stages.NewArray({DType::kFloat64, view.spec.shape});
  };
  const auto cast = [&](const View& from, const View& to) {
    return stages.Do(Elementwise::Cast(from.spec.dtype, to.spec.dtype), {from}, {to});
  };
  const View input = floats_like(args.operands[0]);
  const View mask = floats_like(args.operands[1]);
  RETURN_IF_ERROR(cast(args.operands[0], input));
  RETURN_IF_ERROR(cast(args.operands[1], mask));

  const auto total = [&](Reduce::Kind kind,
                         decltype(KernelArgs::operands) of) -> absl::StatusOr<double> {
    const View result = stages.NewArray({DType::kFloat64, Shape()});
    RETURN_IF_ERROR(stages.Do(Reduce{kind}, std::move(of), {result}));
    double found = 0;
    RETURN_IF_ERROR(stages.Queue([&] {
      return ReadBack(stages.context(), result.as<const double>(), std::span(&found, 1));
    }));
    return found;
  };
  ASSIGN_OR_RETURN(const double least, total(Reduce::Kind::kMin, {input}));
  ASSIGN_OR_RETURN(const double most, total(Reduce::Kind::kMax, {input}));
  ASSIGN_OR_RETURN(const double squares, total(Reduce::Kind::kDot, {mask, mask}));
  if (!bound.IsExactByFft(std::max(-least, most), std::sqrt(squares))) return false;

  const View sums = floats_like(args.results[0]);
  RETURN_IF_ERROR(stages.Do(op, {input, mask}, {sums}));
  RETURN_IF_ERROR(cast(sums, args.results[0]));
  return true;
}

// In slices, which count against the job's work and between which it can stop.
template <typename Context>
absl::Status RunDirectly(Stages<Context>& stages, const Op& op, KernelArgs args) {
  constexpr double kWorkOfSlice = std::is_same_v<Context, CpuContext> ? 1e9 : 1e11;
  const std::vector<Operand> operands(args.operands.begin(), args.operands.end());
  ASSIGN_OR_RETURN(const Signature signature, op.Describe(operands));
  ASSIGN_OR_RETURN(args.method, op.Choose(stages.context(), operands));
  args.scratch = stages.template NewTable<char>(args.method.scratch_bytes);
  if (!stages.running()) return absl::OkStatus();

  const Cut& cut = signature.cut;
  const double work_of_row = args.method.cost.Work(0) / static_cast<double>(cut.total_rows());
  const int64_t slice = static_cast<int64_t>(kWorkOfSlice / work_of_row) + args.method.granule;
  for (Range rows = {0, 0}; rows.end < cut.total_rows();) {
    const int64_t wanted = rows.end + slice;
    rows = {rows.end, wanted >= cut.total_rows() ? cut.total_rows()
                                                 : cut.RoundDown(wanted, args.method.granule)};
    RETURN_IF_ERROR(args.Proceed(work_of_row * static_cast<double>(rows.size())));
    for (const Part& part : cut.Parts(rows)) {
      args.part = part;
      RETURN_IF_ERROR(op.Run(stages.context(), args));
    }
    RETURN_IF_ERROR(Await(stages.context()));
  }
  return absl::OkStatus();
}

// Only the values can tell which way it runs, so it measures both.
template <typename Context>
absl::Status RunEither(Stages<Context>& stages, const Op& op, const IntegerConvolution& bound,
                       const KernelArgs& args) {
  bool done = false;
  RETURN_IF_ERROR(stages.Briefly([&]() -> absl::Status {
    ASSIGN_OR_RETURN(done, RunInFloats(stages, op, bound, args));
    return absl::OkStatus();
  }));
  return done && stages.running() ? absl::OkStatus() : RunDirectly(stages, op, args);
}

template <typename Context>
absl::StatusOr<Method> Choose(const Context& context, const ConvolveIntegers& integers,
                              Operands operands) {
  const Op& op = integers.op;
  ASSIGN_OR_RETURN(const Method direct, op.Choose(context, operands));
  const std::optional<IntegerConvolution> bound = integers.BoundFor(operands);
  if (!bound) return direct;
  ASSIGN_OR_RETURN(const Method in_floats, op.Choose(context, InFloats(operands)));
  if (in_floats.algorithm != "fft") return direct;
  const auto run = [&](Stages<Context>& stages, const KernelArgs& args) {
    return RunEither(stages, op, *bound, args);
  };
  ASSIGN_OR_RETURN(const int64_t bytes, Stages<Context>::Measure(context, op, operands, run));
  // The casts and the search for the largest take five passes.
  const int64_t size = operands[0].spec.bytes();
  const double passes = 5 + in_floats.cost.Work(2 * size) / Cost::Passes(1).Work(2 * size);
  const double worst = direct.cost.Work(0) + in_floats.cost.at_worst();
  return Method{kAlgorithm, Cost::Passes(passes).OrAtWorst(worst), bytes, /*whole=*/true};
}

template <typename Context>
absl::Status Run(const Context& context, const ConvolveIntegers& integers, const KernelArgs& args) {
  const std::vector<Operand> operands(args.operands.begin(), args.operands.end());
  const std::optional<IntegerConvolution> bound = integers.BoundFor(operands);
  if (!bound || args.method.algorithm != kAlgorithm) return integers.op.Run(context, args);
  Stages stages(context, args);
  return RunEither(stages, integers.op, *bound, args);
}

}  // namespace gpulane::by_values
