"""Takes over PyTorch's CUDA operators, and carries out their calls."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet

from .. import native
from ..adapting import keep_from_compiler
from . import definedness, streams
from .call import Call
from .signature import Signature, Values, leaves, mapped
from .streams import State
from .tensors import DeviceTensor, MissingMemory, describe, whole_span

# These launch no kernel.
KEPT = {
    *("as_strided", "view", "view_as_real", "view_as_complex", "unfold", "_reshape_alias", "set_"),
    *("resize_", "is_set_to", "record_stream", "_local_scalar_dense", "_efficientzerotensor"),
    *(
        "_nested_view_from_buffer",
        "_fused_sdp_choice",
        "_use_cudnn_ctc_loss",
        "_use_miopen_ctc_loss",
    ),
}
# These have one form for all devices, which picks a kernel without asking the dispatcher.
ALSO_TAKEN = ["aten::convolution", "aten::_convolution", "aten::convolution_backward"]

CUDA = DispatchKeySet(DispatchKey.CUDA)
INCLUDED = DispatchKeySet(DispatchKey.BackendSelect)
EXCLUDED = (
    torch._C._dispatch_tls_local_exclude_set()
    | DispatchKeySet(DispatchKey.AutogradFunctionality)
    | DispatchKeySet(DispatchKey.ADInplaceOrView)
)

library = torch.library.Library("aten", "IMPL")
originals = {
    name: torch.library.get_kernel(name, "CUDA")
    for name in ("aten::empty.memory_format", "aten::empty_strided", "aten::copy_")
}
signature_of = functools.cache(Signature)


def take_over() -> None:
    """A kernel that the program registers later replaces ours in turn, and so is checked."""
    names = {
        *torch._C._dispatch_get_registrations_for_dispatch_key("CUDA"),
        *ALSO_TAKEN,
        *originals,
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in names:
            if name.startswith("aten::") and name.removeprefix("aten::").split(".")[0] not in KEPT:
                library.m.impl(name, "CUDA", kernel_for(name), False)
    for function in (kernel_for(""), streams.compute_later):
        keep_from_compiler(torch, function)


@contextlib.contextmanager
def plain_mode() -> Iterator[None]:
    """The program's modes have had their turn: autograd, autocast, default devices and such."""
    with torch._C.DisableTorchFunction(), torch._C._ForceDispatchKeyGuard(INCLUDED, EXCLUDED):
        yield


def kernel_for(name: str) -> Callable[..., Any]:
    def kernel(*arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        with plain_mode():
            if name == "aten::copy_" and is_transfer(*arguments[:2]):
                return originals[name].call_boxed(CUDA, *arguments, **options)
            if name == "aten::copy_" and arguments[0].device != arguments[1].device:
                return copy_between_devices(*arguments[:2])
            if name in originals and name != "aten::copy_":
                return allocate(name, *arguments, **options)
            if name.startswith("aten::_foreach") and spans_devices(arguments):
                one_by_one = torch.library.get_kernel(name, "CPU")
                return one_by_one.call_boxed(CUDA, *arguments, **options)
            signature = signature_of(name)
            return carry_out(signature, {**dict(zip(signature.names, arguments)), **options})

    return kernel


def is_transfer(target: Tensor, source: Tensor) -> bool:
    """Whether PyTorch copies it with cudaMemcpyAsync, perhaps after converting it on one side."""
    if not (target.is_cuda and isinstance(source, Tensor) and source.is_cuda):
        return True
    alike = [(t.dtype, t.shape, t.is_conj(), t.is_neg()) for t in (target, source)]
    return bool(alike[0] == alike[1] and target.is_contiguous() and source.is_contiguous())


def spans_devices(arguments: tuple[Any, ...]) -> bool:
    lists = [argument for argument in arguments if isinstance(argument, list)]
    return len({item.device for item in leaves(lists) if isinstance(item, Tensor)}) > 1


def copy_between_devices(target: Tensor, source: Tensor) -> Tensor:
    """A plain transfer lies between two conversions, and orders the devices as PyTorch does."""
    plain = source.to(target.dtype).resolve_conj().resolve_neg().contiguous()
    return target.copy_(plain.to(target.device))


def allocate(name: str, *arguments: Any, **options: Any) -> Tensor:
    tensor = originals[name].call_boxed(CUDA, *arguments, **options)
    if tensor.numel() and not torch._C._data_address(tensor):
        size = tensor.untyped_storage().nbytes() / (1 << 30)
        raise torch.OutOfMemoryError(f"CUDA out of memory. Tried to allocate {size:.2f} GiB.")
    describe([("-", tensor)])
    return tensor


def device_of(signature: Signature, values: Values) -> int:
    """It raises, as a card's operator would, if the tensors are on different devices."""
    devices = [
        item.device
        for name, value in values.items()
        for item in leaves(value)
        if isinstance(item, Tensor)
        and (item.is_cuda or (item.dim() and item.numel() and not signature.may_be_on_host(name)))
    ]
    if len(set(devices)) > 1:
        first, second = sorted(map(str, set(devices)), reverse=True)[:2]
        raise RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, "
            f"{first} and {second}!"
        )
    index = (devices[0] if devices else values["device"]).index
    return int(torch.cuda.current_device() if index is None else index)


