// A plan on a device. It starts with a general program, which other shapes share, and compiles one for its
// own sizes once that is worth the time. Both give the same bits.
#pragma once

#include "opencl/pipeline.h"

namespace pyacl::opencl {

// A plan's candidates, the static rule's choice first. There is always one.
using Candidates = std::function<std::vector<Candidate>(const DeviceInfo&, Tier)>;

struct Footprint {
  int64_t input_bytes, output_bytes, index_bytes = 0;
  int64_t total() const { return input_bytes + output_bytes + index_bytes; }
};

class Operator {
 public:
  struct Timing {
    std::string name;
    double seconds;
  };

  // If enough calls of this shape are expected, it does not wait to see whether they come.
  Operator(Device& device, Candidates candidates, Footprint footprint, int64_t expected_calls);

  void run(const Arrays& arrays);

  // Times every specialised candidate, keeps the fastest and remembers it on disk.
  std::vector<Timing> tune();

  // Leaves on disk that this candidate is the one to use.
  void remember(size_t number);

  // For tests: the names of the specialised candidates, and a switch to one of them whatever the size.
  std::vector<std::string> candidate_names() const;
  void select(size_t number);

  std::shared_ptr<const Pipeline> pipeline();

  Device& device;
  const Footprint footprint;

 private:
  std::shared_ptr<const Pipeline> build(Tier tier, size_t number);
  std::shared_ptr<const Pipeline> build_tuned();  // null if tune() left no choice on disk
  std::shared_ptr<const Pipeline> build_specialised();
  std::string tuning_key();
  void install(std::shared_ptr<const Pipeline> pipeline);

  const Candidates candidates_;
  std::atomic<int64_t> calls_until_specialised_;  // counts down past 0, and is negative if none is due
  std::mutex mutex_;
  std::shared_ptr<const Pipeline> pipeline_;
};

}  // namespace pyacl::opencl
