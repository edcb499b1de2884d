#include "opencl/queue_launcher.h"

namespace pyacl::opencl {

// Not from the pool: filling one of its blocks would wait for the queue.
Memory QueueLauncher::tables(const gpu::Pipeline& pipeline) {
  const std::vector<int32_t>& words = pipeline.tables();
  if (words.empty()) return nullptr;
  const auto upload = [&] {
    Owned<cl::Memory> memory;
    runtime_.pool.attempt("allocate a table", [&] {
      cl::Status status;
      memory.reset(api().CreateBuffer(runtime_.queue.context, cl::MEM_READ_ONLY | cl::MEM_COPY_HOST_PTR,
                                      words.size() * sizeof words[0], const_cast<int32_t*>(words.data()),
                                      &status));
      return status;
    });
    return std::shared_ptr<void>(std::move(memory));
  };
  return pipeline.tables_on_device.get(upload);
}

void QueueLauncher::clear(Memory memory, int64_t bytes) {
  const uint32_t zero = 0;
  runtime_.pool.attempt("clear a buffer", [&] {
    return api().EnqueueFillBuffer(runtime_.queue.handle, cl::Memory(memory), &zero, sizeof zero, 0, bytes, 0,
                                   nullptr, nullptr);
  });
}

void QueueLauncher::launch(const gpu::Program& program, const Memory* buffers, size_t count,
                           const std::vector<int64_t>& sizes, Range items, int64_t group_size) {
  runtime_.pool.attempt("run a kernel", [&] {
    return runtime_.queue.launch(static_cast<const Program&>(program).kernel.get(), buffers, count, sizes,
                                 items, group_size);
  });
}

void QueueLauncher::read(Memory memory, int64_t offset, void* target, int64_t bytes) {
  check(api().EnqueueReadBuffer(runtime_.queue.handle, cl::Memory(memory), true, offset, bytes, target, 0,
                                nullptr, nullptr),
        "check the indices");
}

}  // namespace pyacl::opencl
