#pragma once

#include <malloc.h>

namespace gpulane {

// Has malloc keep freed blocks of a message's size. Otherwise each comes fresh from the kernel, and
// its page faults cost about as much as the socket. For a program's main().
inline void KeepMessageBuffers() {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

}  // namespace gpulane
