// The least that a local call can take: 4 KiB go over a Unix socket to another process, which adds
// 1 to them on the GPU, in mapped memory and between two events, and sends them back. It prints the
// median milliseconds of that.
#include <cuda_runtime.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>
#include <vector>

namespace gpulane {
namespace {

constexpr int kCount = 1024;
constexpr ssize_t kBytes = kCount * sizeof(float);
constexpr int kCalls = 20000;

__global__ void Increment(float* x) { x[threadIdx.x] += 1; }

bool Serve(int socket) {
  float* x = nullptr;
  cudaStream_t stream = nullptr;
  cudaEvent_t begin = nullptr;
  cudaEvent_t end = nullptr;
  if (cudaMallocHost(&x, kBytes) != cudaSuccess) return false;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaEventCreate(&begin);
  cudaEventCreate(&end);
  while (recv(socket, x, kBytes, MSG_WAITALL) == kBytes) {
    cudaEventRecord(begin, stream);
    Increment<<<1, kCount, 0, stream>>>(x);
    cudaEventRecord(end, stream);
    if (cudaStreamSynchronize(stream) != cudaSuccess || write(socket, x, kBytes) != kBytes)
      return false;
  }
  return true;
}

bool Call(int socket) {
  std::array<float, kCount> x = {};
  std::vector<std::chrono::duration<double, std::milli>> times(kCalls);
  for (auto& time : times) {
    const auto start = std::chrono::steady_clock::now();
    if (write(socket, x.data(), kBytes) != kBytes ||
        recv(socket, x.data(), kBytes, MSG_WAITALL) != kBytes)
      return false;
    time = std::chrono::steady_clock::now() - start;
  }
  std::ranges::nth_element(times, times.begin() + kCalls / 2);
  std::cout << times[kCalls / 2].count() << '\n';
  return std::ranges::count(x, kCalls) == kCount;
}

}  // namespace
}  // namespace gpulane

int main() {
  std::array<int, 2> sockets;
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()) != 0) return 1;
  const bool serves = fork() == 0;
  close(sockets[serves ? 0 : 1]);
  if (serves) return gpulane::Serve(sockets[1]) ? 0 : 1;
  const bool right = gpulane::Call(sockets[0]);
  close(sockets[0]);
  wait(nullptr);
  return right ? 0 : 1;
}
