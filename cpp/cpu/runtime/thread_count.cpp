// How many threads to use.
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "core/error.h"
#include "cpu/runtime/thread_pool.h"

namespace pyacl::cpu {
namespace {

std::atomic<int> chosen{0}, detected{0};
std::atomic<bool> is_worker{false};

[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { is_worker = true, detected = 0; });

// The positive number that `text` holds before its end or `separator`, or 0.
int64_t parse_count(const char* text, char separator = '\0') {
  char* end = nullptr;
  const int64_t count = std::strtoll(text, &end, 10);
  return end != text && (*end == '\0' || *end == separator) ? std::max<int64_t>(count, 0) : 0;
}

// The cores that one control group's quota is worth, in either version's files.
int64_t quota_cores(const std::string& folder) {
  int64_t quota = 0, period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : kMaxThreads;
}

// The tightest quota on this process's control groups and their ancestors.
int64_t container_cores() {
  int64_t cores = kMaxThreads;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // id:controllers:path
    const size_t first = line.find(':'), second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    for (std::string path = line.substr(second + 1);; path.erase(path.rfind('/'))) {
      cores = std::min(cores, quota_cores("/sys/fs/cgroup/" + controllers + path));
      if (path.find('/') == std::string::npos) break;
    }
  }
  return cores;
}

int64_t usable_cores() {
  int64_t cores = std::max(std::thread::hardware_concurrency(), 1u);
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  return std::min(cores, container_cores());
}

int64_t detect() {
  if (const char* text = std::getenv("PYACL_NUM_THREADS"); text && *text) {
    const int64_t count = parse_count(text);
    if (count < 1 || count > kMaxThreads) {
      fail<ValueError>("PYACL_NUM_THREADS='", text, "' must be a whole number from 1 to ", kMaxThreads);
    }
    return count;
  }
  // This one belongs to other libraries too, so what we cannot read is not ours to refuse.
  if (const char* text = std::getenv("OMP_NUM_THREADS"); text && parse_count(text, ',')) {
    return std::min<int64_t>(parse_count(text, ','), kMaxThreads);
  }
  return is_worker ? 1 : usable_cores();
}

}  // namespace

void note_worker_process() {
  if (!is_worker.exchange(true)) detected = 0;
}

int num_threads() {
  if (const int count = chosen) return count;
  if (detected == 0) detected = int(detect());
  return detected;
}

void set_num_threads(int64_t count) {
  if (count < 1 || count > kMaxThreads)
    fail<ValueError>("n is ", count, ", but must be from 1 to ", kMaxThreads);
  chosen = int(count);
}

}  // namespace pyacl::cpu
