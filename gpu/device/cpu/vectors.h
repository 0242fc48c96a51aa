// Lets code that is written for one number, and shared with CUDA, run on several at once.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

namespace gpulane {

template <typename T>
struct VectorOf {
  using Type [[gnu::vector_size(32)]] = T;
};

// It has the operators of T, which work on each lane.
template <typename T>
using Vector = VectorOf<T>::Type;

template <typename T>
inline constexpr int kLanes = sizeof(Vector<T>) / sizeof(T);

template <typename T>
Vector<T> LoadVector(const T* first) {
  Vector<T> vector;
  std::memcpy(&vector, first, sizeof vector);
  return vector;
}

template <typename T>
void StoreVector(T* first, Vector<T> vector) {
  std::memcpy(first, &vector, sizeof vector);
}

// Lane i is lane choose(i) of `a` and `b` side by side. `choose` is evaluated by the compiler.
template <typename T, typename Choose>
Vector<T> Shuffle(Vector<T> a, Vector<T> b, Choose) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(a, b, Choose()(kLane)...);
  }(std::make_integer_sequence<int, kLanes<T>>());
}

// Swaps the rows and the columns of kLanes vectors, by swapping ever larger blocks.
template <typename T, int kBlock = 1>
void Transpose(Vector<T>* rows) {
  if constexpr (kBlock < kLanes<T>) {
#pragma GCC unroll 8
    for (int i = 0; i < kLanes<T>; ++i) {
      if ((i & kBlock) != 0) continue;
      const Vector<T> a = rows[i];
      const Vector<T> b = rows[i + kBlock];
      rows[i] =
          Shuffle<T>(a, b, [](int k) { return (k & kBlock) == 0 ? k : k - kBlock + kLanes<T>; });
      rows[i + kBlock] =
          Shuffle<T>(a, b, [](int k) { return (k & kBlock) == 0 ? k + kBlock : k + kLanes<T>; });
    }
    Transpose<T, 2 * kBlock>(rows);
  }
}

template <typename T, int kDistance = kLanes<T> / 2>
T SumOfLanes(Vector<T> vector) {
  if constexpr (kDistance == 0) {
    return vector[0];
  } else {
    return SumOfLanes<T, kDistance / 2>(
        vector + Shuffle<T>(vector, vector, [](int k) { return k ^ kDistance; }));
  }
}

template <typename T, int kDistance = kLanes<T> / 2>
T LeastOfLanes(Vector<T> vector) {
  if constexpr (kDistance == 0) {
    return vector[0];
  } else {
    const Vector<T> other = Shuffle<T>(vector, vector, [](int k) { return k ^ kDistance; });
    return LeastOfLanes<T, kDistance / 2>(other < vector ? other : vector);
  }
}

// Whether a comparison of vectors held for any lane.
template <typename Comparison>
bool AnyLane(Comparison held) {
  const auto words = reinterpret_cast<Vector<uint64_t>>(held);
  return (words[0] | words[1] | words[2] | words[3]) != 0;
}

// output[i] = function(input[i]), in steps that the compiler makes vectors of.
template <typename In, typename Out, typename Function>
void MapRun(const In* input, int64_t count, Out* output, Function function) {
  constexpr int kStep = 32;
  int64_t done = 0;
  for (; done + kStep <= count; done += kStep) {
    Out step[kStep];
    for (int i = 0; i < kStep; ++i) step[i] = function(input[done + i]);
    std::memcpy(output + done, step, sizeof step);
  }
  for (; done < count; ++done) output[done] = function(input[done]);
}

// Without FMA, so that results are the same on every processor.
template <typename Body>
[[gnu::target("avx2,bmi,bmi2,f16c,popcnt"), gnu::flatten]] void WithAvx2(const Body& body) {
  body();
}

// Calls body(), compiled with all that it calls for AVX2 if the processor has that. Only inline
// functions may be given a Vector, because the two kinds of code pass one differently.
template <typename Body>
void Vectorized(const Body& body) {
  __builtin_cpu_supports("x86-64-v3") ? WithAvx2(body) : body();
}

}  // namespace gpulane
