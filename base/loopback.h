#pragma once

#include <arpa/inet.h>

#include <string>
#include <string_view>

namespace gpulane {

inline constexpr std::string_view kUnixScheme = "unix:";

// Whether only this host can reach HOST:PORT or unix:PATH. No name but "localhost" is trusted.
inline bool IsOnThisHost(std::string_view address) {
  if (address.starts_with(kUnixScheme)) return true;
  const std::string host(address.substr(0, address.rfind(':')));
  in_addr v4;
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1)
    return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  return host == "localhost" || host == "[::1]";
}

}  // namespace gpulane
