"""What the paper reports. These figures are only ever printed: no result depends on them."""

from dataclasses import dataclass
from typing import Literal

Benchmark = Literal["cifar", "pug", "nuscenes"]

TITLE = (
    "When Does Score Fusion Help? Conformally Certified Out-of-Distribution Detection for "
    "Camera and LiDAR Sensors"
)

_CIFAR = ("CIFAR-100", "SVHN")
_PUG = ("covariate", "semantic", "combined")
UNKNOWN_OBJECTS = "unknown objects"
_DEGRADATIONS = (
    *("50% of points kept", "25% of points kept", "10% of points kept"),
    *("noisy intensity", "zeroed intensity"),
)


@dataclass(frozen=True)
class Cited:
    benchmark: Benchmark
    place: str
    shifts: tuple[str, ...]
    aurocs: dict[str, tuple[float, ...]]


AUROCS = (
    Cited(
        "cifar",
        "Table 6",
        _CIFAR,
        {
            "KNN": (0.9158, 0.9920),
            "ODIN": (0.9143, 0.9780),
            "Fisher(MSP, Energy, Mahalanobis)": (0.9029, 0.9756),
            "ASH": (0.9145, 0.9606),
            "ReAct": (0.9125, 0.9429),
            "MLS": (0.9112, 0.9302),
            "Energy": (0.9110, 0.9285),
            "MSP": (0.8953, 0.9397),
            "GEN": (0.8950, 0.9396),
            "Mahalanobis": (0.5499, 0.8010),
            "ViM": (0.5289, 0.7086),
            "DICE": (0.7978, 0.3772),
        },
    ),
    Cited(
        "pug",
        "Table 4",
        _PUG,
        {
            "Mahalanobis, leaking": (0.8575, 0.9213, 0.9398),
            "Fisher(MSP, Energy, Mahalanobis), leaking": (0.6804, 0.6207, 0.7110),
        },
    ),
    Cited(
        "pug",
        "Table 7",
        _PUG,
        {
            "MSP": (0.6819, 0.6278, 0.7192),
            "Energy": (0.6774, 0.6124, 0.7004),
            "ODIN": (0.6686, 0.6142, 0.6949),
            "GEN": (0.6809, 0.6255, 0.7167),
            "KNN": (0.6021, 0.5968, 0.5092),
            "ReAct": (0.6782, 0.6150, 0.7027),
            "ASH": (0.6761, 0.6139, 0.7035),
            "ViM": (0.8293, 0.9180, 0.9288),
            "Mahalanobis": (0.8501, 0.9275, 0.9402),
            "Fisher(MSP, Energy, Mahalanobis, KNN)": (0.6767, 0.7451, 0.7522),
            "Fisher(MSP, Mahalanobis)": (0.7193, 0.6802, 0.7499),
            "Fisher(MSP, Mahalanobis, KNN)": (0.6404, 0.7564, 0.7318),
            "Fisher(MSP, Energy, Mahalanobis)": (0.7154, 0.6717, 0.7410),
            "Fisher(Energy, Mahalanobis)": (0.7142, 0.6676, 0.7339),
            "Fisher(Energy, Mahalanobis, KNN)": (0.6326, 0.7427, 0.7135),
            "Fisher(MSP, Energy, KNN)": (0.6199, 0.7058, 0.7130),
            "Fisher(MSP, Energy)": (0.6804, 0.6207, 0.7110),
            "Fisher(MSP, KNN)": (0.5525, 0.6965, 0.6628),
            "Fisher(Mahalanobis, KNN)": (0.5518, 0.7072, 0.6306),
            "Fisher(Energy, KNN)": (0.5440, 0.6794, 0.6401),
        },
    ),
    Cited(
        "pug",
        "Table 9",
        _PUG,
        {
            "RN50": (0.8501, 0.9275, 0.9402),
            "DINOv2": (0.8152, 0.6825, 0.8471),
            "CLIP": (0.8336, 0.5269, 0.8165),
        },
    ),
    Cited(
        "pug",
        "Table 10",
        _PUG,
        {
            "z-mean(RN50, DINOv2)": (0.8972, 0.9278, 0.9523),
            "z-mean(RN50, CLIP)": (0.9160, 0.9076, 0.9489),
            "z-mean(RN50, DINOv2, CLIP)": (0.9099, 0.9054, 0.9425),
            "z-mean(DINOv2, CLIP)": (0.8430, 0.6461, 0.8455),
            "Fisher(RN50, DINOv2, CLIP)": (0.8163, 0.6241, 0.8103),
            "Fisher(RN50, CLIP)": (0.8034, 0.6126, 0.7961),
            "Fisher(RN50, DINOv2)": (0.7350, 0.6689, 0.7425),
            "Fisher(DINOv2, CLIP)": (0.7849, 0.5604, 0.7734),
        },
    ),
    Cited(
        "pug",
        "Table 12",
        _PUG,
        {
            "DCT": (0.7896, 0.5294, 0.7793),
            "z-mean(RN50, DCT)": (0.9088, 0.9172, 0.9526),
            "z-mean(RN50, CLIP, DCT)": (0.9138, 0.8983, 0.9448),
            "z-mean(RN50, DINOv2, DCT)": (0.9113, 0.9202, 0.9497),
            "z-mean(RN50, DINOv2, CLIP, DCT)": (0.9077, 0.8983, 0.9389),
            "z-mean(RN50, DCT, MC-Dropout)": (0.9078, 0.9195, 0.9538),
            "z-mean(RN50, DINOv2, MC-Dropout)": (0.8946, 0.9306, 0.9539),
            "z-mean(RN50, DINOv2, DCT, MC-Dropout)": (0.9121, 0.9235, 0.9520),
        },
    ),
    Cited(
        "pug",
        "Table 13",
        _PUG,
        {
            "MSP, augmented": (0.6542, 0.6193, 0.6897),
            "Energy, augmented": (0.6599, 0.6165, 0.6801),
            "KNN, augmented": (0.5452, 0.5636, 0.5141),
            "Mahalanobis, augmented": (0.7898, 0.7598, 0.8050),
        },
    ),
    Cited("pug", "Table 14", _PUG, {"Mahalanobis, exposed": (0.8589, 0.8542, 0.8991)}),
    Cited(
        "pug",
        "Table 16",
        _PUG,
        {
            "layer1": (0.813, 0.520, 0.821),
            "layer2": (0.809, 0.515, 0.811),
            "layer3": (0.801, 0.521, 0.806),
            "layer4": (0.757, 0.572, 0.731),
            "Fisher(layer1, layer2, layer3, layer4)": (0.758, 0.523, 0.750),
        },
    ),
    Cited(
        "nuscenes",
        "Table 17",
        (UNKNOWN_OBJECTS,),
        {
            "Fisher(MSP, KNN)": (0.8275,),
            "Fisher(MSP, KNN), leaking": (0.8275,),
            "MSP": (0.8158,),
            "Fisher(MSP, Energy, KNN)": (0.7635,),
            "Fisher(MSP, Energy)": (0.7221,),
            "KNN": (0.6960,),
            "Energy": (0.5131,),
        },
    ),
    Cited(
        "nuscenes",
        "Section 7.3",
        ("animal", "bicycle_rack", "debris", "pushable_pullable", "police"),
        {"Fisher(MSP, KNN)": (0.937, 0.963, 0.905, 0.817, 0.437)},
    ),
    Cited(
        "nuscenes",
        "Table 19",
        _DEGRADATIONS,
        {
            "MSP": (0.508, 0.513, 0.520, 0.507, 0.497),
            "Energy": (0.506, 0.512, 0.524, 0.494, 0.539),
            "KNN": (0.537, 0.610, 0.725, 0.574, 0.589),
            "Fisher(MSP, KNN)": (0.530, 0.590, 0.680, 0.553, 0.549),
            "Stouffer(MSP, KNN)": (0.525, 0.568, 0.633, 0.553, 0.553),
        },
    ),
)


@dataclass(frozen=True)
class CitedMargin:
    place: str
    counted: str
    margin: float
    joint_margin: float


MARGINS: dict[Benchmark, CitedMargin] = {
    "pug": CitedMargin("Table 15", "16,200 images", 0.0096, 0.0112),
    "nuscenes": CitedMargin("Section 7.5", "241,346 objects", 0.0025, 0.0030),
}


def cited_auroc(benchmark: Benchmark, score: str, shift: str) -> tuple[float, str] | None:
    """The paper's figure and where it stands, if it has one."""
    for table in AUROCS:
        if table.benchmark == benchmark and score in table.aurocs and shift in table.shifts:
            return table.aurocs[score][table.shifts.index(shift)], table.place
    return None
