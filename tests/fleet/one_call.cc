// Makes the call that its arguments describe, once for each line of standard input. It prints
// "ready" when its inputs are in place, and then a line for each call. one_call.py has the same
// call for the Python client, and explains the arguments, which are NAME=VALUE.
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/reason.h"
#include "client/client.h"
#include "client/flow.h"

namespace {

namespace v1 = gpulane::v1;
using gpulane::client::Array;
using gpulane::client::CallOptions;
using gpulane::client::Client;
using gpulane::client::Flow;
using gpulane::client::NamedArray;
using gpulane::client::Request;
using gpulane::client::Shape;
using gpulane::client::Transport;

using Arguments = std::map<std::string, std::string>;

// What a call that worked has given.
struct Outcome {
  std::string transport;
  std::optional<int> device;
  // Elements, in one piece or several.
  std::vector<Array> pieces;
  // Of a result that is stored.
  std::string handle;
};

const std::map<std::string, Transport>& Transports() {
  static const std::map<std::string, Transport> transports = {
      {"auto", Transport::kAuto},     {"unary", Transport::kUnary},
      {"stream", Transport::kStream}, {"parallel", Transport::kParallel},
      {"shared", Transport::kShared}, {"flow", Transport::kFlow},
      {"local", Transport::kLocal},   {"exchange", Transport::kExchange}};
  return transports;
}

template <typename T>
T Require(absl::StatusOr<T> value) {
  if (value.ok()) return *std::move(value);
  std::cerr << value.status() << "\n";
  std::_Exit(1);
}

std::vector<std::string> Split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

// From PLACE:LENGTH,LENGTH.
Array Allocate(const Client& client, const std::string& spec) {
  Shape shape;
  for (const std::string& length : Split(Split(spec, ':').at(1), ','))
    shape.push_back(std::stoll(length));
  return Require(spec.starts_with("region:") ? client.AllocateShared(v1::DTYPE_FLOAT32, shape)
                                             : Array::Allocate(v1::DTYPE_FLOAT32, shape));
}

NamedArray MakeInput(const Client& client, const std::string& spec, int position, int device) {
  NamedArray input{.name = "input" + std::to_string(position), .array = Allocate(client, spec)};
  int64_t index = position;
  for (float& element : input.array.elements<float>())
    element = static_cast<float>(index++ % 251 + 1);
  if (spec.starts_with("stored:")) {
    input.handle = Require(client.Put(input.array, {.device = device})).handle();
    input.array = Array();
  }
  return input;
}

Request MakeRequest(const Client& client, const Arguments& arguments) {
  Request request{.steps = {v1::Step()}};
  v1::Transform& transform = *request.steps[0].mutable_transform();
  transform.set_function(static_cast<v1::Function>(std::stoi(arguments.at("function"))));
  const int device = std::stoi(arguments.at("stored_on"));
  for (const std::string& spec : Split(arguments.at("inputs"), ' ')) {
    const int position = static_cast<int>(request.inputs.size());
    request.inputs.push_back(MakeInput(client, spec, position, device));
    if (position > 0) transform.add_operands()->set_ref(request.inputs.back().name);
  }
  return request;
}

CallOptions MakeOptions(const Client& client, const Arguments& arguments) {
  CallOptions options{.transport = Transports().at(arguments.at("transport")),
                      .timeout = absl::Seconds(std::stod(arguments.at("timeout"))),
                      .timeline = arguments.at("timeline") == "True",
                      .store = arguments.at("method") == "store"};
  if (!arguments.at("out").empty()) options.into = Allocate(client, arguments.at("out"));
  return options;
}

absl::StatusOr<Outcome> Run(const Client& client, const Request& request,
                            const CallOptions& options) {
  const auto reply = client.Run(request, options);
  if (!reply.ok()) return reply.status();
  Outcome outcome{.device = reply->report.device().index(), .handle = reply->outputs[0].handle};
  if (outcome.handle.empty()) outcome.pieces.push_back(reply->result());
  for (const auto& [name, transport] : Transports()) {
    if (transport == reply->transport) outcome.transport = name;
  }
  return outcome;
}

// The inputs are small, so all can be written before anything is read.
absl::StatusOr<Outcome> RunFlow(const Client& client, const Request& whole,
                                const CallOptions& options) {
  Request request = whole;
  for (NamedArray& input : request.inputs) {
    Shape shape = input.array.shape();
    shape[0] = 0;
    input.array = Require(Array::Allocate(v1::DTYPE_FLOAT32, shape));
  }
  Flow flow(client, request, options);
  // Finish() tells why a write has failed.
  for (const NamedArray& input : whole.inputs) flow.Write(input.array, input.name).IgnoreError();
  flow.Close();
  Outcome outcome{.transport = "flow"};
  while (const std::optional<Flow::Part> part = flow.Read()) outcome.pieces.push_back(part->array);
  const auto report = flow.Finish();
  if (!report.ok()) return report.status();
  outcome.device = report->device().index();
  return outcome;
}

absl::StatusOr<Outcome> Call(const Client& client, const std::string& method,
                             const Request& request, const CallOptions& options) {
  const NamedArray& first = request.inputs[0];
  if (method == "flow") return RunFlow(client, request, options);
  if (method == "put") {
    const auto stored = client.Put(first.array, options);
    if (!stored.ok()) return stored.status();
    return Outcome{.handle = stored->handle()};
  }
  if (method == "get") {
    const auto array = client.Get(first.handle, options);
    if (!array.ok()) return array.status();
    return Outcome{.pieces = {*array}};
  }
  if (method == "delete") {
    if (absl::Status status = client.Delete(first.handle, options.timeout); !status.ok())
      return status;
    return Outcome();
  }
  if (method == "describe") {
    const auto description = client.Describe(request, options);
    if (!description.ok()) return description.status();
    const auto& shape = description->outputs(0).shape();
    return Outcome{.pieces = {Array::Of(std::vector<int64_t>(shape.begin(), shape.end()))}};
  }
  return Run(client, request, options);
}

// The elements go to the file, and then the other fields to one line, with tabs between them.
void Print(const absl::StatusOr<Outcome>& outcome, const std::string& path) {
  const Outcome given = outcome.value_or(Outcome());
  std::ofstream file(path, std::ios::binary);
  for (const Array& piece : given.pieces)
    file.write(piece.bytes().data(), std::ssize(piece.bytes()));
  file.close();
  const absl::Status& status = outcome.status();
  std::cout << absl::StatusCodeToString(status.code()) << "\t" << gpulane::ReasonOf(status) << "\t"
            << status.message() << "\t" << given.transport << "\t"
            << (given.device ? std::to_string(*given.device) : "") << "\t" << given.handle << "\n"
            << std::flush;
}

}  // namespace

int main(int argc, char** argv) {
  Arguments arguments;
  for (const std::string& each : std::vector<std::string>(argv + 1, argv + argc))
    arguments[each.substr(0, each.find('='))] = each.substr(each.find('=') + 1);
  const Client client =
      Require(Client::Connect(arguments.at("address"), gpulane::client::Credentials(),
                              absl::Seconds(10), arguments.at("prefer")))
          .RetryingFor(absl::Seconds(std::stod(arguments.at("retry_for"))));
  const Request request = MakeRequest(client, arguments);
  const CallOptions options = MakeOptions(client, arguments);
  std::cout << "ready\n" << std::flush;
  for (std::string line; std::getline(std::cin, line);)
    Print(Call(client, arguments.at("method"), request, options), arguments.at("result"));
}
