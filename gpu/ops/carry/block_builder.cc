#include "gpu/ops/carry/block_builder.h"

#include <algorithm>
#include <utility>

#include "gpu/ops/splice/splice.h"
#include "gpu/ops/transform/transform.h"

namespace gpulane {
namespace {

template <typename T>
absl::Cord BytesOf(T number) {
  return absl::Cord(std::string_view(reinterpret_cast<const char*>(&number), sizeof number));
}

}  // namespace

ValueId BlockBuilder::Real(double number) { return Load({{DType::kFloat64}, BytesOf(number)}); }

ValueId BlockBuilder::Integer(int64_t number) { return Load({{DType::kInt64}, BytesOf(number)}); }

ValueId BlockBuilder::Do(Function function, std::vector<ValueId> operands) {
  return Do(Transform{function}, std::move(operands));
}

ValueId BlockBuilder::Cast(ValueId value, DType to) {
  return SpecOf(value).dtype == to ? value : Do(CastTo(to), {value});
}

ValueId BlockBuilder::Reshape(ValueId value, const Shape& shape) {
  const ArraySpec spec = SpecOf(value);
  return spec.shape == shape ? value : Concatenate({value}, {{0, spec.count()}}, shape);
}

ValueId BlockBuilder::Concatenate(std::vector<ValueId> parts, std::vector<Range> runs,
                                  Shape shape) {
  return Do(Splice{std::move(runs), std::move(shape)}, std::move(parts));
}

ValueId BlockBuilder::Join(ValueId first, ValueId second, const Shape& row) {
  const int64_t first_count = SpecOf(first).count();
  const int64_t second_count = SpecOf(second).count();
  const int64_t row_count = std::max<int64_t>(ArraySpec{.shape = row}.count(), 1);
  Shape shape = row;
  shape.insert(shape.begin(), (first_count + second_count) / row_count);
  return Concatenate({first, second}, {{0, first_count}, {0, second_count}}, shape);
}

}  // namespace gpulane
