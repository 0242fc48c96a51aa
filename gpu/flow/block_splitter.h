#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/flow/model.h"

namespace gpulane {

// The next rows of each of FlowModel::streams.
struct BlockInput {
  int64_t rows = 0;
  std::vector<absl::Cord> bytes;
  // The last has no rows.
  bool last = false;
};

// Cuts the chunks of a flow's inputs into blocks. Those depend on the chunks alone, and not on
// when they came, so that results repeat to the bit. Not thread-safe.
class BlockSplitter {
 public:
  BlockSplitter(const FlowModel& model, int64_t max_rows);

  // Takes a chunk of the input with that name, or with none of the first.
  absl::Status Append(std::string_view name, const absl::Cord& bytes);

  // Ends the inputs, unless they stop short.
  absl::Status Close();

  std::optional<BlockInput> Take();

  // The host memory that taking all blocks would free.
  int64_t backlog() const;

 private:
  struct Stream {
    std::string name;
    int64_t row_bytes;
    int64_t received = 0;
    absl::Cord bytes;
  };

  std::vector<Stream> streams_;
  const int64_t max_rows_;
  const int64_t promised_rows_;
  // Rows that every input has, and for each chunk that added some, how many are yet to be taken.
  int64_t rows_ = 0;
  std::deque<int64_t> arrivals_;
  int64_t waiting_rows_ = 0;
  bool closed_ = false;
};

}  // namespace gpulane
