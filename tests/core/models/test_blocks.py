import pytest
import torch
from torch.nn import functional as F

from camvig_core.models.blocks import attend


@pytest.mark.parametrize("biased", [False, True])
def test_attention_in_bfloat16_is_close_to_torchs_in_float32(biased):
    generator = torch.Generator().manual_seed(0)
    inputs = [*torch.randn(3, 2, 4, 50, 32, generator=generator)]
    inputs += [torch.randn(1, 4, 50, 50, generator=generator)] * biased
    found = attend(*(each.bfloat16() for each in inputs))
    assert torch.allclose(found.float(), F.scaled_dot_product_attention(*inputs), atol=0.03)
