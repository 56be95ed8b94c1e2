"""The screening network: MobileNetV3-Small (Howard et al., 2019) with a head for each question."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional

from shadowlayer.training_api import BREAST, INPUT_SIZE
from shadowlayer_monai.networks.backbone import conv_block
from shadowlayer_monai.networks.pretrained import published_weights

# Of each block, by stage: kernel, expanded width, output width, stride, and the width of squeeze-and-excitation.
_STAGES = (
    ((3, 16, 16, 2, 8),),
    ((3, 72, 24, 2, 0), (3, 88, 24, 1, 0)),
    ((5, 96, 40, 2, 24), (5, 240, 40, 1, 64), (5, 240, 40, 1, 64)),
    ((5, 120, 48, 1, 32), (5, 144, 48, 1, 40)),
    ((5, 288, 96, 2, 72), (5, 576, 96, 1, 144), (5, 576, 96, 1, 144)),
)
_FIRST_HARD_SWISH_STAGE = 2
_STEM_WIDTH = 16
_POOLED_WIDTH = 576
_MAP_WIDTH = 32
_MAP_STRIDE = 8


class _SqueezeExcite(nn.Module):
    def __init__(self, width: int, squeezed: int) -> None:
        super().__init__()
        self.conv_reduce = nn.Conv2d(width, squeezed, 1)
        self.conv_expand = nn.Conv2d(squeezed, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        pooled = features.mean((2, 3), keepdim=True)
        return features * functional.hardsigmoid(self.conv_expand(self.conv_reduce(pooled).relu()))


class _InvertedResidual(nn.Module):
    """MobileNet's block. Its attributes, like the encoder's, have the names that the published weights use."""

    def __init__(self, inputs: int, shape: tuple[int, ...], activation: nn.Module) -> None:
        super().__init__()
        kernel, expanded, outputs, stride, squeezed = shape
        depthwise = nn.Conv2d(expanded, expanded, kernel, stride, kernel // 2, groups=expanded, bias=False)
        excite = _SqueezeExcite(expanded, squeezed) if squeezed else nn.Identity()
        projection = nn.Conv2d(expanded, outputs, 1, bias=False)
        if expanded == inputs:
            steps = {"conv_dw": depthwise, "bn1": nn.BatchNorm2d(expanded), "act1": activation, "se": excite}
            steps |= {"conv_pw": projection, "bn2": nn.BatchNorm2d(outputs)}
        else:
            steps = {"conv_pw": nn.Conv2d(inputs, expanded, 1, bias=False), "bn1": nn.BatchNorm2d(expanded)}
            steps |= {"act1": activation, "conv_dw": depthwise, "bn2": nn.BatchNorm2d(expanded), "act2": activation}
            steps |= {"se": excite, "conv_pwl": projection, "bn3": nn.BatchNorm2d(outputs)}
        for name, step in steps.items():
            self.add_module(name, step)
        self.order = tuple(steps)
        self.has_shortcut = stride == 1 and inputs == outputs

    def forward(self, features: Tensor) -> Tensor:
        change = features
        for name in self.order:
            change = getattr(self, name)(change)
        return features + change if self.has_shortcut else change


class _Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv_stem = nn.Conv2d(1, _STEM_WIDTH, 3, 2, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(_STEM_WIDTH)
        self.blocks = nn.ModuleList()
        width = _STEM_WIDTH
        for number, shapes in enumerate(_STAGES):
            activation = nn.ReLU(inplace=True) if number < _FIRST_HARD_SWISH_STAGE else nn.Hardswish()
            stage = nn.Sequential()
            for shape in shapes:
                stage.append(_InvertedResidual(width, shape, activation))
                width = shape[2]
            self.blocks.append(stage)
        widen = OrderedDict(
            conv=nn.Conv2d(width, _POOLED_WIDTH, 1, bias=False), bn1=nn.BatchNorm2d(_POOLED_WIDTH), act=nn.Hardswish()
        )
        self.blocks.append(nn.Sequential(nn.Sequential(widen)))

    def forward(self, image: Tensor) -> list[Tensor]:
        features = functional.hardswish(self.bn1(self.conv_stem((image - 0.45) / 0.225)))
        return [features := stage(features) for stage in self.blocks]


class _Profile(nn.Module):
    """From a coarse map to one logit for each row of the image."""

    def __init__(self) -> None:
        super().__init__()
        self.lines = nn.Sequential(
            nn.Conv1d(2 * _MAP_WIDTH, 2 * _MAP_WIDTH, 5, padding=2),
            nn.BatchNorm1d(2 * _MAP_WIDTH),
            nn.ReLU(),
            nn.Conv1d(2 * _MAP_WIDTH, _MAP_STRIDE, 3, padding=1),
        )

    def forward(self, features: Tensor) -> Tensor:
        # One word in a row is enough to tell a banner, hence the maximum.
        return self.lines(torch.cat([features.mean(3), features.amax(3)], 1)).transpose(1, 2).flatten(1)


class ScreeningNet(nn.Module):
    """Has the signature that `shadowlayer.readers.screening_network` describes.

    The breast logit is a radius less the distance from a centre (Ruff et al., 2020, "Rethinking assumptions in deep
    anomaly detection"). Breasts are drawn to the centre and all else is only pushed away, in any direction, so an image
    need not resemble a known organ to be rejected.
    """

    input_size = INPUT_SIZE

    def __init__(self) -> None:
        super().__init__()
        self.encoder = _Encoder()
        fine, middle, deep = (_STAGES[stage][-1][2] for stage in (1, 3, 4))
        self.pooled_norm = nn.BatchNorm1d(_POOLED_WIDTH)
        by_depth = middle * INPUT_SIZE[0] // 16
        self.answers = nn.Sequential(
            nn.Linear(_POOLED_WIDTH + by_depth, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Linear(64, BREAST)
        )
        self.embedding = nn.Linear(_POOLED_WIDTH, 64)
        self.radius = nn.Parameter(torch.tensor(6.0))
        self.laterals = nn.ModuleList(
            conv_block(width, _MAP_WIDTH, (1, 1), relu=False) for width in (fine, middle, deep)
        )
        self.merge = conv_block(_MAP_WIDTH, _MAP_WIDTH)
        self.rows = _Profile()
        self.columns = _Profile()

    def forward(self, image: Tensor) -> Tensor:
        """Screen images.

        Args:
            image: (images, 1, 128, 96).

        Returns:
            Logits, (images, 231).
        """
        _, fine, _, middle, deep, widened = self.encoder(image)
        pooled = self.pooled_norm(widened.mean((2, 3)))
        answers = self.answers(torch.cat([pooled, middle.mean(3).flatten(1)], 1))
        breast = self.radius - self.embedding(pooled).norm(dim=1, keepdim=True)
        merged = self.laterals[0](fine)
        merged = merged + functional.interpolate(self.laterals[1](middle), scale_factor=2.0)
        merged = self.merge((merged + functional.interpolate(self.laterals[2](deep), scale_factor=4.0)).relu())
        return torch.cat([answers, breast, self.rows(merged), self.columns(merged.transpose(2, 3))], 1)

    def start_encoder(self, weights: str) -> None:
        """Load ImageNet weights into the encoder.

        Args:
            weights: A MobileNetV3-Small in timm's layout: its name on Hugging Face, or a `.safetensors` file.
        """
        published = published_weights(weights, self.encoder.state_dict())
        # Grey is the same value in all three colours.
        published["conv_stem.weight"] = published["conv_stem.weight"].sum(1, keepdim=True)
        self.encoder.load_state_dict(published)
