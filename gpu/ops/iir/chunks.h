// Runs a filter on either device: its signals whole and in order, or in chunks side by side.
#pragma once

#include <algorithm>
#include <optional>

#include "gpu/array/divisor.h"
#include "gpu/ops/iir/iir.h"
#include "gpu/ops/iir/transitions.h"
#include "gpu/ops/stages.h"

namespace gpulane::iir {

// States of the filter as [order, outer, count, inner]: `count` for each signal.
struct States {
  GPULANE_HOST_DEVICE int64_t size() const { return outer * count * inner; }
  GPULANE_HOST_DEVICE double& At(int i, int64_t state) const { return numbers[i * size() + state]; }

  double* numbers;
  int64_t outer;
  int64_t count;
  int64_t inner;
};

// What a device is asked: to run each chunk from its state, and to leave there the state after it.
// The signals are [outer, length, inner] of real numbers, and chunks are numbered as their states.
template <typename T>
struct Chunks {
  struct Chunk {
    int64_t offset;
    int samples;
  };

  GPULANE_HOST_DEVICE Chunk At(int64_t chunk) const {
    const int64_t within = inner.Split(chunk);
    const int64_t begin = first + count.Split(chunk) * samples;
    return {(chunk * length + begin) * inner.value() + within,
            static_cast<int>(std::min<int64_t>(samples, length - begin))};
  }

  States states;
  Divisor count;
  Divisor inner;
  int64_t length;
  // Where each signal's first chunk begins, and how long they are.
  int64_t first;
  int samples;
  const T* input;
  // Null if only the states are wanted. They then begin at rest.
  T* output;
};

// Between SciPy's layout of a state and the first or the last of each signal's States.
struct MoveState {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t within = index % states.inner;
    const int64_t place = index / states.inner;
    const int64_t group = place / stage_order % states.outer;
    const auto i =
        static_cast<int>(place / stage_order / states.outer * stage_order + place % stage_order);
    double& own = states.At(i, ((group + 1) * states.count - 1) * states.inner + within);
    if (to != nullptr) {
      to[index] = own;
    } else {
      own = from != nullptr ? from[index] : 0;
    }
  }

  States states;
  int stage_order;
  const double* from;
  double* to;
};

// The state of each signal if its first sample had always been there.
template <typename T>
struct Settle {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    states.numbers[index] =
        for_ones[index / states.size()] * input[layout.LineStart(index % states.size())];
  }

  States states;
  AxisLayout layout;
  const double* for_ones;
  const T* input;
};

