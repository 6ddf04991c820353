import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from camvig_core.build.depth_edges import LEAST_JUMP
from camvig_core.build.pieces import in_pieces
from camvig_core.build.pieces.crumbs import without_crumbs
from camvig_core.depth_estimate import DepthEstimate
from camvig_core.image.raster import blur, centres, resize, step_height

SIDE = 192
X, Y = centres((SIDE, SIDE), torch.device("cpu"))
GROUND = 0.4 + 1.2 * Y
BOX = ((X - 0.5).abs() < 0.2) & ((Y - 0.5).abs() < 0.3)


def photo_of(mask):
    noise = torch.randn(*mask.shape, 3, generator=torch.Generator().manual_seed(0))
    return (0.3 + 0.2 * blur(noise, 1.5) + mask[..., None] * torch.tensor([0.5, 0, 0])).clamp(0, 1)


def off_plane(disparity, mask):
    terms = torch.stack([X, Y, 1 + 0 * X], -1)[mask].double()
    values = disparity[mask][:, None].double()
    return (terms @ torch.linalg.lstsq(terms, values).solution - values).abs().max()


@pytest.mark.parametrize("error", [-1, 0, 1])
def test_a_soft_misplaced_step_lands_on_the_photos_edge(error):
    soft = blur(1 + (0.625 + error / SIDE < X).float(), 1.5)
    found = in_pieces(DepthEstimate(soft), photo_of(X > 0.625))
    assert ((found - 1 - (X > 0.625).float()).abs() < 0.1).float().mean() > 0.998
    assert (found.diff(dim=1).amax(1) > 0.9).all()


RAYS = (X - 0.5) / (Y + 0.05)
PATTERNS = {
    "tiles": (8 * X).long() % 2 == (8 * Y).long() % 2,
    "lanes": (RAYS.abs() - 0.2).abs() < 0.03,
    "boards": ((8 * RAYS).floor() % 2 == 0) & (RAYS.abs() < 1.5),
}


@pytest.mark.parametrize(("pattern", "limit"), [("tiles", 0.01), ("lanes", 0.02), ("boards", 0.01)])
def test_a_slope_ignores_the_pattern_on_it(pattern, limit):
    found = in_pieces(DepthEstimate(GROUND), photo_of(PATTERNS[pattern]))
    assert (found - GROUND)[2:-2].abs().max() < limit


def test_a_step_too_small_to_tear_is_spread_out():
    soft = 1 + 0.6 * LEAST_JUMP * (X > 0.5)
    found = in_pieces(DepthEstimate(soft), photo_of(X > 0.5))
    assert found.diff(dim=1).max() < 0.25 * LEAST_JUMP < found[:, -1].min() - found[:, 0].max()


def test_a_lumpy_subject_becomes_a_plane_that_stands_on_its_ground():
    lumpy = torch.where(BOX, 1.36 + 0.06 * torch.sin(25 * X) * (Y < 0.7), GROUND)
    features = torch.stack([BOX, ~BOX], -1).float()
    found = in_pieces(DepthEstimate(blur(lumpy, 1), features, subject=BOX.float()), photo_of(BOX))
    inner = ((X - 0.5).abs() < 0.17) & ((Y - 0.5).abs() < 0.27)
    assert off_plane(found, inner) < 0.01 < off_plane(lumpy, inner) / 4
    jumps = step_height(found, 1)[:, 70:120]
    assert jumps[35:42].amax(0).min() > 0.5 and jumps[148:160].max() < LEAST_JUMP


@pytest.mark.parametrize("inside", [0.3 + 0 * X, 1 + 0 * X, 0.5 + (X > 0.5)])
def test_a_masked_thing_is_whole_and_in_front_whatever_the_estimate(inside):
    estimate = DepthEstimate(torch.where(BOX, inside, 1))
    found = in_pieces(estimate, photo_of(X > 0.5), BOX.float())
    assert off_plane(found, ((X - 0.5).abs() < 0.18) & ((Y - 0.5).abs() < 0.28)) < 0.03
    for flip in (False, True):
        lead = (found.flip(1) if flip else found).diff(dim=1)[45:145, 57]
        assert lead.min() > -1e-3
    assert found[BOX].median() > found[~BOX].median() + LEAST_JUMP


