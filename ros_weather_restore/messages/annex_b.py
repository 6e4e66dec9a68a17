"""The headers of an H.264 or H.265 packet in Annex B form: NAL units, each after a start code."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

START_CODE = b"\0\0\1"
# More than any field that is read here lies from its unit's start.
HEAD_BYTES = 1024


class UnitTypes(NamedTuple):
    """The NAL unit types of a codec, from table 7-1 of its standard."""

    slices: range
    key_slices: range
    sequence_parameters: int


UNIT_TYPES = {
    "h264": UnitTypes(range(1, 6), range(5, 6), 7),
    "hevc": UnitTypes(range(32), range(16, 24), 33),
}
# The H.264 profiles whose sequence parameters tell the chroma format and the bit depths.
HIGH_PROFILES = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}
CHROMA_444 = 3


@dataclass(frozen=True)
class PacketHeaders:
    """The beginnings of a packet's sequence parameters and first slice; empty where it has none."""

    sequence_parameters: bytes
    first_slice: bytes
    is_key_frame: bool

    @classmethod
    def of(cls, data: bytes, codec: str) -> "PacketHeaders":
        """Read a packet of "h264" or "hevc"."""
        types, parameters = UNIT_TYPES[codec], b""
        for unit in _units(data):
            kind = unit[0] & 0x1F if codec == "h264" else (unit[0] >> 1) & 0x3F
            if kind == types.sequence_parameters:
                parameters = unit
            elif kind in types.slices:
                return cls(parameters, unit, kind in types.key_slices)
        return cls(parameters, b"", False)


class FrameNumbers:
    """Finds lost H.264 packets by `frame_num`, which counts the frames that others refer to.

    FFmpeg fills such a gap with an older picture, and tells nobody. The count starts again at each
    key frame, and after `cycle` frames.
    """

    def __init__(self) -> None:
        self.cycle = 0
        self._bits = 0
        self._separate_planes = self._gaps_allowed = self._has_fields = False
        self._last_reference: int | None = None

    def skips(self, headers: PacketHeaders) -> bool:
        """Take in the next packet, and return whether one that it needs is missing."""
        try:
            if headers.sequence_parameters:
                self._read_parameters(_Bits(headers.sequence_parameters))
            if not (headers.first_slice and self.cycle):
                return False
            number, is_field = self._read_number(_Bits(headers.first_slice))
        except ValueError:
            return True
        skipped = False
        if self._last_reference is not None and not (headers.is_key_frame or self._gaps_allowed):
            step = (number - self._last_reference) % self.cycle
            # The two fields of an interlaced frame share a number.
            skipped = step != 1 and not (step == 0 and is_field)
        is_reference = bool(headers.first_slice[0] & 0x60)
        self._last_reference = number if is_reference else number - 1
        return skipped

    def _read_number(self, bits: "_Bits") -> tuple[int, bool]:
        """Return `frame_num` and `field_pic_flag`, by slice_header() of section 7.3.3."""
        bits.skip_codes(3)  # first_mb_in_slice, slice_type, pic_parameter_set_id
        if self._separate_planes:
            bits.take(2)  # colour_plane_id
        return bits.take(self._bits), self._has_fields and bool(bits.take(1))

    def _read_parameters(self, bits: "_Bits") -> None:
        """Follow seq_parameter_set_data(), section 7.3.2.1.1."""
        profile = bits.take(8)
        bits.take(16)  # constraint flags, level_idc
        bits.code()  # seq_parameter_set_id
        self._separate_planes = False
        if profile in HIGH_PROFILES:
            full_chroma = bits.code() == CHROMA_444
            self._separate_planes = full_chroma and bool(bits.take(1))
            bits.skip_codes(2)  # bit depths
            bits.take(1)  # qpprime_y_zero_transform_bypass_flag
            if bits.take(1):
                _skip_scaling_lists(bits, 12 if full_chroma else 8)
        number_bits = bits.code() + 4
        if number_bits > 16:
            raise ValueError("frame_num has at most 16 bits")
        self._bits, self.cycle = number_bits, 2**number_bits
        order_type = bits.code()
        if order_type == 0:
            bits.code()  # log2_max_pic_order_cnt_lsb_minus4
        elif order_type == 1:
            bits.take(1)  # delta_pic_order_always_zero_flag
            bits.skip_codes(2)  # two offsets
            bits.skip_codes(bits.code())  # offset_for_ref_frame
        bits.code()  # max_num_ref_frames
        self._gaps_allowed = bool(bits.take(1))
        bits.skip_codes(2)  # width, height
        self._has_fields = not bits.take(1)


class _Bits:
    """Reads the fields of an H.264 NAL unit. Raises ValueError at its end."""

    def __init__(self, unit: bytes) -> None:
        payload = unit[1:].replace(b"\0\0\3", b"\0\0")  # The 3 keeps start codes out of the data.
        self._value, self._left = int.from_bytes(payload, "big"), 8 * len(payload)

    def take(self, count: int) -> int:
        if count > self._left:
            raise ValueError("the unit is cut short")
        self._left -= count
        field, self._value = divmod(self._value, 1 << self._left)
        return field

    def code(self) -> int:
        """Read an unsigned Exp-Golomb code: some zeros, and then one more bit than that."""
        zeros = self._left - self._value.bit_length()
        return self.take(2 * zeros + 1) - 1

    def skip_codes(self, count: int) -> None:
        for _ in range(count):
            self.code()


def _skip_scaling_lists(bits: _Bits, count: int) -> None:
    """Follow scaling_list(), section 7.3.2.1.1.1: signed steps, until a scale of 0 ends it."""
    for index in range(count):
        if not bits.take(1):
            continue
        scale = 8
        for _ in range(16 if index < 6 else 64):
            code = bits.code()
            step = (code + 1) // 2 if code % 2 else -(code // 2)
            scale = (scale + step) % 256
            if scale == 0:
                break


def _units(data: bytes) -> Iterator[bytes]:
    position = data.find(START_CODE)
    while 0 <= position < len(data) - len(START_CODE):
        start = position + len(START_CODE)
        yield data[start : start + HEAD_BYTES]
        position = data.find(START_CODE, start)
