#pragma once

#include <concepts>
#include <cstdlib>
#include <memory>
#include <optional>
#include <typeinfo>
#include <utility>

#include "gpu/ops/contract.h"

namespace gpulane {

// An operation is a plain struct of its parameters that answers for itself. It has:
//
//   kTypes           the types that its operands may have. Without the halves, it gets those as
//   float32. Describe         checks the operands, and gives the types and shapes of the results.
//   MapAxes          where the axes and the values of one of those come from.
//   Flow             how it runs when some operands flow, or why it cannot.
//   Choose(context)  picks a device's algorithm, with its cost and its scratch memory.
//   Run(context)     computes one Part: at once on the CPU, or queued on the stream with CUDA.
//
// All after Describe get operands that it has accepted, after their casts. Choose and Run have one
// overload for each kind of device.
template <typename T>
concept HasKernels = requires(const T op, Operands operands, const KernelArgs& args,
                              const CpuContext& cpu, const CudaContext& cuda) {
  { op.MapAxes(operands, 0) } -> std::same_as<AxisMap>;
  { op.Flow(operands) } -> std::same_as<absl::StatusOr<FlowRule>>;
  { op.Choose(cpu, operands) } -> std::same_as<absl::StatusOr<Method>>;
  { op.Choose(cuda, operands) } -> std::same_as<absl::StatusOr<Method>>;
  { op.Run(cpu, args) } -> std::same_as<absl::Status>;
  { op.Run(cuda, args) } -> std::same_as<absl::Status>;
};

// One that works element by element also gives the same as an Elementwise, which a plan can fuse
// with its neighbours. It then needs no kernels of its own, and so nothing after Describe.
template <typename T>
concept Fusible = requires(const T op, const Signature& signature) { op.AsElementwise(signature); };

// One that can also do the work of another, which reads nothing but its result, gives the operation
// that does both. It gives nothing for those that it cannot join.
template <typename T>
concept Joinable = requires(const T op, const Op& next) { op.FollowedBy(next); };

template <typename T>
concept Operation = requires(const T op, Operands operands) {
  { T::kTypes } -> std::convertible_to<TypeSet>;
  { op.Describe(operands) } -> std::same_as<absl::StatusOr<Signature>>;
} && (HasKernels<T> || Fusible<T>);

// Any operation. Planning, execution, scheduling and flows know operations only as this. It is
// immutable, cheap to copy, and safe from any thread.
class Op {
 public:
  template <Operation T>
  Op(T op)  // NOLINT(google-explicit-constructor): every operation is an Op.
      : held_(std::make_shared<const Holder<T>>(std::move(op))) {}

  // It first checks the operands against kTypes.
  absl::StatusOr<Signature> Describe(Operands operands) const;

  // `signature` is what Describe() gave. Nothing unless it is Fusible.
  std::optional<Op> AsElementwise(const Signature& signature) const {
    return held_->AsElementwise(signature);
  }

  // Nothing unless it is Joinable.
  std::optional<Op> FollowedBy(const Op& next) const { return held_->FollowedBy(next); }

  // Only one that has kernels can answer the rest.
  bool has_kernels() const { return held_->has_kernels(); }
  AxisMap MapAxes(Operands operands, int result) const { return held_->MapAxes(operands, result); }
  absl::StatusOr<FlowRule> Flow(Operands operands) const { return held_->Flow(operands); }
  template <typename Context>
  absl::StatusOr<Method> Choose(const Context& context, Operands operands) const {
    return held_->Choose(context, operands);
  }
  template <typename Context>
  absl::Status Run(const Context& context, const KernelArgs& args) const {
    return held_->Run(context, args);
  }

  // Null if it is another operation.
  template <Operation T>
  const T* As() const {
    return kind() == typeid(Holder<T>) ? &static_cast<const Holder<T>&>(*held_).op : nullptr;
  }

  // The same for two that differ only in their parameters.
  const std::type_info& kind() const {
    const Interface& held = *held_;
    return typeid(held);
  }

 private:
  struct Interface {
    virtual ~Interface() = default;
    virtual TypeSet types() const = 0;
    virtual absl::StatusOr<Signature> Describe(Operands) const = 0;
    virtual std::optional<Op> AsElementwise(const Signature&) const = 0;
    virtual std::optional<Op> FollowedBy(const Op&) const = 0;
    virtual bool has_kernels() const { return false; }
    virtual AxisMap MapAxes(Operands, int) const { std::abort(); }
    virtual absl::StatusOr<FlowRule> Flow(Operands) const { std::abort(); }
    virtual absl::StatusOr<Method> Choose(const CpuContext&, Operands) const { std::abort(); }
    virtual absl::StatusOr<Method> Choose(const CudaContext&, Operands) const { std::abort(); }
    virtual absl::Status Run(const CpuContext&, const KernelArgs&) const { std::abort(); }
    virtual absl::Status Run(const CudaContext&, const KernelArgs&) const { std::abort(); }
  };

  template <typename T>
  struct Rules : Interface {
    explicit Rules(T parameters) : op(std::move(parameters)) {}

    TypeSet types() const final { return T::kTypes; }
    absl::StatusOr<Signature> Describe(Operands operands) const final {
      return op.Describe(operands);
    }
    std::optional<Op> AsElementwise(const Signature& signature) const final {
      if constexpr (Fusible<T>) return op.AsElementwise(signature);
      return std::nullopt;
    }
    std::optional<Op> FollowedBy(const Op& next) const final {
      if constexpr (Joinable<T>) return op.FollowedBy(next);
      return std::nullopt;
    }

    const T op;
  };

  template <typename T>
  struct RulesAndKernels final : Rules<T> {
    using Rules<T>::Rules;
    using Rules<T>::op;

    bool has_kernels() const override { return true; }
    AxisMap MapAxes(Operands operands, int result) const override {
      return op.MapAxes(operands, result);
    }
    absl::StatusOr<FlowRule> Flow(Operands operands) const override { return op.Flow(operands); }
    absl::StatusOr<Method> Choose(const CpuContext& cpu, Operands operands) const override {
      return op.Choose(cpu, operands);
    }
    absl::StatusOr<Method> Choose(const CudaContext& cuda, Operands operands) const override {
      return op.Choose(cuda, operands);
    }
    absl::Status Run(const CpuContext& cpu, const KernelArgs& args) const override {
      return op.Run(cpu, args);
    }
    absl::Status Run(const CudaContext& cuda, const KernelArgs& args) const override {
      return op.Run(cuda, args);
    }
  };

  template <typename T>
  using Holder = std::conditional_t<HasKernels<T>, RulesAndKernels<T>, Rules<T>>;

  std::shared_ptr<const Interface> held_;
};

}  // namespace gpulane
