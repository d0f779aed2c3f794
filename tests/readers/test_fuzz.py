"""Damaged copies of the cases' files must be read, or refused with an InputError."""

import random
import time
from itertools import count

import pytest

from harness.errors import InputError
from harness.readers.bundled import bundled_path
from harness.readers.spec import read_spec
from support.models import TESTS

MODELS = [path for path in sorted(TESTS.glob("cases/*/model.*")) if path.suffix != ".sas"]
DATA = sorted(TESTS.glob("cases/*/data*"))
SPECS = [bundled_path(name) for name in ("pumps", "dyes", "weibull")]
PIECES = [
    *"()[]{},;:~=-+*^#\"'`\n\t .0$%&!|\\\u00e9\u0663",
    *("<-", "NA", "1e999", "99999999999", "T(", "I(", "c(", "list(", "rep(", "matrix(", "structure("),
    *(".Dim=", "model", "data", "var", "END", "NULL"),
    *("for (i in ", "function() {", "jags(", "x[,1]", "diag(", "seq(", "cbind(", "/*", "TRUE", "pnorm("),
]
SAS = [*TESTS.glob("cases/*/model.sas"), *sorted(bundled_path("boxcox").parent.rglob("*.sas"))]
SAS_PIECES = [*"()[]{};=~.,:-*&%'$/@|0", "1e999", "99999999999", "/*", "%let m = ", "&m", "_n_", "x1-x9"]
SAS_PIECES += [" if ", " then ", " else ", " do ", " end ", " to ", " array ", " set ", " mvn "]
SAS_PIECES += [" parms ", " prior ", " random ", " model "]
ORIGINALS = {"model": MODELS, "sas": SAS, "data": DATA, "spec": SPECS}
TAILS = [
    "\nData\nlist(n = 2, M = structure(.Data = c(1, 2), .Dim = c(1, 2)))\ny[] x[,1]\n1 2\nEND",
    "\ny <- rep(1:2, each = 2)\nd <- list(y = y, n = length(y), M = matrix(y, 2))\njags(data = d)",
]


def damage(text, rng, pieces):
    for _ in range(rng.choice((1, 1, 2, 6))):
        start = rng.randrange(len(text) + 1)
        copied = text[(source := rng.randrange(len(text) + 1)) : source + rng.randrange(30)]
        text = text[:start] + rng.choice(("", rng.choice(pieces), copied)) + text[start + rng.choice((0, 1, 9)) :]
    return text


def is_read(kind, seed, folder):
    rng = random.Random(seed)
    original = rng.choice(ORIGINALS[kind])
    text = original.read_text(encoding="utf-8")
    if kind == "model" and rng.random() < 0.4:
        text += TAILS[original.suffix == ".R"]
    path = folder / original.name
    path.write_text(damage(text, rng, SAS_PIECES if kind == "sas" else PIECES), encoding="utf-8")
    try:
        read_spec(*(("x ~ dexp(n)", path) if kind == "data" else (path,)))
    except InputError as error:
        assert str(error)  # noqa: PT017
        return False
    return True


@pytest.mark.parametrize("kind", ORIGINALS)
def test_damaged_files(kind, tmp_path):
    assert {is_read(kind, seed, tmp_path) for seed in range(150)} == {True, False}


@pytest.mark.sweep
@pytest.mark.parametrize("kind", ORIGINALS)
def test_damaged_files_for_ten_minutes(kind, tmp_path):
    end, outcomes = time.process_time() + 600, set()
    for seed in count():
        outcomes.add(is_read(kind, seed, tmp_path))
        if time.process_time() > end:
            break
    assert outcomes == {True, False}