def carry_out(signature: Signature, values: Values) -> Any:
    __tracebackhide__ = True
    call = Call(signature, values, device_of(signature, values))
    with (
        torch.cuda.device(call.device)
        if torch.cuda.device_count() > 1
        else contextlib.nullcontext()
    ):
        stream = torch._C._cuda_getCurrentRawStream(call.device)
        state = streams.prepare(stream)
        foreseen = foresee(call, state) if state >= State.BLOCKED else None
        if foreseen:
            return signature.whole_result(defer(call, values, stream, *foreseen), values)
        if state == State.BLOCKED:
            state = streams.prepare(stream, wait=True)
        try:
            return signature.whole_result(compute_now(call, values, stream, state), values)
        except MissingMemory:
            streams.issue(call, stream, streams.touches(call, []))  # which reports it
            raise


def make_room(call: Call, values: Values, targets: list[Any], results: list[Any]) -> list[Any]:
    """Gives the `out` arguments their shapes, and returns device tensors for the new results."""
    written = (
        t for name in call.written for t in leaves(values[name]) if t is not None and t.is_cuda
    )
    for tensor, model in zip(written, targets):
        if tensor.shape != model.shape:
            tensor.resize_(whole_span(model).shape).as_strided_(model.shape, model.stride())
    for name in call.signature.outs:
        call.values[name] = mapped(values[name], Tensor, DeviceTensor)
    device = torch.device("cuda", call.device)

    def on_device(model: Tensor) -> Tensor:
        if model.layout != torch.strided or model.is_quantized:
            return model.to(device)
        return allocate(
            "aten::empty_strided", model.shape, model.stride(), dtype=model.dtype, device=device
        )

    return list(mapped(results, Tensor, on_device))


def places_of(results: list[Any]) -> list[Any]:
    """A DeviceTensor for each of the leaves that is a plain tensor, and None for the others."""
    return [
        DeviceTensor(item)
        if isinstance(item, Tensor) and item.layout == torch.strided and not item.is_quantized
        else None
        for item in leaves(results)
    ]


def store(call: Call, targets: list[Any], results: list[Any], places: list[Any]) -> None:
    """Targets that are not `out` arguments have been changed where they lie."""
    outs = [
        t
        for (name, _), t in zip(call.operands(call.written), targets)
        if name in call.signature.outs
    ]
    out_places = [place for _, place in call.operands(call.signature.outs)]
    for result, place in zip([*outs, *leaves(results)], [*out_places, *places]):
        if not place or not place.span or result is None:
            continue
        view = place.on_host({})
        if 0 in place.strides and view.stride() == result.stride():
            view, result = whole_span(view), whole_span(result)
        view.copy_(result)


def compute_now(call: Call, values: Values, stream: int, state: State) -> list[Any]:
    __tracebackhide__ = True
    seed = call.draw_seed()
    experiments = definedness.experiments(call, seed)
    picked = streams.watch_picking(call) if state == State.READY else lambda: None
    targets, results = call.compute(seed)
    made = make_room(call, values, targets, results)
    places = places_of(made)
    store(call, targets, results, places)
    definedness.apply(call, experiments, [*targets, *leaves(results)], call.targets() + places)
    streams.issue(call, stream, streams.touches(call, list(filter(None, places)), picked()))
    return made


def foresee(call: Call, state: State) -> tuple[list[Any], list[Any]] | None:
    """None if the shapes depend on the data, so that the stream has to be waited for."""
    waits = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
    try:
        return call.foresee()
    except RuntimeError as error:
        if state == State.BLOCKED:
            return None
        if waits & set(call.signature.op.tags):
            torch.cuda.current_stream().synchronize()  # as on a card, where the capture forbids it
        if isinstance(error, NotImplementedError):
            name = call.signature.op.name()
            native.report_gap(
                f"warpgrind cannot capture {name} in a graph", "move it out of the graph"
            )
        raise


def defer(
    call: Call, values: Values, stream: int, targets: list[Any], results: list[Any]
) -> list[Any]:
    made = make_room(call, values, targets, results)
    places = places_of(made)
    # A card's kernel takes a scalar from the CPU by value.
    call.values = {name: mapped(value, Tensor, Tensor.clone) for name, value in call.values.items()}

    def later() -> None:
        with plain_mode(), torch.inference_mode():
            seed = call.draw_seed()
            experiments = definedness.experiments(call, seed)
            targets, results = call.compute(seed)
            store(call, targets, results, places)
            definedness.apply(
                call, experiments, [*targets, *leaves(results)], call.targets() + places
            )

    streams.issue(call, stream, streams.touches(call, list(filter(None, places))), later)
    return made
