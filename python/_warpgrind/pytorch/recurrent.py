"""The fused cells of LSTM and GRU, which PyTorch has only for GPUs.

Each keeps in its workspace what its backward form needs.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .signature import Values


def gates(values: Values, side: str) -> Tensor:
    bias = values.get(f"{side}_bias")
    return values[f"{side}_gates"] + (0 if bias is None else bias)


def lstm(values: Values) -> Any:
    enter, forget, new, leave = (gates(values, "input") + gates(values, "hidden")).chunk(4, 1)
    enter, forget, new, leave = enter.sigmoid(), forget.sigmoid(), new.tanh(), leave.sigmoid()
    cell = forget * values["cx"] + enter * new
    return leave * cell.tanh(), cell, torch.cat([enter, forget, new, leave], 1)


def lstm_backward(values: Values) -> Any:
    if values["grad_hy"] is None and values["grad_cy"] is None:
        return None, None, None
    of_hidden, of_cell = (0 if values[n] is None else values[n] for n in ("grad_hy", "grad_cy"))
    enter, forget, new, leave = values["workspace"].chunk(4, 1)
    squashed = values["cy"].tanh()
    of_cell = of_cell + of_hidden * leave * (1 - squashed**2)
    of_each = [
        of_cell * new * enter * (1 - enter),
        of_cell * values["cx"] * forget * (1 - forget),
        of_cell * enter * (1 - new**2),
        of_hidden * squashed * leave * (1 - leave),
    ]
    of_gates = torch.cat(of_each, 1)
    return of_gates, of_cell * forget, of_gates.sum(0) if values["has_bias"] else None


def gru(values: Values) -> Any:
    from_input, from_hidden = (
        gates(values, "input").chunk(3, 1),
        gates(values, "hidden").chunk(3, 1),
    )
    reset, update = ((from_input[i] + from_hidden[i]).sigmoid() for i in range(2))
    new = (from_input[2] + reset * from_hidden[2]).tanh()
    workspace = torch.cat([reset, update, new, values["hx"], from_hidden[2]], 1)
    return new + update * (values["hx"] - new), workspace


def gru_backward(values: Values) -> Any:
    reset, update, new, hidden, new_from_hidden = values["workspace"].chunk(5, 1)
    of_result = values["grad_hy"]
    of_update = of_result * (hidden - new) * update * (1 - update)
    of_new = of_result * (1 - update) * (1 - new**2)
    of_reset = of_new * new_from_hidden * reset * (1 - reset)
    sides = [torch.cat([of_reset, of_update, last], 1) for last in (of_new, of_new * reset)]
    of_biases = [side.sum(0) if values["has_bias"] else None for side in sides]
    return *sides, of_result * update, *of_biases


FORMS = {
    "aten._thnn_fused_lstm_cell.default": lstm,
    "aten._thnn_fused_lstm_cell_backward_impl.default": lstm_backward,
    "aten._thnn_fused_gru_cell.default": gru,
    "aten._thnn_fused_gru_cell_backward.default": gru_backward,
}
