// The interpreter calls a heavy function for one element at a time, and gives an element of any
// size a whole word. These kernels do neither, and so stay at the memory's speed. They also serve
// the light functions of one operand, on which the interpreter loses a tenth or more.
#include "gpu/ops/transform/lone_function.cuh"

#include <cstring>

#include "gpu/device/cuda/map.cuh"
#include "gpu/ops/transform/complex_words.h"

namespace gpulane {
namespace {

constexpr int kBlock = 128;

// An array, or with none a number.
struct Side {
  const void* elements = nullptr;
  Complex<uint64_t> number = {};
  // Only complex numbers may be broadcast. A packet has too many of the others to find each.
  Broadcast broadcast;
};

template <typename T>
__device__ T NumberOf(const Side& side) {
  using Bits = Unsigned<sizeof(RealOf<T>)>;
  if constexpr (kIsComplex<T>) {
    return std::bit_cast<T>(static_cast<Complex<Bits>>(side.number));
  } else {
    return std::bit_cast<T>(static_cast<Bits>(side.number.real));
  }
}

// Narrow integers compute in 32 bits, as in the interpreter.
template <int kNumber, typename T>
__device__ auto Evaluate(T x, T a) {
  using Row = FunctionRow<kNumber>;
  if constexpr (kIsComplex<T>) {
    return ComplexRow<kNumber>::Of(x, a);
  } else if constexpr (kIsInexact<T> || sizeof(T) >= 4) {
    return Row::Of(x, a);
  } else {
    using Wide = std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>;
    return Row::Of(Convert<Wide>(x), Convert<Wide>(a));
  }
}

template <int kNumber, typename T>
using Result =
    std::conditional_t<FunctionRow<kNumber>::kInfo.rule.compares, Bool,
                       std::conditional_t<kIsComplex<T>, decltype(Evaluate<kNumber>(T(), T())), T>>;

template <typename T>
constexpr int kWidth = 16 / sizeof(T);
// Of a thread. Narrow elements are already many in one, and complex arithmetic is long.
template <typename T>
constexpr int kPackets = sizeof(T) < 4 || kIsComplex<T> ? 1 : 2;

template <typename T, bool kMayBroadcast>
__device__ Packet<T, kWidth<T>> Load(const Side& side, int64_t first, Range range, bool inside) {
  const auto* elements = static_cast<const T*>(side.elements);
  const bool dense = !kMayBroadcast || side.broadcast.dense();
  if (inside && elements != nullptr && dense) return LoadPacket<kWidth<T>>(elements + first);
  Packet<T, kWidth<T>> packet;
#pragma unroll
  for (int i = 0; i < kWidth<T>; ++i) {
    const bool read = elements != nullptr && first + i < range.end;
    packet.elements[i] = read ? elements[dense ? first + i : side.broadcast.From(first + i).offset]
                              : NumberOf<T>(side);
  }
  return packet;
}

template <int kNumber, typename T>
__global__ void __launch_bounds__(kBlock)
    Apply(const __grid_constant__ Side x, const __grid_constant__ Side a, void* output,
          Range range) {
  using Out = Result<kNumber, T>;
  constexpr bool kBinary = FunctionRow<kNumber>::kInfo.operands == 2;
  constexpr bool kMayBroadcast = kBinary && kIsComplex<T>;
  constexpr int kApart = kBlock * kWidth<T>;
  const int64_t tile =
      range.begin / kWidth<T> * kWidth<T> + int64_t{blockIdx.x} * kPackets<T> * kApart;
  const bool inside = tile >= range.begin && tile + kPackets<T> * kApart <= range.end;
  const int64_t own = tile + threadIdx.x * kWidth<T>;

  Packet<T, kWidth<T>> firsts[kPackets<T>];
  Packet<T, kWidth<T>> seconds[kPackets<T>];
#pragma unroll
  for (int k = 0; k < kPackets<T>; ++k) {
    firsts[k] = Load<T, kMayBroadcast>(x, own + k * kApart, range, inside);
    seconds[k] = kBinary ? Load<T, kMayBroadcast>(a, own + k * kApart, range, inside) : firsts[k];
  }
#pragma unroll
  for (int k = 0; k < kPackets<T>; ++k) {
    Packet<Out, kWidth<T>> out;
#pragma unroll
    for (int i = 0; i < kWidth<T>; ++i)
      out.elements[i] =
          Convert<Out>(Evaluate<kNumber>(firsts[k].elements[i], seconds[k].elements[i]));
    const int64_t first = own + k * kApart;
    Out* const to = static_cast<Out*>(output) + first;
    if (inside) {
      StorePacket(to, out);
      continue;
    }
#pragma unroll
    for (int i = 0; i < kWidth<T>; ++i) {
      if (first + i >= range.begin && first + i < range.end) to[i] = out.elements[i];
    }
  }
}

// One side of a choice, as the bytes of an array or of a number that is repeated.
struct Choice {
  Choice(const Side& side, DType dtype) : bytes(static_cast<const uint8_t*>(side.elements)) {
    const int part = SizeOf(RealFor(dtype));
    for (int at = 0; at < 16; at += part) {
      const bool imaginary = IsComplex(dtype) && at / part % 2 == 1;
      std::memcpy(&repeated.elements[at], imaginary ? &side.number.imaginary : &side.number.real,
                  part);
    }
  }

