"""The few calls of the CUDA driver that run a kernel from PTX text."""

import ctypes

HEADER = ".version 8.7\n.target sm_90a\n.address_size 64\n"


class Driver:
    def __init__(self):
        self.library = ctypes.CDLL("libcuda.so.1")
        context = ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)

    def call(self, name, *args):
        status = getattr(self.library, name)(*args)
        if status:
            raise RuntimeError(f"{name} returned {status}")

    def upload(self, data):
        address = ctypes.c_uint64()
        self.call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(len(data)))
        self.call("cuMemcpyHtoD_v2", address, data, ctypes.c_size_t(len(data)))
        return address

    def download(self, address, size):
        data = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", data, address, ctypes.c_size_t(size))
        return data.raw

    def run(self, kernel, blocks, threads, addresses):
        """Runs the entry named `form`, whose parameters are the addresses."""
        module, function = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuModuleLoadData", ctypes.byref(module), (HEADER + kernel).encode())
        self.call("cuModuleGetFunction", ctypes.byref(function), module, b"form")
        params = (ctypes.c_void_p * len(addresses))(*map(ctypes.addressof, addresses))
        self.call("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, None, params, None)
        self.call("cuCtxSynchronize")
        self.call("cuModuleUnload", module)
