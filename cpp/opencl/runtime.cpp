namespace pyacl::opencl {}
