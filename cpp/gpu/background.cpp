#include "gpu/background.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace pyacl::gpu {
namespace {

// The thread lives only while there are tasks.
struct Background {
  std::mutex mutex;
  std::condition_variable idle;
  std::deque<std::function<void()>> tasks;
  bool is_running = false;

  void work() {
    std::unique_lock lock(mutex);
    while (!tasks.empty()) {
      const std::function<void()> task = std::move(tasks.front());
      tasks.pop_front();
      lock.unlock();
      task();
      lock.lock();
    }
    is_running = false;
    idle.notify_all();
  }
};

Background& background = *new Background;

}  // namespace

void run_in_background(std::function<void()> task, bool is_urgent) {
  const std::lock_guard lock(background.mutex);
  background.tasks.insert(is_urgent ? background.tasks.begin() : background.tasks.end(), std::move(task));
  if (!background.is_running) std::thread(&Background::work, &background).detach();
  background.is_running = true;
}

void finish_background(bool drops_queued) {
  std::unique_lock lock(background.mutex);
  if (drops_queued) background.tasks.clear();
  background.idle.wait(lock, [] { return !background.is_running; });
}

}  // namespace pyacl::gpu
