"""Reads the picture of a page with RapidOCR, whichever way up it is, into the layout that a PDF page has."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from knowledge_pipeline.background import usable_cores
from knowledge_pipeline.document import Rect
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.pdf.geometry import area, centre_y, shared_area, turned, union
from knowledge_pipeline.parsing.pdf.layout import OCR_BODY_SIZE, PageLayout, Paragraph, Part
from knowledge_pipeline.parsing.pdf.page import lay_out
from knowledge_pipeline.parsing.pdf.spelling import folded
from knowledge_pipeline.parsing.pdf.words import Ink, Word

OCR_LONG_SIDE = 2000  # pixels; about 170 dpi on A4, at which footnotes can still be read
FINDING_SIDE = 1280  # lines are found on a smaller picture, and read from the large one
SHORTEST_SIDE = 320  # the line finder needs some room, and text of some size
LEAST_CONFIDENCE = 0.5
TRIAL_LINES = 3  # read both ways up, to learn which is right
PADDING = 1.3  # a found line's height over its type size
SIZE_NOISE = 1.35  # lines of one type size are found this much taller or lower than each other
MOST_THREADS = 4
TYPED_SHARE = 0.4  # a found line is typed text if that covers so much of it; the finder pads its boxes
WHOLE: Rect = (0, 0, 1, 1)
MODELS = {"Det": "*_det_*.onnx", "Rec": "*_rec_*.onnx"}

Pixels = NDArray[np.uint8]
Corners = NDArray[np.float32]  # clockwise from the top left


def read_picture(picture: Image.Image, typed: Sequence[Part] = ()) -> PageLayout:
    """Return the layout of a scan page, with boxes on the picture as given. Its `typed` text is kept, not read."""
    recognized = _recognize(picture, _untyped_lines(picture, typed))
    if not recognized:
        return PageLayout(typed, scan=True)
    top = min(box[1] for part in recognized for box in _boxes(part))
    above = [part for part in typed if _boxes(part)[0][1] < top]
    return PageLayout([*above, *recognized, *(part for part in typed if part not in above)], scan=True, ocr=True)


def read_figures(picture: Image.Image, typed: Sequence[Part] = (), frames: Sequence[Rect] = (WHOLE,)) -> list[Part]:
    """Return the text inside the `frames` of a page that is no scan. It is all body text, as a label heads nothing."""
    outlines = [outline for outline in _untyped_lines(picture, typed) if _is_within(outline / picture.size, frames)]
    return [
        Paragraph([line._replace(size=OCR_BODY_SIZE) for line in part.lines])
        for part in _recognize(picture, outlines)
        if isinstance(part, Paragraph) and sum(map(str.isalnum, part.text)) > 1  # a lone sign is a shape in a photo
    ]


def _untyped_lines(picture: Image.Image, typed: Sequence[Part]) -> list[Corners]:
    taken = [box for part in typed if not _is_aside(part) for box in _boxes(part)]
    return [outline for outline in _find_lines(picture) if not _is_within(outline / picture.size, taken)]


def _is_aside(part: Part) -> bool:
    """A slanted watermark's box covers much of the page, and the words under it must still be read."""
    return isinstance(part, Paragraph) and part.aside


def _boxes(part: Part) -> list[Rect]:
    return [line.box for line in part.lines] if isinstance(part, Paragraph) else [cell.box for cell in part.cells]


def _is_within(outline: NDArray[np.floating[Any]], boxes: Sequence[Rect]) -> bool:
    found = union((float(x), float(y), float(x), float(y)) for x, y in outline)
    return sum(shared_area(found, box) for box in boxes) > TYPED_SHARE * area(found)


