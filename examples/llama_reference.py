"""Compares the llama example with the transformers library, on a model's real weights.

    python3 examples/llama_reference.py build/examples/example_llama FOLDER
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPT, PROMPT_TOKENS, NEW_TOKENS = "The capital of France is Paris, and the capital of", 8, 4
FLOAT32_TOLERANCE = 1e-3


def by_transformers(folder: str, dtype: torch.dtype, text: list[int]) -> torch.Tensor:
    """The logits before each new token, which `text` ends with."""
    model = AutoModelForCausalLM.from_pretrained(folder).to(dtype)
    with torch.no_grad():
        return model(torch.tensor([text[:-1]])).logits[0, -NEW_TOKENS:].float()


def by_sinter(
    program: str, folder: str, prompt: list[int], flags: list[str]
) -> tuple[list[int], torch.Tensor]:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "logits.npy"
        words = [program, folder, NEW_TOKENS, *prompt, "--logits", file, *flags]
        printed = subprocess.check_output([str(word) for word in words], text=True)
        return [int(token) for token in printed.split()], torch.from_numpy(numpy.load(file))


def main(program: str, folder: str) -> bool:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    prompt = tokenizer.encode(PROMPT)[:PROMPT_TOKENS]
    right = True
    for dtype, flags in [(torch.float32, ["--float32"]), (torch.bfloat16, [])]:
        tokens, logits = by_sinter(program, folder, prompt, flags)
        exact = by_transformers(folder, torch.float32, prompt + tokens)
        theirs = float((by_transformers(folder, dtype, prompt + tokens) - exact).abs().max())
        ours = float((logits - exact).abs().max())
        is_greedy = tokens == exact.argmax(1).tolist()
        print(f"{dtype}: {tokenizer.decode(prompt)!r} goes on {tokenizer.decode(tokens)!r}")
        print(f"  the same tokens: {is_greedy}; logits off by {ours:.2g}, theirs by {theirs:.2g}")
        right = right and is_greedy and ours <= max(2 * theirs, FLOAT32_TOLERANCE)
    return right


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(0 if main(*sys.argv[1:]) else 1)
