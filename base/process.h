// What the main functions of the daemon and of the command line share. Libraries do not use it.
#pragma once

#include <string_view>

namespace gpulane {

// Call it first, before any file is opened or thread started. `program` begins each message below,
// and must live as long as the process.
//
// A standard descriptor that is closed is filled with one on which reads and writes fail in the
// same way, so that no file or socket takes its number. A program that calls this also ends with a
// message and status 1 if it cannot have a thread, or memory that its code cannot do without. That
// holds from the moment when its libraries are loaded.
void GuardProcess(std::string_view program);

// Says `why` on standard error, if that takes it, and ends the process without running destructors.
// It allocates nothing, and is safe in a signal handler.
[[noreturn]] void ExitNow(int status, std::string_view why);

}  // namespace gpulane
