"""Start the classifier from timm's ImageNet weights for MobileNetV4-Conv-Small (Apache-2.0)."""

from safetensors.torch import load_file

from ros_weather_restore.networks.mobilenet import MobileNet
from ros_weather_restore.system.extras import needs

REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"


def load_backbone(backbone: MobileNet) -> None:
    """Download the weights once, and copy them into `backbone`."""
    with needs("training"):
        from huggingface_hub import hf_hub_download
    published = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    backbone.load_state_dict({key: published[_timm_name(key)] for key in backbone.state_dict()})


def _timm_name(key: str) -> str:
    """Outside its bottlenecks, timm calls a batch norm `bn1`, and its stem has no prefix."""
    if ".dw_" in key or ".pw_" in key:
        return key
    return key.replace("stem.conv", "conv_stem").replace("stem.bn", "bn1").replace(".bn.", ".bn1.")
