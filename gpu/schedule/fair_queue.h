#pragma once

#include <algorithm>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace gpulane {

// A queue in which callers take turns, and each one's items keep their order. So an item waits for
// one of each other caller, however many those have queued. Not thread-safe.
template <typename Item>
class FairQueue {
 public:
  // With `at_once`, the caller's turn is next.
  void Push(std::string_view caller, Item item, bool at_once = false) {
    const auto [found, added] = by_caller_.try_emplace(caller);
    if (added) found->second = lines_.insert(lines_.end(), {std::string(caller)});
    ++size_;
    found->second->items.push_back(std::move(item));
    if (at_once) lines_.splice(lines_.begin(), lines_, found->second);
  }

  // The item whose turn it is, or null. A caller whose first item is not `ready(caller, item)` is
  // passed over, and keeps its place.
  template <typename Ready>
  const Item* Next(Ready ready) const {
    const auto line = std::ranges::find_if(
        lines_, [&](const Line& each) { return ready(each.caller, each.items.front()); });
    return line == lines_.end() ? nullptr : &line->items.front();
  }

  // Takes out the caller's first item, which ends its turn.
  Item Pop(std::string_view caller) {
    const auto line = by_caller_.at(caller);
    lines_.splice(lines_.end(), lines_, line);
    return Extract(line, line->items.begin());
  }

  // Takes out the first of the caller's items that `matches`, if any does.
  template <typename Matches>
  std::optional<Item> Remove(std::string_view caller, Matches matches) {
    const auto found = by_caller_.find(caller);
    if (found == by_caller_.end()) return std::nullopt;
    const auto item = std::ranges::find_if(found->second->items, matches);
    if (item == found->second->items.end()) return std::nullopt;
    return Extract(found->second, item);
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool Lacks(std::string_view caller) const { return !by_caller_.contains(caller); }

 private:
  struct Line {
    std::string caller;
    std::list<Item> items;
  };

  Item Extract(std::list<Line>::iterator line, std::list<Item>::iterator at) {
    Item item = std::move(*at);
    line->items.erase(at);
    --size_;
    if (line->items.empty()) {
      by_caller_.erase(line->caller);
      lines_.erase(line);
    }
    return item;
  }

  size_t size_ = 0;
  std::list<Line> lines_;
  absl::flat_hash_map<std::string, typename std::list<Line>::iterator> by_caller_;
};

}  // namespace gpulane
