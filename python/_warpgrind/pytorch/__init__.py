"""PyTorch on the CPU engine.

Its own kernels are machine code, which warpgrind cannot run. So each operator's CPU form is run in
their place, on the same bytes. Kernels from Triton, torch.compile and extensions run as usual.

    allocator     gives each tensor an allocation of its own, and keeps the statistics
    operators     takes the operators over, and carries out a call
    call          one call, which can be computed again
    signature     what an operator reads and writes
    tensors       a device tensor's bytes, and the marks on them
    host_kernels  the CPU forms, with attention and recurrent for those that PyTorch lacks
    definedness   which results depend on unwritten elements, or on a kernel's NaN
    streams       an operator's place in its stream or graph

On the GPU engine, only on_gpu and signature are used.
"""
