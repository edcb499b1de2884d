#include "cuda/stream.h"

namespace pyacl::cuda {

using opencl::Memory;

Stream::Stream(Context& context, CUstream_st* handle, Address scratch)
    : context_(context), entered_(context), handle_(handle), scratch_(scratch) {
  check(api().StreamIsCapturing(handle, &is_capturing_), "use the stream");
}

Memory Stream::tables(const opencl::Pipeline& pipeline) {
  is_capturing_ ? context_.keep_forever(pipeline.shared_from_this()) : context_.sweep();
  return Memory(context_.tables_of(pipeline));
}

Memory Stream::scratch(int64_t bytes) {
  return Memory(std::exchange(scratch_, scratch_ + round_up(bytes, opencl::Pipeline::kScratchAlignment)));
}

void Stream::clear(Memory memory, int64_t bytes) {
  check(api().MemsetD32Async(Address(memory), 0, bytes / 4, handle_), "clear a buffer");
}

void Stream::launch(const opencl::Program& program, const Memory* buffers, size_t count,
                    const std::vector<int64_t>& sizes, Range items, int64_t group_size) {
  if (items.begin != 0 || items.size() / group_size > INT32_MAX)
    fail<DeviceError>("the call is too large for one launch; split the batch");
  void* arguments[8];
  for (size_t i = 0; i < count; ++i) arguments[i] = const_cast<Memory*>(buffers + i);
  arguments[count] = const_cast<int64_t*>(sizes.data());
  check(api().LaunchKernel(context_.function_of(program), unsigned(items.size() / group_size), 1, 1,
                           unsigned(group_size), 1, 1, 0, handle_, arguments, nullptr),
        "run a kernel");
}

void Stream::read(Memory memory, int64_t offset, void* target, int64_t bytes) {
  if (is_capturing_) return;
  check(api().MemcpyDtoHAsync(target, Address(memory) + offset, bytes, handle_), "check the indices");
  wait();
}

void Stream::wait() { check(api().StreamSynchronize(handle_), "finish its work"); }

}  // namespace pyacl::cuda
