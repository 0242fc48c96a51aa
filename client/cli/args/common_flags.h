// The flags that several commands share.
#pragma once

#include "CLI/CLI.hpp"
#include "client/cli/args/arguments.h"

namespace gpulane::cli {

// IN, -o, and how to read and write them.
void AddFileFlags(CLI::App& command, Arguments& a);

// After those, lets IN be many.
void AddBatchFlags(CLI::App& command, Arguments& a);

// For finding a daemon.
void AddDaemonFlags(CLI::App& command, Arguments& a);

// Those, the transport and the device.
void AddCallFlags(CLI::App& command, Arguments& a);

void AddExpiry(CLI::App& command, Arguments& a);

void AddDryRun(CLI::App& command, Arguments& a);

// All that a command takes which computes on files.
void AddComputeFlags(CLI::App& command, Arguments& a);

}  // namespace gpulane::cli
