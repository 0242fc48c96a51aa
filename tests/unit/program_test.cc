#include "gpu/ops/transform/program.h"

#include <cstdlib>
#include <span>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"

namespace gpulane {
namespace {

using ::testing::ElementsAre;
using Argument = Elementwise::Argument;
using Node = Elementwise::Node;

Argument Input(int index) { return {Argument::Kind::kOperand, index}; }
Argument Earlier(int node) { return {Argument::Kind::kNode, node}; }
Argument Bits(uint64_t bits) { return {Argument::Kind::kImmediate, 0, bits}; }

Node Call(Function function, absl::InlinedVector<Argument, 3> arguments) {
  return {function, DType::kFloat32, DType::kFloat32, std::move(arguments), /*stored=*/false};
}

Node Stored(Node node) {
  node.stored = true;
  return node;
}

// The last node is always stored.
Elementwise Pass(std::vector<Node> nodes) {
  nodes.back().stored = true;
  return {std::move(nodes)};
}

Program Compiled(std::vector<Node> nodes) {
  const std::optional<Program> program = Compile(Pass(std::move(nodes)));
  CHECK(program.has_value());
  return *program;
}

std::string ArgumentOf(const Instruction& instruction) {
  using enum Instruction::Source;
  switch (instruction.source) {
    case kAccumulator: return "accumulator";
    case kOperand: return absl::StrCat("input", int{instruction.index});
    case kTemporary: return absl::StrCat("temporary", int{instruction.index});
    case kImmediate: return absl::StrCat("#", instruction.immediate);
    case kTotal: return absl::StrCat("total", int{instruction.index});
  }
  std::abort();
}

std::string Disassemble(const Instruction& instruction) {
  using enum Instruction::Action;
  const std::string argument = ArgumentOf(instruction) + (instruction.swapped ? " swapped" : "");
  switch (instruction.action) {
    case kMove: return "move " + argument;
    case kCast: return "cast " + argument;
    case kUnary:
    case kBinary: return absl::StrCat(kFunctions[instruction.function].name, " ", argument);
    case kTest: return "test " + argument;
    case kSelect: return "select " + argument;
    case kKeep: return absl::StrCat("keep temporary", int{instruction.index});
    case kStore: return absl::StrCat("store result", int{instruction.index});
    case kReduce: return absl::StrCat("reduce ", int{instruction.index});
  }
  std::abort();
}

std::vector<std::string> Listing(std::vector<Node> nodes) {
  const Program program = Compiled(std::move(nodes));
  std::vector<std::string> lines;
  lines.reserve(program.size);
  for (const Instruction& instruction : std::span(program.instructions).first(program.size))
    lines.push_back(Disassemble(instruction));
  return lines;
}

TEST(Program, AChainStaysInTheAccumulator) {
  EXPECT_THAT(
      Listing({Call("add", {Input(0), Input(1)}), Call("sqrt", {Earlier(0)}),
               Call("multiply", {Earlier(1), Bits(7)})}),
      ElementsAre("move input0", "add input1", "sqrt accumulator", "multiply #7", "store result0"));
}

TEST(Program, TheAccumulatorCanBeTheSecondArgument) {
  EXPECT_THAT(Listing({Call("sqrt", {Input(0)}), Call("subtract", {Input(1), Earlier(0)})}),
              ElementsAre("sqrt input0", "subtract input1 swapped", "store result0"));
}

TEST(Program, ResultsAreStoredInTheOrderOfTheirNodes) {
  EXPECT_THAT(Listing({Stored(Call("sqrt", {Input(0)})), Call("exp", {Earlier(0)}),
                       Call("cast", {Earlier(1)})}),
              ElementsAre("sqrt input0", "store result0", "exp accumulator", "cast accumulator",
                          "store result1"));
}

TEST(Program, ATemporaryHoldsAValueUntilItsLastReaderAndIsThenReused) {
  EXPECT_THAT(Listing({Call("sqrt", {Input(0)}), Call("exp", {Input(1)}),
                       Call("add", {Earlier(1), Earlier(0)}), Call("log", {Input(2)}),
                       Call("divide", {Earlier(3), Earlier(2)})}),
              ElementsAre("sqrt input0", "keep temporary0", "exp input1", "add temporary0",
                          "keep temporary0", "log input2", "divide temporary0", "store result0"));
}

TEST(Program, TotalsLeaveTheElementsInTheirAccumulator) {
  Node sum = Call("cast", {Earlier(0)});
  Node root = Call("sqrt", {Earlier(1)});
  sum.total = root.total = true;
  sum.reduction = 0;
  EXPECT_THAT(
      Listing({Call("exp", {Input(0)}), sum, root, Call("divide", {Earlier(0), Earlier(2)})}),
      ElementsAre("exp input0", "reduce 0", "sqrt accumulator", "keep temporary0", "divide total0",
                  "store result0"));
}

TEST(Program, WhereTestsItsConditionAndThenSelects) {
  EXPECT_THAT(Listing({Call("sqrt", {Input(0)}), Call("where", {Input(1), Input(2), Earlier(0)})}),
              ElementsAre("sqrt input0", "test input1", "select input2 swapped", "store result0"));
}

TEST(Program, ClipKeepsAnUpperBoundThatWasJustComputed) {
  EXPECT_THAT(Listing({Call("sqrt", {Input(1)}), Call("clip", {Input(0), Bits(0), Earlier(0)})}),
              ElementsAre("sqrt input1", "keep temporary0", "move input0", "maximum #0",
                          "minimum temporary0", "store result0"));
}

TEST(Program, IsWideIfItReadsOrWritesSixtyFourBits) {
  const auto is_wide = [](DType from, DType to) {
    return Compiled({{"cast", from, to, {Input(0)}}, Call("sqrt", {Input(1)})}).wide;
  };
  EXPECT_FALSE(is_wide(DType::kInt32, DType::kFloat32));
  EXPECT_TRUE(is_wide(DType::kInt64, DType::kFloat32));
  EXPECT_TRUE(is_wide(DType::kInt32, DType::kFloat64));
}

TEST(Program, EveryFunctionCompilesAndGivesALightProgramItsWeight) {
  for (int number = 0; number < kFunctionNumbers; ++number) {
    const std::optional<Function> function = Function::FromWire(number);
    if (!function) continue;
    const FunctionInfo& info = kFunctions[number];
    const Node node = Call(*function, absl::InlinedVector<Argument, 3>(info.operands, Input(0)));
    EXPECT_EQ(Compiled({node, Call("negate", {Earlier(0)})}).weight, info.weight) << info.name;
  }
}

TEST(Program, HasALimitOnInstructions) {
  // One more stores the result.
  std::vector<Node> nodes(Program::kMaxInstructions - 1, Call("sqrt", {Input(0)}));
  EXPECT_TRUE(Pass(nodes).Fits());
  nodes.push_back(nodes.back());
  EXPECT_FALSE(Pass(nodes).Fits());
}

TEST(Program, HasALimitOnOperands) {
  EXPECT_TRUE(Pass({Call("sqrt", {Input(Program::kMaxArrays - 1)})}).Fits());
  EXPECT_FALSE(Pass({Call("sqrt", {Input(Program::kMaxArrays)})}).Fits());
}

TEST(Program, HasALimitOnResults) {
  std::vector<Node> nodes(Program::kMaxArrays, Stored(Call("sqrt", {Input(0)})));
  EXPECT_TRUE(Pass(nodes).Fits());
  nodes.push_back(nodes.back());
  EXPECT_FALSE(Pass(nodes).Fits());
}

TEST(Program, HasALimitOnTemporaries) {
  // All terms but the last wait in temporaries.
  const auto sum_of = [](int terms) {
    std::vector<Node> nodes(terms, Call("sqrt", {Input(0)}));
    for (int term = 0; term < terms - 1; ++term)
      nodes.push_back(Call("add", {Earlier(terms - 1 + term), Earlier(term)}));
    return nodes;
  };
  EXPECT_EQ(Compiled(sum_of(Program::kMaxTemporaries + 1)).temporaries, Program::kMaxTemporaries);
  EXPECT_FALSE(Pass(sum_of(Program::kMaxTemporaries + 2)).Fits());
}

}  // namespace
}  // namespace gpulane
