// Frees memory and modules once the launches that may use them have run. Waiting for the whole context would
// ruin any graph that another thread is capturing, so an event marks the last call on each stream.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "cuda/api.h"

namespace pyacl::cuda {

class Retirement {
 public:
  // From any thread. No later launch may use what `release` frees.
  void retire(std::function<void()> release, int64_t bytes);

  // After a call's launches, with the context entered. Not while `stream` is captured.
  void note_call(CUstream_st* stream);

 private:
  struct Batch {
    std::vector<std::function<void()>> releases;
    int64_t bytes = 0;
    std::map<const void*, CUevent_st*> last_calls;  // by stream
  };

  std::mutex mutex_;
  Batch open_;
  std::vector<Batch> closed_;  // oldest first. A batch also waits for those before it
};

}  // namespace pyacl::cuda
