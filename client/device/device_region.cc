#include "client/device/device_region.h"

#include <string>
#include <utility>

#include "base/status_macros.h"
#include "client/device/gpu.h"

namespace gpulane::client {
namespace {

class DeviceRegion final : public DeviceMemory {
 public:
  DeviceRegion(std::string name, LocalSocket connection, Gpu gpu, std::shared_ptr<char> mapping)
      : name_(std::move(name)),
        connection_(std::move(connection)),
        gpu_(gpu),
        mapping_(std::move(mapping)) {}

  char* data() const override { return mapping_.get(); }
  const std::string& region() const override { return name_; }
  absl::Status Synchronize() const override { return gpu_.Synchronize(); }

 private:
  const std::string name_;
  // The daemon counts the memory as free once this closes, so the mapping goes first.
  const LocalSocket connection_;
  const Gpu gpu_;
  const std::shared_ptr<char> mapping_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const DeviceMemory>> OpenDeviceRegion(Daemon& daemon, int device,
                                                                     int64_t bytes,
                                                                     absl::Time deadline) {
  ASSIGN_OR_RETURN(const v1::ListDevicesResponse listed, daemon.ListDevices(deadline));
  if (device < 0 || device >= listed.devices_size()) {
    return InvalidArgument("device is ", device, " but the daemon has devices 0 to ",
                           listed.devices_size() - 1);
  }
  const std::string& uuid = listed.devices(device).device().uuid();
  if (uuid.empty()) return absl::FailedPreconditionError("the daemon's device is no GPU");
  ASSIGN_OR_RETURN(const Gpu gpu, Gpu::Find(uuid));

  v1::OpenRegionRequest request;
  request.set_bytes(bytes);
  request.set_device(device);
  ASSIGN_OR_RETURN(const v1::OpenRegionResponse offer,
                   CallUnary(daemon.stub(), &Stub::OpenRegion, request, deadline));
  if (offer.bytes() < bytes) return Malformed();
  // CUDA does not work in a forked child.
  ASSIGN_OR_RETURN(LocalSocket connection, LocalSocket::Connect(offer.socket(), offer.ticket(),
                                                                LocalSocket::InChild::kClosed));
  ASSIGN_OR_RETURN(const Descriptor file, connection.ReceiveDescriptor(deadline));
  ASSIGN_OR_RETURN(std::shared_ptr<char> mapping, gpu.Map(file.get(), offer.bytes()));
  return std::make_shared<DeviceRegion>(offer.region(), std::move(connection), gpu,
                                        std::move(mapping));
}

}  // namespace gpulane::client
