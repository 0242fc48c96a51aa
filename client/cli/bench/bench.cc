#include "client/cli/bench/bench.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"
#include "base/reason.h"
#include "base/status_macros.h"
#include "client/cli/bench/bench_report.h"
#include "client/cli/bench/load.h"
#include "client/cli/bench/reference.h"
#include "client/cli/files/connection.h"
#include "client/cli/output/messages.h"
#include "client/cli/output/printing.h"
#include "client/cli/steps/requests.h"

namespace gpulane::cli {
namespace {

constexpr std::array kAlgorithms = {"basic",    "tiled",  "cached",    "texture",
                                    "register", "direct", "separable", "fft"};

absl::StatusOr<Array> RandomArray(Dtype dtype, const Shape& shape) {
  ASSIGN_OR_RETURN(Array array, Array::Allocate(dtype, shape));
  FillRandomly(array);
  return array;
}

// Each caller has a connection of its own, as separate programs would, and its own memory for
// results, which with --in-region is shared, as is its input. Its first call warms those up, and
// does not count.
absl::StatusOr<Caller> NewCaller(const Arguments& arguments, const Client& client, Request request,
                                 const Reply& first) {
  CallOptions options = arguments.call;
  int64_t bytes = 0;
  for (const NamedArray& output : first.outputs) bytes += std::ssize(output.array.bytes()) + 64;
  ASSIGN_OR_RETURN(options.into, arguments.bench.in_region ? client.AllocateShared(v1::DTYPE_UINT8, {bytes}) : Array::Allocate(v1::DTYPE_UINT8, {bytes}));
  if (arguments.bench.in_region) {
    Array& input = request.inputs[0].array;
    ASSIGN_OR_RETURN(const Array shared, client.AllocateShared(input.dtype(), input.shape()));
    std::ranges::copy(input.bytes(), shared.bytes().begin());
    input = shared;
  }
  const auto check = [&first, into = *options.into](const Reply& reply) {
    const auto same = [](const NamedArray& a, const NamedArray& b) {
      return a.array.shape() == b.array.shape() &&
             std::memcmp(a.array.bytes().data(), b.array.bytes().data(), a.array.bytes().size()) ==
                 0;
    };
    const bool right = std::ranges::equal(reply.outputs, first.outputs, same);
    // Or an answer that never came would pass for the one before it.
    std::ranges::fill(into.bytes(), '\xff');
    return right ? absl::OkStatus()
                 : absl::DataLossError("the daemon gave two answers to one request");
  };
  return Caller{[=] { return client.Run(request, options); }, check};
}

absl::StatusOr<Measurement> Measure(const Arguments& arguments, const Connection& connection,
                                    const Request& request) {
  ASSIGN_OR_RETURN(Reply first, connection.client.Run(request, arguments.call));
  const std::optional<absl::Status> checked = CheckByDefinition(request, first.result());
  RETURN_IF_ERROR(checked.value_or(absl::OkStatus()));

  std::vector<Caller> callers(arguments.bench.load.callers);
  std::vector<Client> clients;
  for (int i = 0; i < std::ssize(callers); ++i) {
    // A private daemon's socket has no name any more.
    if (connection.daemon) {
      clients.push_back(connection.client);
    } else if (i < arguments.bench.connections.value_or(i + 1)) {
      ASSIGN_OR_RETURN(const Client own,
                       Client::Connect(connection.address, connection.credentials));
      clients.push_back(own);
    }
    const Client& client = clients[i % clients.size()];
    Caller& caller = callers[i];
    // Refusals are counted, and not hidden in the latency.
    ASSIGN_OR_RETURN(
        caller, NewCaller(arguments, client.RetryingFor(absl::ZeroDuration()), request, first));
    ASSIGN_OR_RETURN(const Reply warm, caller.call());
    RETURN_IF_ERROR(caller.check(warm));
    first.transport = warm.transport;
  }
  ASSIGN_OR_RETURN(const LoadResult load, RunLoad(callers, arguments.bench.load));
  return Measurement{load,
                     {.report = first.report, .transport = first.transport},
                     std::ssize(request.inputs[0].array.bytes()),
                     checked.has_value()};
}

// Leaves out those that the device lacks, or that cannot serve this shape.
absl::StatusOr<std::vector<Measurement>> MeasureEachAlgorithm(const Arguments& arguments,
                                                              const Connection& connection,
                                                              Request request) {
  std::vector<Measurement> rows;
  // A daemon of 0.1 gives no reason code, so a mistake in the step shows only in that none runs it.
  absl::Status mistake;
  for (const char* algorithm : kAlgorithms) {
    request.steps[0].mutable_convolve()->set_algorithm(algorithm);
    const absl::StatusOr<Measurement> row = Measure(arguments, connection, request);
    if (row.ok()) {
      // On a GPU, "direct" stands for one of the others.
      if (std::ranges::count(rows, AlgorithmsOf(*row), AlgorithmsOf) == 0) rows.push_back(*row);
    } else if (!absl::IsInvalidArgument(row.status())) {
      return row.status();
    } else if (ReasonOf(row.status()) != kUnsupportedAlgorithm) {
      mistake.Update(row.status());
    }
  }
  if (!rows.empty()) return rows;
  if (!mistake.ok()) return mistake;
  return absl::FailedPreconditionError(
      "the daemon has none of the algorithms that this program knows");
}

// The fastest kernel first. The input is stored, so that no kernel is cut into pieces or waits.
absl::StatusOr<std::vector<Measurement>> Compare(const Arguments& arguments,
                                                 const Connection& connection, Request request) {
  if (request.steps.size() != 1 || !request.steps[0].has_convolve())
    return InvalidArgument("--compare needs one convolve step");
  CallOptions brief = arguments.call;
  brief.expiry = absl::Minutes(5);
  ASSIGN_OR_RETURN(const v1::StoredArray stored,
                   connection.client.Put(request.inputs[0].array, brief));
  request.inputs[0].handle = stored.handle();

  absl::StatusOr<std::vector<Measurement>> rows =
      MeasureEachAlgorithm(arguments, connection, request);
  const absl::Status deleted = connection.client.Delete(stored.handle());
  RETURN_IF_ERROR(rows.status());
  RETURN_IF_ERROR(deleted);
  std::ranges::sort(*rows, {}, [](const Measurement& m) { return m.load.timing.kernel_ms(); });
  return rows;
}

}  // namespace

absl::StatusOr<Request> RequestForBench(const Arguments& arguments, LayoutFinder& layouts) {
  const BenchArguments& bench = arguments.bench;
  const Dtype dtype = arguments.dtype.value_or(v1::DTYPE_FLOAT32);
  const Shape shape =
      bench.shape.empty() ? Shape{std::max<int64_t>(1, bench.bytes / SizeOf(dtype))} : bench.shape;
  ASSIGN_OR_RETURN(const Array input, RandomArray(dtype, shape));
  if (!arguments.steps.empty())
    return ComposeRequest(arguments, arguments.steps, Dataset{input}, Format::kNpy, layouts);
  // A bare "convolve" has a random mask.
  ASSIGN_OR_RETURN(const Array mask, RandomArray(v1::DTYPE_FLOAT32, bench.taps));
  Request request{.inputs = {{"input", input}, {"mask", mask.AsWeak()}}, .steps = {v1::Step()}};
  request.steps[0].mutable_convolve()->mutable_mask()->set_ref("mask");
  return request;
}

absl::Status Bench(const Arguments& arguments) {
  if (const Transport transport = arguments.call.transport;
      arguments.bench.in_region && transport != Transport::kAuto &&
      transport != Transport::kShared && transport != Transport::kLocal)
    return InvalidArgument("--in-region goes only with the transports auto and shared, or local");
  LazyConnection lazy(arguments);
  LayoutFinder layouts(lazy);
  ASSIGN_OR_RETURN(const Request request, RequestForBench(arguments, layouts));
  ASSIGN_OR_RETURN(const Connection* connection, lazy.Get());
  if (!arguments.bench.compare) {
    ASSIGN_OR_RETURN(const Measurement row, Measure(arguments, *connection, request));
    return Print(arguments.json ? AsJson(row) + "\n" : AsTable({&row, 1}));
  }
  ASSIGN_OR_RETURN(const std::vector<Measurement> rows, Compare(arguments, *connection, request));
  const auto append = [](std::string* list, const Measurement& row) { *list += AsJson(row); };
  return Print(arguments.json
                   ? absl::StrCat(R"({"ranking":[)", absl::StrJoin(rows, ",", append), "]}\n")
                   : AsTable(rows));
}

}  // namespace gpulane::cli
