// The least that a gRPC server can do for a small call: Run gives its inputs back. It is the peer
// for small calls, prints its address, and serves until its standard input closes.
#include <iostream>

#include "gpulane/v1/service.grpc.pb.h"
#include "grpcpp/server_builder.h"

namespace gpulane {
namespace {

class Echo final : public v1::GpuLaneService::CallbackService {
  grpc::ServerUnaryReactor* Run(grpc::CallbackServerContext* context, const v1::RunRequest* request,
                                v1::RunResponse* response) override {
    *response->mutable_outputs() = request->inputs();
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }
};

}  // namespace
}  // namespace gpulane

int main() {
  gpulane::Echo echo;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.RegisterService(&echo).AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(),
                                                  &port);
  const auto server = builder.BuildAndStart();
  std::cout << "127.0.0.1:" << port << '\n' << std::flush;
  std::cin.get();
}
