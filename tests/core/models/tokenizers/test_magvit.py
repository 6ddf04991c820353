import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from camvig_core import CamViGError
from camvig_core.models.tokenizers import lfq
from camvig_core.models.tokenizers.magvit import MagvitConfig, MagvitTokenizer

CONFIGS = [MagvitConfig((4, 4, 8, 8), 1, 2), MagvitConfig((8, 8), 1, 0), MagvitConfig((8,), 1, 4)]


def tokenizer(config):
    torch.manual_seed(0)
    made = MagvitTokenizer(config).requires_grad_(False)
    for weight in made.parameters():  # residual branches start at zero, and would hide a leak
        weight += 0.05 * torch.randn_like(weight)
    return made


@pytest.mark.parametrize("config", CONFIGS)
def test_latents_see_their_own_span_and_nothing_later(config):
    encoder, frames = tokenizer(config).encoder, torch.rand(1, 9, 16, 24, 3)
    whole = encoder(frames)
    assert whole.shape == (1, 3, 2, 3, 18)
    torch.testing.assert_close(encoder(frames[:, :1]), whole[:, :1], atol=1e-4, rtol=0)
    torch.testing.assert_close(encoder(frames[:, :5]), whole[:, :2], atol=1e-4, rtol=0)
    frames[:, 8] = 0
    assert not torch.allclose(encoder(frames)[:, 2], whole[:, 2], atol=1e-3)


@pytest.mark.parametrize(("smoothing", "patterned"), [(0, True), (8, False)])
def test_smoothing_over_a_cell_leaves_no_pattern_of_the_grid(smoothing, patterned):
    made = tokenizer(MagvitConfig((8, 8), 1, 0, smoothing))
    frames = made.decoder(torch.ones(1, 2, 16, 16, 18))[0]
    assert (frames[:, 56:72, 56:72].std((1, 2)).max() > 1e-4) == patterned


@pytest.mark.parametrize("config", CONFIGS)
def test_decoded_frames_ignore_later_tokens(config):
    made, tokens = tokenizer(config), torch.randint(2**18, (3, 2, 3))
    whole = made.frames_of(tokens)
    assert whole.shape == (9, 16, 24, 3)
    torch.testing.assert_close(made.frames_of(tokens[:1]), whole[:1], atol=1e-4, rtol=0)
    torch.testing.assert_close(made.frames_of(tokens[:2]), whole[:5], atol=1e-4, rtol=0)


def test_a_photo_gets_the_tokens_of_a_clip_that_starts_with_it():
    made = tokenizer(CONFIGS[1])
    anchor = made.anchor(torch.rand(90, 200, 3))
    tokens = made.encode(torch.cat([anchor.pixels[None], torch.rand(16, 128, 128, 3)]))
    assert tokens.shape == (5, 16, 16)
    assert torch.equal(tokens[0], anchor.tokens)


@given(st.integers(0, 2**18 - 1))
def test_bit_i_of_a_token_is_dimension_i(token):
    codes = lfq.to_codes(torch.tensor(token))
    assert codes.tolist() == [1 if token >> i & 1 else -1 for i in range(18)]
    assert lfq.to_tokens(codes * 0.3) == token


def test_quantising_gives_signs_and_passes_gradients():
    latents = torch.tensor([-0.2, 0.0, 3.0], requires_grad=True)
    codes = lfq.quantise(latents)
    (codes * torch.tensor([1, 2, 3])).sum().backward()
    assert (codes.tolist(), latents.grad.tolist()) == ([-1, -1, 1], [1, 2, 3])


def test_entropies_equal_those_over_the_whole_codebook():
    latents = torch.randn(6, 18, generator=torch.Generator().manual_seed(0))
    distances = torch.cdist(latents.double(), lfq.to_codes(torch.arange(2**18)).double())
    choice = (-distances.square() / 2).softmax(-1)
    each, usage = lfq.entropies(latents, temperature=2)
    assert each.item() == pytest.approx(torch.special.entr(choice).sum(-1).mean().item(), abs=1e-3)
    assert usage.item() == pytest.approx(torch.special.entr(choice.mean(0)).sum().item(), abs=1e-3)


def test_codes_and_entropies_agree_with_vector_quantize_pytorch():
    oracle = pytest.importorskip("vector_quantize_pytorch").LFQ(codebook_size=64, dim=6)
    latents = torch.randn(1, 50, 6, generator=torch.Generator().manual_seed(0))
    (codes, tokens, _), parts = oracle(latents, inv_temperature=0.5, return_loss_breakdown=True)
    torch.testing.assert_close(lfq.quantise(latents), codes)
    assert torch.equal(lfq.to_tokens(latents.flip(-1)), tokens)  # its first bit is the highest
    expected = parts.per_sample_entropy, parts.batch_entropy
    torch.testing.assert_close(lfq.entropies(latents, 2), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("keys", [{"widths": ()}, {"widths": (8,) * 5}, {"widths": (48,)}])
def test_impossible_shapes_are_refused(keys):
    with pytest.raises(CamViGError, match="MAGVIT"):
        MagvitConfig(**keys)
