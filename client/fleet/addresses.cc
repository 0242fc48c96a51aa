#include "client/fleet/addresses.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <map>

#include "absl/random/random.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/descriptor.h"
#include "base/loopback.h"

namespace gpulane::client {
namespace {

struct HostAndPort {
  std::string host;
  std::string port;
};

// Both are empty unless it is HOST:PORT.
HostAndPort Split(std::string_view name) {
  const size_t colon = name.rfind(':');
  if (colon == std::string_view::npos || name.starts_with(kUnixScheme)) return {};
  const std::string_view host = name.substr(0, colon);
  if (!host.starts_with('[') && host.find(':') != std::string_view::npos) return {};
  return {std::string(absl::StripSuffix(absl::StripPrefix(host, "["), "]")),
          std::string(name.substr(colon + 1))};
}

// Only this host's own addresses can be bound.
bool IsLocal(const addrinfo& where) {
  sockaddr_in6 any_port = {};
  std::memcpy(&any_port, where.ai_addr, std::min<size_t>(where.ai_addrlen, sizeof any_port));
  any_port.sin6_port = 0;  // IPv4 has its port in the same place.
  const Descriptor probe(socket(where.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return bind(probe.get(), reinterpret_cast<sockaddr*>(&any_port), where.ai_addrlen) == 0;
}

// Each with whether it is local. The IPv4 addresses if there are any, so that a daemon which has
// both kinds counts once.
std::map<std::string, bool> NumericAddresses(const HostAndPort& where, int flags) {
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV | flags, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (where.host.empty() ||
      getaddrinfo(where.host.c_str(), where.port.c_str(), &wanted, &found) != 0)
    return {};
  std::map<std::string, bool> v4;
  std::map<std::string, bool> v6;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> host;
    if (getnameinfo(each->ai_addr, each->ai_addrlen, host.data(), host.size(), nullptr, 0,
                    NI_NUMERICHOST) != 0)
      continue;
    if (each->ai_family == AF_INET) v4[absl::StrCat(host.data(), ":", where.port)] = IsLocal(*each);
    if (each->ai_family == AF_INET6)
      v6[absl::StrCat("[", host.data(), "]:", where.port)] = IsLocal(*each);
  }
  freeaddrinfo(found);
  return v4.empty() ? v6 : v4;
}

std::string_view FirstVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name)) return value;
  }
  return "";
}

// By gRPC's own variables and rule.
bool GoesByHttpProxy(std::string_view host) {
  if (FirstVariable({"grpc_proxy", "https_proxy", "http_proxy"}).empty()) return false;
  const std::vector<std::string_view> direct =
      absl::StrSplit(FirstVariable({"no_grpc_proxy", "no_proxy"}), ',', absl::SkipWhitespace());
  return std::ranges::none_of(direct, [&](std::string_view end) {
    return absl::EndsWithIgnoreCase(host, absl::StripAsciiWhitespace(end));
  });
}

}  // namespace

bool Endpoint::HasIp(std::string_view ip) const { return !ip.empty() && Split(numeric).host == ip; }

std::vector<std::string> SplitAddresses(std::string_view list) {
  std::vector<std::string> names;
  for (const std::string_view each : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
    const std::string_view name = absl::StripPrefix(absl::StripAsciiWhitespace(each), "dns:///");
    if (std::ranges::count(names, name) == 0) names.emplace_back(name);
  }
  return names;
}

bool IsHostName(std::string_view name) {
  const std::string host = Split(name).host;
  in_addr v4;
  return !host.empty() && host != "localhost" && !name.starts_with('[') &&
         inet_pton(AF_INET, host.c_str(), &v4) != 1;
}

std::vector<Endpoint> LookUp(const std::string& name) {
  const HostAndPort where = Split(name);
  const bool by_number = IsHostName(name);
  if (by_number && GoesByHttpProxy(where.host)) return {{name, name}};
  const auto found = NumericAddresses(where, by_number ? AI_ADDRCONFIG : 0);
  if (found.empty()) return {{name, name, "", IsOnThisHost(name)}};
  if (!by_number) return {{name, name, found.begin()->first, found.begin()->second}};
  std::vector<Endpoint> endpoints;
  endpoints.reserve(found.size());
  for (const auto& [address, local] : found) endpoints.push_back({name, address, address, local});
  return endpoints;
}

std::string TargetOf(const std::vector<Endpoint>& endpoints) {
  const bool v6 = endpoints.front().numeric.starts_with('[');
  std::vector<std::string_view> addresses;
  for (const Endpoint& each : endpoints) {
    if (each.numeric.empty() || each.numeric.starts_with('[') != v6) return "";
    addresses.push_back(each.numeric);
  }
  // The first to connect gets the first call, and many a program makes only one.
  std::ranges::shuffle(addresses, absl::InsecureBitGen());
  return absl::StrCat(v6 ? "ipv6:" : "ipv4:", absl::StrJoin(addresses, ","));
}

}  // namespace gpulane::client
