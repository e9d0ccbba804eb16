"""The operations of attention, whoever runs it."""


def attention_flops(
    rows: int, queries: int, keys: int, depths: tuple[float, float], *, causal: bool, backward: bool
) -> float:
    """`rows` is the batch times the query heads, and `depths` the size of a head's key and of its value.

    Sharing keys between heads saves bytes and no operations. The backward pass works the scores out again.
    """
    pairs: float = queries * keys
    if causal:
        side = min(queries, keys)
        pairs = side * side / 2 + (queries - side) * keys
    key, value = depths
    return 2 * rows * pairs * (3 * key + 2 * value if backward else key + value)


OPERATIONS_PER_ELEMENT = 5
"""Of a normalisation or softmax. It is nominal: memory bounds them."""
