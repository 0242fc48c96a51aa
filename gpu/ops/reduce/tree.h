// A reduction as a tree: each level folds [outer, length, inner] into [outer, parts, inner] until
// one part is left. The tree's shape depends on the array's alone, so results repeat to the bit,
// and no running sum is long enough to drift.
//
// A device supplies a Backend with:
//
//   int64_t Parts(AxisLayout)                         at least 1, and fewer than a length over 1
//   Status Fold<Monoid>(AxisLayout, load, State*, finish)
//                                                     one level; the last has no states, and calls
//                                                     finish
//   Status Clear(int32_t*)
//   bool kSpreadsAtOnce                               whether it has FoldSpreadAtOnce(), a variance
//                                                     in one pass
//   bool kSearchesByVectors                           whether it finds an extreme's position as
//                                                     quickly as its value
#pragma once

#include "base/status_macros.h"
#include "gpu/ops/reduce/reduce.h"
#include "gpu/ops/reduce/reducers.h"

namespace gpulane {

template <typename Backend>
class ReductionTree {
 public:
  ReductionTree(Backend backend, const Reduce& op, const ArraySpec& input, void* scratch = nullptr)
      : backend_(backend), op_(op), layout_(LayoutAround(input, op.axis)) {
    ScratchCursor cursor(scratch);
    // A spread takes either a second pass from the means, or states of twice the size.
    const bool spread = op.kind == Kind::kVar || op.kind == Kind::kStd;
    if (spread && !Backend::kSpreadsAtOnce)
      means_ = cursor.Take<char>(outputs() * SizeOf(DoubleFor(input.dtype)));
    const int state_bytes =
        MaxStateBytes(input.dtype) * (spread && Backend::kSpreadsAtOnce ? 2 : 1);
    AxisLayout level = layout_;
    do {
      level.length = backend_.Parts(level);
      const int64_t bytes = outputs() * level.length * state_bytes;
      levels_.push_back(level.length > 1 ? cursor.Take<char>(bytes) : nullptr);
    } while (level.length > 1);
    scratch_bytes_ = cursor.used();
  }

  int64_t scratch_bytes() const { return scratch_bytes_; }

  absl::Status Run(const KernelArgs& args) const {
    return Dispatch<Reduce::kTypes>(args.operands[0].spec.dtype,
                                    [&]<typename T>() { return RunAs<T>(args); });
  }

 private:
  using Kind = Reduce::Kind;

  int64_t outputs() const { return layout_.outer * layout_.inner; }

  template <typename T>
  absl::Status RunAs(const KernelArgs& args) const {
    using Number = Accumulator<T>;
    const Elements<T> input{args.operands[0].as<T>(), op_.skip_nan};
    const View& result = args.results[0];
    const FinishValue<TotalBits<T>> total{result.as<TotalBits<T>>()};
    const auto climb = [&]<typename Monoid>(auto load, auto finish) {
      return Climb<Monoid>(load, finish);
    };

    switch (op_.kind) {
      case Kind::kSum:
      case Kind::kMean: return FoldSum(op_, input.data, result.data, climb);
      case Kind::kVar:
      case Kind::kStd:
        if constexpr (Backend::kSpreadsAtOnce) {
          return Backend::FoldSpreadAtOnce(input, FinishSpread<T>(op_, result.data), climb);
        } else {
          return FoldSpread(op_, input.data, means_, result.data, climb);
        }
      case Kind::kProd: return Climb<Product<Number>>(LoadValue<T, Product<Number>>{input}, total);
      case Kind::kDot:
        return Climb<Sum<Number>>(LoadProduct<T>{input, args.operands[1].as<T>()}, total);
      case Kind::kCountNonzero:
        return Climb<Sum<uint64_t>>(LoadNonzero<T>{input},
                                    FinishValue<uint64_t>{result.as<uint64_t>()});
      case Kind::kMin:
      case Kind::kMax:
      case Kind::kArgmin:
      case Kind::kArgmax:
        if constexpr (!kIsComplex<T>) return FindExtreme(input, args, climb);
    }
    return absl::InternalError("complex numbers have no order");
  }

  template <typename T, typename Fold>
  absl::Status FindExtreme(Elements<T> input, const KernelArgs& args, Fold climb) const {
    const View& result = args.results[0];
    const LoadKey<T> key{input, op_.kind == Kind::kMax || op_.kind == Kind::kArgmax};
    if (op_.kind == Kind::kMin || op_.kind == Kind::kMax) {
      if constexpr (std::is_integral_v<T> && !Backend::kSearchesByVectors) {
        return FoldIntegerExtreme(key.largest, input.data, result.data, climb);
      } else {
        return Climb<Least>(key, FinishElement<T>{input.data, layout_.length, layout_.inner,
                                                  key.largest, result.as<T>()});
      }
    }
    int32_t* failed = args.results.size() > 1 ? args.results[1].as<int32_t>() : nullptr;
    if (failed != nullptr) RETURN_IF_ERROR(backend_.Clear(failed));
    return Climb<Least>(key, FinishPosition{result.as<int64_t>(), failed});
  }

  template <typename Monoid, typename Load, typename Finish>
  absl::Status Climb(Load load, Finish finish) const {
    using State = Monoid::State;
    const auto states = [&](size_t level) { return static_cast<State*>(levels_[level]); };
    AxisLayout layout = layout_;
    RETURN_IF_ERROR(backend_.template Fold<Monoid>(layout, load, states(0), finish));
    for (size_t level = 1; level < levels_.size(); ++level) {
      layout.length = backend_.Parts(layout);
      RETURN_IF_ERROR(backend_.template Fold<Monoid>(layout, LoadState<State>{states(level - 1)},
                                                     states(level), finish));
    }
    return absl::OkStatus();
  }

  Backend backend_;
  const Reduce& op_;
  AxisLayout layout_;
  void* means_ = nullptr;
  absl::InlinedVector<void*, 8> levels_;
  int64_t scratch_bytes_;
};

}  // namespace gpulane