  __device__ Packet<uint32_t, 4> WordsAt(int64_t first) const {
    return std::bit_cast<Packet<uint32_t, 4>>(
        *reinterpret_cast<const uint4*>(bytes != nullptr ? bytes + first : repeated.elements));
  }
  __device__ uint8_t ByteAt(int64_t at) const {
    return bytes != nullptr ? bytes[at] : repeated.elements[at % 16];
  }

  const uint8_t* bytes;
  Packet<uint8_t, 16> repeated;
};

// A thread has 16 bytes of the result, and chooses them by masks. `range` counts bytes.
template <int kSize>
__global__ void __launch_bounds__(kBlock)
    Select(const uint8_t* conditions, const __grid_constant__ Choice x,
           const __grid_constant__ Choice a, bool bools, uint8_t* output, Range range) {
  const int64_t first = (range.begin / 16 + ThreadIndex()) * 16;
  if (first < range.begin || first + 16 > range.end) {
#pragma unroll 1
    for (int64_t at = max(first, range.begin); at < min(first + 16, range.end); ++at) {
      const uint8_t byte = (conditions[at / kSize] != 0 ? x : a).ByteAt(at);
      output[at] = bools ? byte != 0 : byte;
    }
    return;
  }
  using Tests = Unsigned<std::min(16 / kSize, 4)>;
  const auto tests = LoadPacket<16 / kSize / sizeof(Tests)>(
      reinterpret_cast<const Tests*>(conditions + first / kSize));
  Packet<uint32_t, 4> chosen = x.WordsAt(first);
  const Packet<uint32_t, 4> others = a.WordsAt(first);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int element = 4 * i / kSize;
    const unsigned spread = kSize == 1 ? 0x3210 : element % 4 * 0x1111 + (kSize == 2 ? 0x1100 : 0);
    const uint32_t mask = __byte_perm(__vcmpne4(tests.elements[element / 4], 0), 0, spread);
    const uint32_t word = (chosen.elements[i] & mask) | (others.elements[i] & ~mask);
    chosen.elements[i] = kSize == 1 && bools ? __vsetne4(word, 0) : word;
  }
  StorePacket(reinterpret_cast<uint32_t*>(output + first), chosen);
}

template <int kNumber, typename T>
constexpr bool HasKernel() {
  constexpr FunctionInfo kInfo = FunctionRow<kNumber>::kInfo;
  if (kInfo.operands == 0 || kInfo.compiled) return false;
  if (kIsComplex<T>) return HasComplexRow<kNumber>;
  if (std::is_same_v<T, Bool> && kInfo.rule.bools != TypeRule::Bools::kAsIntegers) return false;
  if (kInfo.rule.logical && !std::is_same_v<T, Bool>) return false;
  return kInfo.rule.ComputesIn<T>() &&
         (kInfo.weight == Weight::kHeavy || sizeof(T) < 4 || kInfo.operands == 1);
}

using Kernel = void (*)(Side, Side, void*, Range);

template <int kNumber, typename T>
constexpr Kernel KernelFor() {
  constexpr bool kAsBits = FunctionRow<kNumber>::kInfo.rule.integers == TypeRule::Integers::kAsBits;
  if constexpr (!HasKernel<kNumber, T>()) {
    return nullptr;
  } else if constexpr (std::is_integral_v<T> && kAsBits) {
    return Apply<kNumber, std::make_unsigned_t<T>>;
  } else {
    return Apply<kNumber, T>;
  }
}

template <typename T, int... kNumber>
Kernel Find(int function, std::integer_sequence<int, kNumber...>) {
  static const Kernel kernels[] = {KernelFor<kNumber, T>()...};
  return kernels[function];
}

std::optional<Side> SideOf(const Program& program, const Instruction& instruction,
                           bool may_broadcast = false) {
  if (instruction.source == Instruction::Source::kImmediate)
    return Side{.number = instruction.parts()};
  if (instruction.source != Instruction::Source::kOperand) return std::nullopt;
  const Broadcast& broadcast = program.broadcasts[instruction.index];
  if (!broadcast.dense() && !may_broadcast) return std::nullopt;
  return Side{.elements = program.operands[instruction.index], .broadcast = broadcast};
}

template <typename To>
struct Converter {
  template <typename From>
  __device__ To operator()(From element) const {
    return Convert<To>(element);
  }
};

// For a cast to one of the types that kernels compute in, or to a half.
std::optional<absl::Status> LaunchCast(const CudaContext& cuda, const Program& program,
                                       const Elementwise::Node& cast, Range range) {
  const std::optional<Side> input = SideOf(program, program.instructions[0]);
  if (program.complex || !input || input->elements == nullptr) return std::nullopt;
  return Dispatch<kOrderedTypes>(cast.type, [&]<typename From>() {
    return Dispatch<kOrderedTypes>(cast.result, [&]<typename To>() -> std::optional<absl::Status> {
      if constexpr (!std::is_same_v<From, To> && (kIsInexact<To> || std::is_same_v<To, int64_t>)) {
        return Map(cuda, static_cast<const From*>(input->elements),
                   static_cast<To*>(program.results[0]), range, Converter<To>());
      }
      return std::nullopt;
    });
  });
}

// For the program of "where".
std::optional<absl::Status> LaunchSelect(const CudaContext& cuda, const Program& program,
                                         DType dtype, Range range) {
  const std::optional<Side> conditions = SideOf(program, program.instructions[0]);
  const std::optional<Side> x = SideOf(program, program.instructions[1]);
  const std::optional<Side> a = SideOf(program, program.instructions[2]);
  if (!conditions || conditions->elements == nullptr || !x || !a) return std::nullopt;
  return DispatchBits(dtype, [&]<typename Bits>() {
    constexpr int kSize = sizeof(Bits);
    const Range bytes{range.begin * kSize, range.end * kSize};
    return Launch(cuda, GridFor(CeilDiv(bytes.end, 16) - bytes.begin / 16, kBlock), Select<kSize>,
                  static_cast<const uint8_t*>(conditions->elements), Choice(*x, dtype),
                  Choice(*a, dtype), dtype == DType::kBool,
                  static_cast<uint8_t*>(program.results[0]), bytes);
  });
}

}  // namespace

