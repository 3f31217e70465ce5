"""Writes pytorch_table.txt: what PyTorch on the CPU gives for each operation on edge values.

Run it with torch installed, and with ATEN_CPU_CAPABILITY=default so that the results do not depend
on the processor's vector instructions.

The table has three kinds of line:

    tensor NAME TENSOR
    case OPERATION INPUT... | TENSOR | TENSOR ...
    promote KIND TYPE KIND TYPE...      the result beside each type in turn, or "-"

A TENSOR is a type, a rank, the sizes and then the elements. Cases that PyTorch refuses are left
out. pytorch_operations.hpp has the twin of each operation here.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

Operation = Callable[..., Any]
aten = torch.ops.aten

TYPES = {
    "Bool": torch.bool,
    "Int8": torch.int8,
    "UInt8": torch.uint8,
    "Int16": torch.int16,
    "Int32": torch.int32,
    "Int64": torch.int64,
    "Float8E4M3": torch.float8_e4m3fn,
    "Float8E5M2": torch.float8_e5m2,
    "Float16": torch.float16,
    "BFloat16": torch.bfloat16,
    "Float32": torch.float32,
    "Float64": torch.float64,
}
NAMES = {dtype: name for name, dtype in TYPES.items()}
ARITHMETIC = [name for name in TYPES if not name.startswith("Float8")]
INF, NAN = math.inf, math.nan

UNARY: dict[str, Operation] = {
    **{
        name: getattr(torch, name)
        for name in (
            "neg abs sign reciprocal isnan isinf isfinite floor ceil round trunc sqrt rsqrt exp "
            "exp2 expm1 log log2 log1p sin cos tanh erf sigmoid relu"
        ).split()
    },
    "logicalNot": torch.logical_not,
    "bitwiseNot": torch.bitwise_not,
    "silu": F.silu,
    "gelu": F.gelu,
    "geluTanh": lambda x: F.gelu(x, approximate="tanh"),
    "clamp": lambda x: x.clamp(1, 3),
    "clampCrossed": lambda x: x.clamp(3, 1),
    "addInteger": lambda x: x + 3,
    "mulReal": lambda x: x * 1.5,
    "subFromReal": lambda x: 0.5 - x,
    "integerOver": lambda x: 6 / x,
    "overInteger": lambda x: x / 4,
    "atMostReal": lambda x: x <= 0.1,
    "square": lambda x: x**2,
    "cube": lambda x: x**3,
    "twoToThe": lambda x: 2**x,
    "whereReal": lambda x: torch.where(x > 1, x, 0.25),
}

BINARY: dict[str, Operation] = {
    **{
        name: getattr(torch, name)
        for name in "add sub mul divide remainder fmod pow atan2 copysign maximum minimum".split()
    },
    "floorDivide": torch.floor_divide,
    "truncDivide": lambda a, b: torch.div(a, b, rounding_mode="trunc"),
    "less": torch.lt,
    "lessEqual": torch.le,
    "greater": torch.gt,
    "greaterEqual": torch.ge,
    "equal": torch.eq,
    "notEqual": torch.ne,
    "logicalAnd": torch.logical_and,
    "logicalOr": torch.logical_or,
    "logicalXor": torch.logical_xor,
    "bitwiseAnd": torch.bitwise_and,
    "bitwiseOr": torch.bitwise_or,
    "bitwiseXor": torch.bitwise_xor,
    "shiftLeft": torch.bitwise_left_shift,
    "shiftRight": torch.bitwise_right_shift,
    "lerpNear": lambda a, b: torch.lerp(a, b, 0.25),
    "lerpFar": lambda a, b: torch.lerp(a, b, 0.75),
}
DIVISIONS = ("remainder", "fmod", "floorDivide", "truncDivide")

GRADIENTS: dict[str, Operation] = {
    "geluBackward": aten.gelu_backward,
    "geluTanhBackward": lambda g, x: aten.gelu_backward(g, x, approximate="tanh"),
}

OF_ROWS: dict[str, Operation] = {
    "sum": lambda x: x.sum(1),
    "prod": lambda x: x.prod(1),
    "mean": lambda x: x.mean(1, keepdim=True),
    "max": lambda x: x.amax(1),
    "min": lambda x: x.amin(1),
    "any": lambda x: x.any(1).bool(),
    "all": lambda x: x.all(1).bool(),
    "argmax": lambda x: x.argmax(1),
    "argmin": lambda x: x.argmin(1, keepdim=True),
    "variance": lambda x: x.var(1),
    "overCorrected": lambda x: x.var(1, correction=9),
    "logsumexp": lambda x: x.logsumexp(1),
    "softmax": lambda x: x.softmax(1),
    # On the CPU alone, PyTorch would round a BFloat16 sum before its logarithm.
    "logSoftmax": lambda x: (x.float() if x.dtype == torch.bfloat16 else x).log_softmax(1).to(x),
}

OF_A_BLOCK: dict[str, Operation] = {
    "sumOfAll": lambda x: x.sum(),
    "sumOfTwoAxes": lambda x: x.sum((0, -1), keepdim=True),
    "argmaxOfAll": lambda x: x.argmax(),
    "varianceOfAll": lambda x: x.var(),
    "permute": lambda x: x.permute(2, 0, 1),
    "reshape": lambda x: x.transpose(0, 1).reshape(3, 1, -1, 2),
    "reshapeExpanded": lambda x: x[:, :, :1].expand(2, -1, -1, 2).reshape(8, -1),
    "sumExpanded": lambda x: x.unsqueeze(1).expand(-1, 5, -1, -1).sum((1, 2)),
    "slice": lambda x: x[:, -3:100:2, :-1],
    "sliceBackwards": lambda x: torch.tensor([[r[::-2] for r in p[2:0:-1]] for p in x.tolist()]),
    "flip": lambda x: x.flip(1),
    "chunk": lambda x: x.chunk(2, 2),
    "pad": lambda x: F.pad(x, (2, -1), value=1.5),
    "cat": lambda x: torch.cat([x, x[:, :0], x[:, :1] > 0, x * 2], 1),
}

OF_INDICES: dict[str, Operation] = {
    "indexSelect": lambda x, k: x.index_select(1, k),
    "gather": lambda x, k: x.gather(1, k.reshape(1, 1, 2).expand(2, 3, 2)),
    "indexCopy": lambda x, k: x.index_copy(1, k, x[:, :2] * 10),
}


def with_gradients(forward: Operation) -> Operation:
    """An operation of (gradient, *inputs) that gives the result, then each input's gradient."""

    def run(gradient: torch.Tensor, *inputs: torch.Tensor) -> list[torch.Tensor]:
        leaves = [tensor.clone().requires_grad_() for tensor in inputs]
        result = forward(*leaves)
        return [result.detach(), *torch.autograd.grad(result, leaves, gradient)]

    return run