// Takes a state through a group of chunks or of groups, whose `states` are those after each from
// rest. On the way up, it begins at rest and ends in `upper`. On the way down, it begins with that,
// and leaves the state before each in `states`.
template <int kCapacity>
struct CrossGroup {
  GPULANE_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t first = index / upper.inner % upper.count << kGroupBits;
    const int64_t start = index / upper.inner / upper.count * states.count;
    const int64_t end = std::min<int64_t>(first + (1 << kGroupBits), states.count);
    const auto each = [&](auto body) { Recursion::Repeat<kCapacity, true>(order, body); };
    double state[kCapacity] = {};
    if (down) each([&](int i) { state[i] = upper.At(i, index); });
    for (int64_t member = first; member < end; ++member) {
      const int64_t at = (start + member) * states.inner + index % states.inner;
      double next[kCapacity] = {};
      each([&](int i) { next[i] = states.At(i, at); });
      if (down) each([&](int i) { states.At(i, at) = state[i]; });
      // Unrolling both loops would make the code for a high order far too long.
      for (int column = 0; column < order; ++column) {
        double factor = 0;
        each([&](int i) { factor = i == column ? state[i] : factor; });
        each([&](int row) { next[row] += matrix[row * order + column] * factor; });
      }
      each([&](int i) { state[i] = next[i]; });
    }
    if (!down) each([&](int i) { upper.At(i, index) = state[i]; });
  }

  States states;
  States upper;
  const double* matrix;
  int order;
  bool down;
};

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
    // In order, a few signals take as long as the most that the device has room for.
    const int64_t busy = runner.matrices_
                             ? 2 * runner.layout_.lines()
                             : std::max(runner.layout_.lines(), Device::kEnoughSignals);
    const double products =
        5.0 * (op.filter.order + 1) * static_cast<double>(runner.layout_.length);
    return Method{runner.matrices_ ? "parallel" : "sequential",
                  Cost::Arithmetic(products * static_cast<double>(busy), 2), bytes};
  }

  Runner(const Iir& op, const ArraySpec& input) : op_(op), layout_(LayoutAround(input, op.axis)) {
    if (IsComplex(input.dtype)) layout_.inner *= 2;
    if (op.filter.order > kMaxChunkedOrder || layout_.length < kLeastChunkedLength ||
        layout_.lines() >= Device::kEnoughSignals)
      return;
    matrices_ = TransitionsOf(op.filter, layout_.length,
                              RealFor(input.dtype) == DType::kFloat32 ? 1e-6 : 1e-10);
  }

  absl::Status Run(Stages<Context>& stages, const KernelArgs& args) const {
    const auto move = [&](const States& states, const double* from, double* to) {
      const int order = op_.filter.order;
      return stages.Each(order * layout_.lines(),
                         MoveState{states, op_.filter.sections ? 2 : order, from, to});
    };
    const States first = NewStates(stages, 1);
    const double* const given =
        args.operands.size() > 1 ? args.operands[1].as<const double>() : nullptr;
    const States last =
        matrices_ ? NewStates(stages, CeilDiv(layout_.length, 1 << kChunkBits)) : first;
    const auto run = [&]<typename T>(T* output) {
      const Chunks<T> chunks{last,
                             Divisor(last.count),
                             Divisor(std::max<int64_t>(layout_.inner, 1)),
                             layout_.length,
                             0,
                             1 << kChunkBits,
                             args.operands[0].as<const T>(),
                             output};
      RETURN_IF_ERROR(op_.settled && given == nullptr ? BeginSettled(stages, first, chunks.input)
                                                      : move(first, given, nullptr));
      return matrices_ ? InChunks(stages, chunks, first) : InOrder(stages, chunks);
    };
    const View& result = args.results[0];
    RETURN_IF_ERROR(RealFor(result.spec.dtype) == DType::kFloat32 ? run(result.as<float>())
                                                                  : run(result.as<double>()));
    return op_.final_state ? move(last, nullptr, args.results[1].as<double>()) : absl::OkStatus();
  }

 private:
  static constexpr int kMaxChunkedOrder = 32;
  static constexpr int64_t kLeastChunkedLength = 4 << kChunkBits;
  // In order, it stops after so many samples to look for a cancellation.
  static constexpr int kSamplesInSlice = 1 << 18;

  States NewStates(Stages<Context>& stages, int64_t count) const {
    // Never of no size, or a launch would have no scratch memory.
    const int64_t numbers = std::max<int64_t>(op_.filter.order * layout_.lines() * count, 1);
    return {stages.template NewTable<double>(numbers), layout_.outer, count, layout_.inner};
  }

  template <typename T>
  absl::Status BeginSettled(Stages<Context>& stages, const States& first, const T* input) const {
    const std::vector<double> for_ones = op_.filter.SteadyState();
    double* const table = stages.template NewTable<double>(op_.filter.order);
    RETURN_IF_ERROR(
        stages.Queue([&] { return CopyIn(stages.context(), table, std::span(for_ones)); }));
    return stages.Each(op_.filter.order * first.size(), Settle<T>{first, layout_, table, input});
  }

  template <typename T>
  absl::Status Queue(Stages<Context>& stages, const Chunks<T>& chunks) const {
    return stages.Queue([&] { return Device::Run(stages, op_.filter, chunks); });
  }

  template <typename T>
  absl::Status InOrder(Stages<Context>& stages, Chunks<T> chunks) const {
    chunks.samples = kSamplesInSlice;
    for (; stages.running() && chunks.first < chunks.length; chunks.first += kSamplesInSlice) {
      if (chunks.first > 0) RETURN_IF_ERROR(Await(stages.context()));
      RETURN_IF_ERROR(Queue(stages, chunks));
    }
    return absl::OkStatus();
  }

  template <typename T>
  absl::Status InChunks(Stages<Context>& stages, const Chunks<T>& chunks,
                        const States& first) const {
    const std::span<const double> matrices =
        matrices_ ? std::span(*matrices_) : std::span<const double>();
    double* const table = stages.template NewTable<double>(std::ssize(matrices));
    RETURN_IF_ERROR(stages.Queue([&] { return CopyIn(stages.context(), table, matrices); }));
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
  // Only if it runs in chunks.
  std::optional<std::vector<double>> matrices_;
};

}  // namespace gpulane::iir
