#include "gpu/operator.h"

#include <algorithm>
#include <chrono>
#include <future>

#include "gpu/background.h"
#include "gpu/disk_cache.h"
#include "gpu/fork.h"

namespace pyacl::gpu {
namespace {

// A shape recurs once it has had this many calls, and they have moved this many bytes.
constexpr int64_t kRecurringCalls = 8, kRecurringBytes = 512 << 20;

// From here on a kernel takes longer than its launch, so a first call, which waits anyway, gets its own
// alone.
constexpr int64_t kHugeBytes = 16 << 20;

// The best of three batches of calls, each of a millisecond or more.
double seconds_per_run(const Pipeline& pipeline, Trial& trial) {
  const auto time = [&](int calls) {
    const auto start = std::chrono::steady_clock::now();
    trial.run_and_wait(pipeline, calls);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  };
  time(1);  // drivers finish compiling, and allocate, on the first launch
  const int calls = int(std::clamp(3e-3 / time(1), 1.0, 50.0));
  return std::min({time(calls), time(calls), time(calls)});
}

Recipe named(Recipe recipe, const DeviceInfo& device, Tier tier) {
  recipe.name = std::string(device.api) + "_" + recipe.name + (tier == Tier::family ? "_family" : "");
  return recipe;
}

// The default recipe's source changes with the plan and with the kernels.
std::string tuning_key(const Recipe& usual, const DeviceInfo& device) {
  std::string key = "tuning\n" + device.identity;
  for (const Launch& launch : usual.launches) key += launch.source.text();
  return key;
}

}  // namespace

Operator::Operator(Device& device, Candidates candidates, Footprint footprint, CallForecast forecast)
    : device(device),
      footprint(footprint),
      candidates_(std::move(candidates)),
      forecast_(std::move(forecast)) {
  const int64_t enough_calls = std::max(kRecurringCalls, kRecurringBytes / footprint.total());
  const bool is_large = footprint.total() >= kLargeBytes;
  if (forecast_.expected_calls >= enough_calls) pipeline_ = build_specialised(!is_large);
  if (!pipeline_ && forecast_.is_first && footprint.total() >= kHugeBytes) pipeline_ = build_specialised();
  if ((is_final_ = pipeline_ != nullptr)) return;

  const size_t family_size = is_large ? candidates_(device.info, Tier::family).size() : 0;
  if (is_large && forecast_.is_first) build_ahead(family_size);
  for (size_t number = 0; !pipeline_ && number <= family_size; ++number) {
    pipeline_ =
        number < family_size ? build(Tier::family, number, false) : build(Tier::general, 0, family_size == 0);
    lacks_family_ = pipeline_ && number > 0;
  }
  if (!pipeline_) pipeline_ = build(Tier::family, 0);
  if (is_large) calls_until_specialised_ = enough_calls;
}

void Operator::build_ahead(size_t family_size) {
  std::vector<std::future<Built>> others;
  for (size_t number = 0; number <= family_size; ++number)
    others.push_back(std::async(std::launch::async, [=] {
      return number < family_size ? build(Tier::family, number) : build(Tier::general, 0);
    }));
  for (std::future<Built>& other : others) other.get();
}

std::shared_ptr<const Pipeline> Operator::for_next_call() {
  refuse_if_forked();
  const std::lock_guard lock(mutex_);
  if (std::exchange(lacks_family_, false) && !is_final_) improve_in_background(Tier::family);
  if (calls_until_specialised_-- == 0 && !is_final_) improve_in_background(Tier::specialised);
  return pipeline_;
}

void Operator::improve_in_background(Tier tier) {
  const auto improve = [tier, weak = weak_from_this()] {
    try {
      if (const std::shared_ptr<Operator> self = weak.lock()) {
        Built better = tier == Tier::family ? self->build(tier, 0) : self->build_specialised();
        const std::lock_guard lock(self->mutex_);
        if (!self->is_final_) {
          self->pipeline_.swap(better);
          self->is_final_ = tier == Tier::specialised;
        }
      }
    } catch (const std::exception&) {  // the program in use gives the same results
    }
  };
  run_in_background(improve, tier == Tier::family);
}

std::vector<Operator::Timing> Operator::tune() {
  const std::unique_ptr<Trial> trial = device.trial(footprint);
  std::vector<Timing> timings;
  std::shared_ptr<const Pipeline> fastest;
  size_t best = 0;
  for (size_t number = 0; auto candidate = build(Tier::specialised, number); ++number) {
    timings.push_back({candidate->name(), seconds_per_run(*candidate, *trial)});
    // Noise alone should not overrule the static rule.
    if (!fastest || timings[number].seconds < timings[best].seconds * 0.99) {
      fastest = candidate;
      best = number;
    }
  }
  remember(best);
  install(fastest);
  return timings;
}

void Operator::remember(size_t number) {
  store_cached(tuning_key(candidates_(device.info, Tier::specialised)[0](), device.info),
               std::to_string(number));
}

std::vector<Recipe> Operator::recipes(Tier tier) const {
  std::vector<Recipe> made;
  for (const Candidate& candidate : candidates_(device.info, tier))
    made.push_back(named(candidate(), device.info, tier));
  return made;
}

void Operator::select(Tier tier, size_t number) {
  Built candidate = build(tier, number);
  if (!candidate) fail<ValueError>("there is no candidate ", number);
  install(std::move(candidate));
}

std::shared_ptr<const Pipeline> Operator::pipeline() {
  refuse_if_forked();
  const std::lock_guard lock(mutex_);
  return pipeline_;
}

std::shared_ptr<const Pipeline> Operator::build(Tier tier, size_t number, bool may_compile) {
  return fitting_pipeline(device, [&](const DeviceInfo& limits) -> std::optional<Recipe> {
    const std::vector<Candidate> candidates = candidates_(limits, tier);
    if (number >= candidates.size()) return std::nullopt;
    Recipe recipe = named(candidates[number](), limits, tier);
    for (const Launch& launch : recipe.launches)
      if (!may_compile && !device.programs.is_in_memory(launch.source)) return std::nullopt;
    return recipe;
  });
}

// The default recipe is made only once, as its tables may take seconds.
std::shared_ptr<const Pipeline> Operator::build_specialised(bool only_if_tuned) {
  std::optional<std::string> tuned;
  return fitting_pipeline(device, [&](const DeviceInfo& limits) -> std::optional<Recipe> {
    const std::vector<Candidate> candidates = candidates_(limits, Tier::specialised);
    Recipe recipe = candidates[0]();
    if (!tuned) tuned = load_cached(tuning_key(recipe, limits));
    if (!tuned && only_if_tuned) return std::nullopt;
    const size_t number = tuned ? std::strtoul(tuned->c_str(), nullptr, 10) : 0;
    if (0 < number && number < candidates.size()) recipe = candidates[number]();
    return named(std::move(recipe), limits, Tier::specialised);
  });
}

void Operator::install(std::shared_ptr<const Pipeline> pipeline) {
  const std::lock_guard lock(mutex_);
  pipeline_.swap(pipeline);
  is_final_ = true;
}

}  // namespace pyacl::gpu
