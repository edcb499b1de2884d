#include "cuda/retirement.h"

#include <algorithm>
#include <utility>

#include "gpu/fork.h"

namespace pyacl::cuda {
namespace {

// Freeing may wait for the device, so it is done seldom.
constexpr int64_t kBatchBytes = 32 << 20;
constexpr size_t kBatchStreams = 256;

// One handle stands for a stream of each thread's own.
const void* identity_of(CUstream_st* stream) {
  constexpr uintptr_t kPerThreadStream = 2;
  static thread_local const char own = 0;
  return uintptr_t(stream) == kPerThreadStream ? static_cast<const void*>(&own) : stream;
}

}  // namespace

void Retirement::retire(std::function<void()> release, int64_t bytes) {
  if (gpu::is_forked()) return;
  const std::lock_guard lock(mutex_);
  open_.releases.push_back(std::move(release));
  open_.bytes += bytes;
}

void Retirement::note_call(CUstream_st* stream) {
  const std::lock_guard lock(mutex_);
  CUevent_st*& event = open_.last_calls[identity_of(stream)];
  if (!event) check(api().EventCreate(&event, EVENT_DISABLE_TIMING), "create an event");
  check(api().EventRecord(event, stream), "record an event");
  if (open_.bytes >= kBatchBytes || open_.last_calls.size() >= kBatchStreams)
    closed_.push_back(std::exchange(open_, {}));

  const auto has_passed = [](const auto& call) { return api().EventQuery(call.second) == 0; };
  while (!closed_.empty() &&
         std::all_of(closed_[0].last_calls.begin(), closed_[0].last_calls.end(), has_passed)) {
    for (const auto& release : closed_[0].releases) release();
    for (const auto& call : closed_[0].last_calls) api().EventDestroy(call.second);
    closed_.erase(closed_.begin());
  }
}

}  // namespace pyacl::cuda
