// The tables of types and of functions say what the contract's enums say. These tests find both by
// reflection, so a new row needs no change here.
#include <map>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "google/protobuf/descriptor.h"
#include "gpu/array/dtype.h"
#include "gpu/ops/transform/function.h"
#include "gpulane/v1/array.pb.h"
#include "gpulane/v1/operations.pb.h"

namespace gpulane {
namespace {

using ::testing::ContainerEq;
using NamesByNumber = std::map<int, std::string>;

// Without their prefix, in lower case. 0 stands for none.
NamesByNumber NamesIn(const google::protobuf::EnumDescriptor& contract) {
  NamesByNumber names;
  for (int i = 0; i < contract.value_count(); ++i) {
    const google::protobuf::EnumValueDescriptor& value = *contract.value(i);
    if (value.number() == 0) continue;
    names[value.number()] = absl::AsciiStrToLower(value.name().substr(contract.name().size() + 1));
  }
  return names;
}

// From below the numbers that a table can hold to past them.
constexpr int kFirstNumber = -1;
constexpr int kLastNumber = 512;

TEST(Tables, TypesHaveTheNumbersAndNamesOfTheContract) {
  NamesByNumber names;
  for (int number = kFirstNumber; number <= kLastNumber; ++number) {
    if (const std::optional<DType> dtype = DTypeFromWire(number)) names[number] = NameOf(*dtype);
  }
  EXPECT_THAT(names, ContainerEq(NamesIn(*v1::Dtype_descriptor())));
  EXPECT_EQ(names.size(), kAllTypes.size()) << "two rows have one number";
}

TEST(Tables, TypesHaveTheKindAndSizeThatTheirNamesSay) {
  for (const TypeInfo& type : kAllTypes) {
    SCOPED_TRACE(type.name);
    EXPECT_EQ(IsSigned(type.dtype), type.name.starts_with("int"));
    EXPECT_EQ(IsUnsigned(type.dtype), type.name.starts_with("uint"));
    EXPECT_EQ(IsFloat(type.dtype) || type.dtype == DType::kFloat16, type.name.starts_with("float"));
    EXPECT_EQ(IsHalf(type.dtype), type.name.ends_with("float16"));
    EXPECT_EQ(IsComplex(type.dtype), type.name.starts_with("complex"));
    if (type.kind == TypeKind::kBool) continue;
    EXPECT_THAT(type.name, testing::EndsWith(absl::StrCat(8 * type.size)));
  }
}

TEST(Tables, FunctionsHaveTheNumbersAndNamesOfTheContract) {
  NamesByNumber names;
  for (int number = kFirstNumber; number <= kLastNumber; ++number) {
    if (const auto function = Function::FromWire(number)) names[number] = (*function)->name;
  }
  EXPECT_THAT(names, ContainerEq(NamesIn(*v1::Function_descriptor())));
}

TEST(Tables, FunctionsTakeTheOperandsThatTheContractNames) {
  for (const auto& [number, name] : NamesIn(*v1::Function_descriptor())) {
    const auto& options = v1::Function_descriptor()->FindValueByNumber(number)->options();
    const std::vector<std::string> beside_input =
        absl::StrSplit(options.GetExtension(v1::operands), ' ', absl::SkipEmpty());
    EXPECT_EQ(kFunctions.at(number).operands, 1 + std::ssize(beside_input)) << name;
  }
}

}  // namespace
}  // namespace gpulane
