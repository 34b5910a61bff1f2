"""Multiplies by a matrix in 8 bits, with oneDNN's kernels. Imports torch.

Stock dynamic quantization takes one scale for all tokens, which ruins the default model. Here each token and each
output has its own. A few inputs are always far larger than the rest, so their size is first moved into the weights, as
SmoothQuant does (Xiao and others, 2023).
"""

from functools import cache

import torch
from torch import Tensor

# A model is run on these first, to learn which of its inputs are large. They are the same whatever the texts are.
SAMPLE = (
    "What does the standard allow? Section 4.2 sets a limit of 0.25% for iron; see GB/T 3620.1-2016 for the rest.",
    "员工每年享有十五天带薪年假，须提前三个工作日向部门经理申请。| 项目 | 2024 年 | 1,250.00 |",
)
MOVED = 0.5  # of an input's size goes into the weights, on a logarithmic scale
LARGEST, ZERO = 127, 128  # inputs are unsigned bytes
TINY = 1e-5


class EightBitLinear(torch.nn.Module):
    """A linear layer for float32 inputs. The first ones that it is given decide how it is quantized."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        self._weight: Tensor | None = weight.detach()
        self._bias = None if bias is None else bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        if self._weight is not None:
            self._quantize(self._weight, rows)
        rows = rows * self._shrinking
        scales = torch.maximum(rows.amax(1, keepdim=True), rows.amin(1, keepdim=True).neg_()).clamp_(TINY) / LARGEST
        # A cast to signed bytes is three times as fast as one to unsigned bytes, which differ in their top bit.
        quantized = rows.mul_(1 / scales).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(ZERO)
        outputs = _product(quantized, self._packed, self._scales).mul_(scales)
        return torch.unflatten(outputs if self._bias is None else outputs.add_(self._bias), 0, inputs.shape[:-1])

    def _quantize(self, weight: Tensor, sample: Tensor) -> None:
        growth = sample.abs().amax(0).clamp(TINY) ** MOVED / weight.abs().amax(0).clamp(TINY) ** (1 - MOVED)
        weight = weight * growth
        self._shrinking, self._scales = 1 / growth, weight.abs().amax(1).clamp(TINY) / _largest_weight()
        self._packed, self._weight = _packed((weight / self._scales[:, None]).round()), None


def convert_layers(model: torch.nn.Module) -> None:
    """Replace the model's linear layers. Its last one, which gives a score, is small and stays exact."""
    for module in list(model.modules()):
        for name, layer in module.named_children():
            if isinstance(layer, torch.nn.Linear) and layer.out_features > 1:
                setattr(module, name, EightBitLinear(layer.weight, layer.bias))


@cache
def _largest_weight() -> int:
    """Without VNNI, two products are added in 16 bits. That can overflow, unless the weights give up a bit."""
    inputs, weights = torch.full((64, 64), 255, dtype=torch.uint8), torch.full((64, 64), LARGEST)
    is_exact = _product(inputs, _packed(weights), torch.ones(64)).eq(64 * (255 - ZERO) * LARGEST).all()
    return LARGEST if is_exact else LARGEST // 2


def _packed(weights: Tensor) -> Tensor:
    packed: Tensor = torch.ops.onednn.qlinear_prepack(weights.to(torch.int8).contiguous(), None)
    return packed


def _product(inputs: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    zeros = torch.zeros(len(scales), dtype=torch.long)
    product: Tensor = torch.ops.onednn.qlinear_pointwise(
        inputs, 1.0, ZERO, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
    )
    return product
