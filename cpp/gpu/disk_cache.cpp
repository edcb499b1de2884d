// An entry is one file, named by the hash of its key:   key | value | hash of both (16 hex digits)
#include "gpu/disk_cache.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string_view>

namespace pyacl::gpu {
namespace {

constexpr int64_t kMaxCacheBytes = 128 << 20;
constexpr size_t kHashLength = 16;
constexpr std::string_view kSuffix = ".pyacl";

// 64-bit FNV-1a.
std::string hash_of(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  char digits[kHashLength + 1];
  std::snprintf(digits, sizeof digits, "%016" PRIx64, hash);
  return digits;
}

// Ends with a slash. Empty if there is nowhere to keep files.
std::string cache_directory() {
  const std::pair<const char*, const char*> places[] = {
      {"PYACL_CACHE_DIR", "/"}, {"XDG_CACHE_HOME", "/pyacl/"}, {"HOME", "/.cache/pyacl/"}};
  for (const auto& [variable, below] : places) {
    const char* value = std::getenv(variable);
    if (value && *value) return std::string(value) + below;
  }
  return "";
}

std::string entry_name(const std::string& key) { return hash_of(key).append(kSuffix); }

// Only the owner may write there, as the entries are code.
void make_directories(const std::string& path) {
  for (size_t end = path.find('/', 1); end != path.npos; end = path.find('/', end + 1)) {
    mkdir(path.substr(0, end).c_str(), 0700);
  }
}

std::string read_file(const std::string& path) {
  struct stat status;
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > kMaxCacheBytes)
    return "";
  std::string content(status.st_size, '\0');
  FILE* file = std::fopen(path.c_str(), "rb");
  if (!file) return "";
  content.resize(std::fread(content.data(), 1, content.size(), file));
  std::fclose(file);
  return content;
}

// Readers see the old file or the whole new one.
void write_atomically(const std::string& path, const std::string& content) {
  std::string temporary = path + ".XXXXXX";
  const int file = mkstemp(temporary.data());
  if (file < 0) return;
  const bool written = write(file, content.data(), content.size()) == ssize_t(content.size());
  if (close(file) != 0 || !written || std::rename(temporary.c_str(), path.c_str()) != 0)
    unlink(temporary.c_str());
}

// Removes the entries that were used longest ago, and no file that is not ours.
void evict(const std::string& directory) {
  DIR* listing = opendir(directory.c_str());
  if (!listing) return;
  std::multimap<time_t, std::pair<std::string, int64_t>> by_age;
  int64_t total = 0;
  while (const dirent* entry = readdir(listing)) {
    const std::string path = directory + entry->d_name;
    struct stat status;
    if (std::string_view(entry->d_name).find(kSuffix) != kHashLength || stat(path.c_str(), &status) != 0)
      continue;
    by_age.insert({status.st_mtime, {path, status.st_size}});
    total += status.st_size;
  }
  closedir(listing);
  for (auto oldest = by_age.begin(); total > kMaxCacheBytes; ++oldest) {
    unlink(oldest->second.first.c_str());
    total -= oldest->second.second;
  }
}

}  // namespace

std::optional<std::string> load_cached(const std::string& key) {
  const std::string directory = cache_directory();
  if (directory.empty()) return std::nullopt;
  const std::string path = directory + entry_name(key), content = read_file(path);
  if (content.size() < key.size() + kHashLength) return std::nullopt;
  const std::string_view body(content.data(), content.size() - kHashLength);
  if (body.substr(0, key.size()) != key || content.substr(body.size()) != hash_of(body)) return std::nullopt;
  utime(path.c_str(), nullptr);
  return std::string(body.substr(key.size()));
}

void store_cached(const std::string& key, const std::string& value) {
  const std::string directory = cache_directory();
  if (directory.empty()) return;
  make_directories(directory);
  const std::string body = key + value;
  write_atomically(directory + entry_name(key), body + hash_of(body));
  evict(directory);
}

}  // namespace pyacl::gpu
