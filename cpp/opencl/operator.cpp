#include "opencl/operator.h"

#include <algorithm>
#include <chrono>

#include "opencl/disk_cache.h"

namespace pyacl::opencl {
namespace {

// A shape recurs once it has had this many calls, and they have moved this many bytes.
constexpr int64_t kRecurringCalls = 8, kRecurringBytes = 512 << 20;

// The best of three batches of calls, each of a millisecond or more.
double seconds_per_run(const Pipeline& pipeline, const Arrays& arrays, const Queue& queue) {
  const auto time = [&](int calls) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) pipeline.run(arrays);
    queue.finish();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  };
  time(1);  // drivers finish compiling, and allocate, on the first launch
  const int calls = int(std::clamp(3e-3 / time(1), 1.0, 50.0));
  return std::min({time(calls), time(calls), time(calls)});
}

}  // namespace

Operator::Operator(Device& device, Candidates candidates, Footprint footprint, int64_t expected_calls)
    : device(device), footprint(footprint), candidates_(std::move(candidates)), calls_until_specialised_(-1) {
  const int64_t enough_calls = std::max(kRecurringCalls, kRecurringBytes / footprint.total());
  const bool is_large = footprint.total() >= kLargeBytes, recurs = expected_calls >= enough_calls;
  if (recurs) pipeline_ = is_large ? build_specialised() : build_tuned();
  if (!pipeline_) pipeline_ = build(Tier::general, 0);
  if (is_large && !recurs) calls_until_specialised_ = enough_calls;
}

void Operator::run(const Arrays& arrays) {
  refuse_if_forked();
  if (calls_until_specialised_-- == 0) install(build_specialised());
  pipeline()->run(arrays);
}

std::vector<Operator::Timing> Operator::tune() {
  Runtime& runtime = device.runtime();
  const Buffer input(runtime.pool, footprint.input_bytes), output(runtime.pool, footprint.output_bytes);
  const Buffer indices(runtime.pool, footprint.index_bytes);
  const uint8_t pattern = 0x3c;  // an ordinary number in every dtype
  runtime.pool.attempt("fill a buffer", [&] {
    return api().EnqueueFillBuffer(runtime.queue.handle, input.memory(), &pattern, 1, 0, input.bytes(), 0,
                                   nullptr, nullptr);
  });

  std::vector<Timing> timings;
  std::shared_ptr<const Pipeline> fastest;
  size_t best = 0;
  for (size_t number = 0; auto candidate = build(Tier::specialised, number); ++number) {
    const Arrays arrays{input.memory(), output.memory(), indices.memory()};
    timings.push_back({candidate->name(), seconds_per_run(*candidate, arrays, runtime.queue)});
    // Noise alone should not overrule the static rule.
    if (!fastest || timings[number].seconds < timings[best].seconds * 0.99)
      fastest = candidate, best = number;
  }
  remember(best);
  install(fastest);
  return timings;
}

void Operator::remember(size_t number) { store_cached(tuning_key(), std::to_string(number)); }

std::vector<std::string> Operator::candidate_names() const {
  std::vector<std::string> names;
  for (const Candidate& candidate : candidates_(device.info, Tier::specialised))
    names.push_back(candidate().name);
  return names;
}

void Operator::select(size_t number) {
  std::shared_ptr<const Pipeline> candidate = build(Tier::specialised, number);
  if (!candidate) fail<ValueError>("there is no candidate ", number);
  install(std::move(candidate));
}

std::shared_ptr<const Pipeline> Operator::pipeline() {
  refuse_if_forked();
  const std::lock_guard lock(mutex_);
  return pipeline_;
}

// A kernel's limit on work-groups shows only once it is built. Then it is planned again for half as many.
std::shared_ptr<const Pipeline> Operator::build(Tier tier, size_t number) {
  Runtime& runtime = device.runtime();
  for (DeviceInfo limits = device.info;; limits.max_group_size = group_size_for(limits) / 2) {
    const std::vector<Candidate> candidates = candidates_(limits, tier);
    if (number >= candidates.size()) return nullptr;
    Recipe recipe = candidates[number]();
    runtime.trust.check(device, recipe);
    auto pipeline = std::make_shared<Pipeline>(std::move(recipe), runtime);
    if (pipeline->fits_device()) return pipeline;
  }
}

std::shared_ptr<const Pipeline> Operator::build_tuned() {
  const std::optional<std::string> tuned = load_cached(tuning_key());
  return tuned ? build(Tier::specialised, std::strtoul(tuned->c_str(), nullptr, 10)) : nullptr;
}

std::shared_ptr<const Pipeline> Operator::build_specialised() {
  const auto tuned = build_tuned();
  return tuned ? tuned : build(Tier::specialised, 0);
}

// Keyed by the default candidate's source, which changes with the plan and with the kernels.
std::string Operator::tuning_key() {
  const Recipe first = candidates_(device.info, Tier::specialised)[0]();
  std::string key = "tuning\n" + device.info.identity;
  for (const Launch& launch : first.launches) key += launch.source.text();
  return key;
}

void Operator::install(std::shared_ptr<const Pipeline> pipeline) {
  calls_until_specialised_ = -1;
  const std::lock_guard lock(mutex_);
  pipeline_.swap(pipeline);
}

}  // namespace pyacl::opencl
