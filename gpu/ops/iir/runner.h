// Runs a filter on either device: its signals whole and in order, or in chunks side by side.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "gpu/ops/iir/chunks.h"
#include "gpu/ops/iir/iir.h"
#include "gpu/ops/reduce/reduce.h"
#include "gpu/ops/stages.h"

namespace gpulane::iir {

// A Device has:
//
//   Context                       its kind of context.
//   kEnoughSignals                how many keep it busy without chunks.
//   Run(stages, filter, chunks)   queues Chunks. In float64, it rounds each product as SciPy does.
template <typename Device>
class Runner {
 public:
  using Context = Device::Context;

  static absl::StatusOr<Method> MethodFor(const Context& context, const Iir& op,
                                          Operands operands) {
    Runner runner(op, operands[0].spec);
    const auto run = [&](auto& stages, const KernelArgs& args) { return runner.Run(stages, args); };
    ASSIGN_OR_RETURN(const int64_t bytes, Stages<Context>::Measure(context, op, operands, run));
    if (runner.transitions_ == nullptr)
      return Method{"sequential", Cost::Arithmetic(runner.WorkInOrder(), 2), bytes};
    const Cost cost = Cost::Arithmetic(runner.WorkOf(2 * runner.layout_.lines()), 2);
    return Method{"parallel", cost.OrAtWorst(runner.single_ ? 0 : runner.WorkInOrder()), bytes};
  }

  Runner(const Iir& op, const ArraySpec& input)
      : op_(op),
        layout_(LayoutAround(input, op.axis)),
        single_(RealFor(input.dtype) == DType::kFloat32) {
    if (IsComplex(input.dtype)) layout_.inner *= 2;
    if (op.filter.order > kMaxChunkedOrder || layout_.length < kLeastChunkedLength ||
        layout_.lines() >= Device::kEnoughSignals)
      return;
    const Transitions& transitions = op.transitions->For(op.filter, layout_.length);
    if (transitions.error < (single_ ? kFloat32Tolerance : kFloat64Tolerance))
      transitions_ = &transitions;
  }

  absl::Status Run(Stages<Context>& stages, const KernelArgs& args) const {
    return single_ ? RunAs<float>(stages, args) : RunAs<double>(stages, args);
  }

 private:
  static constexpr double kFloat32Tolerance = 1e-6;
  static constexpr double kFloat64Tolerance = 1e-10;
  static constexpr int kMaxChunkedOrder = 32;
  static constexpr int64_t kLeastChunkedLength = 4 << kChunkBits;
  // In order, it stops after so many samples to look for a cancellation.
  static constexpr int kSamplesInSlice = 1 << 18;

  double WorkOf(int64_t signals) const {
    return 5.0 * (op_.filter.order + 1) * static_cast<double>(layout_.length) *
           static_cast<double>(signals);
  }
  // A few signals take as long as the most that the device has room for.
  double WorkInOrder() const { return WorkOf(std::max(layout_.lines(), Device::kEnoughSignals)); }

  template <typename T>
  absl::Status RunAs(Stages<Context>& stages, const KernelArgs& args) const {
    const auto chunks_of = [&](const States& states, int samples) {
      return Chunks<T>{states,
                       Divisor(states.count),
                       Divisor(std::max<int64_t>(layout_.inner, 1)),
                       layout_.length,
                       0,
                       samples,
                       args.operands[0].as<const T>(),
                       args.results[0].as<T>()};
    };
    const auto move = [&](const States& states, const double* from, double* to) {
      const int order = op_.filter.order;
      return stages.Each(order * layout_.lines(),
                         MoveState{states, op_.filter.sections ? 2 : order, from, to});
    };
    const auto finish = [&](const States& last) {
      return op_.final_state ? move(last, nullptr, args.results[1].as<double>()) : absl::OkStatus();
    };
    const States first = NewStates(stages, 1);
    const double* const given =
        args.operands.size() > 1 ? args.operands[1].as<const double>() : nullptr;
    RETURN_IF_ERROR(op_.settled && given == nullptr
                        ? BeginSettled(stages, first, args.operands[0].as<const T>())
                        : move(first, given, nullptr));
    if (transitions_ != nullptr) {
      const Chunks<T> chunks =
          chunks_of(NewStates(stages, CeilDiv(layout_.length, 1 << kChunkBits)), 1 << kChunkBits);
      RETURN_IF_ERROR(InChunks(stages, chunks, first));
      ASSIGN_OR_RETURN(const bool accurate, IsAccurate(stages, chunks));
      if (accurate) return finish(chunks.states);
      RETURN_IF_ERROR(args.Proceed(WorkInOrder()));
    }
    RETURN_IF_ERROR(InOrder(stages, chunks_of(first, kSamplesInSlice)));
    return finish(first);
  }

