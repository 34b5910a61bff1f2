import pytest
from PIL import Image
from pillow_heif import register_heif_opener

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.formats import IMAGE_SUFFIXES
from knowledge_pipeline.parsing.render import render_page
from knowledge_pipeline.settings import Limits
from knowledge_pipeline_tests.parsing.pdf.sheets import Pdf, ink_of, parse_path, write

EXIF_ORIENTATION = 0x0112

register_heif_opener()


def _marked(mode="RGB", paper="white", ink="black"):
    """A wide picture with a mark in its top left corner."""
    image = Image.new(mode, (200, 100), paper)
    image.paste(Image.new(mode, (40, 20), ink))
    return image


def _code(call, *arguments, **options):
    with pytest.raises(IngestError) as caught:
        call(*arguments, **options)
    return caught.value.code


@pytest.fixture
def fax(tmp_path):
    path = tmp_path / "fax.tiff"
    _marked().save(path, save_all=True, append_images=[_marked().rotate(180), _marked()])
    return path


@pytest.mark.parametrize("suffix", sorted(IMAGE_SUFFIXES))
def test_an_image_is_a_scan_page_with_no_text(tmp_path, suffix):
    _marked().save(path := tmp_path / f"photo{suffix}")
    parsed = parse_path(path)
    assert (parsed.scan_pages, parsed.is_scanned, list(parsed.blocks())) == ((1,), True, [])


def test_each_frame_is_a_page(fax):
    assert parse_path(fax).scan_pages == (1, 2, 3)
    assert ink_of(render_page(fax, fax.name, 2)) == (0.8, 0.8, 1, 1)


def test_a_long_animation_gives_a_few_pages_up_to_its_last_frame(tmp_path):
    first, *frames = (_marked().rotate(180 * number / 29) for number in range(30))
    first.save(path := tmp_path / "steps.gif", save_all=True, append_images=frames)
    parsed = parse_path(path)
    assert (len(parsed.pages), parsed.notes[0].message) == (8, "only 8 of the animation's 30 frames are read")
    assert ink_of(render_page(path, path.name, 8)) == (0.8, 0.8, 1, 1)


def test_a_phones_heic_is_shown_as_it_was_held(tmp_path):
    (exif := Image.Exif())[EXIF_ORIENTATION] = 6
    _marked().save(path := tmp_path / "IMG_1.heic", exif=exif.tobytes())
    assert ink_of(render_page(path, path.name, 1)) == pytest.approx((0.8, 0, 1, 0.2), abs=0.03)


def test_a_cameras_extra_pictures_are_no_pages(tmp_path):
    _marked().save(path := tmp_path / "photo.jpg", "MPO", save_all=True, append_images=[_marked()])
    assert parse_path(path).scan_pages == (1,)


def test_limits_on_frames_and_pixels_hold(fax):
    assert _code(parse_path, fax, limits=Limits(max_pages=2)) == "too_many_pages"
    assert _code(parse_path, fax, limits=Limits(max_image_pixels=19_999)) == "limit_exceeded"


@pytest.mark.parametrize("suffix", sorted(IMAGE_SUFFIXES))
@pytest.mark.parametrize("share", [0.001, 0.6])
def test_a_truncated_image_is_corrupt(tmp_path, suffix, share):
    Image.effect_noise((200, 200), 60).save(path := tmp_path / f"photo{suffix}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert _code(parse_path, path) == "corrupt"


def test_a_damaged_frame_is_named_and_the_others_kept(fax):
    fax.write_bytes(fax.read_bytes()[:-5000])
    parsed = parse_path(fax)
    assert parsed.scan_pages == (1, 2)
    assert "partial: page 3 " in str(parsed.notes[0])


def test_a_photo_is_rendered_as_its_exif_turns_it(tmp_path):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 6
    _marked().save(path := tmp_path / "original", "JPEG", exif=exif)
    shown = render_page(path, "photo.JPG", 1, long_side=100)
    assert shown.size == (50, 100)
    assert ink_of(shown) == pytest.approx((0.8, 0, 1, 0.2), abs=0.03)


@pytest.mark.parametrize(
    ("mode", "paper", "ink"),
    [("RGBA", (0, 0, 0, 0), "black"), ("I;16", 65535, 9000), ("1", 1, 0), ("CMYK", 0, (0, 0, 0, 255))],
)
def test_any_mode_is_rendered_as_ink_on_white(tmp_path, mode, paper, ink):
    _marked(mode, paper, ink).save(path := tmp_path / "scan.tif")
    shown = render_page(path, path.name, 1)
    assert (shown.mode, ink_of(shown)) == ("RGB", (0, 0, 0.2, 0.2))


def test_a_page_that_does_not_exist_is_out_of_range(tmp_path, fax):
    pdf = Pdf(tmp_path)
    write(pdf.page(), "Only page")
    assert max(render_page(pdf.save(), "a.pdf", 1, long_side=300).size) == 300
    for path, page in ((pdf.path, 0), (pdf.path, 2), (fax, 4)):
        assert _code(render_page, path, path.name, page) == "page_out_of_range"
