// Finds the input's element for each of the result's, on both devices.
#pragma once

#include <type_traits>

#include "gpu/array/divisor.h"
#include "gpu/ops/gather/gather.h"

namespace gpulane {

// A rule turns a position along the result's axis into one along the input's, or into -1.
struct FromTheEnd {
  GPULANE_HOST_DEVICE int64_t operator()(int64_t position, int64_t length) const {
    return length - 1 - position;
  }
};

template <typename Index>
struct ByIndex {
  const Index* indices;

  GPULANE_HOST_DEVICE int64_t operator()(int64_t position, int64_t length) const {
    auto index = static_cast<int64_t>(indices[position]);
    if (std::is_signed_v<Index> && index < 0) index += length;
    return index >= 0 && index < length ? index : -1;
  }
};

template <typename Bits, typename Rule>
class Picker {
 public:
  using Element = Bits;

  // The result has `picks` positions along the axis, and is not empty.
  Picker(const View& input, std::optional<int> axis, int64_t picks, Rule rule, int32_t* failed)
      : input_(input.as<Bits>()),
        layout_(LayoutAround(input.spec, axis)),
        inner_(layout_.inner),
        picks_(picks),
        rule_(rule),
        failed_(failed) {}

  // Where the result's element `index` comes from; negative if from nowhere.
  GPULANE_HOST_DEVICE int64_t Source(int64_t index) const {
    if (layout_.lines() == 1) return rule_(index, layout_.length);
    const int64_t inner = layout_.inner == 1 ? 0 : inner_.Split(index);
    const int64_t position = rule_(picks_.Split(index), layout_.length);
    return position < 0 ? -1 : (index * layout_.length + position) * layout_.inner + inner;
  }

  GPULANE_HOST_DEVICE Bits Read(int64_t source) const { return source < 0 ? 0 : input_[source]; }

  int32_t* failed() const { return failed_; }

 private:
  const Bits* input_;
  AxisLayout layout_;
  Divisor inner_;
  Divisor picks_;
  Rule rule_;
  int32_t* failed_;
};

// These call visit() with the Picker of one launch, unless the result is empty.
template <typename Visitor>
absl::Status DispatchPicker(const Reverse& op, const KernelArgs& args, Visitor visit) {
  const View& input = args.operands[0];
  return DispatchBits(input.spec.dtype, [&]<typename Bits>() {
    return visit(Picker<Bits, FromTheEnd>(input, op.axis, LayoutAround(input.spec, op.axis).length,
                                          {}, nullptr));
  });
}

template <typename Visitor>
absl::Status DispatchPicker(const Gather& op, const KernelArgs& args, Visitor visit) {
  if (args.results[0].spec.count() == 0) return absl::OkStatus();
  const View& input = args.operands[0];
  const View& indices = args.operands[1];
  return DispatchBits(input.spec.dtype, [&]<typename Bits>() {
    return DispatchIndex(indices.spec.dtype, [&]<typename Index>() {
      return visit(Picker<Bits, ByIndex<Index>>(input, op.axis, indices.spec.count(),
                                                {indices.as<Index>()},
                                                args.results[1].as<int32_t>()));
    });
  });
}

}  // namespace gpulane
