#include "client/request.h"

#include <cstdlib>

namespace gpulane::client {

const char* NameOf(Transport transport) {
  switch (transport) {
    case Transport::kAuto: return "auto";
    case Transport::kUnary: return "unary";
    case Transport::kStream: return "stream";
    case Transport::kParallel: return "parallel";
    case Transport::kShared: return "shared";
    case Transport::kFlow: return "flow";
    case Transport::kLocal: return "local";
    case Transport::kExchange: return "exchange";
  }
  std::abort();
}

std::vector<const Array*> ArraysOnDevice(const Request& request, const CallOptions& options) {
  std::vector<const Array*> arrays;
  for (const NamedArray& input : request.inputs) {
    if (input.handle.empty() && input.array.on_device()) arrays.push_back(&input.array);
  }
  if (options.into && options.into->on_device()) arrays.push_back(&*options.into);
  return arrays;
}

void AddTransfers(const v1::Timing& part, v1::Timing& total) {
  total.set_stage_in_ms(total.stage_in_ms() + part.stage_in_ms());
  total.set_copy_in_ms(total.copy_in_ms() + part.copy_in_ms());
  total.set_copy_out_ms(total.copy_out_ms() + part.copy_out_ms());
  total.set_stage_out_ms(total.stage_out_ms() + part.stage_out_ms());
  total.set_bytes_in(total.bytes_in() + part.bytes_in());
  total.set_bytes_out(total.bytes_out() + part.bytes_out());
}

}  // namespace gpulane::client
