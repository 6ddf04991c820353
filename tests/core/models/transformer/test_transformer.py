from dataclasses import replace

import pytest
import torch

from camvig_core import CamViGError, Sampling
from camvig_core.models.tokenizers.digits import split
from camvig_core.models.transformer import decoding
from camvig_core.models.transformer.decoding import Decoder
from camvig_core.models.transformer.model import Prompt, Subset, TransformerConfig, VideoTransformer
from camvig_core.models.transformer.sampling import _gumbels, draw, sample

KINDS = [("frame", 8), ("token", None)]
UNSTEERED = {"camera": ("prefix",), "camera_places": "scaling", "gated_nearby": 8, "head": "bits"}


def setup(order, features, **switches):
    torch.manual_seed(0)
    routes = {"camera": ("prefix", "steering"), "photo": ("prefix", "aligned"), "modes": 1}
    config = TransformerConfig(16, 2, 2, order, nearby=1, **routes | switches)
    model = VideoTransformer(config, features, 5).eval()
    for weight in model.parameters():
        weight.requires_grad_(False).add_(0.1 * torch.randn_like(weight))
    cells = torch.randn(2, 256, features) if features else None
    photo = torch.randint(2**18, (2, 256))
    prompt = Prompt(photo, cells, torch.randn(2, 424, 4), torch.tensor([True, False]))
    video = torch.randint(2**18, (2, 4, 256))
    return model, replace(prompt, pixels=torch.rand(2, 64, 64, 3)), video


def states_along(decoder, video):
    """The last state that each place is given, when the draws are the video's tokens."""
    states = torch.zeros(2, 1024, 16)
    while decoder.done < 1024:
        states[:, decoder.window] = decoder.step()
        decoder.accept(video.flatten(1)[:, decoder.window])
    assert torch.equal(decoder.tokens, video.flatten(1))
    return states


