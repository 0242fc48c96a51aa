#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/exec/transport.h"
#include "gpu/plan/plan.h"

namespace gpulane::server {

// The bytes of a call's inputs, from their arrival until its job takes them. Not thread-safe.
class InputQueue final : public Source {
 public:
  InputQueue() = default;

  // Starts with the `elements` that came in the request: for each input all or none.
  InputQueue(const Plan& plan, std::vector<absl::Cord> elements);

  // Takes a chunk of the input with that name, or with none of the first that lacks bytes. Refuses
  // one that it has no room for.
  absl::Status Append(std::string_view name, const absl::Cord& bytes);

  // An error that names the first input that still lacks bytes, if one does.
  absl::Status CheckComplete() const;

  std::optional<Piece> Take(int64_t max_bytes) override;

  int64_t buffered_bytes() const { return buffered_; }
  int64_t missing_bytes() const;

 private:
  struct Input {
    std::string name;
    ArraySpec spec;
    int64_t missing;
    absl::Cord bytes;
  };

  std::vector<Input> inputs_;
  int64_t buffered_ = 0;
};

}  // namespace gpulane::server
