"""Writes small CHM files, uncompressed."""

import struct

CHUNK = 4096
HEADER, SIZE_SECTION, DIRECTORY_HEADER, CHUNK_HEADER = 96, 24, 84, 20


def chm(files, *, locale=0x409, damaged=(), damaged_start=1 << 24):
    """`files` maps a path to its bytes or text. The data of a path in `damaged` lies past the file's end."""
    system = struct.pack("<IHHI", 3, 4, 4, locale)
    content, entries = b"", []
    for path, data in sorted({"#SYSTEM": system, **files}.items(), key=lambda file: file[0].lower()):
        name, data = f"/{path}".encode(), data.encode() if isinstance(data, str) else data
        start = damaged_start if path in damaged else len(content)
        entries.append(_number(len(name)) + name + _number(0) + _number(start) + _number(len(data)))
        content += data
    chunks = list(_chunks(entries))
    directory = struct.pack("<4s5I4i2I", b"ITSP", 1, DIRECTORY_HEADER, 10, CHUNK, 2, 1, -1, 0, len(chunks) - 1, 0, 0)
    directory = directory.ljust(DIRECTORY_HEADER, b"\0")
    for number, chunk in enumerate(chunks):
        following = number + 1 if number + 1 < len(chunks) else -1
        free = CHUNK - CHUNK_HEADER - len(chunk)
        directory += (struct.pack("<4sIIii", b"PMGL", free, 0, number - 1, following) + chunk).ljust(CHUNK, b"\0")
    start = HEADER + SIZE_SECTION + len(directory)
    sections = (HEADER, SIZE_SECTION, HEADER + SIZE_SECTION, len(directory), start)
    header = struct.pack("<4s5I32x5Q", b"ITSF", 3, HEADER, 1, 0, locale, *sections)
    return header + struct.pack("<IIQ8x", 0x1FE, 0, start + len(content)) + directory + content


def hhc(*rows):
    """A row is (title, link), or a list of the rows under the one before it."""
    return "<UL>" + "".join(hhc(*row) if isinstance(row, list) else _row(*row) for row in rows) + "</UL>"


def _row(title, link):
    local = f'<param name="Local" value="{link}">' if link else ""
    return f'<LI><OBJECT type="text/sitemap"><param name="Name" value="{title}">{local}</OBJECT>\n'


def _chunks(entries):
    chunk = b""
    for entry in entries:
        if len(chunk) + len(entry) > CHUNK - 100:
            yield chunk
            chunk = b""
        chunk += entry
    yield chunk


def _number(value):
    """Seven bits a byte, the highest first."""
    encoded = bytes([value & 0x7F])
    while value := value >> 7:
        encoded = bytes([value & 0x7F | 0x80]) + encoded
    return encoded
