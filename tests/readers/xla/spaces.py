"""Synthetic `xplane.pb` files, encoded without the protobuf library. Times are in nanoseconds."""


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, value):
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def plane(name, lines, **own_stats):
    """`lines` has for each line's name its events: a name, a start, a duration and perhaps a dict of stats."""
    event_ids, stat_ids = {}, {}

    def stat(key, value):
        return _field(1, stat_ids.setdefault(key, len(stat_ids) + 1)) + _field(
            4 if isinstance(value, int) else 5, value
        )

    def event(name, start, duration, stats=None):
        content = _field(1, event_ids.setdefault(name, len(event_ids) + 1))
        content += _field(2, start * 1000) + _field(3, duration * 1000)
        return _field(4, content + b"".join(_field(4, stat(*pair)) for pair in (stats or {}).items()))

    content = _field(2, name) + b"".join(_field(6, stat(*pair)) for pair in own_stats.items())
    for number, (line, events) in enumerate(lines.items(), 1):
        content += _field(3, _field(1, number) + _field(2, line) + b"".join(event(*one) for one in events))
    for number, ids in ((4, event_ids), (5, stat_ids)):
        content += b"".join(_field(number, _field(1, key) + _field(2, _field(2, text))) for text, key in ids.items())
    return _field(1, content)


def write(path, *planes):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(planes))
    return path
