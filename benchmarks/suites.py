"""The rows of each suite, and how a command line chooses among them."""

import importlib.util
import itertools
import re
from dataclasses import dataclass, replace

USUAL_PEERS = ("eager", "inductor", "inductor_tuned")
PARTS = {"training_block": ("training_forward", "training_backward")}


@dataclass(frozen=True)
class Row:
    kind: str
    sizes: str  # of the first input, as in "16384x8192", or a product's M, N and K
    dtype: str = "bf16"
    label: str = ""
    peers: tuple[str, ...] = USUAL_PEERS

    @property
    def text(self) -> str:
        return f"{self.kind}:{self.sizes}:{self.dtype}"

    @property
    def name(self) -> str:
        return self.label or self.text

    @property
    def is_program(self) -> bool:
        return any(self.kind == row.kind for row in PROGRAMS)

    @property
    def is_job(self) -> bool:
        return any(self.kind == row.kind for row in JOBS)

    @property
    def parts(self) -> list["Row"]:
        """Its fusions, which run one after another."""
        kinds = PARTS.get(self.kind)
        return [replace(self, kind=kind, label="") for kind in kinds] if kinds else [self]


def has_jax() -> bool:
    return importlib.util.find_spec("jax") is not None


def with_xla(rows: list[Row]) -> list[Row]:
    return [replace(row, peers=(*row.peers, "xla")) for row in rows]


def named(kind: str, sizes: str, dtype: str = "bf16") -> Row:
    return Row(kind, sizes, dtype, kind)


def sized(kind: str, sizes: str) -> Row:
    return Row(kind, sizes, "bf16", f"{kind}_{sizes}")


YARDSTICK = [
    named("add", str(1 << 26), "f32"),
    named("bias_gelu", "16384x8192"),
    Row("bias_gelu", "16384x8191", "bf16", "bias_gelu_odd"),
    named("swiglu", "8192x28672"),
    named("rope", "8x32x4096x128"),
    named("adamw", str(1 << 25), "f32"),
    named("cat_pointwise", "32768x1024"),
    named("transpose_add", "8192x8192"),
    named("sum_inner", "16384x8192", "f32"),
    named("sum_outer", "131072x1024", "f32"),
    named("sum_all", str(1 << 27), "f32"),
    named("gelu_backward_bias", "16384x4096"),
    sized("softmax", "1048576x128"),
    sized("softmax", "32768x4096"),
    sized("softmax", "4096x32768"),
    sized("softmax", "2048x50257"),
    sized("softmax", "1024x131072"),
    sized("layer_norm", "131072x768"),
    sized("layer_norm", "16384x8192"),
    named("add_rms_norm", "16384x4096"),
    sized("layer_norm_backward", "65536x1024"),
    sized("layer_norm_backward", "16384x8192"),
    named("cross_entropy", "2048x128256"),
    named("batch_norm_relu_nhwc", "64x28x28x256"),
    named("group_norm_silu", "32x512x64x64"),
]
MEMORY = with_xla(YARDSTICK)

TRANSPOSE = [named(f"transpose_{how}", "8192x8192", "f32") for how in ("swizzled", "unswizzled")]

# The first sizes are those of the memory suite, and are taken in the other types.
VIEW_SIZES = {
    "swiglu": ["8192x28672", "4096x22016", "65536x2816"],
    "rope": ["8x32x4096x128", "16x16x4096x64", "4x40x3000x256"],
    "cat_pointwise": ["32768x1024", "131072x256", "10000x3072"],
    "transpose_add": ["8192x8192", "4096x14336", "50000x1600"],
    "bias_gelu": ["16384x8191", "131072x1001", "2048x50257"],
}
VIEWS = [
    row
    for kind, (first, *others) in VIEW_SIZES.items()
    for row in [Row(kind, sizes) for sizes in others]
    + [Row(kind, first, t) for t in ("f16", "f32")]
]

PRIMES = [13, 61, 97, 251, 509, 769, 1021, 1531, 3067, 4093, 6007, 12289, 24593, 50021, 100003]
NEAR_POWERS = [(1 << power) + step for power in range(3, 19) for step in (-1, 0, 1)]
WIDTHS = sorted({*PRIMES, 196613, *NEAR_POWERS[1:-1]})
FEW_WIDTHS = [8, 33, 128, 509, 1024, 4095, 8192, 16385, 32768, 50021, 131072, 262144]


def width_sweep(widths: list[int]) -> list[Row]:
    """Each input has 256 MiB."""
    return [Row(kind, f"{(1 << 27) // n}x{n}") for kind in ("softmax", "rms_norm") for n in widths]


DECODE = [
    Row(kind, f"{rows}x{width}")
    for kind in ("softmax", "rms_norm")
    for width in (4096, 32768)
    for rows in (1, 8, 64)
]

# For --errors. The inputs of a variance have a mean of 10,000 and a spread of 1.
ACCURACY = [
    named("sum_all", str(1 << 27), "f32"),
    Row("variance", "16384x8192", "f32"),
    Row("variance", "64x2097152", "f32"),
    Row("softmax", "8192x4096", "f32"),
    Row("layer_norm", "8192x4096", "f32"),
]

