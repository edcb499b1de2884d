#include "gpu/program_cache.h"

#include "gpu/device.h"
#include "gpu/disk_cache.h"

namespace pyacl::gpu {
namespace {

constexpr size_t kMaxPrograms = 256;

}  // namespace

std::shared_ptr<const Program> ProgramCache::get(const Source& source) {
  const std::string key = source.key();
  std::unique_lock lock(mutex_);
  built_.wait(lock, [&] { return !being_built_.count(key); });
  if (auto program = find(key)) return program;

  being_built_.insert(key);
  lock.unlock();
  std::shared_ptr<const Program> program;
  std::exception_ptr error;
  try {
    program = build(source);
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  being_built_.erase(key);
  built_.notify_all();
  if (error) std::rethrow_exception(error);
  recent_.emplace_front(key, program);
  if (recent_.size() > kMaxPrograms) recent_.pop_back();
  return program;
}

bool ProgramCache::is_in_memory(const Source& source) {
  const std::lock_guard lock(mutex_);
  return find(source.key()) != nullptr;
}

std::shared_ptr<const Program> ProgramCache::build(const Source& source) {
  const std::string text = device_.info.prelude + source.text(), disk_key = device_.info.identity + text;
  const std::optional<std::string> cached = load_cached(disk_key);
  std::shared_ptr<const Program> program = cached ? device_.load(*cached) : nullptr;
  const bool loaded = program != nullptr;
  if (!loaded) {
    const Device::Compiled compiled = device_.compile(text);
    program = compiled.program;
    if (!compiled.binary.empty()) store_cached(disk_key, compiled.binary);
  }
  const std::lock_guard lock(mutex_);
  ++(loaded ? usage_.loaded : usage_.compiled);
  return program;
}

ProgramCache::Usage ProgramCache::usage() {
  const std::lock_guard lock(mutex_);
  return usage_;
}

std::shared_ptr<const Program> ProgramCache::find(const std::string& key) {
  for (auto entry = recent_.begin(); entry != recent_.end(); ++entry) {
    if (entry->first != key) continue;
    recent_.splice(recent_.begin(), recent_, entry);
    return entry->second;
  }
  return nullptr;
}

}  // namespace pyacl::gpu
