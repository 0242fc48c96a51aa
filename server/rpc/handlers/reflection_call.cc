#include "server/rpc/handlers/reflection_call.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "google/protobuf/descriptor.pb.h"
#include "server/rpc/handlers/service.h"
#include "server/rpc/stream_pump.h"

namespace gpulane::server {
namespace {

using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;
using Request = grpc::reflection::v1::ServerReflectionRequest;

// The file, and then all that it imports.
void AddWithImports(const FileDescriptor* first, ReflectionResponse::Files& described) {
  std::vector files = {first};
  for (size_t next = 0; next < files.size(); ++next) {
    const FileDescriptor& file = *files[next];
    google::protobuf::FileDescriptorProto message;
    file.CopyTo(&message);
    described.add_file_descriptor_proto(message.SerializeAsString());
    for (int i = 0; i < file.dependency_count(); ++i) {
      if (std::ranges::count(files, file.dependency(i)) == 0) files.push_back(file.dependency(i));
    }
  }
}

ReflectionResponse Respond(const Request& request) {
  ReflectionResponse response;
  response.set_valid_host(request.host());
  *response.mutable_original_request() = request;
  if (request.has_list_services()) {
    for (const char* name :
         {kServiceName.data(), "grpc.health.v1.Health", "grpc.reflection.v1.ServerReflection"})
      response.mutable_list_services_response()->add_service()->set_name(name);
    return response;
  }
  const DescriptorPool& pool = *DescriptorPool::generated_pool();
  const FileDescriptor* file =
      request.has_file_by_filename()
          ? pool.FindFileByName(request.file_by_filename())
          : pool.FindFileContainingSymbol(request.file_containing_symbol());
  if (file != nullptr) {
    AddWithImports(file, *response.mutable_file_descriptor_response());
  } else {
    response.mutable_error_response()->set_error_code(grpc::NOT_FOUND);
    response.mutable_error_response()->set_error_message(
        "the daemon has no such file, symbol or extension");
  }
  return response;
}

class ReflectionCall final : public StreamPump<ReflectionReactor, Request, ReflectionResponse> {
 public:
  explicit ReflectionCall(std::unique_ptr<RpcCall> call) : StreamPump(std::move(call)) {
    // Tools keep it open for as long as they run, and it has no work to wait for.
    const MutexLock lock(mutex_);
    stall_timer().BeginFlow();
    BeginWithoutWork();
  }

 private:
  absl::Status Accept(const Request& request) override {
    Send(Respond(request), 1);
    return absl::OkStatus();
  }

  absl::Status CloseInput() override { return absl::OkStatus(); }
  // One request at a time.
  bool MayRead() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return room() == kWindowBytes;
  }
  bool AwaitsCaller() const override { return true; }
  void DriveWork() override {}
};

}  // namespace

ReflectionReactor* StartReflection(std::unique_ptr<RpcCall> call) {
  return ReflectionCall::Start<ReflectionCall>(std::move(call));
}

}  // namespace gpulane::server
