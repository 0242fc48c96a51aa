#include <algorithm>

#include "gpu/device/cpu/each_index.h"
#include "gpu/device/cpu/workers.h"
#include "gpu/ops/fourier/transformer.h"

namespace gpulane {
namespace fourier {

// A run of neighbours at a time, since finding each element takes longer than moving it.
template <typename From, typename To>
absl::Status ForEachIndex(const CpuContext& cpu, int64_t count, const Resize<From, To>& resize) {
  using Number = Resize<From, To>::Number;
  const int64_t inner = resize.find.stride();
  const int64_t block = resize.find.length() * inner;
  const int64_t taken = resize.length * inner;
  const auto run = [&](int64_t index, int64_t end) {
    const Number* const factors = resize.factors;
    for (int64_t at = index % block; index < end; at = 0) {
      const auto [position, start] = resize.find(index - at);
      const From* const input = resize.input + start;
      To* const output = resize.output + index - at;
      const int64_t last = std::min(block, at + end - index);
      index += last - at;
      const int64_t filled = std::clamp(taken, at, last);
      if (factors == nullptr) {
        MapRun(input + at, filled - at, output + at, [](From x) { return Convert<To>(x); });
      } else if (inner == 1) {
        for (; at < filled; ++at)
          output[at] = Convert<To>(Convert<Number>(input[at]) * factors[at]);
      } else {
        for (int64_t row = at / inner; at < filled; ++row) {
          const Number factor = factors[row];
          for (const int64_t next = std::min(filled, (row + 1) * inner); at < next; ++at)
            output[at] = Convert<To>(Convert<Number>(input[at]) * factor);
        }
      }
      std::fill(output + filled, output + last, To{});
    }
  };
  cpu.ForEach({0, count},
              [&](int64_t begin, int64_t end) { Vectorized([&] { run(begin, end); }); });
  return absl::OkStatus();
}

}  // namespace fourier

namespace {

// As many lines as a vector has lanes. Those past the last repeat it.
template <typename T>
class LineLanes {
 public:
  using Numbers = Complex<Vector<T>>;

  LineLanes(const FourierPass<T>& pass, int64_t first) : pass_(pass) {
    for (int lane = 0; lane < kWidth; ++lane)
      lines_[lane] = pass.LineAt(std::min(first + lane, pass.lines - 1));
  }

  void Load(Numbers* buffer) const {
    int r = 0;
    // A vector of each line holds the parts of half as many numbers.
    for (; pass_.input_stride.value() == 1 && r + kWidth / 2 <= pass_.inputs(); r += kWidth / 2) {
      Vector<T> parts[kWidth];
#pragma GCC unroll 8
      for (int lane = 0; lane < kWidth; ++lane)
        parts[lane] = LoadVector(&pass_.InputAt(lines_[lane], r)->real);
      Transpose<T>(parts);
#pragma GCC unroll 4
      for (int i = 0; i < kWidth; i += 2)
        buffer[r + i / 2] = Entering({parts[i], parts[i + 1]}, r + i / 2);
    }
    const bool side_by_side = SideBySide(&Line::input);
    for (; r < pass_.inputs(); ++r) {
      if (!side_by_side) {
        buffer[r] =
            Entering(EachLane([&](const Line& line) { return *pass_.InputAt(line, r); }), r);
        continue;
      }
      const T* const parts = &pass_.InputAt(lines_[0], r)->real;
      __builtin_prefetch(parts + kAhead);
      const Vector<T> low = LoadVector(parts);
      const Vector<T> high = LoadVector(parts + kWidth);
      buffer[r] = Entering({Shuffle<T>(low, high, [](int k) { return 2 * k; }),
                            Shuffle<T>(low, high, [](int k) { return 2 * k + 1; })},
                           r);
    }
  }