def running_statistics(x: torch.Tensor, w: torch.Tensor, b: torch.Tensor) -> list[torch.Tensor]:
    mean, variance = b.clone(), w.abs()
    F.batch_norm(x, mean, variance, w, b, training=True)
    return [mean, variance]


def text_of(value: float, dtype: torch.dtype) -> str:
    """The fewest digits that give `value` back in `dtype`."""
    if not dtype.is_floating_point:
        return str(int(value))
    for digits in range(1, 17):
        text = f"{value:.{digits}g}"
        inside = abs(float(text)) <= torch.finfo(dtype).max or dtype.itemsize > 1
        if inside and torch.tensor(float(text), dtype=torch.float64).to(dtype).item() == value:
            return text
    return repr(value)


def tensor_text(tensor: torch.Tensor) -> str:
    values = [text_of(value, tensor.dtype) for value in tensor.flatten().tolist()]
    return " ".join([NAMES[tensor.dtype], str(tensor.dim()), *map(str, tensor.shape), *values])


class Table:
    def __init__(self) -> None:
        self.lines = [f"# Written by make_pytorch_table.py with PyTorch {torch.__version__}."]
        self.tensors: dict[str, torch.Tensor] = {}

    def tensor(self, name: str, tensor: torch.Tensor) -> str:
        self.tensors[name] = tensor
        self.lines.append(f"tensor {name} {tensor_text(tensor)}")
        return name

    def cases(self, operations: dict[str, Operation], *inputs: str) -> None:
        for name, operation in operations.items():
            try:
                results = operation(*(self.tensors[input] for input in inputs))
            except (RuntimeError, TypeError, IndexError):
                continue
            listed = results if isinstance(results, Sequence) else [results]
            self.lines.append(
                " | ".join([f"case {name} {' '.join(inputs)}", *map(tensor_text, listed)])
            )


