// A plan on a device. It starts with the best program that is at hand, and has better ones compiled in the
// background: its family's, and its own once its shape recurs. All give the same bits.
#pragma once

#include "gpu/pipeline.h"

namespace pyacl::gpu {

// A plan's candidates, the best first. Only a family may have none.
using Candidates = std::function<std::vector<Candidate>(const DeviceInfo&, Tier)>;

// What is known of the calls to come.
struct CallForecast {
  int64_t expected_calls = 1;  // if they are enough, it does not wait to see whether the shape recurs

  // The first call with its settings. It compiles all that other shapes may need, so that they need not wait.
  bool is_first = false;
};

class Operator : public std::enable_shared_from_this<Operator> {
 public:
  struct Timing {
    std::string name;
    double seconds;
  };

  Operator(Device& device, Candidates candidates, Footprint footprint, CallForecast forecast);

  // What to run a call with. It counts the call, and never compiles.
  std::shared_ptr<const Pipeline> for_next_call();

  // Times every specialised candidate, keeps the fastest and remembers it on disk.
  std::vector<Timing> tune();

  // Leaves on disk that this candidate is the one to use.
  void remember(size_t number);

  // For tests: a tier's recipes, and a switch to one of them whatever the size.
  std::vector<Recipe> recipes(Tier tier) const;
  void select(Tier tier, size_t number);

  std::shared_ptr<const Pipeline> pipeline();

  Device& device;
  const Footprint footprint;

 private:
  using Built = std::shared_ptr<const Pipeline>;

  // Null if there is no such candidate, or if it would have to compile and may not.
  Built build(Tier tier, size_t number, bool may_compile = true);
  // The candidate that tune() left on disk, or else the first.
  Built build_specialised(bool only_if_tuned = false);
  void build_ahead(size_t family_size);
  void improve_in_background(Tier tier);
  void install(Built pipeline);

  const Candidates candidates_;
  const CallForecast forecast_;
  std::mutex mutex_;
  Built pipeline_;
  bool is_final_ = false, lacks_family_ = false;
  int64_t calls_until_specialised_ = -1;  // counts down past 0, and is negative if none is due
};

}  // namespace pyacl::gpu
