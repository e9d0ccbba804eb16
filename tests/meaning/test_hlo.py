import pytest

from profwidgets.meaning import hlo


@pytest.mark.parametrize(
    ("op_name", "expected"),
    [
        ("jit(train)/jit(main)/encoder/dot_general", "train/encoder"),
        ("jit(train)/transpose(jvp(Model/block_0))/while/body/mul", "train/Model/block_0"),
        ("jit(f)/transpose", "f"),
        ("XlaModule:", ""),
    ],
)
def test_a_scope_is_without_transformations_and_its_primitive(op_name, expected):
    assert hlo.scope_of(op_name) == expected


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("all-reduce-start.3", "all_reduce"),
        ("psum_invariant.7", "all_reduce"),
        ("reduce-scatter.1.clone", "reduce_scatter"),
        ("ragged-all-to-all", "all_to_all"),
        ("collective-permute-done.2", "send_recv"),
        ("gather.4", ""),
        ("reduce.9", ""),
        ("broadcast.1", ""),
    ],
)
def test_which_operations_communicate(instruction, expected):
    assert hlo.collective_of(hlo.operation_type(instruction)) == expected
