"""Runs one forward and backward pass of the paper's 1B transformer on a CPU, on one clip.

python benchmarks/paper_pass.py    # needs 10 GB of memory
"""

import math
import resource
import sys
import time

import torch

from camvig_core.clip import CODE_BITS, FRAME_TOKENS
from camvig_core.models.codec.codec import STRIDE, TOKENS
from camvig_core.models.model import paper
from camvig_core.models.transformer.model import SPANS, Prompt, VideoTransformer
from camvig_trainer.run.blocks import wrapped_blocks


def main() -> None:
    torch.manual_seed(0)
    model = VideoTransformer(paper().transformer, None)
    tokens = torch.randint(2**CODE_BITS, (1, 1 + SPANS, FRAME_TOKENS))
    prompt = Prompt(tokens[:, 0], None, torch.randn(1, TOKENS, STRIDE), torch.tensor([True]))
    print(f"{sum(weight.numel() for weight in model.parameters()):,} parameters", flush=True)

    with wrapped_blocks(list(model.blocks), compiled=False, recomputed=True):
        began = time.process_time()
        loss = model.head.loss(model(prompt, tokens[:, 1:]), tokens[:, 1:]).sum(-1).mean()
        turned = time.process_time()
        loss.backward()
    print(f"forward {turned - began:.0f} and backward {time.process_time() - turned:.0f} CPU s")
    print(f"loss {loss.item():.2f}; a uniform guess gives {CODE_BITS * math.log(2):.2f}")

    norms = [math.nan if w.grad is None else float(w.grad.norm()) for w in model.parameters()]
    print(f"{sum(0 < norm < math.inf for norm in norms)} of {len(norms)} weights have a gradient")
    unit = 1 if sys.platform == "darwin" else 1024
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
