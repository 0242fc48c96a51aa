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

constexpr absl::Duration kRest = absl::Seconds(3);

std::vector<std::vector<Endpoint>> LookUpAll(const std::vector<std::string>& names) {
  std::vector<std::vector<Endpoint>> found(names.size());
  std::ranges::transform(names, found.begin(), LookUp);
  return found;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Roster>> Roster::For(std::string_view list,
                                                    const Credentials& credentials) {
  auto roster = std::make_unique<Roster>();
  roster->names_ = SplitAddresses(list);
  if (roster->names_.empty()) return InvalidArgument("the address is empty");
  for (const std::string& name : roster->names_) {
    ASSIGN_OR_RETURN(ChannelMaker maker, ChannelMaker::For(name, credentials));
    roster->makers_.emplace(name, std::move(maker));
  }
  roster->Adopt(LookUpAll(roster->names_));
  roster->turn_ = absl::Uniform<uint32_t>(absl::InsecureBitGen());
  if (std::ranges::any_of(roster->names_, IsHostName)) roster->looked_up_ = absl::Now();
  return roster;
}

std::string Roster::Names() const { return absl::StrJoin(names_, " or "); }

int Roster::size() {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(members_.size());
}

std::shared_ptr<Connections> Roster::Pool() {
  const std::lock_guard lock(mutex_);
  return pool_;
}

std::shared_ptr<Connections> Roster::Next(bool near) {
  const std::lock_guard lock(mutex_);
  const absl::Time now = absl::Now();
  const auto next = [&](const auto& wanted) -> Member* {
    for (size_t tried = 0; tried < members_.size(); ++tried) {
      if (Member& member = members_[++turn_ % members_.size()]; wanted(member)) return &member;
    }
    return nullptr;
  };
  const auto awake = [&](const Member& each) { return each.rests_until <= now; };
  const auto here = [&](const Member& each) { return awake(each) && each.endpoint.local; };
  Member* member = near ? next(here) : nullptr;
  if (member == nullptr) member = next(awake);
  return Open(member != nullptr ? *member : members_[++turn_ % members_.size()]);
}

std::vector<std::shared_ptr<Connections>> Roster::All() {
  const std::lock_guard lock(mutex_);
  const absl::Time now = absl::Now();
  std::vector<std::shared_ptr<Connections>> all;
  for (const bool resting : {false, true}) {
    for (Member& member : members_) {
      if ((member.rests_until > now) == resting) all.push_back(Open(member));
    }
  }
  return all;
}

std::shared_ptr<Connections> Roster::Sharing(std::span<const std::span<const char>> memory) {
  if (memory.empty()) return nullptr;
  const std::lock_guard lock(mutex_);
  const absl::Time now = absl::Now();
  for (const Member& member : members_) {
    const auto shared = [&](std::span<const char> bytes) {
      return member.connections->SpanOf(bytes).has_value();
    };
    if (member.connections && member.rests_until <= now && std::ranges::any_of(memory, shared))
      return member.connections;
  }
  return nullptr;
}

void Roster::Rest(const Connections& daemon) {
  const std::lock_guard lock(mutex_);
  for (Member& member : members_) {
    if (member.connections.get() == &daemon) member.rests_until = absl::Now() + kRest;
  }
}

std::optional<bool> Roster::IsAwake(const Connections& daemon) {
  const std::lock_guard lock(mutex_);
  for (const Member& member : members_) {
    if (member.connections.get() == &daemon) return member.rests_until <= absl::Now();
  }
  return std::nullopt;
}

void Roster::Refresh(absl::Duration max_age) {
  const std::lock_guard lock(mutex_);
  if (lookup_.valid()) {
    if (lookup_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    Adopt(lookup_.get());
  }
  if (absl::Now() - looked_up_ < max_age) return;
  looked_up_ = absl::Now();
  lookup_ = std::async(std::launch::async, LookUpAll, names_);
}

void Roster::RefreshNow(absl::Duration max_age) {
  std::unique_lock lock(mutex_);
  const std::future<Found> outdated = std::move(lookup_);
  if (!outdated.valid() && absl::Now() - looked_up_ < max_age) return;
  lock.unlock();
  if (outdated.valid()) outdated.wait();
  const Found found = LookUpAll(names_);
  lock.lock();
  looked_up_ = absl::Now();
  Adopt(found);
}

void Roster::Adopt(const Found& found) {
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

  const ChannelMaker& maker = makers_.at(names_.front());
  const bool pools = endpoints.size() > 1 && (names_.size() == 1 || maker.SuitsAnyHost());
  const std::string target = pools ? TargetOf(endpoints) : "";
  pool_ = target.empty() ? nullptr : std::make_shared<Connections>(maker.Balanced(target));
}

const std::shared_ptr<Connections>& Roster::Open(Member& member) {
  if (member.connections == nullptr) {
    member.connections =
        std::make_shared<Connections>(makers_.at(member.endpoint.name).At(member.endpoint.address));
  }
  return member.connections;
}

}  // namespace gpulane::client