std::optional<absl::Status> LaunchLoneFunction(const CudaContext& cuda, const Program& program,
                                               const Elementwise::Node& node, Range range) {
  const DType dtype = node.type;
  using Action = Instruction::Action;
  const Instruction& first = program.instructions[0];
  if (program.size == 2 && first.action == Action::kCast)
    return LaunchCast(cuda, program, node, range);
  if (program.size == 4 && first.action == Action::kTest)
    return LaunchSelect(cuda, program, dtype, range);
  // The last one stores the result.
  const Instruction& last = program.instructions[program.size - 2];
  const bool lone = program.size == 2 ? first.action == Action::kUnary
                                      : program.size == 3 && first.action == Action::kMove &&
                                            last.action == Action::kBinary && !last.swapped;
  const bool may_broadcast = last.action == Action::kBinary && IsComplex(dtype);
  const std::optional<Side> x = SideOf(program, first, may_broadcast);
  const std::optional<Side> a = SideOf(program, last, may_broadcast);
  if (!lone || !x || !a) return std::nullopt;
  return Dispatch<kAnyType>(dtype, [&]<typename T>() -> std::optional<absl::Status> {
    const Kernel kernel =
        Find<T>(last.function, std::make_integer_sequence<int, kFunctionNumbers>());
    if (kernel == nullptr) return std::nullopt;
    const int64_t count = range.size() + range.begin % kWidth<T>;
    const Grid grid{CeilDiv(count, kBlock * kWidth<T> * kPackets<T>), dim3(kBlock)};
    return Launch(cuda, grid, kernel, *x, *a, program.results[0], range);
  });
}

}  // namespace gpulane