@pytest.mark.parametrize("switches", [{}, UNSTEERED])
def test_fused_prefix_attention_equals_a_dense_mask_with_a_sixth_of_its_entries(
    switches, monkeypatch
):
    model, prompt, video = setup("token", None, **switches)
    attend, masked = torch.nn.functional.scaled_dot_product_attention, []

    def counting(query, keys, values, mask=None, **options):
        masked.append(query.shape[2] * keys.shape[2] * (mask is not None))
        return attend(query, keys, values, mask, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", counting)
    weight, results = model.blocks[0].qkv.weight.requires_grad_(), []
    for subset in (None, Subset.whole(2, torch.device("cpu"))):
        masked.clear()
        states = model(prompt, video, subset)
        results.append((states, *torch.autograd.grad(states.sin().mean(), weight), sum(masked)))
    fused, dense = results
    torch.testing.assert_close(fused[:2], dense[:2], atol=1e-5, rtol=1e-4)
    assert (fused[2], dense[2]) == (2 * 686**2, 2 * 1710**2)


def test_the_prefix_is_686_tokens():
    assert TransformerConfig(camera=("prefix",), photo=("prefix",)).prefix == 686


@pytest.mark.parametrize("fixed_shapes", [False, True])
@pytest.mark.parametrize(("order", "features"), KINDS)
def test_cached_states_match_uncached_ones(order, features, fixed_shapes):
    model, prompt, video = setup(order, features)
    states = states_along(Decoder(model, prompt, fixed_shapes), video)
    assert torch.allclose(states, model(prompt, video).flatten(1, 2), atol=1e-4)


@pytest.mark.parametrize(
    "switches",
    [
        {"camera": ("prefix",), "photo": ("prefix",)},
        {"camera": ("steering",), "photo": ("aligned", "surroundings", "features"), "modes": 3},
    ],
)
@pytest.mark.parametrize(("order", "features"), KINDS)
def test_either_way_alone_brings_in_the_camera_and_the_photo(order, features, switches):
    model, prompt, video = setup(order, features, **switches)
    prompt = replace(prompt, features=torch.randn(2, 256, 5))
    states = model(prompt, video)
    cached = states_along(Decoder(model, prompt), video)
    assert torch.allclose(cached, states.flatten(1, 2), atol=1e-4)
    moved = (model(replace(prompt, camera=-prompt.camera), video) - states).abs().amax((1, 2, 3))
    assert moved[0] > 1e-3 and moved[1] == 0
    assert not torch.allclose(model(replace(prompt, photo=prompt.photo.flip(0)), video), states)
    assert len(model.state_dict()) != len(setup(order, features)[0].state_dict())


@pytest.mark.parametrize("order", ["frame", "token"])
def test_the_gate_reads_the_prefix_and_nothing_later(order):
    model, prompt, video = setup(order, None, **UNSTEERED)
    states = model(prompt, video)
    cached = states_along(Decoder(model, prompt, fixed_shapes=order == "token"), video)
    assert torch.allclose(cached, states.flatten(1, 2), atol=1e-4)

    gates = []
    model.gated_nearby.gate.register_forward_hook(lambda _, __, gate: gates.append(gate[0, 686:]))
    turned = replace(prompt, camera=-prompt.camera)
    for deaf in (False, True):  # with no attention, no way is left for the camera
        for block in model.blocks:
            block.mix.weight *= not deaf
        assert torch.equal(model(prompt, video), model(turned, video)) == deaf
        assert torch.equal(*gates[-2:]) == deaf


def test_scaling_places_tell_the_seven_sinusoids_apart_by_their_mean():
    waves = torch.sin(torch.pi * torch.arange(1, 8)[:, None] * torch.linspace(0, 1, 424))
    camera = torch.nn.functional.pad(waves.view(7, 106, 4), (0, 0, 0, 318))
    for places, apart in (("added", False), ("scaling", True)):
        model, _, _ = setup("token", None, camera_places=places)
        means = model.camera_prefix(camera).mean(1)
        assert (torch.pdist(means).min() > 0.05) == apart


@pytest.mark.parametrize(
    "switches",
    [
        {"head": "bytes"},
        {"order": "any"},
        {"gated_nearby": 8},
        {**UNSTEERED, "nearby": 1, "layers": 1},
    ],
)
def test_an_impossible_transformer_is_refused(switches):
    with pytest.raises(CamViGError, match=r"bytes|any|gated_nearby"):
        TransformerConfig(**switches)


@pytest.mark.parametrize("switches", [{"camera": ()}, {"photo": ("features",)}, {"modes": 0}])
def test_a_model_must_hear_the_camera_and_see_the_photo(switches):
    with pytest.raises(CamViGError):
        TransformerConfig(**switches)


def test_a_wind_blows_one_way_over_the_whole_frame_and_seeds_choose_which():
    model, prompt, _ = setup("frame", 8, modes=3)
    model.head.linear.weight.zero_(), model.head.others.weight.zero_()
    model.head.linear.bias.copy_(torch.tensor([0, 0, 0, -4, -4, -4]))
    # To the left or the right, each far likelier than stillness.
    model.head.others.bias.copy_(torch.tensor([-0.5, 0.5, -2, -2, 3, 3]))
    sides = set()
    for seed in range(6):
        tokens = sample(model, prompt, Sampling(motion_temperature=1), seed)
        across = model.head.digits.values(tokens)[..., 0]
        assert across.abs().min() > 0.04 and across.sign().std() == 0
        sides.add(float(across.sign().max()))
    assert sides == {-1, 1}


@pytest.mark.parametrize(("order", "features", "blind"), [("frame", 8, 512), ("token", None, 301)])
def test_a_state_sees_earlier_tokens_and_no_others(order, features, blind):
    model, prompt, video = setup(order, features)
    changed = video.clone()
    changed.view(2, -1)[:, 300] ^= 0x3FFFF
    moved = (model(prompt, video) - model(prompt, changed)).abs().amax((0, 3)).flatten()
    assert moved[:blind].max() == 0
    assert moved[blind] > 0


@pytest.mark.parametrize(("order", "features"), KINDS)
def test_an_absent_camera_is_unseen(order, features):
    model, prompt, video = setup(order, features)
    before, after = model(prompt, video), model(replace(prompt, camera=-prompt.camera), video)
    assert not torch.allclose(before[0], after[0], atol=1e-3)
    assert torch.equal(before[1], after[1])


@pytest.mark.parametrize(("features", "head"), [(8, "codes"), (None, "codes"), (None, "bits")])
def test_the_loss_is_that_of_the_distribution_sampled_from(features, head):
    model, _, video = setup("token", features, head=head)
    states, tokens = torch.randn(50, 16), video[0, 0, :50]
    tokens[:2] = torch.tensor([0, 2**18 - 1])
    digits = split(tokens, model.head.levels).unbind(-1)
    for number, digit in enumerate(digits):
        chosen = model.head.logits(states, list(digits[:number])).log_softmax(-1)[range(50), digit]
        assert torch.allclose(-chosen, model.head.loss(states, tokens)[:, number], atol=1e-3)


def test_a_cell_is_shown_its_neighbours_in_any_subset():
    model, _, video = setup("token", None)
    changed, kept = video.clone(), torch.tensor([[0, 21, 255], [5, 6, 7]])
    changed[..., 16] ^= 1
    every = torch.arange(256)[None]
    whole = model.nearby(video, every)
    assert (whole != model.nearby(changed, every)).any(3)[0, 0].nonzero()[:, 0].tolist() == [
        0,
        1,
        16,
        17,
        32,
        33,
    ]
    assert torch.allclose(model.nearby(video, kept)[1], whole[1, :, 5:8], atol=1e-5)


def test_seed_and_guidance_decide_the_draw():
    model, prompt, _ = setup("frame", 8)
    first = sample(model, prompt, Sampling(), 1)
    assert torch.equal(first, sample(model, prompt, Sampling(), 1))
    assert not torch.equal(first, sample(model, prompt, Sampling(), 2))
    guided = sample(model, prompt, Sampling(guidance=3), 1)
    assert not torch.equal(first[0], guided[0])
    assert (first[1] == guided[1]).float().mean() > 0.99  # it has no camera to be guided by


@pytest.mark.parametrize("ordered", [False, True])
def test_draws_follow_the_distribution(ordered):
    chances, generator = torch.tensor([0.1, 0.35, 0.15, 0.4]), torch.Generator().manual_seed(0)
    noise = _gumbels(generator, (4,) * 100).flatten(0, 1)
    if ordered:
        noise = torch.rand(len(noise), generator=generator)

    def shares(temperature, top_k):
        drawn = draw(chances.log().expand(len(noise), 4), noise, temperature, top_k, ordered)
        return drawn.bincount(minlength=4) / len(noise)

    assert torch.allclose(shares(1, 0), chances, atol=5e-3)
    assert torch.allclose(shares(1, 2), torch.tensor([0, 0.35, 0, 0.4]) / 0.75, atol=5e-3)
    assert shares(0, 0)[2 if ordered else 3] == 1
    assert ordered or torch.allclose(shares(0.5, 0), chances**2 / (chances**2).sum(), atol=5e-3)


@pytest.mark.parametrize("bad", [{"temperature": float("nan")}, {"top_k": -1}, {"guidance": 1e9}])
def test_bad_settings_are_refused(bad):
    with pytest.raises(CamViGError, match=next(iter(bad))):
        Sampling(**bad)


@pytest.mark.parametrize("features", [None, 8])
@pytest.mark.parametrize("sampling", [Sampling(0), Sampling(1, top_k=40, guidance=2)])
def test_looking_ahead_draws_the_tokens_of_one_pass_each(features, sampling, monkeypatch):
    model, prompt, _ = setup("token", features)
    passes = []
    ahead = sample(model, prompt, sampling, 3, lambda done, _: passes.append(done))
    assert len(passes) < 1024
    assert passes == sorted(set(passes))

    # Rounding may tip a rare draw, so each pass is fed the first run's tokens, not its own.
    accept, drawn = Decoder.accept, []

    def follow(decoder, tokens):
        drawn.append(tokens[:2])
        accept(decoder, ahead.flatten(1)[:, decoder.window].repeat(len(tokens) // 2, 1))

    monkeypatch.setattr(decoding, "LOOKAHEAD", 1)
    monkeypatch.setattr(Decoder, "accept", follow)
    sample(model, prompt, sampling, 3)
    assert (torch.cat(drawn, 1) != ahead.flatten(1)).sum() <= 3


def test_half_precision_stays_close_to_full():
    model, prompt, video = setup("token", None)
    with torch.autocast("cpu", torch.float16):
        decoder = Decoder(model, prompt, fixed_shapes=True)
        states = states_along(decoder, video)
    assert decoder.cache[0].dtype == decoder.weights[0]["qkv.weight"].dtype == torch.float16
    assert model.blocks[0].qkv.weight.dtype == torch.float32
    assert 0 < (states - model(prompt, video).flatten(1, 2)).abs().max() < 0.03
