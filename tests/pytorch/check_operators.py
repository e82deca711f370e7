"""PyTorch's own operators, held against the CPU's."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close


def results_and_gradients(model, inputs):
    inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
    result = model(*inputs)
    result = result[0] if isinstance(result, tuple) else result
    weights = torch.linspace(-1, 1, result.numel()).view(result.shape).to(result)
    leaves = [x for x in inputs if x.requires_grad] + list(getattr(model, "parameters", list)())
    return [t.float().cpu() for t in (result, *torch.autograd.grad(result, leaves, weights))]


MODELS = {
    "convolution": lambda: (nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4)), (2, 3, 8, 8)),
    "depthwise": lambda: (nn.Conv2d(4, 4, 3, groups=4), (2, 4, 6, 6)),
    "lstm": lambda: (nn.LSTM(5, 6, 2), (4, 3, 5)),
    "gru": lambda: (nn.GRU(5, 6, 2), (4, 3, 5)),
    "norms": lambda: (nn.Sequential(nn.LayerNorm(16), nn.Linear(16, 16), nn.RMSNorm(16)), (4, 16)),
    "encoder": lambda: (nn.TransformerEncoderLayer(16, 2, 32, 0.0), (5, 2, 16)),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("name", MODELS)
def test_models_and_their_gradients(name, dtype):
    torch.manual_seed(0)
    model, shape = MODELS[name]()
    x = torch.randn(shape)
    got = results_and_gradients(copy.deepcopy(model).to("cuda", dtype), [x.to("cuda", dtype)])
    error = 1e-4 if dtype == torch.float32 else 5e-2
    assert_close(got, results_and_gradients(model, [x]), atol=error, rtol=error)


@pytest.mark.parametrize("backend", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
def test_fused_attention(backend):
    torch.manual_seed(0)
    shared = backend != "EFFICIENT_ATTENTION"
    inputs = [torch.randn(2, heads, 24, 16).half() for heads in (4, *[2 if shared else 4] * 2)]

    def attend(*tensors, **options):
        return F.scaled_dot_product_attention(
            *tensors, is_causal=True, enable_gqa=shared, **options
        )

    want = results_and_gradients(attend, [x.float() for x in inputs])
    inputs = [x.cuda().requires_grad_() for x in inputs]
    with sdpa_kernel(getattr(SDPBackend, backend)):
        assert_close(results_and_gradients(attend, inputs), want, atol=5e-3, rtol=5e-3)
        # The result is linear in the values, so this holds only if both passes drop the same.
        result = attend(*inputs, dropout_p=0.5)
        (gradient,) = torch.autograd.grad(result, inputs[2], result)
    assert_close(
        (gradient.float() * inputs[2]).sum(), result.float().square().sum(), rtol=1e-2, atol=0
    )


def test_types_are_those_of_a_card():
    x = torch.randn(4, 8, device="cuda").half()
    assert torch.native_layer_norm(x, [8], None, None, 1e-5)[1].dtype == torch.float32
    assert_close(x.softmax(1, torch.float32).cpu(), x.cpu().float().softmax(1))
    assert_close(
        torch.mm(x, x.T, out_dtype=torch.float32).cpu(), x.cpu().float() @ x.cpu().float().T
    )
    assert torch.fft.irfft(torch.fft.rfft(x)).dtype == torch.float16
    with torch.autocast("cuda", torch.bfloat16), torch.autocast("cpu", torch.float16):
        assert (x.float() @ x.float().T).dtype == torch.bfloat16
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(8)


def test_views_numbers_and_out_arguments():
    def work(device):
        with torch.device(device):
            x, out = torch.arange(12.0).view(3, 4), torch.empty(0)
            torch.add(x.T, 1, out=out)
            x[:, ::2] *= torch.tensor(2, device="cpu")
            z = torch.complex(x, -x).conj()
            return [out, x, z @ z.T, torch.where(x > 3, x, 0.5), 7 % x.long().add(1), x.nonzero()]

    assert_close(work("cuda"), work("cpu"), check_device=False, check_stride=True)


def test_random_numbers_follow_the_cuda_generator():
    torch.manual_seed(1)
    host, state = torch.get_rng_state(), torch.cuda.get_rng_state()
    first, second = (F.dropout(torch.rand(64, device="cuda")) for _ in range(2))
    torch.cuda.set_rng_state(state)
    assert torch.equal(first, F.dropout(torch.rand(64, device="cuda")))
    assert not torch.equal(first, second) and torch.equal(host, torch.get_rng_state())


def test_a_conversion_between_devices():
    x = torch.arange(6.0, device="cuda:1").view(2, 3)
    assert ((x * 2).T.to("cuda:0", torch.half) + 1).tolist() == [[1, 7], [3, 9], [5, 11]]
    both = [x, torch.zeros(2, device="cuda:0")]
    torch._foreach_copy_(both, [torch.ones(2, 3), torch.ones(2)])
    assert [int(tensor.sum()) for tensor in torch._foreach_add(both, 1)] == [12, 4]


def test_memory_statistics():
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    x = torch.empty(1000, device="cuda")
    assert torch.cuda.memory_allocated() - before == 4096
    del x
    assert (torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()) == (
        before,
        before + 4096,
    )
    assert "Allocated memory" in torch.cuda.memory_summary()
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 40, device="cuda")


def test_a_graph_trains_as_eager_code_does():
    def train(captured):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.LayerNorm(8), nn.Dropout()).cuda()
        optimiser = torch.optim.Adam(model.parameters(), 0.1, capturable=True)
        x = torch.randn(4, 8, device="cuda")

        def step():
            optimiser.zero_grad()
            model(x).square().mean().backward()
            optimiser.step()

        step()
        if captured:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                step()
        for _ in range(3):
            graph.replay() if captured else step()
        return list(model.parameters())

    assert_close(train(captured=True), train(captured=False))


def test_padding_that_is_never_used():
    cache = torch.empty(8, 4, device="cuda")
    rows = torch.tensor([1, 5], device="cuda")
    cache[rows] = 1
    known = torch.zeros(8, 1, dtype=torch.bool, device="cuda").index_fill(0, rows, True)
    assert (cache * 2).half().T.contiguous()[:, rows].sum() == 16
    assert torch.where(known, cache.exp(), 0).count_nonzero() == 8
    assert torch.addmm(cache, known.float(), torch.ones(1, 4, device="cuda"), beta=0).sum() == 8


def test_an_unwritten_element_goes_through_operators(fixed):
    """error[uninitialized]: aten::mul reads element [2, 0], which was never written
    this is a float32 tensor of shape (3, 4)
    Start from torch.zeros"""
    x = torch.empty(3, 4, device="cuda")
    x[: 3 if fixed else 2] = 1
    (x * 2).sum(1)[2].item()


def test_an_unwritten_index(fixed):
    """error[uninitialized]
    index = (torch.zeros if fixed else torch.empty)"""
    index = (torch.zeros if fixed else torch.empty)(1, dtype=torch.long, device="cuda")
    torch.arange(4, device="cuda")[index].item()


def test_pinned_memory_is_read_too_soon(fixed):
    """error[stream-race]: the host reads
    host.sum()
    torch.cuda.synchronize()"""
    host = torch.ones(64, device="cuda").to("cpu", non_blocking=True)
    if fixed:
        torch.cuda.synchronize()
    host.sum()
    torch.cuda.synchronize()


def test_streams_index_one_tensor(fixed):
    """error[stream-race]: aten::index reads a tensor while aten::_index_put_impl_ writes it"""
    x, side = torch.zeros(8, device="cuda"), torch.cuda.Stream()
    written, read = torch.tensor([[0, 2], [1, 3 if fixed else 2]], device="cuda")
    torch.cuda.synchronize()
    x[written] = torch.ones(2, device="cuda")
    with torch.cuda.stream(side):
        x[read]
    torch.cuda.synchronize()


def use_in_side_stream(protect):
    side = torch.cuda.Stream()
    x = torch.ones(300, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        x.sum()
    if protect == "record":
        x.record_stream(side)
    del x
    y = torch.empty(300, device="cuda")
    if protect == "wait":
        torch.cuda.current_stream().wait_stream(side)
    y.zero_()
    torch.cuda.synchronize()


def test_memory_is_reused_under_another_stream(fixed):
    """error[stream-race]: aten::sum may still be using
    tensor.record_stream(other)"""
    use_in_side_stream("record" if fixed else None)


def test_memory_is_reused_after_a_wait():
    use_in_side_stream("wait")


def test_a_graph_outlives_its_input(fixed):
    """error[use-after-free]: aten::add_ writes
    a graph that captured it"""
    x, graph = torch.zeros(8, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x += 1
    if not fixed:
        del x
    try:
        graph.replay()
    except RuntimeError:
        assert not fixed


def test_an_operator_that_cannot_be_computed(fixed):
    """incomplete: warpgrind cannot compute aten::batch_norm_stats"""
    try:
        (torch.var_mean if fixed else torch.batch_norm_stats)(torch.ones(4, 4, device="cuda"), 0)
    except NotImplementedError:
        assert not fixed
