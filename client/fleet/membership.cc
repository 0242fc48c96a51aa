#include "client/fleet/membership.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"

namespace gpulane::client {
namespace {

constexpr absl::Duration kEjectionTime = absl::Seconds(3);

std::vector<std::vector<Endpoint>> LookUpAll(const std::vector<std::string>& names) {
  std::vector<std::vector<Endpoint>> found(names.size());
  std::ranges::transform(names, found.begin(), LookUp);
  return found;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Membership>> Membership::For(std::string_view list,
                                                            const Credentials& credentials,
                                                            std::string_view prefer) {
  auto membership = std::make_unique<Membership>();
  membership->names_ = SplitAddresses(list);
  membership->prefer_ = prefer;
  if (membership->names_.empty()) return InvalidArgument("the address is empty");
  for (const std::string& name : membership->names_) {
    ASSIGN_OR_RETURN(ChannelFactory factory, ChannelFactory::For(name, credentials));
    membership->factories_.emplace(name, std::move(factory));
  }
  const Found found = LookUpAll(membership->names_);
  const MutexLock lock(membership->mutex_);
  membership->Adopt(found);
  membership->turn_ = absl::Uniform<uint32_t>(absl::InsecureBitGen());
  if (std::ranges::any_of(membership->names_, IsHostName)) membership->looked_up_ = absl::Now();
  return membership;
}

std::string Membership::Names() const { return absl::StrJoin(names_, " or "); }

int Membership::size() {
  const MutexLock lock(mutex_);
  return static_cast<int>(members_.size());
}

std::shared_ptr<Daemon> Membership::Balancer() {
  const MutexLock lock(mutex_);
  return balancer_;
}

std::shared_ptr<Daemon> Membership::Next(bool nearby) {
  const MutexLock lock(mutex_);
  const absl::Time now = absl::Now();
  const auto next = [&](const auto& wanted) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) -> Member* {
    for (size_t tried = 0; tried < members_.size(); ++tried) {
      if (Member& member = members_[++turn_ % members_.size()]; wanted(member)) return &member;
    }
    return nullptr;
  };
  const auto active = [&](const Member& each) { return each.ejected_until <= now; };
  const auto here = [&](const Member& each) { return active(each) && each.endpoint.local; };
  const auto preferred = [&](const Member& each) {
    return active(each) && each.endpoint.HasIp(prefer_);
  };
  Member* member = nearby ? next(preferred) : nullptr;
  if (member == nullptr && nearby) member = next(here);
  if (member == nullptr) member = next(active);
  return Open(member != nullptr ? *member : members_[++turn_ % members_.size()]);
}

std::vector<std::shared_ptr<Daemon>> Membership::All() {
  const MutexLock lock(mutex_);
  const absl::Time now = absl::Now();
  std::vector<std::shared_ptr<Daemon>> all;
  for (const bool ejected : {false, true}) {
    for (Member& member : members_) {
      if ((member.ejected_until > now) == ejected) all.push_back(Open(member));
    }
  }
  return all;
}

std::shared_ptr<Daemon> Membership::Sharing(std::span<const std::span<const char>> memory) {
  if (memory.empty()) return nullptr;
  const MutexLock lock(mutex_);
  const absl::Time now = absl::Now();
  for (const Member& member : members_) {
    const auto shared = [&](std::span<const char> bytes) {
      return member.daemon->SpanOf(bytes).has_value();
    };
    if (member.daemon && member.ejected_until <= now && std::ranges::any_of(memory, shared))
      return member.daemon;
  }
  return nullptr;
}

void Membership::Eject(Daemon& daemon) {
  daemon.ForgetRevision();
  daemon.exchanges().Forget();
  const MutexLock lock(mutex_);
  if (Member* member = Find(daemon)) {
    member->ejected_until = absl::Now() + kEjectionTime;
    member->healthy = false;
  }
}

bool Membership::Has(const Daemon& daemon) {
  const MutexLock lock(mutex_);
  return Find(daemon) != nullptr;
}

void Membership::MarkHealthy(const Daemon& daemon) {
  const MutexLock lock(mutex_);
  if (Member* member = Find(daemon)) member->healthy = true;
}

bool Membership::IsHealthy(const Daemon& daemon) {
  const MutexLock lock(mutex_);
  const Member* member = Find(daemon);
  return member != nullptr && member->healthy;
}

Membership::Member* Membership::Find(const Daemon& daemon) {
  const auto found =
      std::ranges::find(members_, &daemon, [](const Member& each) { return each.daemon.get(); });
  return found != members_.end() ? &*found : nullptr;
}

void Membership::Refresh(absl::Duration max_age) {
  const MutexLock lock(mutex_);
  if (lookup_.valid()) {
    if (lookup_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    Adopt(lookup_.get());
  }
  if (absl::Now() - looked_up_ < max_age) return;
  looked_up_ = absl::Now();
  lookup_ = std::async(std::launch::async, LookUpAll, names_);
}

void Membership::RefreshNow(absl::Duration max_age) {
  const MutexLock lock(mutex_);
  const std::future<Found> outdated = std::move(lookup_);
  if (!outdated.valid() && absl::Now() - looked_up_ < max_age) return;
  Found found;
  {
    const MutexUnlock unlock(mutex_);
    if (outdated.valid()) outdated.wait();
    found = LookUpAll(names_);
  }
  looked_up_ = absl::Now();
  Adopt(found);
}

void Membership::Adopt(const Found& found) {
  std::vector<Member> members;
  std::vector<Endpoint> endpoints;
  const auto keep = [&](const Member& member) {
    members.push_back(member);
    endpoints.push_back(member.endpoint);
  };
  for (const std::vector<Endpoint>& of_one_name : found) {
    const Endpoint& first = of_one_name.front();
    // While the resolver fails, what it last said stands.
    if (first.numeric.empty() && !members_.empty()) {
      for (const Member& old : members_) {
        if (old.endpoint.name == first.name) keep(old);
      }
      continue;
    }
    for (const Endpoint& endpoint : of_one_name) {
      const auto old = std::ranges::find(members_, endpoint, &Member::endpoint);
      keep(old != members_.end() ? *old : Member{endpoint});
    }
  }
  if (std::ranges::equal(members_, endpoints, {}, &Member::endpoint)) return;
  members_ = std::move(members);

  const ChannelFactory& factory = factories_.at(names_.front());
  const bool balances =
      endpoints.size() > 1 && !has_preference() && (names_.size() == 1 || factory.SuitsAnyHost());
  const std::string target = balances ? TargetOf(endpoints) : "";
  balancer_ = target.empty() ? nullptr : std::make_shared<Daemon>(factory.Balanced(target));
}

const std::shared_ptr<Daemon>& Membership::Open(Member& member) {
  if (member.daemon == nullptr) {
    member.daemon = std::make_shared<Daemon>(
        factories_.at(member.endpoint.name).At(member.endpoint.address), member.endpoint.local);
  }
  return member.daemon;
}

}  // namespace gpulane::client
