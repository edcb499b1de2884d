#include "cuda/stream.h"

namespace pyacl::cuda {

using gpu::Memory;

Stream::Stream(Context& context, CUstream_st* handle)
    : context_(context), entered_(context), handle_(handle) {
  check(api().StreamIsCapturing(handle, &is_capturing_), "use the stream");
}

void Stream::run(const gpu::Pipeline& pipeline, const gpu::Arrays& arrays, Address scratch) {
  scratch_ = scratch;
  pipeline.run(arrays, *this);
  is_capturing_ ? context_.keep_forever(pipeline.shared_from_this()) : context_.retirement.note_call(handle_);
}

Memory Stream::tables(const gpu::Pipeline& pipeline) { return Memory(context_.tables_of(pipeline)); }

Memory Stream::scratch(int64_t bytes) {
  return Memory(std::exchange(scratch_, scratch_ + round_up(bytes, gpu::Pipeline::kScratchAlignment)));
}

void Stream::clear(Memory memory, int64_t bytes) {
  check(api().MemsetD32Async(Address(memory), 0, bytes / 4, handle_), "clear a buffer");
}

void Stream::launch(const gpu::Program& program, const Memory* buffers, size_t count,
                    const std::vector<int64_t>& sizes, Range items, int64_t group_size) {
  if (items.size() / group_size > INT32_MAX)
    fail<DeviceError>("the call is too large for one launch; split the batch");
  void* arguments[kMostBuffers + 1];
  for (size_t i = 0; i < count; ++i) arguments[i] = const_cast<Memory*>(buffers + i);
  arguments[count] = const_cast<int64_t*>(sizes.data());
  check(api().LaunchKernel(static_cast<const Program&>(program).function, unsigned(items.size() / group_size),
                           1, 1, unsigned(group_size), 1, 1, 0, handle_, arguments, nullptr),
        "run a kernel");
}

void Stream::read(Memory memory, int64_t offset, void* target, int64_t bytes) {
  if (is_capturing_) return;
  check(api().MemcpyDtoHAsync(target, Address(memory) + offset, bytes, handle_), "check the indices");
  wait();
}

void Stream::wait() { check(api().StreamSynchronize(handle_), "finish its work"); }

}  // namespace pyacl::cuda