def test_a_deep_subject_keeps_its_corner_unless_it_is_masked():
    bed = torch.where(BOX, 2 - 2.5 * (X - 0.5).abs(), 0.8)
    features = torch.stack([BOX, ~BOX], -1).float()
    estimate = DepthEstimate(blur(bed, 1), features, subject=BOX.float())
    inner = ((X - 0.5).abs() < 0.17) & ((Y - 0.5).abs() < 0.27)
    assert off_plane(in_pieces(estimate, photo_of(BOX)), inner) > 0.6 * off_plane(bed / 0.8, inner)
    assert off_plane(in_pieces(estimate, photo_of(BOX), BOX.float()), inner) < 0.03


def step_round_box(lead, outline=1.0, apart=1.0, subject=0.0):
    """The step up on to a box that the estimate has `lead` before a wall."""
    edges = outline * (step_height(BOX.float(), 1) > 0.5)
    features = torch.nn.functional.normalize(torch.stack([apart * BOX, 1 - apart * BOX], -1), dim=2)
    estimate = DepthEstimate(blur(1 + lead * BOX, 1), features, edges, subject + 0 * X)
    found = in_pieces(estimate, photo_of(BOX))
    return float((found[50:140, 59] - found[50:140, 56]).median())


@pytest.mark.parametrize("side", [1, -1])
def test_a_sure_outline_opens_a_low_step_towards_whichever_is_nearer(side):
    assert LEAST_JUMP < side * step_round_box(side * 0.035) < 2 * LEAST_JUMP


@pytest.mark.parametrize(
    "doubt", [{"outline": 0.1}, {"apart": 0.2}, {"subject": 1.0}, {"lead": 0.005}], ids=str
)
def test_a_low_step_stays_shut_unless_two_things_plainly_overlap(doubt):
    assert abs(step_round_box(**{"lead": 0.035} | doubt)) < LEAST_JUMP / 2


def test_a_short_outline_is_not_raised():
    stud = ((X - 0.5).abs() < 0.06) & ((Y - 0.5).abs() < 0.06)
    step = step_height(stud.float(), 1) > 0.5
    features = torch.stack([stud, ~stud], -1).float()
    short, long = (
        in_pieces(DepthEstimate(1 + 0.035 * stud, features, edges.float()), photo_of(stud))
        for edges in (step & (Y < 0.45) & (X < 0.47), step)
    )
    assert step_height(short, 1).max() < LEAST_JUMP < step_height(long, 1).max()


def test_a_tall_step_keeps_its_height():
    assert step_round_box(0.4) == pytest.approx(0.4, abs=0.02)


def test_ripples_are_flattened():
    rippled = 1 + 0.05 * torch.sin(20 * Y)
    assert in_pieces(DepthEstimate(rippled), photo_of(X > 0.2)).std() < 0.5 * rippled.std()


@given(st.integers(1, 40), st.integers(1, 90), st.integers(0, 999), st.sampled_from([0, 1, 50]))
def test_any_shape_gives_disparity_with_median_one(height, width, seed, scale):
    generator = torch.Generator().manual_seed(seed)
    disparity, edges, subject, mask = torch.rand(4, 7, 5, generator=generator)
    features = torch.randn(3, 4, 6, generator=generator)
    estimate = DepthEstimate(scale * disparity, *[features, edges, subject][: seed % 4])
    photo = torch.rand(height, width, 3, generator=generator)
    masks = None, resize(mask, (height, width)), torch.ones(height, width)
    found = in_pieces(estimate, photo, masks[seed % 3])
    assert found.shape == (height, width) and found.dtype == torch.float32
    assert 0 <= found.min() <= found.max() < 1e3 and abs(found.quantile(0.5) - 1) < 1e-4


def test_steep_ground_is_eased_and_leaves_the_wall_behind_it_upright():
    lawn = Y > 0.85
    estimate = DepthEstimate(1 + 10 * (Y - 0.85).relu(), torch.stack([lawn, ~lawn], -1).float())
    found = in_pieces(estimate, photo_of(lawn))
    assert 3 < SIDE * found[172:188].diff(dim=0).mean() < 4
    assert (found[:155] - 1).abs().max() < 0.05


def test_upright_lines_hold_a_leaning_wall_plumb():
    leaning = DepthEstimate(0.75 + 0.5 * Y)
    plain, columns = (in_pieces(leaning, photo_of(m)) for m in (X < 0, (12 * X).long() % 2 == 0))
    assert columns.std() < 0.7 * plain.std()


