// Builds a transform of any length over any axes from a device's passes.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "gpu/ops/fourier/elements.h"
#include "gpu/ops/fourier/fourier.h"
#include "gpu/ops/fourier/pass.h"
#include "gpu/ops/fourier/task.h"
#include "gpu/ops/stages.h"

namespace gpulane::fourier {

// A Device has:
//
//   Context                       its kind of context.
//   MaxRadix(size, alone)         the longest line of a pass, for complex numbers of that size, if
//                                 it is alone in being contiguous or if it lies beside others.
//   Run(stages, pass)             queues a FourierPass.
//   HasLibrary<T>(context, task)  whether a library should do a Task.
//   Delegate<T>(stages, task, ..) queues such a Task there, or gives false after all.
template <typename Device, typename T>
class Transformer {
 public:
  using Number = Complex<T>;

  explicit Transformer(Stages<typename Device::Context>& stages) : stages_(stages) {}

  absl::Status Run(const Fourier& op, const KernelArgs& args) {
    const ArraySpec signal = op.SignalOf(args.operands[0].spec);
    if (signal.count() <= 0) return absl::OkStatus();
    any_length_ = args.operands[0].bounded;
    const ArraySpec& spectrum = (op.inverse ? args.operands[0] : args.results[0]).spec;
    std::vector<Task> tasks;
    for (const int axis : op.axes) {
      const bool halved = op.real && axis == op.axes.back();
      const auto kind = op.inverse ? FftKind::kToReal : FftKind::kFromReal;
      tasks.push_back({halved ? kind : FftKind::kComplex,
                       LayoutAround(halved ? signal : spectrum, axis), op.inverse, 1});
      tasks.back().any_length = any_length_;
    }
    if (!op.inverse) std::ranges::reverse(tasks);
    tasks.back().scale = op.ScaleFor(signal);

    // Complex tasks work in place, but neither the input nor a real result can hold a spectrum.
    const bool needs_room = op.real && op.inverse && tasks.size() > 1;
    void* const between = needs_room ? NewNumbers(spectrum.count()) : args.results[0].data;
    const void* input = args.operands[0].data;
    for (std::span<const Task> left = tasks; !left.empty(); input = between) {
      const auto output_after = [&](size_t count) {
        return count == left.size() ? args.results[0].data : between;
      };
      size_t taken = std::min<size_t>(left.size(), Task::kMaxAxes);
      for (; taken > 1; --taken) {
        const std::optional<Task> joined = Joined(left.first(taken));
        if (!joined) continue;
        ASSIGN_OR_RETURN(const bool delegated, Delegate(*joined, input, output_after(taken)));
        if (delegated) break;
      }
      if (taken == 1)
        RETURN_IF_ERROR(stages_.Briefly([&] { return Do(left[0], input, output_after(1)); }));
      left = left.subspan(taken);
    }
    return absl::OkStatus();
  }

  // Whether Run() has asked a library for anything.
  bool used_library() const { return used_library_; }

 private:
  absl::StatusOr<bool> Delegate(const Task& task, const void* input, void* output) {
    if (!Device::template HasLibrary<T>(stages_.context(), task)) return false;
    used_library_ = true;
    return Device::template Delegate<T>(stages_, task, input, output);
  }

  absl::Status Do(const Task& task, const void* input, void* output) {
    ASSIGN_OR_RETURN(const bool delegated, Delegate(task, input, output));
    if (delegated) return absl::OkStatus();
    switch (task.kind) {
      case FftKind::kFromReal:
        return FromReal(task, static_cast<const T*>(input), static_cast<Number*>(output));
      case FftKind::kToReal:
        return ToReal(task, static_cast<const Number*>(input), static_cast<T*>(output));
      case FftKind::kComplex: break;
    }
    return Transform(task, static_cast<const Number*>(input), static_cast<Number*>(output));
  }

  // An even line of real numbers is transformed as a complex one of half the length.
  bool Halves(const AxisLayout& layout) const { return !any_length_ && layout.length % 2 == 0; }

