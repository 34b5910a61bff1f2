"""Writes and reads roman numerals."""

WORTHS = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9, "v": 5}
WORTHS |= {"iv": 4, "i": 1}


def to_roman(number: int) -> str:
    """Write a number in lower case."""
    numeral = ""
    for letters, worth in WORTHS.items():
        times, number = divmod(number, worth)
        numeral += letters * times
    return numeral


def from_roman(numeral: str) -> int:
    """Read a numeral in either case. Any other letter counts as one, since `İ` and `ı` also match a pattern's `i`."""
    worths = [WORTHS.get(letter.lower(), 1) for letter in numeral]
    return sum(-this if this < after else this for this, after in zip(worths, [*worths[1:], 0], strict=True))
