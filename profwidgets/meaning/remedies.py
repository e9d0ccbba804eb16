"""The operators that some findings look for, and the advice that those findings give."""

import re

SOFTMAX = re.compile(r"(?i)(?<!log)(?<!log_)soft_?max(?!.*(backward|grad|entropy))")
FUSED_OPTIMIZER = re.compile(r"(?i)fused|^Apply|multi_tensor_(adam|lamb|sgd)|triton")
PLAIN_UPDATE = re.compile(r"^aten::_foreach_|^Foreach")
"""Besides elementwise operators, what an optimizer's formula is spelled out in."""

FUSE_ATTENTION = (
    "Call torch.nn.functional.scaled_dot_product_attention there (attn_implementation='sdpa' in Transformers; "
    "torch_npu.npu_fusion_attention on Ascend). It never stores the scores, which also saves their memory. "
    "If it is called already, a mask, a type or sdpa_kernel() has made it fall back."
)
USE_TENSOR_UNITS = (
    "Run under torch.autocast, or allow the reduced format with torch.set_float32_matmul_precision('high') "
    "(torch.npu.matmul.allow_hf32 = True on Ascend). Check the loss afterwards."
)
RESHAPE_PRODUCT = (
    "Time this product alone in other forms: with a factor stored transposed, or with its longest axis cut into "
    "pieces. A newer library or its tuner (TunableOp; AOE on Ascend) may also pick a better kernel."
)
ALIGN_PRODUCT = "Pad those sizes to a multiple of 64: the vocabulary, the sequence or the hidden size."
FUSE_OPTIMIZER = "Create the optimizer with fused=True, or use a fused one such as torch_npu.optim.NpuFusedAdamW."
STOP_RECOMPILING = (
    "If this is warm-up, record later steps. Else TORCH_LOGS=recompiles names the guard that fails: pad to a few "
    "sizes, or mark the axis dynamic. On Ascend, set torch.npu.set_compile_mode(jit_compile=False)."
)
CALM_ALLOCATOR = (
    "If this is warm-up, record later steps. Else remove empty_cache() from the loop, keep sizes the same from step "
    "to step, or set expandable_segments:True in PYTORCH_CUDA_ALLOC_CONF or PYTORCH_NPU_ALLOC_CONF."
)
STOP_LEAK = (
    "Look there for tensors that a list, a cache or a running sum keeps. Keep .item() or .detach().cpu() of them "
    "instead. Accumulated results that are freed after the recording look the same."
)
FIND_HOST_WORK = (
    "Record with with_stack=True, or wrap the parts of the step in record_function, to see which code it is."
)
