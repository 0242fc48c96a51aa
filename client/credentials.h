#pragma once

#include <string>

namespace gpulane::client {

// How to reach a daemon that is guarded. TLS is for TCP, and a Unix socket does without it.
struct Credentials {
  // Naming any of the next four turns it on too.
  bool tls = false;
  // Paths of PEM files: those who may sign the daemon's certificate, if not the system's; and the
  // caller's own certificate chain and its key.
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
  // The name in the daemon's certificate, if that is not the address's.
  std::string server_name;

  // A bearer token.
  std::string token;
  // Send it to another host even without TLS.
  bool insecure = false;
};

}  // namespace gpulane::client
