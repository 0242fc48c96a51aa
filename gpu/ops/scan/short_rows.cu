// A block scans whole rows as one run in shared memory, and starts again wherever a row does.
#include "gpu/ops/scan/short_rows.cuh"

#include <cub/block/block_scan.cuh>

#include "gpu/device/cuda/shared_memory.cuh"
#include "gpu/ops/scan/scanner.h"

namespace gpulane {
namespace short_rows {

constexpr int kThreads = 256;

// Of a thread. They are odd, so that neighbouring threads read separate banks.
constexpr int ItemsFor(int cell_bytes) { return cell_bytes > 8 ? 7 : 15; }

template <typename Monoid>
struct Restarting {
  struct State {
    Monoid::State total;
    // A row begins among its elements, and `total` is of those from there on.
    int restarted;
  };

  __device__ State operator()(State a, State b) const {
    return b.restarted != 0 ? b : State{monoid.Combine(a.total, b.total), a.restarted};
  }

  Monoid monoid;
};

template <typename Scanner>
__global__ void __launch_bounds__(kThreads)
    ScanRows(Scanner scanner, int length, int tile, int64_t all) {
  using Combine = Restarting<typename Scanner::Monoid>;
  using BlockScan = cub::BlockScan<typename Combine::State, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename BlockScan::TempStorage storage;
  union Cell {
    Scanner::Input in;
    Scanner::Output out;
  };
  constexpr int kItems = ItemsFor(sizeof(Cell));
  Cell* const cells = SharedMemory<Cell>();

  const int64_t first = int64_t{blockIdx.x} * tile;
  const int count = min(int64_t{tile}, all - first);
#pragma unroll 8
  for (int i = threadIdx.x; i < count; i += kThreads)
    Fetch(&cells[i].in, scanner.input + first + i);
  AwaitTile();

  const auto monoid = scanner.monoid;
  typename Combine::State state{monoid.Identity(), 0};
  const int begin = threadIdx.x * kItems;
  const int end = min(begin + kItems, count);
  const auto for_own = [&](auto visit) {
#pragma unroll 5
    for (int i = begin, position = begin % length; i < end; ++i) {
      if (position == 0) state = {monoid.Identity(), 1};
      visit(cells[i]);
      if (++position == length) position = 0;
    }
  };
  for_own([&](Cell& cell) { state.total = monoid.Combine(state.total, scanner.Lift(cell.in)); });
  BlockScan(storage).ExclusiveScan(state, state, {monoid.Identity(), 0}, Combine{monoid});
  for_own([&](Cell& cell) { cell.out = scanner.Advance(state.total, cell.in); });
  __syncthreads();

#pragma unroll 8
  for (int i = threadIdx.x; i < count; i += kThreads) scanner.output[first + i] = cells[i].out;
}

}  // namespace short_rows

absl::Status ScanShortRows(const CudaContext& cuda, const Scan& op, const KernelArgs& args) {
  using short_rows::kThreads;
  const View& input = args.operands[0];
  const auto length = static_cast<int>(LayoutAround(input.spec, op.axis).length);
  const int cell_bytes = SizeOf(args.results[0].spec.dtype);
  const int tile = kThreads * short_rows::ItemsFor(cell_bytes) / length * length;
  const Grid grid{CeilDiv(input.spec.count(), tile), dim3(kThreads), tile * cell_bytes};
  return DispatchScanner(op, input.spec.dtype, input.data, args.results[0].data,
                         [&]<typename Scanner>(const Scanner& scanner) {
                           return Launch(cuda, grid, short_rows::ScanRows<Scanner>, scanner, length,
                                         tile, input.spec.count());
                         });
}

}  // namespace gpulane
