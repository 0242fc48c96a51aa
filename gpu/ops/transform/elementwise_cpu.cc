#include <algorithm>
#include <array>

#include "base/status_macros.h"
#include "gpu/device/cpu/context.h"
#include "gpu/device/cpu/vectors.h"
#include "gpu/ops/transform/cpu/batch.h"
#include "gpu/ops/transform/cpu/narrow_function.h"
#include "gpu/ops/transform/cpu/vector_functions.h"
#include "gpu/ops/transform/interpreter.h"

namespace gpulane {
namespace {

constexpr int kCount = kVectorBatch;

// Up to kCount neighbours.
template <typename Values>
struct Neighbours {
  template <typename Bits>
  void Load(const Bits* operand, const Broadcast& broadcast, Values& values) const {
    // The compiler makes vectors only of arrays that it knows to be apart.
    Bits elements[kCount];
    GatherElements<kCount>(operand, broadcast, first, count, elements);
    for (int i = 0; i < kCount; ++i) values.Set(i, elements[i]);
  }

  template <typename Bits>
  void Store(int, Bits* result, const Values& values) const {
    Bits elements[kCount];
    for (int i = 0; i < kCount; ++i) elements[i] = values.template Get<Bits>(i);
    StoreElements(elements, count, result + first);
  }

  void Keep(int temporary, const Values& values) { temporaries[temporary] = values; }
  void Recall(int temporary, Values& values) const { values = temporaries[temporary]; }

  int64_t first = 0;
  int64_t count = 0;
  std::array<Values, Program::kMaxTemporaries> temporaries = {};
};

// Words or ComplexWords, which leave some functions of floats to ApplyInVectors().
template <typename Base>
struct WithVectorFunctions : Base {
  template <int kOperands>
  void Apply(int function, ElementType type, const Base& second) {
    if constexpr (requires { this->imaginary; }) {
      ElementType part = type;
      part.size /= 2;
      if (type.kind == TypeKind::kComplex && function == Function("abs").number() &&
          TryVectors<2>(Function("hypot").number(), part, this->imaginary))
        return;
    }
    const bool slow = kOperands == 1 || kFunctions[function].weight == Weight::kHeavy;
    if (!slow || type.kind != TypeKind::kFloat || !TryVectors<kOperands>(function, type, second))
      Base::template Apply<kOperands>(function, type, second);
  }

 private:
  template <int kOperands>
  bool TryVectors(int function, ElementType type, const auto& second) {
    bool done = false;
    Base::ByPrecision(type, [&]<typename T>(T) {
      VectorBatch<T> values;
      VectorBatch<T> others;
      for (int i = 0; i < kCount; ++i) values[i] = Base::template Unpack<T>(this->at[i]);
      for (int i = 0; kOperands == 2 && i < kCount; ++i)
        others[i] = Base::template Unpack<T>(second.at[i]);
      done = ApplyInVectors(function, values, others);
      for (int i = 0; done && i < kCount; ++i) this->at[i] = Base::Pack(values[i]);
    });
    return done;
  }
};

template <typename Base>
void InterpretIn(const Program& program, int64_t begin, int64_t end) {
  using Values = WithVectorFunctions<Base>;
  Neighbours<Values> memory;
  Interpreter<Values, Neighbours<Values>> interpreter(program, memory);
  for (memory.first = begin; memory.first < end; memory.first += kCount) {
    memory.count = std::min<int64_t>(kCount, end - memory.first);
    interpreter.Run();
  }
}

template <typename Word>
void Interpret(const Program& program, int64_t begin, int64_t end) {
  if (program.complex) return InterpretIn<ComplexWords<Word, kCount>>(program, begin, end);
  Vectorized([&] { InterpretIn<Words<Word, kCount, Weight::kHeavy>>(program, begin, end); });
}

}  // namespace

absl::StatusOr<Method> Elementwise::Choose(const CpuContext&, Operands operands) const {
  return MethodFor(operands);
}

absl::Status Elementwise::Run(const CpuContext& cpu, const KernelArgs& args) const {
  ASSIGN_OR_RETURN(const Program program, Bind(*this, args, args.results[0].spec.shape));
  if (RunNarrowFunction(cpu, program, nodes.back().type, args.part.rows)) return absl::OkStatus();
  cpu.ForEach(args.part.rows, [&](int64_t begin, int64_t end) {
    (program.wide ? Interpret<uint64_t> : Interpret<uint32_t>)(program, begin, end);
  });
  return absl::OkStatus();
}

}  // namespace gpulane