def edge_values(dtype: torch.dtype) -> tuple[list[Any], list[Any]]:
    """Those to try in pairs, and more to try alone."""
    if dtype == torch.bool:
        return [False, True], []
    if not dtype.is_floating_point:
        limits = torch.iinfo(dtype)
        signed = [limits.min, -7, -2, -1] if limits.min < 0 else [200]
        return [*signed, 0, 1, 2, 3, 7, limits.bits, limits.max], [10, 100]
    info = torch.finfo(dtype)
    tiny = info.smallest_normal * info.eps
    paired = [NAN, INF, -INF, 0.0, -0.0, 1, -1, 0.5, 3, -7, tiny, info.max]
    alone = [-tiny, info.smallest_normal, info.min, 1 + info.eps, 1 - info.eps / 2, 0.1, -0.001]
    return paired, [*alone, -0.5, 1.5, 2.5, -2.5, -3, 6, 11, -11, 80, -80, 100, -100]


def add_pointwise(table: Table, name: str) -> None:
    dtype = TYPES[name]
    paired, alone = edge_values(dtype)
    x = table.tensor(f"x{name}", torch.tensor(paired + alone, dtype=dtype))
    table.cases(UNARY, x)
    a = table.tensor(f"a{name}", torch.tensor(paired, dtype=dtype).unsqueeze(1))
    b = table.tensor(f"b{name}", torch.tensor(paired, dtype=dtype))
    if dtype.is_floating_point:
        table.cases(BINARY, a, b)
        table.cases(GRADIENTS, table.tensor(f"g{name}", torch.full_like(table.tensors[x], 1.5)), x)
        return
    table.cases({op: f for op, f in BINARY.items() if op not in DIVISIONS}, a, b)
    # PyTorch refuses a zero divisor, and the processor traps on the lowest value over -1.
    divisors = torch.tensor([value for value in paired if value not in (0, -1)], dtype=dtype)
    table.cases({op: BINARY[op] for op in DIVISIONS}, a, table.tensor(f"d{name}", divisors))


def add_casts(table: Table) -> None:
    ties = [1 + 2.0**-k for k in (3, 4, 8, 11, 24)] + [1 + 3 * 2.0**-k for k in (3, 4, 8, 11, 24)]
    small = [2.0**-k * m for k in (10, 17, 25, 134) for m in (1, 1.5, 3)]
    whole = [0, -0.0, 0.9, -0.9, 2.5, 100.7, 127]
    large = [NAN, INF, -INF, -1, 448, 464, 57344, 61439, 61440, 65519, 65520, 3.4e38, 1e39, -257]
    to_floats: dict[str, Operation] = {}
    to_others: dict[str, Operation] = {}
    for name, dtype in TYPES.items():
        group = to_floats if dtype.is_floating_point else to_others
        group[f"to{name}"] = lambda x, dtype=dtype: x.to(dtype)
    for name, dtype in TYPES.items():
        if not dtype.is_floating_point:
            table.cases({**to_floats, **to_others}, f"x{name}")
            continue
        values = torch.tensor(ties + small + whole + large, dtype=torch.float64).to(dtype)
        table.cases(to_floats, table.tensor(f"rounding{name}", values))
        # A float outside an integer type has no defined cast in PyTorch.
        table.cases(to_others, table.tensor(f"whole{name}", torch.tensor(whole[:-1]).to(dtype)))
    for name, other in (("Int8", "Float8E4M3"), ("Int16", "BFloat16"), ("Int32", "Float32")):
        table.cases({f"bitsAs{other}": lambda x, to=TYPES[other]: x.view(to)}, f"x{name}")
    for name, other in (("Float16", "Int16"), ("Float32", "Int32"), ("Float64", "Int64")):
        table.cases({f"bitsAs{other}": lambda x, to=TYPES[other]: x.view(to)}, f"whole{name}")


