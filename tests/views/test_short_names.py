import pytest

from profwidgets.views.short_names import telling_part


@pytest.mark.parametrize(
    ("name", "letters", "label"),
    [
        ("aten::mm", 8, "aten::mm"),
        ("aten::conv2d", 7, "conv2d"),
        ("aten::cudnn_convolution_backward_input", 18, "cudnn_convol…input"),
        ("torch/nn/modules/module.py(1501): _call_impl", 12, "_call_impl"),
        ("Optimizer.step#SGD.step", 9, "SGD.step"),
        ("ProfilerStep#12", 12, "Profiler…#12"),
    ],
)
def test_a_label_keeps_what_tells_a_name_from_its_neighbours(name, letters, label):
    assert telling_part(name, letters) == label
