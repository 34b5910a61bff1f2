"""Finds what a shape inherits from its slide's layout and master: its place, and the bullets of its text."""

from dataclasses import dataclass

from knowledge_pipeline.parsing.office.ooxml.elements import Element, child, descendants
from knowledge_pipeline.parsing.office.ooxml.package import Package

TITLES = ("title", "ctrTitle")
# A master has one placeholder of each of these kinds. Any other kind follows its body.
OWN_ON_MASTER = ("title", "dt", "ftr", "sldNum")


def placeholder_of(shape: Element) -> Element | None:
    return child(shape, "*", "nvPr", "ph")


def role_of(shape: Element) -> str | None:
    """Return `title`, `body`, `sldNum` and so on, or None for a shape that is not a placeholder."""
    placeholder = placeholder_of(shape)
    if placeholder is None:
        return None
    role = placeholder.get("type", "body")
    return "title" if role in TITLES else role


@dataclass(frozen=True, slots=True)
class Template:
    """The placeholders of a layout or a master."""

    by_index: dict[str, Element]
    by_role: dict[str | None, Element]
    body_style: Element | None


@dataclass(frozen=True, slots=True)
class Inheritance:
    layout: Template
    master: Template

    def ancestors(self, shape: Element) -> list[Element]:
        """Return the shapes that a placeholder inherits from, nearest first."""
        placeholder, role = placeholder_of(shape), role_of(shape)
        if placeholder is None:
            return []
        on_layout = self.layout.by_index.get(placeholder.get("idx", "0"), self.layout.by_role.get(role))
        on_master = self.master.by_role.get(role if role in OWN_ON_MASTER else "body")
        return [ancestor for ancestor in (on_layout, on_master) if ancestor is not None]

    def transform(self, shape: Element) -> Element | None:
        """Return the `xfrm` element that gives a shape's place and size."""
        paths = (("spPr", "xfrm"), ("grpSpPr", "xfrm"), ("xfrm",))
        found = (child(owner, *path) for owner in (shape, *self.ancestors(shape)) for path in paths)
        return next((item for item in found if item is not None), None)

    def list_styles(self, shape: Element) -> list[Element | None]:
        styles = [child(ancestor, "txBody", "lstStyle") for ancestor in self.ancestors(shape)]
        return [*styles, self.master.body_style] if role_of(shape) in ("body", "obj") else styles


class Templates:
    """Reads each layout and master of a presentation once."""

    def __init__(self, package: Package) -> None:
        self._package = package
        self._read = {"": _template(None)}

    def of_slide(self, slide: str) -> Inheritance:
        layout = next(self._package.related(slide, "slideLayout"), "")
        master = next(self._package.related(layout, "slideMaster"), "")
        for part in {layout, master} - self._read.keys():
            self._read[part] = self._read[""]
            with self._package.optional("a slide layout"):
                self._read[part] = _template(self._package.xml(part))
        return Inheritance(self._read[layout], self._read[master])


def _template(root: Element | None) -> Template:
    shapes = [(shape, found) for shape in descendants(root, "sp") if (found := placeholder_of(shape)) is not None]
    return Template(
        by_index={placeholder.get("idx", "0"): shape for shape, placeholder in shapes},
        by_role={role_of(shape): shape for shape, _ in reversed(shapes)},
        body_style=child(root, "txStyles", "bodyStyle"),
    )
