#include "server/rpc/handlers/storage_calls.h"

#include <utility>

#include "base/token.h"
#include "gpu/plan/transfer_plans.h"
#include "server/codec/array_codec.h"
#include "server/rpc/pumped_call.h"

namespace gpulane::server {
namespace {

v1::Options OnDevice(int device) {
  v1::Options options;
  options.set_device(device);
  return options;
}

absl::Status SecondRequest() { return InvalidArgument("this RPC takes one request"); }

// What an upload or a download is about.
struct Transfer {
  static absl::StatusOr<Transfer> Of(const CallerResources& resources, const v1::ArrayRange& range,
                                     const v1::RegionSpan* span) {
    Transfer transfer;
    ASSIGN_OR_RETURN(transfer.entry, resources.Find(range.handle()));
    const auto length = range.has_length() ? std::optional(range.length()) : std::nullopt;
    ASSIGN_OR_RETURN(transfer.range, transfer.entry.array->RangeOf(range.offset(), length));
    if (span == nullptr) return transfer;
    if (span->length() != transfer.range.size()) {
      return InvalidArgument("region.length is ", span->length(), " but the range has ",
                             transfer.range.size(), " bytes");
    }
    ASSIGN_OR_RETURN(transfer.region, Within("region", resources.FindOnHost(*span)));
    return transfer;
  }

  ArrayStore::Entry entry;
  Range range;
  std::optional<ExternalMemory> region;
};

class CreateCall final
    : public PumpedCall<ReadingReactor, v1::CreateArrayRequest, v1::CreateArrayResponse> {
 public:
  CreateCall(std::unique_ptr<RpcCall> call, v1::CreateArrayResponse& response)
      : PumpedCall(std::move(call)), response_(response) {}

 private:
  absl::Status Accept(const v1::CreateArrayRequest& request) override {
    if (submitted()) return SecondRequest();
    ASSIGN_OR_RETURN(spec_, DecodeSpec(request.dtype(), request.shape()));
    ASSIGN_OR_RETURN(expiry_, call().state().arrays->ExpiryFor(request.expiry_seconds()));
    return Submit(PlanToAllocate(spec_), {},
                  request.has_device() ? OnDevice(request.device()) : v1::Options());
  }

  absl::Status OnJobDone(const absl::StatusOr<Report>& report) override {
    RETURN_IF_ERROR(report.status());
    const ArrayStore::Entry entry{
        NewToken(), std::make_shared<StoredArray>(spec_, report->kept[0], /*filled=*/false),
        expiry_};
    *response_.mutable_array() = EncodeStored(entry);
    return call().resources().Add({&entry, 1});
  }

  v1::CreateArrayResponse& response_;
  ArraySpec spec_;
  Clock::duration expiry_ = {};
};

class UploadCall final : public PumpedCall<ReadingReactor, v1::UploadRequest, v1::UploadResponse> {
 public:
  UploadCall(std::unique_ptr<RpcCall> call, v1::UploadResponse& response)
      : PumpedCall(std::move(call)), response_(response) {}

 private:
  absl::Status Accept(const v1::UploadRequest& message) override {
    if (message.has_range() == submitted() || (message.has_region() && submitted())) {
      return InvalidArgument("range must be in the first message, and it and region only there");
    }
    if (!submitted()) RETURN_IF_ERROR(Claim(message));
    return Append("", message.data());
  }

  absl::Status Claim(const v1::UploadRequest& message) {
    ASSIGN_OR_RETURN(transfer_, Transfer::Of(call().resources(), message.range(),
                                             message.has_region() ? &message.region() : nullptr));
    StoredArray& array = *transfer_.entry.array;
    ASSIGN_OR_RETURN(ExternalMemory target, array.BeginFill(transfer_.range));
    Plan plan = PlanToUpload(transfer_.range.size(), std::move(target),
                             std::exchange(transfer_.region, {}));
    InputQueue inputs(plan, {});
    absl::Status status = Submit(std::move(plan), std::move(inputs), OnDevice(array.device()));
    if (!status.ok()) array.EndFill(transfer_.range, /*filled=*/false);
    return status;
  }

  absl::Status OnJobDone(const absl::StatusOr<Report>& report) override {
    const Transfer transfer = std::move(transfer_);
    transfer.entry.array->EndFill(transfer.range, report.ok());
    RETURN_IF_ERROR(report.status());
    *response_.mutable_array() = EncodeStored(transfer.entry);
    *response_.mutable_timing() = call().Encode(*report).timing();
    return absl::OkStatus();
  }

  v1::UploadResponse& response_;
  Transfer transfer_;
};

class DownloadCall final
    : public PumpedCall<DownloadReactor, v1::DownloadRequest, v1::DownloadResponse> {
 public:
  explicit DownloadCall(std::unique_ptr<RpcCall> call) : PumpedCall(std::move(call)) {}

  absl::StatusOr<char*> Begin(int, const ArraySpec&) override {
    Send(std::move(first_));
    return place_.address.get();
  }

  void Put(Piece piece) override {
    v1::DownloadResponse message;
    message.set_data(piece.bytes);
    Send(std::move(message), std::ssize(piece.bytes));
  }

 private:
  absl::Status Accept(const v1::DownloadRequest& request) override {
    if (submitted()) return SecondRequest();
    ASSIGN_OR_RETURN(const Transfer transfer, Transfer::Of(call().resources(), request.range(),
                                                           request.has_region() ? &request.region() : nullptr));
    ASSIGN_OR_RETURN(ExternalMemory origin, transfer.entry.array->Read(transfer.range.begin));
    *first_.mutable_array() = EncodeStored(transfer.entry);
    place_ = transfer.region.value_or(ExternalMemory());
    return Submit(PlanToDownload(transfer.range.size(), std::move(origin)), {},
                  OnDevice(transfer.entry.array->device()));
  }

  absl::Status OnJobDone(const absl::StatusOr<Report>& report) override {
    place_ = {};
    RETURN_IF_ERROR(report.status());
    v1::DownloadResponse message;
    *message.mutable_timing() = call().Encode(*report).timing();
    Send(std::move(message));
    return absl::OkStatus();
  }

  v1::DownloadResponse first_;
  ExternalMemory place_;
};

}  // namespace

ReadingReactor* StartCreateArray(std::unique_ptr<RpcCall> call, v1::CreateArrayResponse& response) {
  return CreateCall::Start<CreateCall>(std::move(call), response);
}

ReadingReactor* StartUpload(std::unique_ptr<RpcCall> call, v1::UploadResponse& response) {
  return UploadCall::Start<UploadCall>(std::move(call), response);
}

DownloadReactor* StartDownload(std::unique_ptr<RpcCall> call) {
  return DownloadCall::Start<DownloadCall>(std::move(call));
}

}  // namespace gpulane::server
