#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <string>

#include "gpu/array/dtype.h"
#include "gpulane/v1/service.pb.h"

namespace gpulane {

// Reads any bytes as the choices that make a request, most of them nearly right. It goes by
// reflection, so new fields are covered by themselves.
class RequestMaker {
 public:
  explicit RequestMaker(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  // 0 once the bytes run out.
  int Below(int limit) {
    if (bytes_.empty()) return 0;
    return std::exchange(bytes_, bytes_.subspan(1))[0] % limit;
  }

  // With `follows`, an input may lack its elements.
  v1::RunRequest Make(bool follows) {
    v1::RunRequest request;
    for (int i = 0, count = 1 + Below(3); i < count; ++i) {
      v1::NamedArray& input = *request.add_inputs();
      input.set_name(kNames[i + 1]);
      MakeArray(*input.mutable_array(), follows && Below(4) != 3);
    }
    for (int count = 1 + Below(4); count > 0; --count) {
      v1::Step& step = *request.add_steps();
      const auto& operations = *step.GetDescriptor()->oneof_decl(0);
      Fill(*step.GetReflection()->MutableMessage(
          &step, operations.field(Below(operations.field_count()))));
      if (Below(4) == 3) step.set_input(Name());
      while (Below(4) == 3) step.add_outputs(Name());
    }
    while (Below(8) == 7) request.add_outputs(Name());
    if (Below(16) == 15) Fill(*request.mutable_options());
    return request;
  }

 private:
  using Field = google::protobuf::FieldDescriptor;
  using Limits = std::numeric_limits<int64_t>;

  static constexpr std::array kNames = {
      "",       "x",       "y",   "z",      "a",         "b",  "result",
      "sorted", "indices", "fft", "direct", "separable", "-1", "18446744073709551615"};

  std::string Name() { return kNames[Below(kNames.size())]; }

  int64_t Integer() {
    const int choice = Below(256);
    if (choice < 224) return choice % 8 < 6 ? choice % 8 : 5 - choice % 8;
    if (choice < 232) return Below(256);
    if (choice >= 254) return choice == 254 ? Limits::min() : Limits::max();
    return (int64_t{1} << Below(63)) - 1 + Below(3);
  }

  double Real() {
    constexpr std::array kOdd = {0.5, -0.0, 1e-300, 3e38, 1e300, HUGE_VAL, -HUGE_VAL, double{NAN}};
    return Below(4) == 3 ? kOdd[Below(kOdd.size())] : static_cast<double>(Integer());
  }

  void MakeArray(v1::Array& array, bool follows) {
    const TypeInfo& type = kAllTypes.rbegin()[Below(kAllTypes.size())];
    array.set_dtype(static_cast<v1::Dtype>(type.dtype));
    array.set_weak(Below(4) == 3);
    array.set_widen(IsHalf(type.dtype) && Below(2) == 1);
    double bytes = type.size;
    for (int rank = (1 + Below(5)) % 5; rank > 0; --rank) {
      array.add_shape(Integer());
      bytes *= static_cast<double>(*array.shape().rbegin());
    }
    if (follows || bytes < 0 || bytes > 1 << 16) return;
    std::string data(static_cast<size_t>(bytes), '\0');
    const std::array pattern = {Below(256), Below(256), Below(256)};
    for (size_t i = 0; i < data.size(); i += Below(2) == 0 ? type.size : 1)
      data[i] = static_cast<char>(pattern[i % 3]);
    array.set_data(data);
  }

  void Fill(google::protobuf::Message& message) {
    if (auto* array = google::protobuf::DynamicCastMessage<v1::Array>(&message)) {
      const int way = Below(8);
      if (way < 4) return MakeArray(*array, false);
      if (way < 7) return array->set_ref(Name());
    }
    for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
      const Field* field = message.GetDescriptor()->field(i);
      if (field->is_repeated()) {
        for (int count = Below(4); count > 0; --count) Add(message, field);
      } else if (Below(2) == 1) {
        Set(message, field);
      }
    }
  }

  void Add(google::protobuf::Message& to, const Field* field) {
    const auto& reflection = *to.GetReflection();
    switch (field->cpp_type()) {
      case Field::CPPTYPE_BOOL: return reflection.AddBool(&to, field, Below(2) == 1);
      case Field::CPPTYPE_INT32:
        return reflection.AddInt32(&to, field, static_cast<int>(Integer()));
      case Field::CPPTYPE_INT64: return reflection.AddInt64(&to, field, Integer());
      case Field::CPPTYPE_DOUBLE: return reflection.AddDouble(&to, field, Real());
      case Field::CPPTYPE_STRING: return reflection.AddString(&to, field, Name());
      default: return Fill(*reflection.AddMessage(&to, field));
    }
  }

  void Set(google::protobuf::Message& to, const Field* field) {
    const auto& reflection = *to.GetReflection();
    switch (field->cpp_type()) {
      case Field::CPPTYPE_BOOL: return reflection.SetBool(&to, field, true);
      case Field::CPPTYPE_INT32:
        return reflection.SetInt32(&to, field, static_cast<int>(Integer()));
      case Field::CPPTYPE_INT64: return reflection.SetInt64(&to, field, Integer());
      case Field::CPPTYPE_UINT32: return reflection.SetUInt32(&to, field, Integer());
      case Field::CPPTYPE_UINT64: return reflection.SetUInt64(&to, field, Integer());
      case Field::CPPTYPE_DOUBLE: return reflection.SetDouble(&to, field, Real());
      case Field::CPPTYPE_STRING: return reflection.SetString(&to, field, Name());
      case Field::CPPTYPE_ENUM:
        return reflection.SetEnumValue(&to, field, Below(field->enum_type()->value_count() + 1));
      default: return Fill(*reflection.MutableMessage(&to, field));
    }
  }

  std::span<const uint8_t> bytes_;
};

}  // namespace gpulane