  // Bluestein's convolution is a quarter shorter without the frequencies that a real signal
  // implies.
  bool Prunes(const AxisLayout& layout) const {
    return !any_length_ && !SmallFactors(layout.length) && !FitsOneBluesteinPass(layout);
  }

  absl::Status FromReal(Task task, const T* input, Number* output) {
    const AxisLayout signal = task.layout;
    const int64_t half = signal.length / 2;
    if (Halves(signal)) {
      task.layout.length = half;
      const auto* paired = reinterpret_cast<const Number*>(input);
      if (AreShortRows(task.layout)) return RealRows(task, paired, output);
      const int64_t count = CountOf(task.layout);
      Number* const tangled = NewNumbers(count);
      if (signal.inner > 1) {
        RETURN_IF_ERROR(
            stages_.Each(count, Neighbours<T, false>{Divisor(signal.inner), input, tangled}));
        paired = tangled;
      }
      RETURN_IF_ERROR(Transform(task, paired, tangled));
      return Pair<false>(signal, tangled, output);
    }
    if (Prunes(signal)) return ByBluestein(task, input, output);
    Number* const all = NewNumbers(CountOf(signal));
    RETURN_IF_ERROR(Resized(signal, signal.length, input, all));
    RETURN_IF_ERROR(Transform(task, all, all));
    return Resized<Number>(signal, half + 1, all, output);
  }

  absl::Status ToReal(Task task, const Number* input, T* output) {
    const AxisLayout signal = task.layout;
    const int64_t half = signal.length / 2;
    if (Halves(signal)) {
      task.layout.length = half;
      task.scale *= 2;
      auto* const paired = reinterpret_cast<Number*>(output);
      if (AreShortRows(task.layout)) return RealRows(task, input, paired);
      const int64_t count = CountOf(task.layout);
      Number* const tangled = signal.inner > 1 ? NewNumbers(count) : paired;
      RETURN_IF_ERROR(Pair<true>(signal, input, tangled));
      RETURN_IF_ERROR(Transform(task, tangled, tangled));
      if (signal.inner == 1) return absl::OkStatus();
      return stages_.Each(count, Neighbours<T, true>{Divisor(signal.inner), output, tangled});
    }
    if (Prunes(signal)) return ByBluestein(task, input, output);
    Number* const all = NewNumbers(CountOf(signal));
    const LineFinder find({signal.outer, half + 1, signal.inner}, signal.length);
    RETURN_IF_ERROR(stages_.Each(CountOf(signal), Symmetrize<T>{find, signal.length, input, all}));
    RETURN_IF_ERROR(Transform(task, all, all));
    return Resized<Number>(signal, signal.length, all, output);
  }

  static bool AreShortRows(const AxisLayout& layout) {
    return layout.inner == 1 && SmallFactors(layout.length) && RadicesFor(layout).size() == 1;
  }

  // The task's length is that of the rows as complex numbers.
  absl::Status RealRows(const Task& task, const Number* input, Number* output) {
    const int64_t half = task.layout.length;
    FourierPass<T> pass = PassOf(task, 1, half, half, input, output);
    pass.kind = task.kind;
    RETURN_IF_ERROR(QueueRoots(stages_, pass.untangling_roots, half / 2 + 1, 2 * half));
    return Queue(pass);
  }

  template <bool kInverse>
  absl::Status Pair(const AxisLayout& signal, const Number* input, Number* output) {
    const int64_t half = signal.length / 2;
    Pairs<T, kInverse> pairs{.inner = Divisor(signal.inner),
                             .tasks = Divisor(half / 2 + 1),
                             .half = half,
                             .input = input,
                             .output = output};
    RETURN_IF_ERROR(pairs.roots.Queue(stages_, signal.length));
    return stages_.Each(signal.lines() * pairs.tasks.value(), pairs);
  }

  // Of complex numbers, perhaps in place.
  absl::Status Transform(const Task& task, const Number* input, Number* output) {
    const bool direct = !any_length_ && SmallFactors(task.layout.length);
    return stages_.Briefly([&] {
      if (direct) return ByPasses(task, input, output);
      return FitsOneBluesteinPass(task.layout) ? ByOneBluesteinPass(task, input, output)
                                               : ByBluestein(task, input, output);
    });
  }

