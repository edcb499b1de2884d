// The text of one program: macros that describe a plan, followed by files of cl/.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/named_enum.h"

namespace pyacl::gpu {

// Kernels name numbers by the same macros in each tier. What is not compiled in is read from the `sizes`
// argument.
//   general       serves every call of an operation on elements of one size
//   family        has the call's settings compiled in, and serves its other shapes
//   specialised   has the sizes too
PYACL_NAMED_ENUM(Tier, general, family, specialised)

class Source {
 public:
  // `extent` bounds every offset and position that the kernel computes, and picks the type `Index`.
  Source(std::vector<const char*> files, Tier tier, int64_t extent);

  // Always compiled in, so each value makes another program.
  void define(const std::string& name, int64_t value);
  void define(const std::string& name, const std::vector<int64_t>& values);  // as an initialiser

  // An Index that only a specialised program has compiled in; with `is_setting`, a family's too.
  void size(const std::string& name, int64_t value, bool is_setting = false);

  // Settings: an Index, or 64 bits of any meaning.
  void setting(const std::string& name, int64_t value) { size(name, value, true); }
  void bits(const std::string& name, uint64_t value);

  // 64 bits that only a specialised program has compiled in.
  void size_bits(const std::string& name, uint64_t value) {
    is_specialised() ? bits(name, value) : argument(name, value);
  }

  // 64 bits that no program has compiled in, so that blocks of one array share theirs.
  void argument(const std::string& name, uint64_t value);

  // Equal for equal programs within this process, and much shorter than the text.
  std::string key() const;
  std::string text() const;

  bool is_specialised() const { return tier_ == Tier::specialised; }

  // The file that has the kernel.
  std::string_view main_file() const { return files_.back(); }

  // The value of the `sizes` argument.
  const std::vector<int64_t>& sizes() const { return sizes_; }

 private:
  void add_macro(const std::string& name, const std::string& value);
  std::string add_size(int64_t value);

  std::vector<const char*> files_;
  Tier tier_;
  bool long_index_;
  std::string macros_;
  std::vector<int64_t> sizes_{0};  // a struct may not be empty
};

}  // namespace pyacl::gpu
