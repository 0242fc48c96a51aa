#include "server/codec/report_codec.h"

#include <cstdlib>

namespace gpulane::server {
namespace {

v1::Activity Encode(Activity activity) {
  switch (activity) {
    case Activity::kCopyIn: return v1::ACTIVITY_COPY_IN;
    case Activity::kKernel: return v1::ACTIVITY_KERNEL;
    case Activity::kCopyOut: return v1::ACTIVITY_COPY_OUT;
  }
  std::abort();
}

void Encode(const DeviceInfo& info, v1::DeviceDetails& details) {
  details.set_warp_size(info.warp_size);
  details.set_max_threads_per_block(info.max_threads_per_block);
  details.mutable_max_block_size()->Assign(info.max_block_size.begin(), info.max_block_size.end());
  details.mutable_max_grid_size()->Assign(info.max_grid_size.begin(), info.max_grid_size.end());
  details.set_shared_memory_per_block_bytes(info.shared_memory_per_block);
  details.set_shared_memory_per_multiprocessor_bytes(info.shared_memory_per_multiprocessor);
  details.set_constant_memory_bytes(info.constant_memory);
  details.set_l2_cache_bytes(info.l2_cache);
  details.set_clock_khz(info.clock_khz);
  details.set_memory_clock_khz(info.memory_clock_khz);
  details.set_memory_bus_bits(info.memory_bus_bits);
  details.mutable_peers()->Assign(info.peers.begin(), info.peers.end());
  details.set_driver_version(info.driver_version);
  details.set_runtime_version(info.runtime_version);
}

void Encode(const Usage& usage, v1::DeviceUsage& message) {
  message.set_max_job_bytes(usage.max_job_bytes);
  message.set_memory_reserved_bytes(usage.reserved_bytes);
  message.set_lanes(usage.lanes);
  message.set_lanes_in_use(usage.lanes_in_use);
  message.set_pinned_bytes(usage.pinned_bytes);
  message.set_pinned_in_use_bytes(usage.pinned_in_use_bytes);
  message.set_jobs_running(usage.jobs_running);
  message.set_jobs_queued(usage.jobs_queued);
  message.set_stored_bytes(usage.stored_bytes);
  message.set_max_stored_bytes(usage.max_stored_bytes);
  message.set_memory_held_bytes(usage.held_bytes);
}

void Encode(const Report& report, v1::Timing& timing) {
  timing.set_queue_ms(report.queue_ms);
  timing.set_stage_in_ms(report.stage_in_ms);
  timing.set_copy_in_ms(report.copy_in_ms);
  timing.set_kernel_ms(report.kernel_ms);
  timing.set_copy_out_ms(report.copy_out_ms);
  timing.set_stage_out_ms(report.stage_out_ms);
  timing.set_total_ms(report.total_ms);
  timing.set_bytes_in(report.bytes_in);
  timing.set_bytes_out(report.bytes_out);
}

}  // namespace

v1::Device EncodeDevice(const DeviceInfo& info) {
  v1::Device device;
  device.set_kind(info.kind);
  device.set_index(info.index);
  device.set_name(info.name);
  device.set_uuid(info.uuid);
  device.set_compute_capability(info.compute_capability);
  device.set_multiprocessors(info.multiprocessors);
  device.set_memory_bytes(info.memory_bytes);
  device.set_copy_engines(info.copy_engines);
  device.set_concurrent_kernels(info.concurrent_kernels);
  return device;
}

v1::Report EncodeReport(const Report& report) {
  v1::Report message;
  *message.mutable_device() = EncodeDevice(*report.device);
  Encode(report, *message.mutable_timing());
  for (const Report::Step& step : report.steps) {
    v1::StepReport& entry = *message.add_steps();
    entry.set_operation(step.operation);
    entry.set_algorithm(step.algorithm);
    entry.set_kernel_ms(step.kernel_ms);
  }
  for (const Report::Span& span : report.timeline) {
    v1::Span& entry = *message.add_timeline();
    entry.set_activity(Encode(span.activity));
    entry.set_lane(span.lane);
    entry.set_step(span.step);
    entry.set_start_ms(span.start_ms);
    entry.set_duration_ms(span.duration_ms);
  }
  return message;
}

v1::DeviceStatus EncodeDeviceStatus(const DeviceInfo& info, const Usage& usage) {
  v1::DeviceStatus status;
  *status.mutable_device() = EncodeDevice(info);
  Encode(info, *status.mutable_details());
  Encode(usage, *status.mutable_usage());
  status.mutable_usage()->set_memory_budget_bytes(info.memory_budget);
  return status;
}

}  // namespace gpulane::server