  void Store(const Numbers* buffer) const {
    int r = 0;
    for (; pass_.output_stride.value() == 1 && r + kWidth / 2 <= pass_.outputs(); r += kWidth / 2) {
      Vector<T> parts[kWidth];
#pragma GCC unroll 4
      for (int i = 0; i < kWidth; i += 2) {
        const Numbers z = pass_.Leaving(buffer[r + i / 2], r + i / 2);
        parts[i] = z.real;
        parts[i + 1] = z.imaginary;
      }
      Transpose<T>(parts);
#pragma GCC unroll 8
      for (int lane = 0; lane < kWidth; ++lane)
        StoreVector(&pass_.OutputAt(lines_[lane], r)->real, parts[lane]);
    }
    const bool side_by_side = SideBySide(&Line::output);
    for (; r < pass_.outputs(); ++r) {
      const Numbers z = pass_.Leaving(buffer[r], r);
      if (!side_by_side) {
        for (int lane = 0; lane < kWidth; ++lane)
          *pass_.OutputAt(lines_[lane], r) = {z.real[lane], z.imaginary[lane]};
        continue;
      }
      T* const parts = &pass_.OutputAt(lines_[0], r)->real;
      __builtin_prefetch(parts + kAhead);
      StoreVector(parts,
                  Shuffle<T>(z.real, z.imaginary, [](int k) { return k / 2 + k % 2 * kWidth; }));
      StoreVector(parts + kWidth, Shuffle<T>(z.real, z.imaginary, [](int k) {
                    return (k + kWidth) / 2 + k % 2 * kWidth;
                  }));
    }
  }

 private:
  using Line = FourierPass<T>::Line;
  static constexpr int kWidth = kLanes<T>;
  // A processor does not foresee a step down a column. So many parts further on lie the lines after
  // the next.
  static constexpr int kAhead = 4 * kWidth;

  bool SideBySide(int64_t Line::* start) const {
    const auto apart = [&](const Line& a, const Line& b) { return b.*start != a.*start + 1; };
    return std::ranges::adjacent_find(lines_, apart) == std::end(lines_);
  }

  template <typename Function>
  Numbers EachLane(Function function) const {
    Numbers numbers = {};
#pragma GCC unroll 8
    for (int lane = 0; lane < kWidth; ++lane) {
      const Complex<T> number = function(lines_[lane]);
      numbers.real[lane] = number.real;
      numbers.imaginary[lane] = number.imaginary;
    }
    return numbers;
  }

  Numbers Entering(const Numbers& z, int r) const {
    return pass_.Entering(z, r, [&] {
      return EachLane([&](const Line& line) { return pass_.twiddles[r * line.turn]; });
    });
  }

  const FourierPass<T>& pass_;
  Line lines_[kWidth];
};

struct OnCpu {
  using Context = CpuContext;

  // The longest quick length that a MixedRadix takes. Its buffers about fill an L2 cache.
  static int MaxRadix(int, bool) { return 4050; }

  template <typename T>
  static absl::Status Run(Stages<CpuContext>& stages, const FourierPass<T>& pass) {
    using Numbers = Complex<Vector<T>>;
    const int64_t lines_in_task = kLanes<T> * CeilDiv(4096, pass.radix.length());
    const Workers workers(stages.context(), CeilDiv(pass.lines, lines_in_task),
                          2 * sizeof(Numbers) * pass.room());
    char* const scratch = stages.NewTable<char>(workers.scratch_bytes());
    return stages.Queue([&] {
      return workers.Run(scratch, stages.meter(), [&](int64_t task, void* memory) {
        const FourierPass<T> own = pass;
        const int64_t end = std::min((task + 1) * lines_in_task, pass.lines);
        for (int64_t first = task * lines_in_task; first < end; first += kLanes<T>) {
          const LineLanes<T> lines(own, first);
          auto* const buffer = static_cast<Numbers*>(memory);
          lines.Load(buffer);
          lines.Store(own.Transform(buffer, buffer + own.room(), Share(), [] {}));
        }
      });
    });
  }

  template <typename T>
  static bool HasLibrary(const CpuContext&, const fourier::Task&) {
    return false;
  }
  template <typename T>
  static absl::StatusOr<bool> Delegate(Stages<CpuContext>&, const fourier::Task&, const void*,
                                       void*) {
    return false;
  }
};

}  // namespace

absl::StatusOr<Method> Fourier::Choose(const CpuContext& cpu, Operands operands) const {
  ASSIGN_OR_RETURN(const fourier::Measured measured, fourier::Measure<OnCpu>(cpu, *this, operands));
  return measured.method;
}

absl::Status Fourier::Run(const CpuContext& cpu, const KernelArgs& args) const {
  Stages stages(cpu, args);
  return fourier::Transform<OnCpu>(*this, stages, args).status();
}

}  // namespace gpulane