  // As few as there can be, and about equal.
  static std::vector<int64_t> RadicesFor(const AxisLayout& layout) {
    if (layout.length <= Device::MaxRadix(sizeof(Number), layout.inner == 1))
      return {layout.length};
    const std::vector<int> factors = SmallFactors(layout.length).value_or(std::vector<int>());
    for (size_t passes = 2;; ++passes) {
      std::vector<int64_t> radices(passes, 1);
      for (const int factor : factors) *std::ranges::min_element(radices) *= factor;
      if (std::ranges::max(radices) <= Device::MaxRadix(sizeof(Number), false)) return radices;
    }
  }

  absl::Status ByPasses(const Task& task, const Number* input, Number* output) {
    const AxisLayout& layout = task.layout;
    const std::vector<int64_t> radices = RadicesFor(layout);
    SplitRoots<T> twiddles;
    if (radices.size() > 1) RETURN_IF_ERROR(twiddles.Queue(stages_, layout.length));
    Number* const spare = NewNumbers(radices.size() > 1 ? CountOf(layout) : 0);
    int64_t done = 1;
    for (size_t i = 0; i < radices.size(); ++i) {
      // The last pass writes where it reads, so it can always end in the output.
      Number* const to = i + 1 == radices.size() || i % 2 == 1 ? output : spare;
      FourierPass<T> pass = PassOf(task, done, radices[i], radices[i], input, to);
      pass.twiddles = twiddles;
      RETURN_IF_ERROR(Queue(pass));
      input = to;
      done *= radices[i];
    }
    return absl::OkStatus();
  }

  // The one that makes transforms of the length `done` so many `times` as long.
  static FourierPass<T> PassOf(const Task& task, int64_t done, int64_t times, int64_t radix,
                               const Number* input, Number* output) {
    const AxisLayout& layout = task.layout;
    const bool last = done * times == layout.length;
    const auto scale = static_cast<T>(last ? task.scale : 1);
    return {.radix = MixedRadix<T>(static_cast<int>(radix)),
            .elements = static_cast<int>(times),
            .input = input,
            .output = output,
            .lines = CountOf(layout) / times,
            .input_stride = Divisor(layout.length / times * layout.inner),
            .output_stride = Divisor(done * layout.inner),
            .inner = Divisor(layout.inner),
            .unit = done == 1 ? 0 : layout.length / (done * times),
            .input_sign = task.inverse && done == 1 ? T{-1} : T{1},
            .real_scale = scale,
            .imaginary_scale = task.inverse && last ? -scale : scale};
  }

  absl::Status Queue(FourierPass<T> pass) {
    RETURN_IF_ERROR(pass.radix.QueueTable(stages_));
    return Device::Run(stages_, pass);
  }

  static bool FitsOneBluesteinPass(const AxisLayout& layout) {
    return QuickLength(2 * layout.length - 1) <=
           Device::MaxRadix(sizeof(Number), layout.inner == 1);
  }

  absl::Status ByOneBluesteinPass(const Task& task, const Number* input, Number* output) {
    const int64_t length = task.layout.length;
    // A pass scales, and inverts by conjugating.
    ASSIGN_OR_RETURN(const FillChirp<T> tables,
                     QueueChirp(length, length, length, /*inverse=*/false, /*scale=*/1));
    FourierPass<T> pass = PassOf(task, 1, length, tables.padded, input, output);
    pass.chirp = tables.chirp;
    pass.mask = tables.mask;
    return Queue(pass);
  }

