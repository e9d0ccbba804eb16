"""Reading a piece that does not decode whole: keep every event that decodes, and count what lies between."""

import json
import re
from pathlib import Path

from profwidgets.readers.chrome import pieces
from profwidgets.readers.chrome.decode import Decoder, Event

_OBJECT_START = re.compile(pieces.OBJECT_START)
_SEPARATORS = b" \t\r\n,"
_SHORTEST_RUN = 1024  # a few events; below it they are tried one by one
_MOST_REREADS = 64  # of each byte, so that nested damage cannot take quadratic time
# Only lengths matter, so no value is kept; and `int` would refuse a very long number.
_MEASURER = json.JSONDecoder(parse_int=len, object_pairs_hook=len)


class Salvager:
    """Takes the pieces of one file in order. Text that is no event collects in a gap, which the next event closes.

    Attributes:
        gap: The text since the last event. At the end of an undamaged file it is what follows the events.
        unfinished: The start of an event that goes on in the next piece.
        damage: The byte offset of each closed gap that held more than separators, and the events lost in it.
    """

    def __init__(self, path: Path, offset: int, decoder: Decoder) -> None:
        self.decoder = decoder
        self.path = path
        self.offset = offset
        self.gap = bytearray()
        self.gap_offset = offset
        self.unfinished = bytearray()
        self.damage: list[tuple[int, int]] = []
        self._tried_bytes = self._reread = 0

    def accept(self, size: int) -> None:
        """Note that the next `size` bytes are whole events."""
        if lost := self.gap.lstrip(_SEPARATORS):
            self.damage.append((self.gap_offset + len(self.gap) - len(lost), max(lost.count(b'"ph"'), 1)))
        self.gap.clear()
        self.offset += size
        self.gap_offset = self.offset

    def salvage(self, piece: bytes, *, is_last: bool = False) -> list[Event]:
        self.unfinished += piece
        # An event that spans many pieces is tried again only when it has doubled.
        if len(self.unfinished) < min(2 * self._tried_bytes, pieces.MAX_EVENT_BYTES) and not is_last:
            return []
        text, self._tried_bytes, self._reread = bytes(self.unfinished), 0, 0
        self.unfinished.clear()
        events: list[Event] = []
        position, reach = 0, len(text) // 2
        while opening := _OBJECT_START.search(text, position):
            start = opening.start()
            self._skip(text[position:start])
            # Runs double while they decode and shrink when they fail, so rare damage costs little.
            if reach >= _SHORTEST_RUN:
                boundary = pieces.BOUNDARY.search(text, start + reach, start + 2 * reach)
                end = boundary.end() if boundary else start
            elif (end := self._object_end(text, start)) > len(text):
                if not is_last and len(text) - start < pieces.MAX_EVENT_BYTES:
                    self.unfinished += text[start:]
                    self._tried_bytes = len(self.unfinished)
                    return events
                end = start
            if start < end and (found := self.decoder.events(text[start:end])):
                events += found
                self.accept(end - start)
                position, reach = end, max(2 * reach, _SHORTEST_RUN)
            elif reach >= _SHORTEST_RUN:
                position, reach = start, reach // 4
            else:
                # Damage that leaves a bracket open swallows the events after it, so look inside for them.
                position = end if start < end and text.count(b'"ph"', start, end) == 0 else start + 1
                self._skip(text[start:position])
        self._skip(text[position:])
        return events

    def _skip(self, text: bytes) -> None:
        self.gap += text
        self.offset += len(text)
        if len(self.gap) > pieces.MAX_EVENT_BYTES:
            raise pieces.too_large(self.path)

    def _object_end(self, text: bytes, start: int) -> int:
        """Return where the object at `start` ends: `start` if it is invalid, past the text if that ends first."""
        size = _SHORTEST_RUN
        while True:
            window = text[start : start + size].decode("latin-1")
            try:
                return start + _MEASURER.raw_decode(window)[1]
            except RecursionError:
                raise pieces.too_deep(self.path, self.offset) from None
            except json.JSONDecodeError as error:
                ran_out = error.pos > len(window) - 10 or error.msg.startswith("Unterminated")
                self._reread += error.pos
            if self._reread > _MOST_REREADS * len(text):
                raise pieces.too_deep(self.path, self.offset)
            if not ran_out or start + size >= len(text):
                return len(text) + 1 if ran_out else start
            size *= 4