# The sizes are the model's: layers, width, vocabulary and positions.
PROGRAMS = [
    Row(kind, "12x768x50257x1024", "f32", kind, ("fused",)) for kind in ("adamw_gpt2", "clip_gpt2")
]

# llama's sizes are layers, width, hidden features, heads, key heads and vocabulary.
JOBS = [
    Row("llama", "32x4096x14336x32x8x128256", "bf16", "llama", ("inductor",)),
    Row("poisson", "512", "f64", "poisson", ("inductor",)),
    Row("training_block", "65536x1024", "bf16", "training_block", ("automatic",)),
]
SMALL_JOBS = [
    replace(row, sizes=sizes)
    for row, sizes in zip(JOBS, ["2x64x96x4x2x130", "7", "37x512"], strict=True)
]

MATMUL = [
    sized("matmul", "4096x4096x4096"),
    sized("matmul", "8192x8192x8192"),
    sized("matmul", "16x14336x4096"),
    sized("matmul", "256x256x65536"),
    named("linear_gelu", "16384x4096x1024"),
    named("gated_mlp", "4096x14336x4096"),
    named("cat_linear", "16384x1024x512"),
    Row("matmul_by_hand", "4096x4096x4096", "bf16", "matmul_by_hand", ("eager",)),
]


def beside_cublas(kind: str, sizes: str, label: str = "", dtype: str = "bf16") -> Row:
    return Row(kind, sizes, dtype, label, ("eager",))


MATMUL_SHAPES = [
    beside_cublas("matmul", "8192x2304x768", "gpt2_qkv"),
    beside_cublas("matmul", "8192x768x3072", "gpt2_down"),
    beside_cublas("matmul", "4096x50257x768", "gpt2_head"),
    beside_cublas("matmul_tn", "3072x768x8192", "gpt2_weight_gradient"),
    beside_cublas("matmul", "12288x4096x1024", "bert_large_up"),
    beside_cublas("matmul", "4096x30522x768", "bert_head"),
    beside_cublas("matmul", "12608x2304x768", "vit_b_qkv"),
    beside_cublas("matmul", "8224x1024x4096", "vit_l_down"),
    beside_cublas("matmul", "1500x5120x1280", "whisper_up"),
    beside_cublas("matmul", "777x11008x4096", "llama2_7b_up"),
    beside_cublas("matmul", "512x18944x3584", "qwen2_7b_up"),
    beside_cublas("matmul", "2048x6144x4096", "llama3_8b_qkv"),
    beside_cublas("matmul", "2048x4096x14336", "llama3_8b_down"),
    beside_cublas("matmul_nn", "4096x4096x14336", "llama3_8b_input_gradient"),
    beside_cublas("matmul", "4096x8192x8192", "llama3_70b_out"),
    beside_cublas("matmul", "128x4096x14336", "mixtral_expert_down"),
    beside_cublas("matmul", "1x128256x4096", "llama3_8b_head_decode"),
    beside_cublas("matmul", "8x4096x14336", "llama3_8b_down_decode"),
    beside_cublas("matmul", "64x14336x4096", "llama3_8b_up_decode"),
    beside_cublas("matmul", "32x10240x8192", "llama3_70b_qkv_decode"),
]

MATMUL_TYPES = [
    beside_cublas("matmul", "4096x4096x4096", "float16", "f16"),
    beside_cublas("matmul_float8", "4096x4096x4096", "float8"),
    beside_cublas("matmul_float8", "16x14336x4096", "float8_decode"),
    beside_cublas("matmul_int8", "4096x4096x4096", "int8_weights"),
    beside_cublas("matmul_int8", "16x14336x4096", "int8_weights_decode"),
    beside_cublas("matmul", "4096x4096x4096", "float32", "f32"),
    beside_cublas("matmul_tf32", "4096x4096x4096", "tf32", "f32"),
    beside_cublas("matmul", "2048x2048x2048", "float64", "f64"),
    beside_cublas("batched_matmul", "64x1024x1024x128", "batched"),
    beside_cublas("matmul", "4096x4096x4095", "unaligned"),
]

# On 132 SMs, tiles of 128 by 256 make one wave and 8 tiles, and two waves and 6.
STREAM_K = [beside_cublas("matmul", sizes) for sizes in ("1792x2560x8192", "2304x3840x8192")]

# Every 3x3 convolution of ResNet-50, on 128 images.
CONV = [
    Row(kind, f"128x{width}x{side}x{side}", "f16", f"{kind}_{width}", ("cudnn", "cudnn_plain"))
    for kind, layers in [
        ("conv3x3", [(64, 56), (128, 28), (256, 14), (512, 7)]),
        ("conv3x3_stride2", [(128, 56), (256, 28), (512, 14)]),
    ]
    for width, side in layers
]


def attending(name: str, *peers: str, sizes: str = "4x32x4096x128") -> Row:
    return Row(f"attention_{name}", sizes, "bf16", f"attention_{name}", peers)


