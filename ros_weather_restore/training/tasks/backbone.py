"""Start the classifier from timm's ImageNet weights for MobileNetV4-Conv-Small (Apache-2.0)."""

from safetensors.torch import load_file
from torch import nn

from ros_weather_restore.system.extras import needs

REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
BOTTLENECK_PARTS = ("dw_start", "pw_exp", "dw_mid", "pw_proj")


def load_backbone(backbone: nn.Module) -> None:
    """Download the weights once, and copy them into `backbone` layer by layer."""
    with needs("training"):
        from huggingface_hub import hf_hub_download
    published = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    names = [("conv_stem", "bn1")]
    for block in sorted({".".join(k.split(".")[:3]) for k in published if k.startswith("blocks")}):
        names.append((f"{block}.conv", f"{block}.bn1"))
        names += [(f"{block}.{part}.conv", f"{block}.{part}.bn") for part in BOTTLENECK_PARTS]
    prefixes = [prefix for pair in names if f"{pair[0]}.weight" in published for prefix in pair]
    layers = [m for m in backbone.modules() if isinstance(m, nn.Conv2d | nn.BatchNorm2d)]
    for layer, prefix in zip(layers, prefixes, strict=True):
        layer.load_state_dict({key: published[f"{prefix}.{key}"] for key in layer.state_dict()})
