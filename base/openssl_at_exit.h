#pragma once

#include <openssl/crypto.h>

namespace gpulane {

// By default OpenSSL frees its state as the process exits, while gRPC's threads, which nobody can
// join, still free their parts of it. This stops that, if it comes before any other use of OpenSSL.
inline void KeepOpenSslAtExit() { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr); }

}  // namespace gpulane
