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
auto OneResult(Response* response) {
  return [response](v1::RunResponse& run) {
    response->mutable_result()->Swap(run.mutable_outputs(0)->mutable_array());
    response->mutable_report()->Swap(run.mutable_report());
  };
}

}  // namespace

Service::Reactor* Service::Increment(Context* context, const v1::IncrementRequest* request,
                                     v1::IncrementResponse* response) {
  v1::RunRequest run = OneStep(*request);
  *run.mutable_steps(0)->mutable_increment() = request->increment();
  return StartUnaryCall(host_, *context, run, OneResult(response));
}

Service::Reactor* Service::Convolve(Context* context, const v1::ConvolveRequest* request,
                                    v1::ConvolveResponse* response) {
  v1::RunRequest run = OneStep(*request);
  *run.mutable_steps(0)->mutable_convolve() = request->convolve();
  return StartUnaryCall(host_, *context, run, OneResult(response));
}

Service::Reactor* Service::Sort(Context* context, const v1::SortRequest* request,
                                v1::SortResponse* response) {
  v1::RunRequest run = OneStep(*request);
  *run.mutable_steps(0)->mutable_sort() = request->sort();
  return StartUnaryCall(host_, *context, run, [response](v1::RunResponse& reply) {
    for (v1::NamedArray& output : *reply.mutable_outputs()) {
      v1::Array* field = output.name() == "sorted"    ? response->mutable_sorted()
                         : output.name() == "indices" ? response->mutable_indices()
                                                      : response->mutable_payload();
      field->Swap(output.mutable_array());
    }
    response->mutable_report()->Swap(reply.mutable_report());
  });
}

Service::Reactor* Service::Reduce(Context* context, const v1::ReduceRequest* request,
                                  v1::ReduceResponse* response) {
  v1::RunRequest run = OneStep(*request);
  *run.mutable_steps(0)->mutable_reduce() = request->reduce();
  return StartUnaryCall(host_, *context, run, OneResult(response));
}

Service::Reactor* Service::Run(Context* context, const v1::RunRequest* request,
                               v1::RunResponse* response) {
  return StartUnaryCall(host_, *context, *request,
                        [response](v1::RunResponse& reply) { response->Swap(&reply); });
}

StreamReactor* Service::RunStream(Context* context) { return StartStreamCall(host_, *context); }

StreamReactor* Service::Flow(Context* context) { return StartFlowCall(host_, *context); }

Service::Reactor* Service::CreateArray(Context* context, const v1::CreateArrayRequest* request,
                                       v1::CreateArrayResponse* response) {
  return StartCreateArray(host_, *context, *request, *response);
}

UploadReactor* Service::Upload(Context* context, v1::UploadResponse* response) {
  return StartUpload(host_, *context, *response);
}

DownloadReactor* Service::Download(Context* context, const v1::DownloadRequest* request) {
  return StartDownload(host_, *context, *request);
}

Service::Reactor* Service::ListArrays(Context* context, const v1::ListArraysRequest* request,
                                      v1::ListArraysResponse* response) {
  ArrayStore& store = *host_.holdings.arrays;
  if (request->handle().empty()) {
    for (const ArrayStore::Entry& entry : store.List())
      *response->add_arrays() = EncodeStored(entry);
    return Answer(context, absl::OkStatus());
  }
  const absl::StatusOr<ArrayStore::Entry> entry = store.Find(request->handle());
  if (entry.ok()) *response->add_arrays() = EncodeStored(*entry);
  return Answer(context, entry.status());
}

Service::Reactor* Service::DeleteArray(Context* context, const v1::DeleteArrayRequest* request,
                                       v1::DeleteArrayResponse*) {
  return Answer(context, host_.holdings.arrays->Delete(request->handle()));
}

Service::Reactor* Service::OpenRegion(Context* context, const v1::OpenRegionRequest* request,
                                      v1::OpenRegionResponse* response) {
  const absl::StatusOr<RegionServer::Offer> offer = host_.holdings.regions->Open(request->bytes());
  if (offer.ok()) {
    response->set_region(offer->region);
    response->set_socket(host_.holdings.regions->socket());
    response->set_ticket(offer->ticket);
  }
  return Answer(context, offer.status());
}

Service::Reactor* Service::ListDevices(Context* context, const v1::ListDevicesRequest*,
                                       v1::ListDevicesResponse* response) {
  const Runtime& runtime = host_.runtime;
  for (int device = 0; device < runtime.device_count(); ++device) {
    *response->add_devices() = EncodeDeviceStatus(runtime.info(device), runtime.usage(device));
  }
  response->set_server_version(kVersion);
  v1::Limits& limits = *response->mutable_limits();
  limits.set_max_message_bytes(host_.max_message_bytes);
  limits.set_max_reply_bytes(host_.replies->limit());
  limits.set_max_queued_jobs(runtime.options().queue.jobs);
  limits.set_max_queued_bytes(runtime.options().queue.bytes);
  limits.set_max_region_bytes(host_.holdings.regions->limit());
  response->set_region_bytes(host_.holdings.regions->bytes_in_use());
  return Answer(context, absl::OkStatus());
}

Service::Reactor* Service::Answer(Context* context, const absl::Status& status) const {
  Reactor* reactor = context->DefaultReactor();
  reactor->Finish(Call(host_, *context).Conclude(status));
  return reactor;
}

}  // namespace gpulane::server
