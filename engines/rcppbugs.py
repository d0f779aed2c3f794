"""rcppbugs, from the user's own R library. No registry has it."""

from dataclasses import replace
from functools import partial

from harness.plugin import Native

from .r_samplers import r_engine
from .targets.rscript import find_r

_ADVICE = "Install the R package rcppbugs from github.com/armstrtw/rcppbugs, and put that R's Rscript on PATH."

ENGINE = replace(
    r_engine("rcppbugs", "rcppbugs", "rcppbugs"),
    target="rcppbugs",
    native=Native("rcppbugs", (), partial(find_r, "rcppbugs"), advice=_ADVICE),
)
