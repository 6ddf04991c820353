import pytest
import torch
from torch.nn import functional as F

from camvig_core.models.blocks import Alibi, attend


@pytest.mark.parametrize("biased", [False, True])
def test_attention_matches_torchs_in_either_precision(biased):
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(3, 2, 4, 50, 32, generator=generator)
    distances = (torch.arange(50.0)[:, None] - torch.arange(50)).abs()
    slopes = 0.1, 0.2, 0.4, 0.8
    bias = -torch.tensor(slopes)[:, None, None] * distances * biased
    expected = F.scaled_dot_product_attention(*inputs, bias)
    for dtype, tolerance in (torch.float32, 1e-5), (torch.bfloat16, 0.04):
        found = attend(*inputs.to(dtype), Alibi(slopes, distances.to(dtype)) if biased else None)
        assert torch.allclose(found.float(), expected, atol=tolerance)
