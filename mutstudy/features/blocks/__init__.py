"""The ensemble's feature blocks. To add an input, write a `FeatureBlock` in its own file and list it in `BLOCKS`."""

from mutstudy.features.blocks.age import Age
from mutstudy.features.blocks.base import FeatureBlock
from mutstudy.features.blocks.burden import Burden
from mutstudy.features.blocks.consequences import Consequences
from mutstudy.features.blocks.copy_number import CopyNumber
from mutstudy.features.blocks.coverage import Coverage
from mutstudy.features.blocks.markers import Markers
from mutstudy.features.blocks.passengers import Passengers
from mutstudy.features.blocks.promoter import Promoter
from mutstudy.features.blocks.sex import Sex
from mutstudy.features.blocks.sex_chromosomes import SexChromosomes
from mutstudy.features.blocks.spectrum import Spectrum
from mutstudy.features.blocks.substitutions import Substitutions
from mutstudy.features.blocks.vaf import Vaf

BLOCKS: tuple[FeatureBlock, ...] = (
    Markers(),
    Burden(),
    Substitutions(),
    Consequences(),
    SexChromosomes(),
    Vaf(),
    Spectrum(),
    Passengers(),
    Coverage(),
    CopyNumber(),
    Promoter(),
    Sex(),
    Age(),
)
