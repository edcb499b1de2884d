#include "gpu/source.h"

#include <string_view>

#include "plan/border.h"
#include "plan/elementwise.h"
#include "plan/scale.h"

namespace pyacl::gpu {
namespace {

constexpr struct {
  std::string_view name, text;
} kEmbedded[] = {
#include "embedded_kernels.inc"
};

// Leaves an int room for the last work-group and the last tile to overhang.
constexpr int64_t kMaxIntExtent = 0x7f000000;

// Such as "enum { HALF_EVEN, HALF_AWAY, HALF_UP };".
template <class Enum>
std::string declaration() {
  std::string names = declared_names(Enum{});
  for (char& letter : names) letter = letter >= 'a' && letter <= 'z' ? char(letter - 'a' + 'A') : letter;
  return "enum { " + names + " };\n";
}

}  // namespace

Source::Source(std::vector<const char*> files, Tier tier, int64_t extent)
    : files_(std::move(files)), tier_(tier), long_index_(extent > kMaxIntExtent) {
  files_.insert(files_.begin(), {"dialect", "common", "convert"});
  define("LONG_INDEX", long_index_);
  define("KNOWS_SETTINGS", tier != Tier::general);
  define("SPECIALISED", tier == Tier::specialised);
}

void Source::add_macro(const std::string& name, const std::string& value) {
  macros_ += "#define " + name + " (" + value + ")\n";
}

std::string Source::add_size(int64_t value) {
  sizes_.push_back(value);
  return "sizes->at[" + std::to_string(sizes_.size() - 1) + "]";
}

void Source::define(const std::string& name, int64_t value) { add_macro(name, std::to_string(value)); }

void Source::define(const std::string& name, const std::vector<int64_t>& values) {
  macros_ += "#define " + name + " {";
  for (const int64_t value : values) macros_ += std::to_string(value) + ",";
  macros_ += "}\n";
}

void Source::size(const std::string& name, int64_t value, bool is_setting) {
  if (tier_ < (is_setting ? Tier::family : Tier::specialised))
    return add_macro(name, "(Index)" + add_size(value));
  add_macro(name, std::to_string(value) + (long_index_ ? "L" : ""));
}

void Source::bits(const std::string& name, uint64_t value) {
  tier_ == Tier::general ? argument(name, value) : add_macro(name, std::to_string(value) + "UL");
}

void Source::argument(const std::string& name, uint64_t value) {
  add_macro(name, "(ulong)" + add_size(value));
}

std::string Source::key() const {
  std::string key = macros_;
  for (const char* file : files_) key.append(file).append(" ");
  return key;
}

std::string Source::text() const {
  std::string text = macros_ + "typedef struct { long at[" + std::to_string(sizes_.size()) + "]; } Sizes;\n";
  text +=
      declaration<Border>() + declaration<Rounding>() + declaration<Elementwise>() + declaration<Method>();
  for (const char* file : files_) {
    for (const auto& embedded : kEmbedded) {
      if (embedded.name == file)
        text.append("#line 1 \"").append(file).append(".cl\"\n").append(embedded.text);
    }
  }
  return text;
}

}  // namespace pyacl::gpu
