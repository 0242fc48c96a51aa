#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/client.h"
#include "client/formats/array/raw.h"
#include "client/formats/read_options.h"

namespace gpulane::cli {

using namespace client;  // NOLINT(google-build-using-namespace): this is that library's front end

// One operation, as its flags describe it. The input's kind fills in the rest.
struct StepArguments {
  std::string name;
  v1::Step message;
  // --mask, or what a step has in its place: --footprint, --taps, --sos or --window.
  std::string mask;
  // --by or --edges, and --with or --weights.
  std::optional<std::string> keys;
  std::optional<std::string> other;
  std::vector<std::string> operands;
  // A letter for each axis, if --axis gives names and not numbers.
  std::string axis_names;
  // --to, --design and --segment.
  std::optional<int> new_rate;
  std::string design;
  std::optional<int> segment;

  // In a chain only.
  std::string from;
  std::vector<std::string> as;
};

struct LoadShape {
  // Each has one call under way at a time.
  int callers = 1;
  // Calls a second, begun on schedule whatever the answers do. With none, callers go flat out.
  std::optional<double> rate;
  absl::Duration duration = absl::Seconds(3);
};

struct BenchArguments {
  LoadShape load;
  // With none, each caller has its own.
  std::optional<int> connections;
  int64_t bytes = 1 << 20;
  Shape shape;
  Shape taps = {127};
  bool in_region = false;
  bool compare = false;
};

// The command line, parsed. --help explains each flag.
struct Arguments {
  // Such as "sort" or "arrays put".
  std::string command;

  // All that were given, and the one to work on.
  std::vector<std::string> inputs;
  std::string input;
  std::string output = "-";
  std::string output_dir;
  std::string format;
  std::optional<std::string> column;
  std::optional<Dtype> dtype;
  ReadOptions read;
  std::optional<int> rate;
  bool normalize = false;
  std::optional<RawType> raw;
  Shape shape;
  int channels = 1;
  std::optional<int> block;

  std::string server;
  absl::Duration retry_for = client::kDefaultRetryFor;
  Credentials credentials;
  std::string token_file;
  bool no_spawn = false;
  CallOptions call;
  bool dry_run = false;
  bool timing = false;
  std::string trace;
  bool json = false;

  // The command's one step, or those of `run`. Empty with a plan.
  std::vector<StepArguments> steps;
  std::optional<std::string> key_column;
  std::vector<std::string> outputs;
  std::string plan;
  std::vector<std::string> plan_inputs;

  std::vector<std::string> handles;
  bool all_callers = false;
  std::vector<std::string> request_ids;
  struct {
    absl::Duration interval = absl::Seconds(1);
    std::optional<int> count;
  } top;
  BenchArguments bench;
};

}  // namespace gpulane::cli
