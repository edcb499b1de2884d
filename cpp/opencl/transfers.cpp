#include "opencl/transfers.h"

#include <algorithm>

#include "core/tensor.h"

namespace pyacl::opencl {
namespace {

constexpr int64_t kSlotBytes = 16 << 20;

// Enough pieces that the host's copies overlap the bus's, and none so small that its command shows.
int64_t piece_bytes(int64_t bytes) {
  return std::clamp<int64_t>(round_up(bytes / 6, 4096), 1 << 20, kSlotBytes);
}

}  // namespace

std::byte* Transfers::map(cl::Memory memory, int64_t bytes, cl::Flags flags) {
  void* data = nullptr;
  pool_.attempt("map a buffer", [&] {
    cl::Status status;
    data = api().EnqueueMapBuffer(queue_.handle, memory, true, flags, 0, bytes, 0, nullptr, nullptr, &status);
    return status;
  });
  return static_cast<std::byte*>(data);
}

template <class Body>
void Transfers::while_mapped(const Buffer& buffer, cl::Flags flags, const Body& body) {
  std::byte* data = map(buffer.memory(), buffer.bytes(), flags);
  const auto unmap = [&] {
    return api().EnqueueUnmapMemObject(queue_.handle, buffer.memory(), data, 0, nullptr, nullptr);
  };
  try {
    body(data);
  } catch (...) {
    unmap();
    throw;
  }
  check(unmap(), "unmap a buffer");
}

Transfers::Slot& Transfers::ready_slot(int64_t turn) {
  Slot& slot = slots_[turn % slots_.size()];
  if (!slot.data) {
    cl::Status status;
    slot.memory.reset(api().CreateBuffer(queue_.context, cl::MEM_READ_WRITE | cl::MEM_ALLOC_HOST_PTR,
                                         kSlotBytes, nullptr, &status));
    check(status, "allocate pinned memory");
    slot.data = map(slot.memory.get(), kSlotBytes, cl::MAP_READ | cl::MAP_WRITE);
  }
  wait_for(std::move(slot.in_flight));
  return slot;
}

template <class Enqueue>
void Transfers::start(Slot& slot, const Enqueue& enqueue) {
  cl::Event event = nullptr;
  pool_.attempt("copy a buffer", [&] { return enqueue(&event); });
  slot.in_flight.reset(event);
  check(api().Flush(queue_.handle), "copy a buffer");
}

void Transfers::upload(const std::byte* source, const Buffer& target, HostCopy copy) {
  const int64_t bytes = target.bytes(), piece = piece_bytes(bytes);
  if (bytes == 0) return;
  const std::lock_guard lock(mutex_);
  if (maps_) {
    return while_mapped(target, cl::MAP_WRITE_INVALIDATE_REGION,
                        [&](std::byte* data) { copy(data, source, bytes); });
  }
  for (int64_t offset = 0; offset < bytes; offset += piece) {
    const int64_t length = std::min(piece, bytes - offset);
    Slot& slot = ready_slot(uploads_++);
    copy(slot.data, source + offset, length);
    start(slot, [&](cl::Event* event) {
      return api().EnqueueWriteBuffer(queue_.handle, target.memory(), false, offset, length, slot.data, 0,
                                      nullptr, event);
    });
  }
}

void Transfers::download(const Buffer& source, std::byte* target, HostCopy copy) {
  const int64_t bytes = source.bytes(), piece = piece_bytes(bytes), pieces = ceil_div(bytes, piece);
  if (bytes == 0) return;
  const std::lock_guard lock(mutex_);
  if (maps_) return while_mapped(source, cl::MAP_READ, [&](std::byte* data) { copy(target, data, bytes); });
  const auto length = [&](int64_t turn) { return std::min(piece, bytes - turn * piece); };
  for (int64_t requested = 0, copied = 0; copied < pieces; ++copied) {
    for (; requested < std::min<int64_t>(pieces, copied + slots_.size()); ++requested) {
      Slot& slot = ready_slot(requested);
      start(slot, [&](cl::Event* event) {
        return api().EnqueueReadBuffer(queue_.handle, source.memory(), false, requested * piece,
                                       length(requested), slot.data, 0, nullptr, event);
      });
    }
    copy(target + copied * piece, ready_slot(copied).data, length(copied));
  }
}

}  // namespace pyacl::opencl