def add_reductions(table: Table) -> None:
    ties = [[1, 3, 3, -2, -2], [0, 0, 0, 0, 0], [5, 4, 3, 2, 1], [100, 100, 100, 100, -100]]
    special = [[1, NAN, 3, NAN, 0], [-INF] * 5, [-INF, 0, -INF, 0, -INF], [1, INF, 2, INF, 3]]
    special += [[INF, 1, -INF, 2, 3], [1, 2, 3, 4, INF], [0.1, -0.7, 2.3, 1e-3, 9]]
    for name in ("Bool", "Int8", "Int64", "BFloat16", "Float32", "Float64"):
        dtype = TYPES[name]
        rows = torch.tensor(
            ties + (special if dtype.is_floating_point else []), dtype=torch.float64
        )
        table.cases(OF_ROWS, table.tensor(f"rows{name}", rows.to(dtype)))
    table.cases(OF_ROWS, table.tensor("emptyRows", torch.zeros(3, 0)))
    table.cases(OF_ROWS, table.tensor("shortRows", torch.tensor([[2.0], [INF], [-3.0]])))


def add_compositions(table: Table) -> None:
    torch.manual_seed(0)

    def draw(name: str, *sizes: int) -> str:
        return table.tensor(name, (torch.randn(*sizes) * 16).round() / 8)

    x, g = draw("block", 2, 4, 3), draw("gradient", 2, 4, 3)
    table.cases(OF_A_BLOCK, x)
    table.cases(OF_INDICES, x, table.tensor("indices", torch.tensor([3, 1])))
    table.cases({"softmaxGradient": with_gradients(lambda x: x.softmax(1))}, g, x)
    table.cases({"logSoftmaxGradient": with_gradients(lambda x: x.log_softmax(-1))}, g, x)
    w, b = draw("weight", 4, 3), draw("bias", 4, 3)
    table.cases(
        {"layerNorm": with_gradients(lambda x, w, b: F.layer_norm(x, w.shape, w, b))}, g, x, w, b
    )
    table.cases({"rmsNorm": with_gradients(lambda x, w: F.rms_norm(x, w.shape, w, 1e-6))}, g, x, w)
    w, b = draw("channelWeight", 4), draw("channelBias", 4)
    table.cases({"groupNorm": with_gradients(lambda x, w, b: F.group_norm(x, 2, w, b))}, g, x, w, b)
    training = with_gradients(lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True))
    table.cases({"batchNormTraining": training}, g, x, w, b)
    table.cases({"runningStatistics": running_statistics}, x, w, b)
    table.cases({"batchNorm": lambda x, w, b: F.batch_norm(x, b, w.abs(), w, b)}, x, w, b)
    targets = table.tensor("targets", torch.tensor([[0, -100, 3], [2, 2, 1]]))
    losses: dict[str, Operation] = {
        "crossEntropy": lambda x, k: [
            F.cross_entropy(x, k, reduction=r) for r in ("none", "mean", "sum")
        ]
    }
    table.cases(losses, x, targets)


def add_promotion(table: Table) -> None:
    def operand(kind: str, name: str) -> Any:
        tensor = torch.ones([2] if kind == "tensor" else [], dtype=TYPES[name])
        return tensor.item() if kind == "scalar" else tensor

    pairs = [("tensor", "tensor"), ("tensor", "rank0"), ("rank0", "rank0")]
    for first, second in [*pairs, ("tensor", "scalar"), ("rank0", "scalar")]:
        for name in TYPES:
            results = []
            for other in TYPES:
                try:
                    results.append(
                        NAMES[torch.result_type(operand(first, name), operand(second, other))]
                    )
                except RuntimeError:
                    results.append("-")
            table.lines.append(" ".join(["promote", first, name, second, *results]))


def main() -> None:
    warnings.simplefilter("ignore")
    # The library that speeds up GELU differs from PyTorch's own formula at infinity.
    torch.backends.mkldnn.set_flags(False)
    table = Table()
    for name in ARITHMETIC:
        add_pointwise(table, name)
    add_casts(table)
    add_reductions(table)
    add_compositions(table)
    add_promotion(table)
    Path(__file__).with_name("pytorch_table.txt").write_text("\n".join(table.lines) + "\n")


if __name__ == "__main__":
    main()