def _recognize(picture: Image.Image, outlines: Sequence[Corners]) -> Sequence[Part]:
    pixels = np.ascontiguousarray(np.asarray(picture)[:, :, ::-1])
    strips = _engine().crop_text_regions(pixels, outlines)
    if not strips:
        return ()
    turn = _turn(outlines, strips)
    upright = [np.rot90(strip, _cropping_turn(outline) - turn) for outline, strip in zip(outlines, strips, strict=True)]
    # A line that runs across the others stays as it was cut out.
    upright = [new if new.shape[0] < 2 * new.shape[1] else old for new, old in zip(upright, strips, strict=True)]
    lines = [
        (outline, strip.shape[0] / PADDING, text)
        for outline, strip, (text, confidence) in zip(outlines, upright, _read(upright), strict=True)
        if text and confidence >= LEAST_CONFIDENCE
    ]
    usual = median([size for _, size, text in lines for _ in text] or [1])
    scale = OCR_BODY_SIZE / usual
    words = [
        _word(outline * scale, size * scale if size > SIZE_NOISE * usual else OCR_BODY_SIZE, text, turn)
        for outline, size, text in lines
    ]
    return [
        part._replace(lines=[line._replace(ocr=True) for line in part.lines]) if isinstance(part, Paragraph) else part
        for part in lay_out(Ink((0, 0, picture.width * scale, picture.height * scale), words))
    ]


def _find_lines(picture: Image.Image) -> list[Corners]:
    scale = min(FINDING_SIDE / max(picture.size), 2)
    small = picture.resize((max(round(picture.width * scale), 1), max(round(picture.height * scale), 1)))
    sheet = Image.new("RGB", (max(small.width, SHORTEST_SIDE), max(small.height, SHORTEST_SIDE)), "white")
    sheet.paste(small)
    found = _engine()(sheet, use_det=True, use_cls=False, use_rec=False).boxes
    outlines = () if found is None else (np.minimum(box / scale, picture.size).astype(np.float32) for box in found)
    return [outline for outline in outlines if min(_sides(outline)) >= 2]


def _sides(outline: Corners) -> tuple[float, float]:
    return float(np.linalg.norm(outline[1] - outline[0])), float(np.linalg.norm(outline[3] - outline[0]))


def _cropping_turn(outline: Corners) -> int:
    """RapidOCR lays a tall strip on its side as it cuts it out: three clockwise quarter turns."""
    across, down = _sides(outline)
    return 3 if int(down) >= 1.5 * int(across) else 0


def _turn(outlines: Sequence[Corners], strips: Sequence[Pixels]) -> int:
    """Return the clockwise quarter turns that bring the text upright."""
    lengths = [max(_sides(outline)) for outline in outlines]
    tall = sum(length for outline, length in zip(outlines, lengths, strict=True) if _cropping_turn(outline))
    cut = 3 if 2 * tall > sum(lengths) else 0
    along = [n for n, outline in enumerate(outlines) if _cropping_turn(outline) == cut]
    trials = [strips[n][:, : 12 * strips[n].shape[0]] for n in sorted(along, key=lambda n: -lengths[n])[:TRIAL_LINES]]
    as_cut, flipped = (
        sum(confidence**4 * len(text) for text, confidence in _read([np.rot90(strip, k) for strip in trials]))
        for k in (0, 2)
    )
    return cut if as_cut >= flipped else (cut + 2) % 4


def _read(strips: Sequence[Pixels]) -> list[tuple[str, float]]:
    result = _engine().recognize_txt([np.ascontiguousarray(strip) for strip in strips])
    return [(folded(text.strip()), float(score)) for text, score in zip(result.txts, result.scores, strict=True)]


def _word(outline: Corners, size: float, text: str, turn: int) -> Word:
    """Return a line as one word. On a skewed page its box is taller than its type, so only the middle is taken."""
    box: Rect = turned(union((float(x), float(y), float(x), float(y)) for x, y in outline), turn)
    return Word((box[0], centre_y(box) - size / 2, box[2], centre_y(box) + size / 2), text, size, turn=turn)


@cache
def _engine() -> Any:
    import rapidocr

    threads = min(max(usable_cores() // 2, 1), MOST_THREADS)  # on cores that others use, more only spin
    options: dict[str, object] = {
        "Global.log_level": "critical",
        "Det.limit_side_len": SHORTEST_SIDE,
        "Rec.rec_batch_num": 1,  # a batch pads every line to its longest
        "EngineConfig.onnxruntime.intra_op_num_threads": threads,
    }
    # RapidOCR downloads any model that it is not given a path to.
    for part, pattern in MODELS.items():
        found = sorted((Path(rapidocr.__file__).parent / "models").glob(pattern))
        if not found:
            reason = "needs RapidOCR's missing models; run `pip install --force-reinstall --no-deps rapidocr`"
            raise IngestError(ErrorCode.MISSING_DEPENDENCY, reason)
        options[f"{part}.model_path"] = str(found[-1])
    return rapidocr.RapidOCR(params=options)