# The sizes are the batch, the heads, the length and the depth; for decoding, the key heads too.
ATTENTION = [
    attending("causal", "cudnn", "flex"),
    attending("alibi", "flex"),
    attending("window", "flex"),
    attending("softcap", "flex"),
    attending("documents", "flex"),
    attending("backward", "cudnn", "flex"),
    attending("decode", "cudnn", sizes="8x32x8x32768x128"),
]
# These are for the check against autograd.
ATTENTION_GRADIENTS = [
    attending(f"backward_{name}", "flex") for name in ("alibi", "window", "softcap", "documents")
]

# One of each kind, small enough for the emulator.
SMALL_YARDSTICK = [
    named("add", "1000", "f32"),
    named("bias_gelu", "5x264"),
    named("swiglu", "5x272"),
    named("rope", "2x3x5x32"),
    named("adamw", "1000", "f32"),
    named("cat_pointwise", "5x32"),
    named("transpose_add", "72x136"),
    named("sum_inner", "5x1000", "f32"),
    named("sum_outer", "300x40", "f32"),
    named("sum_all", "20000", "f32"),
    named("gelu_backward_bias", "70x64"),
    named("softmax", "5x1001"),
    named("layer_norm", "5x768"),
    named("add_rms_norm", "5x512"),
    named("layer_norm_backward", "70x128"),
    named("cross_entropy", "5x1000"),
    named("batch_norm_relu_nhwc", "3x5x5x32"),
    named("group_norm_silu", "2x64x4x8"),
]
SMALL = [
    *with_xla(SMALL_YARDSTICK),
    named("variance", "5x1000", "f32"),
    named("rms_norm", "5x768", "f16"),
    named("transpose_swizzled", "64x96", "f32"),
    named("transpose_unswizzled", "64x96", "f32"),
    named("adamw_gpt2", "1x8x51x12", "f32"),
    named("clip_gpt2", "1x8x51x12", "f32"),
]

SMALL_PRODUCTS = [
    named("matmul", "40x24x64"),
    named("matmul_nn", "40x24x64", "f16"),
    named("matmul_tn", "40x24x64", "f64"),
    named("matmul_tf32", "40x24x64", "f32"),
    named("matmul_by_hand", "40x24x64"),
    named("matmul_float8", "32x16x64"),
    named("matmul_int8", "8x24x64"),
    named("batched_matmul", "2x40x24x32"),
    named("linear_gelu", "40x24x64"),
    named("gated_mlp", "40x24x64"),
    named("cat_linear", "40x24x64"),
    named("conv3x3", "1x16x6x6", "f16"),
    named("conv3x3_stride2", "1x16x6x6", "f16"),
]

SUITES = {
    "memory": MEMORY,
    "transpose": TRANSPOSE,
    "views": VIEWS,
    "widths": width_sweep(WIDTHS),
    "few_widths": width_sweep(FEW_WIDTHS),
    "decode": DECODE,
    "programs": PROGRAMS,
    "jobs": JOBS,
    "matmul": MATMUL,
    "matmul_shapes": MATMUL_SHAPES,
    "matmul_types": MATMUL_TYPES,
    "stream_k": STREAM_K,
    "conv": CONV,
    "attention": ATTENTION,
    "attention_gradients": ATTENTION_GRADIENTS,
    "accuracy": ACCURACY,
    "small": SMALL,
    "small_products": SMALL_PRODUCTS,
    "small_jobs": SMALL_JOBS,
}


def custom(text: str) -> Row:
    """Reads NAME:SIZES:TYPE. What is left out comes from the first row of that name or kind."""
    match = re.fullmatch(r"(\w+):([1-9]\d*(?:x[1-9]\d*)*)?(?::(bf16|f16|f32|f64)?)?", text)
    if not match:
        raise ValueError(f"`{text}` is not of the form swiglu:4096x22016:f16 (or bf16, f32, f64)")
    name, sizes, dtype = match.groups()
    for suite in SUITES.values():
        for row in suite:
            if name in (row.name, row.kind):
                return replace(row, sizes=sizes or row.sizes, dtype=dtype or row.dtype, label="")
    kinds = ", ".join(row.kind for row in SMALL + SMALL_PRODUCTS + JOBS)
    raise ValueError(f"there is no workload `{name}`; choose among: {kinds}")


def choose(words: list[str]) -> list[Row]:
    """Suites, then rows of them: each an exact name, a row's own text, or a part of a name."""
    named_suites = list(itertools.takewhile(lambda word: word in SUITES, words))
    suite = [row for name in named_suites for row in SUITES[name]] or MEMORY
    chosen: list[Row] = []
    for word in words[len(named_suites) :]:
        exact = [row for row in suite if row.name == word]
        if not named_suites and not any(word in row.name for row in suite):
            exact = [row for rows in SUITES.values() for row in rows if row.label == word][:1]
        if not exact and ":" in word:
            exact = [custom(word)]
        found = exact or [row for row in suite if word in row.name]
        if not found:
            names = ", ".join(row.name for row in suite)
            suites = ", ".join([*SUITES, "latency"])
            raise ValueError(f"no row matches `{word}`; the rows: {names}; the suites: {suites}")
        chosen += found
    return list(dict.fromkeys(chosen or suite))