  // If one side is real, the other has only the frequencies that are not negative.
  template <typename From, typename To>
  absl::Status ByBluestein(const Task& task, const From* input, To* output) {
    const auto [outer, length, inner] = task.layout;
    const int64_t inputs = kIsComplex<To> ? length : length / 2 + 1;
    const int64_t outputs = kIsComplex<From> ? length : length / 2 + 1;
    ASSIGN_OR_RETURN(
        const FillChirp<T> tables,
        QueueChirp(length, inputs, outputs, task.inverse, task.scale * (kIsComplex<To> ? 1 : 2)));
    const AxisLayout padded = {outer, tables.padded, inner};
    Number* const lines = NewNumbers(CountOf(padded));
    if constexpr (kIsComplex<To>) {
      RETURN_IF_ERROR(Resized(task.layout, padded.length, input, lines, tables.chirp));
    } else {
      const LineFinder find({outer, inputs, inner}, padded.length);
      RETURN_IF_ERROR(
          stages_.Each(CountOf(padded), OneSide<T>{find, length, input, lines, tables.chirp}));
    }
    RETURN_IF_ERROR(InPlace(padded, /*inverse=*/false, lines));
    RETURN_IF_ERROR(Resized<Number>(padded, padded.length, lines, lines, tables.mask));
    RETURN_IF_ERROR(InPlace(padded, /*inverse=*/true, lines));
    return Resized<Number>(padded, outputs, lines, output, tables.chirp);
  }

  // Its mask is transformed already.
  absl::StatusOr<FillChirp<T>> QueueChirp(int64_t length, int64_t inputs, int64_t outputs,
                                          bool inverse, double scale) {
    const int64_t padded = QuickLength(inputs + outputs - 1);
    FillChirp<T> tables{.length = length,
                        .inputs = inputs,
                        .outputs = outputs,
                        .padded = padded,
                        .inverse = inverse,
                        .scale = static_cast<T>(scale / static_cast<double>(padded)),
                        .chirp = NewNumbers(length),
                        .mask = NewNumbers(padded)};
    RETURN_IF_ERROR(tables.roots.Queue(stages_, 2 * length));
    RETURN_IF_ERROR(stages_.Each(padded, tables));
    RETURN_IF_ERROR(InPlace({1, padded, 1}, /*inverse=*/false, tables.mask));
    return tables;
  }

  // Unscaled, for a length with small factors.
  absl::Status InPlace(const AxisLayout& layout, bool inverse, Number* numbers) {
    const Task task{FftKind::kComplex, layout, inverse, 1};
    ASSIGN_OR_RETURN(const bool delegated, Delegate(task, numbers, numbers));
    if (delegated) return absl::OkStatus();
    return stages_.Briefly([&] { return ByPasses(task, numbers, numbers); });
  }

  template <typename From, typename To>
  absl::Status Resized(const AxisLayout& from, int64_t length, const From* input, To* output,
                       const Number* factors = nullptr) {
    return stages_.Each(
        from.lines() * length,
        Resize<From, To>{{from, length}, std::min(length, from.length), input, output, factors});
  }

  static int64_t CountOf(const AxisLayout& layout) { return layout.lines() * layout.length; }
  Number* NewNumbers(int64_t count) { return stages_.template NewTable<Number>(count); }

  Stages<typename Device::Context>& stages_;
  // It measures for lengths that the data will decide, so it takes the way that needs most.
  bool any_length_ = false;
  bool used_library_ = false;
};

// Tells whether it asked a library for anything.
template <typename Device>
absl::StatusOr<bool> Transform(const Fourier& op, Stages<typename Device::Context>& stages,
                               const KernelArgs& args) {
  const auto run = [&](auto transformer) -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(transformer.Run(op, args));
    return transformer.used_library();
  };
  return RealFor(args.results[0].spec.dtype) == DType::kFloat32
             ? run(Transformer<Device, float>(stages))
             : run(Transformer<Device, double>(stages));
}

struct Measured {
  Method method;
  bool uses_library = false;
};

template <typename Device>
absl::StatusOr<Measured> Measure(const typename Device::Context& context, const Fourier& op,
                                 Operands operands) {
  bool uses_library = false;
  const auto run = [&](auto& stages, const KernelArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(uses_library, Transform<Device>(op, stages, args));
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const int64_t bytes,
                   Stages<typename Device::Context>::Measure(context, op, operands, run));
  return Measured{op.MethodFor(operands[0], bytes), uses_library};
}

}  // namespace gpulane::fourier
