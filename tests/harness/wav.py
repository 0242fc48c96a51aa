"""WAV files, put together byte by byte."""

import struct

PCM_GUID = bytes.fromhex("0100000000001000800000aa00389b71")
AMBISONIC_GUID = bytes.fromhex("010000002107d3118644c8c1ca000000")


def chunk(name, data):
    return name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2)


def wav(sound, channels=1, bits=16, encoding=1, mask=None, guid=PCM_GUID, before=b"", after=b""):
    """With a `mask`, it is extensible. `before` and `after` are chunks around the sound's."""
    frame = channels * bits // 8
    encoding = encoding if mask is None else 0xFFFE
    form = struct.pack("<HHIIHH", encoding, channels, 8000, 8000 * frame, frame, bits)
    if mask is not None:
        form += struct.pack("<HHI", 22, bits, mask) + guid
    return chunk(b"RIFF", b"WAVE" + chunk(b"fmt ", form) + before + chunk(b"data", sound) + after)


def mask_of(content):
    """None unless it is extensible."""
    encoding, mask = struct.unpack_from("<H18xI", content, content.index(b"fmt ") + 8)
    return mask if encoding == 0xFFFE else None
