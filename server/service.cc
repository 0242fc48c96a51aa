#include "server/service.h"

#include "base/version.h"
#include "server/codec/array_codec.h"
#include "server/codec/report_codec.h"
#include "server/flow_call.h"
#include "server/storage_calls.h"
#include "server/stream_call.h"
#include "server/unary_call.h"

namespace gpulane::server {
namespace {

using Reactor = grpc::ServerUnaryReactor;

// A Run with the input and options of an everyday request, and one step to fill in.
template <typename Request>
v1::RunRequest OneStep(const Request& request) {
  v1::RunRequest run;
  *run.add_inputs()->mutable_array() = request.input();
  *run.mutable_options() = request.options();
  run.add_steps();
  return run;
}

template <typename Response>
auto OneResult(Response& response) {
  return [&response](v1::RunResponse& run) {
    response.mutable_result()->Swap(run.mutable_outputs(0)->mutable_array());
    response.mutable_report()->Swap(run.mutable_report());
  };
}

Reactor* ServeIncrement(std::unique_ptr<Call> call, const v1::IncrementRequest& request,
                        v1::IncrementResponse& response) {
  v1::RunRequest run = OneStep(request);
  *run.mutable_steps(0)->mutable_increment() = request.increment();
  return StartUnaryCall(std::move(call), run, OneResult(response));
}

Reactor* ServeConvolve(std::unique_ptr<Call> call, const v1::ConvolveRequest& request,
                       v1::ConvolveResponse& response) {
  v1::RunRequest run = OneStep(request);
  *run.mutable_steps(0)->mutable_convolve() = request.convolve();
  return StartUnaryCall(std::move(call), run, OneResult(response));
}

Reactor* ServeSort(std::unique_ptr<Call> call, const v1::SortRequest& request,
                   v1::SortResponse& response) {
  v1::RunRequest run = OneStep(request);
  *run.mutable_steps(0)->mutable_sort() = request.sort();
  return StartUnaryCall(std::move(call), run, [&response](v1::RunResponse& reply) {
    for (v1::NamedArray& output : *reply.mutable_outputs()) {
      v1::Array* field = output.name() == "sorted"    ? response.mutable_sorted()
                         : output.name() == "indices" ? response.mutable_indices()
                                                      : response.mutable_payload();
      field->Swap(output.mutable_array());
    }
    response.mutable_report()->Swap(reply.mutable_report());
  });
}

Reactor* ServeReduce(std::unique_ptr<Call> call, const v1::ReduceRequest& request,
                     v1::ReduceResponse& response) {
  v1::RunRequest run = OneStep(request);
  *run.mutable_steps(0)->mutable_reduce() = request.reduce();
  return StartUnaryCall(std::move(call), run, OneResult(response));
}

Reactor* ServeRun(std::unique_ptr<Call> call, const v1::RunRequest& request,
                  v1::RunResponse& response) {
  return StartUnaryCall(std::move(call), request,
                        [&response](v1::RunResponse& reply) { response.Swap(&reply); });
}

Reactor* ServeListArrays(std::unique_ptr<Call> call, const v1::ListArraysRequest& request,
                         v1::ListArraysResponse& response) {
  const Holdings& holdings = call->holdings();
  if (!request.handle().empty()) {
    const absl::StatusOr<ArrayStore::Entry> entry = holdings.Find(request.handle());
    if (entry.ok()) *response.add_arrays() = EncodeStored(*entry);
    return call->Answer(entry.status());
  }
  // Such callers are all one owner, so only the secrecy of handles keeps them apart.
  if (holdings.owner.empty() && !call->comes_from_this_host()) {
    return call->Answer(
        absl::PermissionDeniedError("a caller on another host needs credentials to list arrays"));
  }
  for (const ArrayStore::Entry& entry : holdings.arrays->List(holdings.owner))
    *response.add_arrays() = EncodeStored(entry);
  return call->Answer(absl::OkStatus());
}

Reactor* ServeDeleteArray(std::unique_ptr<Call> call, const v1::DeleteArrayRequest& request,
                          v1::DeleteArrayResponse&) {
  return call->Answer(call->host().arrays->Delete(call->holdings().owner, request.handle()));
}

Reactor* ServeOpenRegion(std::unique_ptr<Call> call, const v1::OpenRegionRequest& request,
                         v1::OpenRegionResponse& response) {
  RegionServer& regions = *call->host().regions;
  const absl::StatusOr<RegionServer::Offer> offer =
      regions.Open(call->holdings().owner, request.bytes());
  if (offer.ok()) {
    response.set_region(offer->region);
    response.set_socket(regions.socket());
    response.set_ticket(offer->ticket);
  }
  return call->Answer(offer.status());
}

v1::Limits EncodeLimits(const DaemonOptions& daemon, const RuntimeOptions& runtime) {
  const auto seconds = [](Clock::duration time) {
    return std::chrono::duration<double>(time).count();
  };
  v1::Limits limits;
  limits.set_max_message_bytes(daemon.max_message_bytes);
  limits.set_max_reply_bytes(daemon.reply_bytes);
  limits.set_max_queued_jobs(runtime.queue.jobs);
  limits.set_max_queued_bytes(runtime.queue.bytes);
  limits.set_max_region_bytes(daemon.regions.bytes);
  limits.set_max_array_bytes(runtime.job.array_bytes);
  limits.set_max_rank(runtime.job.rank);
  limits.set_max_steps(daemon.max_steps);
  limits.set_max_work(runtime.job.work);
  limits.set_max_calls(daemon.max_calls);
  limits.set_max_streams(daemon.max_streams);
  limits.set_caller_share_percent(runtime.queue.caller_share);
  limits.set_stall_timeout_seconds(seconds(daemon.stall_timeout));
  limits.set_min_bytes_per_second(daemon.min_bytes_per_second);
  limits.set_flow_idle_timeout_seconds(seconds(daemon.flow_idle_timeout));
  return limits;
}

Reactor* ServeListDevices(std::unique_ptr<Call> call, const v1::ListDevicesRequest&,
                          v1::ListDevicesResponse& response) {
  const Host& host = call->host();
  const Runtime& runtime = host.runtime;
  for (int device = 0; device < runtime.device_count(); ++device) {
    *response.add_devices() = EncodeDeviceStatus(runtime.info(device), runtime.usage(device));
  }
  response.set_server_version(kVersion);
  *response.mutable_limits() = EncodeLimits(host.options, runtime.options());
  response.set_region_bytes(host.regions->bytes_in_use());
  return call->Answer(absl::OkStatus());
}

// gRPC has no further use for a request that it has handed over, and emptying it lets the memory go
// as it is staged.
grpc::ByteBuffer& Consumable(const grpc::ByteBuffer& request) {
  return const_cast<grpc::ByteBuffer&>(request);
}

}  // namespace

template <typename Handler, typename Serve>
void Service::Add(const Rpc& rpc, Serve serve) {
  const int index =
      v1::RunRequest::descriptor()->file()->service(0)->FindMethodByName(rpc.name)->index();
  MarkMethodRawCallback(
      index, new Handler([this, rpc, serve](grpc::CallbackServerContext* context, auto*... rest) {
        return serve(std::make_unique<Call>(host_, *context, rpc), *rest...);
      }));
}

template <typename Request, typename Response>
void Service::AddUnary(std::string_view name, Rpc::Kind kind, Unary<Request, Response> serve) {
  Add<grpc::internal::CallbackUnaryHandler<grpc::ByteBuffer, Response>>(
      {name, kind, /*streams=*/false},
      [serve](std::unique_ptr<Call> call, const grpc::ByteBuffer& bytes, Response& response) {
        Request request;
        absl::Status status = call->refusal();
        if (status.ok()) status = call->Parse(Consumable(bytes), request);
        return status.ok() ? serve(std::move(call), request, response) : call->Answer(status);
      });
}

Service::Service(const Host& host) : host_(host) {
  using enum Rpc::Kind;
  using Bytes = grpc::ByteBuffer;
  using BothWays = grpc::internal::CallbackBidiHandler<Bytes, v1::RunStreamResponse>;
  AddUnary("Increment", kWork, ServeIncrement);
  AddUnary("Convolve", kWork, ServeConvolve);
  AddUnary("Sort", kWork, ServeSort);
  AddUnary("Reduce", kWork, ServeReduce);
  AddUnary("Run", kWork, ServeRun);
  AddUnary("CreateArray", kWork, StartCreateArray);
  AddUnary("OpenRegion", kWork, ServeOpenRegion);
  AddUnary("ListArrays", kQuestion, ServeListArrays);
  AddUnary("DeleteArray", kQuestion, ServeDeleteArray);
  AddUnary("ListDevices", kQuestion, ServeListDevices);
  Add<BothWays>({"RunStream", kWork, true}, StartStreamCall);
  Add<BothWays>({"Flow", kFlow, true}, StartFlowCall);
  Add<grpc::internal::CallbackClientStreamingHandler<Bytes, v1::UploadResponse>>(
      {"Upload", kWork, true}, StartUpload);
  Add<grpc::internal::CallbackServerStreamingHandler<Bytes, v1::DownloadResponse>>(
      {"Download", kDownload, true}, [](std::unique_ptr<Call> call, const Bytes& request) {
        return StartDownload(std::move(call), Consumable(request));
      });
}

}  // namespace gpulane::server