  // The estimate for white noise fails where the filter removes nearly all of a signal. An input in
  // float32 is never that pure.
  absl::StatusOr<bool> IsAccurate(Stages<Context>&, const Chunks<float>&) const { return true; }
  absl::StatusOr<bool> IsAccurate(Stages<Context>& stages, const Chunks<double>& chunks) const {
    const States& states = chunks.states;
    const View of_chunks =
        stages.NewArray({DType::kFloat64, {states.outer, states.count, states.inner}});
    const View of_signals = stages.NewArray({DType::kFloat64, {states.outer, states.inner}});
    const View least = stages.NewArray({DType::kFloat64, Shape()});
    if (states.size() == 0) return true;
    ASSIGN_OR_RETURN(const double* const weights, Upload(stages, transitions_->error_weights));
    RETURN_IF_ERROR(stages.Each(
        states.size(),
        Clearance{chunks, op_.filter.order, kFloat64Tolerance, weights, of_chunks.as<double>()}));
    RETURN_IF_ERROR(stages.Do(Reduce{.kind = Reduce::Kind::kSum, .axis = 1, .skip_nan = true},
                              {of_chunks}, {of_signals}));
    RETURN_IF_ERROR(
        stages.Do(Reduce{.kind = Reduce::Kind::kMin, .skip_nan = true}, {of_signals}, {least}));
    double clearance = 0;
    RETURN_IF_ERROR(stages.Queue([&] {
      return ReadBack(stages.context(), least.as<const double>(), std::span(&clearance, 1));
    }));
    return !(clearance < 0);
  }

  static absl::StatusOr<const double*> Upload(Stages<Context>& stages,
                                              const std::vector<double>& numbers) {
    double* const table = stages.template NewTable<double>(std::ssize(numbers));
    RETURN_IF_ERROR(
        stages.Queue([&] { return CopyIn(stages.context(), table, std::span(numbers)); }));
    return table;
  }

  States NewStates(Stages<Context>& stages, int64_t count) const {
    // Never of no size, or a launch would have no scratch memory.
    const int64_t numbers = std::max<int64_t>(op_.filter.order * layout_.lines() * count, 1);
    return {stages.template NewTable<double>(numbers), layout_.outer, count, layout_.inner};
  }

  template <typename T>
  absl::Status BeginSettled(Stages<Context>& stages, const States& first, const T* input) const {
    ASSIGN_OR_RETURN(const double* const table, Upload(stages, op_.filter.SteadyState()));
    return stages.Each(op_.filter.order * first.size(), Settle<T>{first, layout_, table, input});
  }

  template <typename T>
  absl::Status Queue(Stages<Context>& stages, const Chunks<T>& chunks) const {
    return stages.Queue([&] { return Device::Run(stages, op_.filter, chunks); });
  }

  template <typename T>
  absl::Status InOrder(Stages<Context>& stages, Chunks<T> chunks) const {
    for (; stages.running() && chunks.first < chunks.length; chunks.first += kSamplesInSlice) {
      if (chunks.first > 0) RETURN_IF_ERROR(Await(stages.context()));
      RETURN_IF_ERROR(Queue(stages, chunks));
    }
    return absl::OkStatus();
  }

  template <typename T>
  absl::Status InChunks(Stages<Context>& stages, const Chunks<T>& chunks,
                        const States& first) const {
    ASSIGN_OR_RETURN(const double* const table, Upload(stages, transitions_->matrices));
    Chunks<T> from_rest = chunks;
    from_rest.output = nullptr;
    RETURN_IF_ERROR(Queue(stages, from_rest));
    RETURN_IF_ERROR(Propagate(stages, chunks.states, first, table));
    return Queue(stages, chunks);
  }

  // Makes the states after each member from rest into the true states before each.
  absl::Status Propagate(Stages<Context>& stages, const States& states, const States& first,
                         const double* matrix) const {
    const int order = op_.filter.order;
    const int64_t groups = CeilDiv(states.count, 1 << kGroupBits);
    const States upper = groups > 1 ? NewStates(stages, groups) : first;
    const auto cross = [&](bool down) {
      return order <= 8
                 ? stages.Each(upper.size(), CrossGroup<8>{states, upper, matrix, order, down})
                 : stages.Each(upper.size(),
                               CrossGroup<kMaxChunkedOrder>{states, upper, matrix, order, down});
    };
    if (groups > 1) {
      RETURN_IF_ERROR(cross(/*down=*/false));
      RETURN_IF_ERROR(Propagate(stages, upper, first,
                                stages.running() ? matrix + int64_t{order} * order : nullptr));
    }
    return cross(/*down=*/true);
  }

  const Iir& op_;
  AxisLayout layout_;
  bool single_;
  // Null unless it runs in chunks.
  const Transitions* transitions_ = nullptr;
};

}  // namespace gpulane::iir
