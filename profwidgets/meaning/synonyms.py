"""Names under which different vendors do the same work."""

from collections.abc import Mapping


def _by_spelling(table: Mapping[str, str]) -> dict[str, str]:
    return {spelling: f"aten::{operator}" for operator, spellings in table.items() for spelling in spellings.split()}


OWN_KERNEL_TYPES = _by_spelling(
    {
        "mm": "MatMul MatMulV2 MatMulV3 Gemm GemmV2",
        "bmm": "BatchMatMul BatchMatMulV2 BatchMatMulV3",
        "convolution": "Conv2D Conv3D DepthwiseConv2D",
        "convolution_backward": "Conv2DBackpropInput Conv2DBackpropFilter Conv3DBackpropInput Conv3DBackpropFilter",
        "scaled_dot_product_attention": "FlashAttentionScore PromptFlashAttention IncreFlashAttention "
        "FusedInferAttentionScore",
        "scaled_dot_product_attention_backward": "FlashAttentionScoreGrad",
        "batch_norm": "BatchNorm BatchNormV3 BNTrainingReduce BNTrainingUpdate BNInfer",
        "batch_norm_backward": "BatchNormGrad BatchNormGradV3 BNTrainingUpdateGrad BNTrainingReduceGrad",
        "native_layer_norm": "LayerNorm LayerNormV3 LayerNormV4",
        "native_layer_norm_backward": "LayerNormGrad LayerNormGradV3 LayerNormXBackpropV3 LayerNormBetaGammaBackpropV2",
        "_softmax": "Softmax SoftmaxV2",
        "_softmax_backward_data": "SoftmaxGrad",
        "_log_softmax": "LogSoftmaxV2",
        "_log_softmax_backward_data": "LogSoftmaxGrad",
        "nll_loss_forward": "NLLLoss",
        "nll_loss_backward": "NLLLossGrad",
        "max_pool2d_with_indices": "MaxPoolWithArgmaxV1 MaxPoolWithArgmaxV2",
        "max_pool2d_with_indices_backward": "MaxPoolGradWithArgmaxV1 MaxPoolGradWithArgmaxV2",
        "_adaptive_avg_pool2d": "AdaptiveAvgPool2d AdaptiveAvgPool3d",
        "dropout": "DropOutDoMask DropOutGenMask DSAGenBitMask DSAStatelessGenBitMask",
        "index_select": "GatherV2 GatherV3",
        "embedding_dense_backward": "EmbeddingDenseGrad EmbeddingDenseGradV2",
        "copy_": "Cast TensorMove Transpose TransData Slice StridedSlice AsStrided BroadcastTo ViewCopy",
        "fill_": "Fill Fills ZerosLike OnesLike MemSet",
        "cat": "Concat ConcatD ConcatV2 Pack",
        "add": "Add Adds AddV2 Axpy AxpyV2",
        "sub": "Sub",
        "mul": "Mul Muls",
        "div": "Div RealDiv",
        "neg": "Neg",
        "pow": "Pow Pows Square",
        "sqrt": "Sqrt",
        "rsqrt": "Rsqrt",
        "exp": "Exp",
        "tanh": "Tanh",
        "sigmoid": "Sigmoid",
        "relu": "Relu",
        "threshold_backward": "ReluGrad",
        "gelu": "Gelu GeluV2 FastGelu",
        "gelu_backward": "GeluGrad GeluGradV2",
        "silu": "Swish",
        "silu_backward": "SwishGrad SiluGrad",
        "sum": "ReduceSum ReduceSumD",
        "mean": "ReduceMean ReduceMeanD",
        "where": "Select SelectV2",
        "eq": "Equal",
        "topk": "TopK TopKV2",
        "nonzero": "NonZero",
    }
)
"""For Ascend kernels that have no launching operator, as in a lone CSV."""

OPERATORS = _by_spelling(
    {
        "mm": "aten::addmm",
        "convolution": "aten::_convolution aten::cudnn_convolution aten::miopen_convolution aten::conv2d "
        "aten::miopen_depthwise_convolution aten::_conv_depthwise2d npu::npu_convolution npu::npu_conv2d",
        "convolution_backward": "aten::cudnn_convolution_backward_input aten::cudnn_convolution_backward_weight "
        "aten::miopen_convolution_backward_input aten::miopen_convolution_backward_weight",
        "scaled_dot_product_attention": "aten::_flash_attention_forward aten::_efficient_attention_forward "
        "aten::_cudnn_attention_forward aten::_scaled_dot_product_cudnn_attention npu::npu_fusion_attention",
        "scaled_dot_product_attention_backward": "aten::_flash_attention_backward aten::_efficient_attention_backward "
        "aten::_cudnn_attention_backward aten::_scaled_dot_product_cudnn_attention_backward "
        "npu::npu_fusion_attention_grad",
        "batch_norm": "aten::native_batch_norm aten::cudnn_batch_norm aten::miopen_batch_norm",
        "batch_norm_backward": "aten::native_batch_norm_backward aten::cudnn_batch_norm_backward "
        "aten::miopen_batch_norm_backward",
        "dropout": "aten::native_dropout aten::_fused_dropout npu::_npu_dropout",
        "dropout_backward": "aten::native_dropout_backward aten::_masked_scale npu::npu_dropout_backward",
        "relu": "aten::relu_ aten::clamp_min aten::clamp_min_ aten::threshold_",
        "copy_": "npu::npu_dtype_cast npu::_npu_dtype_cast npu::npu_format_cast aten::clone",
        "fill_": "aten::zero_ aten::ones aten::zeros",
        "index_select": "aten::embedding",
        "add": "aten::add_",
        "sub": "aten::sub_",
        "mul": "aten::mul_",
        "div": "aten::div_",
    }
)
"""Operators that one backend dispatches to where another uses its own."""