def test_a_short_thing_that_the_estimate_lays_on_the_ground_stands_up():
    crowd = ((X - 0.5).abs() < 0.15) & ((Y - 0.5).abs() < 0.03) & ((32 * X).long() % 2 == 0)
    alike = DepthEstimate(GROUND, torch.ones(1, 1, 1))
    slopes = SIDE * in_pieces(alike, photo_of(crowd)).diff(dim=0)
    assert slopes[92:100, 80:112].mean() < 0.85 and 1.1 < slopes[150:180].mean() < 1.3


def before_plain_backdrop(line, backdrop=0.9, **options):
    """Disparity along a dark line that the estimate misses, beside a dark box that it has."""
    photo = torch.where(BOX | line, 0.1, backdrop)[..., None].repeat(1, 1, 3)
    found = in_pieces(DepthEstimate(blur(1 + 0.5 * BOX, 1)), photo, **options)
    return found[line & ~BOX]


def test_a_thin_part_goes_with_its_owner_unless_the_user_knows_better():
    arm = ((Y - 0.5).abs() < 0.005) & (X > 0.5) & (X < 0.9)
    assert (before_plain_backdrop(arm) > 1.4).all()
    for known in {"subject_mask": BOX.float()}, {"exact": True}:
        assert before_plain_backdrop(arm, **known).median() < 1.05


@pytest.mark.parametrize("span", [X > 0, (X > 0.78) & (X < 0.95)], ids=["behind", "apart"])
def test_a_line_that_is_no_part_of_it_stays(span):
    assert before_plain_backdrop(((Y - 0.5).abs() < 0.005) & span).median() < 1.05


def test_a_spire_goes_with_a_tower_that_has_patches_of_the_skys_colour():
    spire = ((X - 0.5).abs() < 0.005) & (Y > 0.05) & (Y < 0.21)
    panes = BOX & ((64 * X).long() % 2 == (64 * Y).long() % 2)
    photo = torch.where(panes | spire, 0.1, 0.9)[..., None].repeat(1, 1, 3)
    assert in_pieces(DepthEstimate(blur(1 + 0.5 * BOX, 1)), photo)[spire].min() > 1.3


def test_a_line_where_two_surfaces_meet_stays():
    skirting = ((Y - 0.5).abs() < 0.005) & (X > 0.5) & (X < 0.9)
    assert before_plain_backdrop(skirting, 0.9 - 0.15 * (Y > 0.5)).median() < 1.05


def test_a_tip_goes_with_its_owner_before_grain_and_one_of_many_marks_does_not():
    tip = ((Y - 0.5).abs() < 0.005) & (X > 0.5) & (X < 0.76)
    grain = 0.7 + 0.1 * torch.rand(SIDE, SIDE, generator=torch.Generator().manual_seed(0))
    marks = (X > 0.73) & ((SIDE * Y).long() % 8 == 0) & ((SIDE * X).long() % 12 < 5)
    assert before_plain_backdrop(tip, grain).min() > 1.4
    assert before_plain_backdrop(tip, grain.where(~marks, 0.1)).median() < 1.05


@pytest.mark.parametrize(("neck", "expected"), [(0.1, 1.6), (0.4, 1.3)], ids=["hung", "hidden"])
def test_a_small_piece_that_hangs_from_a_nearer_one_is_as_near(neck, expected):
    limb = ~BOX & (X > 0.5) & (0.7 + 0.01 / neck > X) & ((Y - 0.5).abs() < neck / 2)
    features = torch.stack([BOX, limb, ~(BOX | limb)], -1).float()
    busy = 0.3 * torch.rand(SIDE, SIDE, 3, generator=torch.Generator().manual_seed(0))
    found = in_pieces(DepthEstimate(1 + 0.6 * BOX + 0.3 * limb, features), 0.7 * features + busy)
    assert found[limb].median() == pytest.approx(expected, abs=0.05)


def test_specks_ledges_and_slits_join_a_neighbour_and_larger_things_stay():
    whole = (1 + 0.5 * BOX + 0.2 * Y).numpy()
    whole[10:30, 10:30] += 0.3
    crumbled = whole.copy()
    crumbled[90:97, 90:97] += 0.3
    crumbled[60:130, 58:60] -= 0.25
    crumbled[38:70, 100:102] -= 0.5
    tidy = without_crumbs(crumbled, whole < 0)
    assert abs(tidy - whole)[42:].max() < 0.02 and (tidy[10:30, 10:30] == whole[10:30, 10:30]).all()
    assert (without_crumbs(crumbled, whole > 0) == crumbled).all()
