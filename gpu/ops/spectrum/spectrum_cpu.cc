#include "gpu/device/cpu/each_index.h"
#include "gpu/device/cpu/workers.h"
#include "gpu/ops/spectrum/frames.h"
#include "gpu/ops/spectrum/segment_transform.h"

namespace gpulane {
namespace {

// As many batches of segments as a vector has lanes.
template <typename T>
class SegmentLanes {
 public:
  using Numbers = Complex<Vector<T>>;

  static int64_t BytesFor(const SegmentTransform<T>& transform) {
    return 2 * transform.radix.length() * sizeof(Numbers) +
           transform.frequencies * sizeof(Vector<T>);
  }

  SegmentLanes(const SegmentTransform<T>& transform, int64_t first, void* memory)
      : transform_(transform),
        first_(first),
        lanes_(static_cast<int>(std::min<int64_t>(kLanes<T>, transform.numbers.end - first))),
        line_(static_cast<Numbers*>(memory)),
        spare_(line_ + transform.radix.length()),
        sums_(reinterpret_cast<Vector<T>*>(spare_ + transform.radix.length())) {
    for (int lane = 0; lane < lanes_; ++lane)
      segments_[lane] = transform.finder.At(first + lane, counts_[lane]);
  }

  void Run() {
    const int frequencies = transform_.frequencies;
    std::fill_n(sums_, frequencies, Vector<T>{});
    for (int done = 0; done < transform_.batch; ++done) {
      Load(done);
      const Numbers* const transformed = transform_.radix.Transform(line_, spare_, Share(), [] {});
      const int length = transform_.radix.length();
      for (int f = 0; f < frequencies && !transform_.packed; ++f) Emit(f, transformed[f]);
      for (int f = 0; 2 * f <= length && transform_.packed; ++f) {
        const auto [own, opposite] = transform_.Frequencies(transformed, length, f);
        Emit(f, own);
        if (2 * f < length) Emit(length - f, opposite);
      }
    }
    for (int lane = 0; lane < lanes_ && transform_.power; ++lane) {
      for (int f = 0; f < frequencies; ++f) transform_.StorePower(first_ + lane, f, sums_[f][lane]);
    }
  }

 private:
  void Emit(int f, const Numbers& z) {
    sums_[f] += transform_.PowerOf(z);
    for (int lane = 0; lane < lanes_ && !transform_.power; ++lane)
      transform_.Store(first_ + lane, f, {z.real[lane], z.imaginary[lane]});
  }

  // A lane whose batch has ended gets zeros.
  void Load(int done) {
    const int elements = transform_.elements();
    std::fill_n(line_, transform_.radix.length(), Numbers{});
    for (int lane = 0; lane < lanes_; ++lane) {
      if (done >= counts_[lane]) continue;
      const auto put = [&](int e, Complex<T> z) {
        line_[e].real[lane] = z.real;
        line_[e].imaginary[lane] = z.imaginary;
      };
      const SegmentFinder::Segment segment = segments_[lane];
      int e = 0;
      if (transform_.Inside(segment)) {
        const auto reader = transform_.ReaderOf(segment);
        for (const int end = transform_.full_elements(); e < end; ++e) put(e, reader[e]);
      }
      for (; e < elements; ++e) put(e, transform_.Load(segment, e));
      segments_[lane] = transform_.finder.After(segment);
    }
    const Trend<Vector<T>> trend =
        transform_.Fit(Sums({0, transform_.detrend == Detrend::kNone ? 0 : elements}));
    for (int e = 0; e < elements; ++e)
      line_[e] = transform_.Taper(transform_.detrend, line_[e], e, trend);
  }

  // In a tree, since a running sum of samples far from zero would lose what they differ by.
  Trend<Vector<T>> Sums(Range range) const {
    constexpr int64_t kLeaf = 16;
    const auto leaf = [&](int64_t begin, int64_t end) {
      Trend<Vector<T>> sums = {};
      for (int64_t e = begin; e < std::min(end, range.end); ++e)
        transform_.Observe(transform_.detrend, sums, line_[e], static_cast<int>(e));
      return sums;
    };
    const auto add = [](Trend<Vector<T>>& to, const Trend<Vector<T>>& term) {
      to = {to.level + term.level, to.slope + term.slope};
    };
    Trend<Vector<T>> all = {};
    for (int64_t branch = range.begin; branch < range.end; branch += kLeaf * kLeaf) {
      Trend<Vector<T>> some = {};
      for (int64_t e = branch; e < branch + kLeaf * kLeaf; e += kLeaf)
        add(some, leaf(e, e + kLeaf));
      add(all, some);
    }
    return all;
  }

  const SegmentTransform<T> transform_;
  const int64_t first_;
  const int lanes_;
  Numbers* const line_;
  Numbers* const spare_;
  Vector<T>* const sums_;
  SegmentFinder::Segment segments_[kLanes<T>] = {};
  int counts_[kLanes<T>] = {};
};

struct QueueOnCpu {
  template <typename T>
  absl::Status operator()(Stages<CpuContext>& stages, const SegmentTransform<T>& transform) const {
    const Range numbers = transform.numbers;
    const int64_t in_task = kLanes<T> * CeilDiv(4096, transform.radix.length() * transform.batch);
    const Workers workers(stages.context(), CeilDiv(numbers.size(), in_task),
                          SegmentLanes<T>::BytesFor(transform));
    char* const scratch = stages.NewTable<char>(workers.scratch_bytes());
    return stages.Queue([&] {
      return workers.Run(scratch, stages.meter(), [&](int64_t task, void* memory) {
        const int64_t begin = numbers.begin + task * in_task;
        for (int64_t first = begin; first < std::min(begin + in_task, numbers.end);
             first += kLanes<T>)
          SegmentLanes<T>(transform, first, memory).Run();
      });
    });
  }
};

}  // namespace

absl::StatusOr<Method> Spectrum::Choose(const CpuContext& cpu, Operands operands) const {
  return MethodOfSpectrum(cpu, *this, operands, QueueOnCpu());
}

absl::Status Spectrum::Run(const CpuContext& cpu, const KernelArgs& args) const {
  Stages stages(cpu, args);
  return RunSpectrum(*this, stages, args, QueueOnCpu());
}

absl::Status Frames::Run(const CpuContext& cpu, const KernelArgs& args) const {
  return CopyFrames(cpu, *this, args);
}

}  // namespace gpulane
