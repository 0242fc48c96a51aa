// What the addresses that a user gives stand for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpulane::client {

// One daemon, or one proxy.
struct Endpoint {
  // As the user gave it. A certificate has to be for this.
  std::string name;
  // Where to connect. For a host's name that is a number, so that it stays one daemon.
  std::string address;
  // IP:PORT, or empty if there is none, or none is known.
  std::string numeric;
  // Whether it is on this host.
  bool local = false;

  // `ip` has no brackets and no port. False if it is empty.
  bool HasIp(std::string_view ip) const;

  bool operator==(const Endpoint&) const = default;
};

// Those of a list with commas, each once.
std::vector<std::string> SplitAddresses(std::string_view list);

// Whether LookUp() has to ask the system's resolver.
bool IsHostName(std::string_view name);

// At least one. It may take seconds. A name stands for itself if it is not found, or if gRPC would
// leave it to an HTTP proxy.
std::vector<Endpoint> LookUp(const std::string& name);

// gRPC's target for all of them, in a random order. Empty if it has no way to say that.
std::string TargetOf(const std::vector<Endpoint>& endpoints);

}  // namespace gpulane::client
